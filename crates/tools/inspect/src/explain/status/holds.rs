//! The deletions that wait for a person, across all XRs.

use std::collections::{BTreeMap, BTreeSet};

use crossplane_api::condition::{reasons, types};
use crossplane_composition::composite::Composite;
use crossplane_composition::state::{self, Operation, State};
use crossplane_object::Reference;
use serde::Serialize;
use serde_json::Value;

use crate::explain::tree::{condition, consent};

/// How many of a group's XRs are named.
const NAMED: usize = 3;

/// The XRs of one Composition in which deletions are held for one reason.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldDeletions {
    pub composition: String,
    pub held_by: Holder,
    /// How many XRs they are.
    pub count: usize,
    /// The names in the Composition of the resources that are held.
    pub resources: BTreeSet<String>,
    /// The first few XRs.
    pub examples: Vec<Reference>,
    /// The annotation for the Composition that lets them all go, if the brake holds them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consent: Option<String>,
}

/// What holds a deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Holder {
    Brake,
    PreventDestroy,
    /// A resource that stays depends on the dropped one.
    Deadlock,
    /// The XRD declares `status.crossplane` itself, so only the XR's message tells.
    Unknown,
}

/// Groups those of the `composites` that have a held deletion.
pub(crate) fn of<'a>(composites: impl Iterator<Item = &'a Value>) -> Vec<HeldDeletions> {
    let mut groups = BTreeMap::new();
    for xr in composites {
        for (held_by, mut names) in holds(xr) {
            let composition = composition(xr).unwrap_or_default();
            let group = groups
                .entry((composition.clone(), held_by))
                .or_insert_with(|| HeldDeletions {
                    composition,
                    held_by,
                    count: 0,
                    resources: BTreeSet::new(),
                    examples: Vec::new(),
                    consent: None,
                });
            group.count += 1;
            group.resources.append(&mut names);
            if group.examples.len() < NAMED {
                group.examples.push(Reference::to(xr));
            }
        }
    }
    let finish = |mut group: HeldDeletions| {
        let names = group.resources.iter().map(String::as_str);
        group.consent = (group.held_by == Holder::Brake).then(|| consent(names));
        group
    };
    groups.into_values().map(finish).collect()
}

/// The names of an XR's held resources, by what holds them.
fn holds(xr: &Value) -> BTreeMap<Holder, BTreeSet<String>> {
    let mut holds: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for entry in State::of(&xr["status"]).pending_resources {
        let holder = match entry.held_by {
            Some(state::Holder::Brake) => Holder::Brake,
            Some(state::Holder::PreventDestroy) => Holder::PreventDestroy,
            None if entry.deadlocked && entry.operation == Operation::Delete => Holder::Deadlock,
            None => continue,
        };
        holds.entry(holder).or_default().insert(entry.resource_name);
    }
    let synced = condition(xr, types::SYNCED);
    if holds.is_empty() && synced.is_some_and(|it| it.reason == reasons::DELETION_HELD) {
        holds.insert(Holder::Unknown, BTreeSet::new());
    }
    holds
}

fn composition(xr: &Value) -> Option<String> {
    let spec = Composite::as_stored(xr.clone()).crossplane_spec().ok()?;
    Some(spec.composition_ref?.name)
}
