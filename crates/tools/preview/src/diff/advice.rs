//! The annotations that a diff offers to add: consent to what the brake holds, and renames.

use std::collections::{BTreeMap, BTreeSet};

use crossplane_api::names::annotations::{ALLOW_REMOVAL, RENAMED_FROM};
use crossplane_composition::brake::Consent;
use crossplane_composition::lifecycle::names;
use crossplane_composition::state::BrakeReason;
use crossplane_engine::Query;
use crossplane_engine::memory::Catalogue;
use crossplane_engine::plan::Hold;
use crossplane_object::Unstructured;
use serde::Serialize;
use serde_json::Value;

use super::change::{Action, Change};
use crate::tree::Tree;
use crate::unwanted::Unwanted;

/// With more resources of one kind going or coming, a list of the pairs would help nobody.
const MOST_CANDIDATES: usize = 4;

/// A line of YAML. A JSON string is valid there, whatever characters it has.
fn line(key: &str, value: &str) -> String {
    format!("{key}: {}", Value::from(value))
}

/// What the brake holds of one Composition.
#[derive(Debug, Default, Serialize)]
pub struct ConsentNeeded {
    pub composition: String,
    /// The resources' names in the Composition.
    names: BTreeSet<String>,
    pub reasons: Vec<BrakeReason>,
    /// The line for the Composition's annotations. It keeps the consent that the Composition has.
    pub annotation: String,
}

/// One entry for each Composition of which the brake holds something among the `unwanted`.
pub fn consent(unwanted: &[Unwanted], catalogue: &Catalogue) -> Vec<ConsentNeeded> {
    let mut all = BTreeMap::<_, ConsentNeeded>::new();
    for it in unwanted {
        if let Hold::Braked {
            reason,
            composition,
        } = &it.hold
        {
            let needed = all.entry(composition).or_default();
            needed.names.insert(it.dropped.clone());
            if !needed.reasons.contains(reason) {
                needed.reasons.push(*reason);
            }
        }
    }
    let complete = |(name, needed): (&String, ConsentNeeded)| {
        let composition = catalogue.query(Query::Composition(name)).pop();
        let given = composition
            .as_ref()
            .and_then(|it| it.object.annotation(ALLOW_REMOVAL));
        let lacking = Consent::covering(needed.names.iter().map(String::as_str));
        let list: Vec<_> = given
            .into_iter()
            .flat_map(names)
            .chain([&*lacking])
            .collect();
        ConsentNeeded {
            composition: name.clone(),
            annotation: line(ALLOW_REMOVAL, &list.join(",")),
            ..needed
        }
    };
    all.into_iter().map(complete).collect()
}

/// A resource that comes while another of its kind goes from the same XR.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PossibleRename {
    pub composition: String,
    pub kind: String,
    pub to: String,
    pub from: String,
    /// The line for the annotations of the resource that comes.
    pub annotation: String,
}

pub fn renames(changes: &[Change], tree: &Tree) -> Vec<PossibleRename> {
    let mut places = BTreeMap::<_, [Vec<&String>; 2]>::new();
    for change in changes {
        let (Some(xr), Some(name)) = (&change.parent, change.role.last()) else {
            continue;
        };
        let [group, kind, ..] = change.resource.id();
        let [going, coming] = places.entry((xr.id(), group, kind)).or_default();
        match change.action {
            Action::Delete | Action::DeleteHeld | Action::DeleteLater | Action::Release => {
                going.push(name);
            }
            Action::Create | Action::CreateLater => coming.push(name),
            Action::Change => {}
        }
    }
    let mut all = Vec::new();
    for ((xr, _, kind), [going, coming]) in places {
        let member = tree
            .members
            .get(&xr)
            .filter(|_| going.len().max(coming.len()) <= MOST_CANDIDATES);
        let Some(composition) = member.and_then(|it| it.outcome.composition.as_ref()) else {
            continue;
        };
        // The annotation is a list, which cannot have a name with a comma.
        for &from in going.iter().filter(|it| names(it).eq([it.as_str()])) {
            all.extend(
                coming
                    .iter()
                    .filter(|it| **it != from)
                    .map(|&to| PossibleRename {
                        composition: composition.clone(),
                        kind: kind.clone(),
                        to: to.clone(),
                        from: from.clone(),
                        annotation: line(RENAMED_FROM, from),
                    }),
            );
        }
    }
    all
}
