//! Which existing resource belongs to which template.

use std::collections::HashMap;
use std::sync::Arc;

use crossplane_api::apiextensions::composition::ComposedTemplate;
use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_object::Unstructured;
use serde_json::Value;

use crate::composed::Observed;

/// Positions in the list of what was observed. One that appears in no field is let go of, undeleted.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Association {
    /// The resource of each template.
    pub matched: Vec<Option<usize>>,
    /// The XR's own resources whose templates have gone.
    pub dropped: Vec<usize>,
    /// The XR's own resources whose templates have another resource, which comes before them.
    pub superseded: Vec<usize>,
}

pub(super) fn associate(
    templates: &[Arc<ComposedTemplate>],
    observed: &[Observed],
    xr: &Value,
) -> Association {
    let existing = || {
        observed
            .iter()
            .enumerate()
            .filter_map(|(index, entry)| Some((index, entry.object.as_deref()?)))
    };
    let positions: Option<HashMap<&str, usize>> = templates
        .iter()
        .enumerate()
        .map(|(position, template)| Some((template.name.as_deref()?, position)))
        .collect();
    let predates_names = |object: &Value| {
        object.annotation(COMPOSITION_RESOURCE_NAME).is_none() && object.is_controlled_by(xr)
    };

    // Without names, nothing tells a dropped template from a moved one, so nothing counts as dropped.
    let Some(positions) =
        positions.filter(|_| !existing().any(|(_, object)| predates_names(object)))
    else {
        let matched =
            (0..templates.len()).map(|position| (position < observed.len()).then_some(position));
        return Association {
            matched: matched.collect(),
            dropped: Vec::new(),
            superseded: Vec::new(),
        };
    };

    let mut association = Association {
        matched: vec![None; templates.len()],
        dropped: Vec::new(),
        superseded: Vec::new(),
    };
    // Of two objects for one template, the XR's own is the one.
    let (own, others): (Vec<_>, Vec<_>) =
        existing().partition(|(_, object)| object.is_controlled_by(xr));
    for &(index, object) in own.iter().chain(&others) {
        let Some(name) = object.annotation(COMPOSITION_RESOURCE_NAME) else {
            continue;
        };
        match positions.get(name) {
            Some(&position) => {
                let holder = *association.matched[position].get_or_insert(index);
                if holder != index && object.is_controlled_by(xr) {
                    association.superseded.push(index);
                }
            }
            None if object.is_controlled_by(xr) => association.dropped.push(index),
            None => {}
        }
    }
    // A user imports an object by putting it in a template's place.
    for (index, object) in others {
        if object.annotation(COMPOSITION_RESOURCE_NAME).is_none()
            && let Some(slot) = association.matched.get_mut(index)
        {
            slot.get_or_insert(index);
        }
    }
    association
}
