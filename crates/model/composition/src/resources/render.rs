//! From templates to the resources that they describe.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::ComposedTemplate;
use crossplane_gocompat::json::normalize_numbers;
use crossplane_object::{Reference, Unstructured, describe, naming};
use serde_json::Value;

use super::association::associate;
use super::error::within_limit;
use super::{Error, Templates};
use crate::composed::{self, NAME, NAMESPACE, Observed, ResourceError, stem};
use crate::patch;
use crate::removal::Reason;
use crate::rendered::{
    Awaited, Desired, Dropped, MissingField, Obstacle, Origin, Rendered, Retention, Source,
};
use crate::transform::Patterns;

impl Templates {
    /// Matches the XR's resources, in the order of its references, to the templates of `revision`, and renders each.
    pub fn render(
        &self,
        xr: &Value,
        observed: &[Observed],
        revision: &str,
    ) -> Result<Rendered, Error> {
        let association = associate(&self.all, observed, xr);
        let (mut rendered, mut bytes) = (Rendered::default(), 0);
        let pairs = self.all.iter().zip(association.matched);
        for (position, (template, matched)) in pairs.enumerate() {
            let matched = matched.map(|index| &observed[index]);
            let mut desired = describe_resource(template, &self.patterns, position, matched, xr)?;
            if let Some(entry) = matched
                && let Some(own) = entry.controlled_by(xr)
            {
                desired.existing = Some(Arc::clone(own));
                rendered.warnings.extend(keep_in_place(&mut desired, xr));
                // The template may have come to describe an object of another group.
                if template.name.is_some() {
                    rendered
                        .retained
                        .push((entry.reference.clone(), Retention::Superseded));
                }
            }
            bytes += desired.object.as_ref().map_or(0, patch::weight);
            within_limit(bytes)?;
            rendered.desired.push(desired);
        }
        for index in association.superseded {
            let reference = observed[index].reference.clone();
            rendered.retained.push((reference, Retention::Superseded));
        }
        let dropped =
            |index: usize| Dropped::of(&observed[index], xr, Reason::no_template(revision));
        rendered.dropped = association
            .dropped
            .into_iter()
            .filter_map(dropped)
            .collect();
        Ok(rendered)
    }
}

/// Fails if the `matched` resource exists and is of another kind than the template's.
fn describe_resource(
    template: &Arc<ComposedTemplate>,
    patterns: &Patterns,
    position: usize,
    matched: Option<&Observed>,
    xr: &Value,
) -> Result<Desired, Error> {
    let unnamed = Reference {
        name: String::new(),
        namespace: String::new(),
        ..Reference::to(&template.base)
    };
    let label = template.label(position);
    let before = match matched {
        Some(entry) if entry.reference.kind == unnamed.kind => entry.reference.clone(),
        // A patch may be what sets the kind.
        Some(entry) if entry.object.is_some() => {
            match render_template(template, patterns, &unnamed, xr) {
                Ok(object) if object.kind() != entry.reference.kind => {
                    return Err(Error::KindChanged {
                        template: label,
                        kind: object.kind().to_owned(),
                        existing: Box::new(entry.reference.clone()),
                    });
                }
                _ => entry.reference.clone(),
            }
        }
        _ => unnamed,
    };
    let source = Source::Template {
        position,
        template: Arc::clone(template),
    };
    Ok(Desired {
        origin: Origin { label, source },
        kind: before.kind.clone(),
        object: render_template(template, patterns, &before, xr),
        existing: None,
        before,
    })
}

/// Keeps the name and the namespace of the XR's own resource, whatever patches say by now, and
/// returns a warning if they say otherwise. An object cannot be renamed, and a second one would
/// leave the first behind.
fn keep_in_place(desired: &mut Desired, xr: &Value) -> Option<String> {
    let (resource, kept) = (desired.object.as_mut().ok()?, &desired.before);
    let mut asked = Reference::to(resource);
    resource.put(NAME, kept.name.as_str());
    if xr.namespace().is_none() && !kept.namespace.is_empty() {
        resource.put(NAMESPACE, kept.namespace.as_str());
    } else {
        asked.namespace.clone_from(&kept.namespace);
    }
    let label = &desired.origin.label;
    (asked.name != kept.name || asked.namespace != kept.namespace).then(|| {
        format!("{label} asks to be {asked}, but stays {kept}; to replace a resource, delete it")
    })
}

/// The name and namespace in `base` are ignored: they come from the `reference`, or from a patch.
fn render_template(
    template: &ComposedTemplate,
    patterns: &Patterns,
    reference: &Reference,
    xr: &Value,
) -> Result<Value, Obstacle> {
    let mut resource = template.base.clone();
    for (path, value) in [(NAME, &reference.name), (NAMESPACE, &reference.namespace)] {
        resource.unset(path);
        if !value.is_empty() {
            resource.put(path, value.as_str());
        }
    }
    if let Err(error) = patch::apply_from_composite(&template.patches, patterns, xr, &mut resource)
    {
        return Err(match &error.problem {
            patch::Problem::Required(path) => Obstacle::Waiting(Awaited::Field(MissingField {
                patch: error.index,
                path: path.clone(),
                message: describe(&error),
            })),
            _ => ResourceError::caused_by(&error).into(),
        });
    }

    let prefix = naming::Rule::of(&resource).mend_prefix(format!("{}-", stem(xr)));
    resource.put(&["metadata", "generateName"], prefix);
    composed::tie(&mut resource, template.name.as_deref(), xr)?;
    normalize_numbers(&mut resource);
    Ok(resource)
}
