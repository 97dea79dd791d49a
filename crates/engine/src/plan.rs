//! Stage 5: one action for each resource. This is a pure function, and nothing edits its result.

mod action;
mod deletion;

use std::collections::HashSet;

use crossplane_composition::compiled::CompiledRevision;
use crossplane_composition::composed::{Observed, is_nested};
use crossplane_composition::rendered::{Dropped, Obstacle, Retention};
use crossplane_object::Reference;

pub use self::action::{Action, Hold, Step};
use self::deletion::Circumstances;
pub(crate) use self::deletion::hold_after_writes;
use crate::place::Placed;

/// All that a plan is made of.
#[derive(Debug)]
pub struct Inputs<'a> {
    pub observed: &'a [Observed],
    pub desired: Vec<Placed>,
    pub retained: Vec<(Reference, Retention)>,
    pub dropped: Vec<Dropped>,
    /// Why the revision is not for this version of the XR, if it is not.
    pub version_mismatch: Option<&'a str>,
    pub order: ReferenceOrder,
}

/// How `resourceRefs` is ordered. Both orders are upstream's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceOrder {
    /// One entry for each template, since a template without a name finds its resource by position.
    Positional,
    /// A pipeline's entries are sorted.
    Sorted,
}

impl ReferenceOrder {
    pub fn of(revision: &CompiledRevision) -> Self {
        match revision {
            CompiledRevision::Templates(_) => Self::Positional,
            CompiledRevision::Functions { .. } => Self::Sorted,
        }
    }
}

/// What one reconcile does to an XR's resources.
#[derive(Debug)]
pub struct Plan {
    steps: Vec<Step>,
    order: ReferenceOrder,
}

/// Gives an action to each resource that is desired, and to each that the XR has.
pub fn plan(inputs: Inputs) -> Plan {
    let Inputs {
        observed,
        desired,
        retained,
        dropped,
        version_mismatch,
        order,
    } = inputs;
    let unplaced: HashSet<_> = desired
        .iter()
        .filter_map(|it| it.unplaced_kind.clone())
        .collect();
    let mut steps: Vec<_> = desired.into_iter().map(write).collect();

    // An object gets the first step that claims it. So one that is desired, even under a new name
    // in the Composition, is neither held nor deleted.
    let mut claimed: HashSet<_> = steps.iter().map(|it| it.reference.id()).collect();
    let mut claim = |reference: &Reference| claimed.insert(reference.id());
    let undesired = |reference, action| Step {
        reference,
        origin: None,
        live: None,
        action,
    };
    let mut others = Vec::new();
    for (reference, why) in retained {
        let applies = why != Retention::KindNotServed || unplaced.contains(&reference.kind);
        if applies && claim(&reference) {
            others.push(undesired(
                reference,
                Action::Hold {
                    why: Hold::Retained(why),
                },
            ));
        }
    }
    let circumstances = Circumstances::new(&steps, version_mismatch);
    for resource in dropped {
        if claim(&resource.reference) {
            others.push(deletion::decide(resource, &circumstances));
        }
    }
    for entry in observed {
        if entry.object.is_some() && claim(&entry.reference) {
            others.push(undesired(entry.reference.clone(), Action::Release));
        }
    }
    steps.append(&mut others);
    Plan { steps, order }
}

fn write(placed: Placed) -> Step {
    let action = match placed.change {
        Ok(change) if placed.is_current => Action::Unchanged(change),
        Ok(change) if placed.live.is_some() => Action::Update(change),
        Ok(change) => Action::Create(change),
        Err(Obstacle::Waiting(on)) => Action::Wait { on },
        Err(Obstacle::Failed(error)) => Action::Fail(placed.origin.blame(error)),
    };
    Step {
        reference: placed.reference,
        origin: Some(placed.origin),
        live: placed.live,
        action,
    }
}

impl Plan {
    /// The desired resources in the order in which to write them, and then the others.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn order(&self) -> ReferenceOrder {
        self.order
    }

    pub fn creates(&self) -> bool {
        self.steps
            .iter()
            .any(|it| matches!(it.action, Action::Create(_)))
    }

    pub fn deletes(&self) -> bool {
        self.steps
            .iter()
            .any(|it| matches!(it.action, Action::Delete { .. }))
    }

    /// Whether a nested XR or claim is changed, which can make that one delete resources of its own.
    pub fn updates_nested(&self) -> bool {
        let is_update = |step: &&Step| matches!(step.action, Action::Update(_));
        self.steps
            .iter()
            .filter(is_update)
            .any(|it| it.live.as_deref().is_some_and(is_nested))
    }

    /// The XR's `resourceRefs`, once the resources in `deleted` have been deleted.
    pub fn references(&self, deleted: &HashSet<Reference>) -> Vec<Reference> {
        let stays = |step: &&Step| {
            !matches!(step.action, Action::Release) && !deleted.contains(&step.reference)
        };
        let mut steps: Vec<_> = self.steps.iter().filter(stays).collect();
        if self.order == ReferenceOrder::Sorted {
            steps.retain(|it| !it.reference.name.is_empty());
            // Of two objects with one name in the pipeline, the later counts. So the superseded come first.
            let superseded = Hold::Retained(Retention::Superseded);
            steps.sort_by_cached_key(
                |Step {
                     reference: it,
                     action,
                     ..
                 }| {
                    let is_superseded =
                        matches!(action, Action::Hold { why } if *why == superseded);
                    (!is_superseded)
                        .then(|| [&*it.api_version, &it.kind, &it.name, &it.namespace].concat())
                },
            );
        }
        steps.into_iter().map(|it| it.reference.clone()).collect()
    }
}
