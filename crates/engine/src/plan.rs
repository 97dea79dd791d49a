//! Stage 5: one action for each resource. This is a pure function, and nothing edits its result.

mod action;
mod deletion;
mod reference_order;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crossplane_api::names::annotations::{COMPOSITION_RESOURCE_NAME, DEPENDED_ON};
use crossplane_composition::composed::{Observed, is_nested};
use crossplane_composition::composite::Composite;
use crossplane_composition::lifecycle::is_kept;
use crossplane_composition::order::{Entry, Order};
use crossplane_composition::rendered::{Awaited, Dropped, Obstacle, Retention};
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

pub use self::action::{Action, Hold, Step};
pub(crate) use self::deletion::hold_after_writes;
pub use self::reference_order::{ReferenceOrder, SortKey};
use crate::place::Placed;

/// All that a plan is made of.
#[derive(Debug)]
pub struct Inputs<'a> {
    pub xr: &'a Value,
    pub observed: &'a [Observed],
    pub desired: Vec<Placed>,
    pub retained: Vec<(Reference, Retention)>,
    pub dropped: Vec<Dropped>,
    /// Why the revision is not for this version of the XR, if it is not.
    pub version_mismatch: Option<&'a str>,
    pub order: Order,
    pub reference_order: ReferenceOrder,
}

/// What one reconcile does to an XR's resources.
#[derive(Debug)]
pub struct Plan {
    steps: Vec<Step>,
    order: Order,
    reference_order: ReferenceOrder,
    is_progress: bool,
    /// Whether entries keep their names when no dependency is left, so that an XR also waits for its last level.
    keeps_names: bool,
}

/// Gives an action to each resource that is desired, and to each that the XR has.
pub fn plan(inputs: Inputs) -> Plan {
    let Inputs {
        xr,
        observed,
        desired,
        retained,
        dropped,
        version_mismatch,
        order,
        reference_order,
    } = inputs;
    let unplaced: HashSet<_> = desired
        .iter()
        .filter_map(|it| it.unplaced_kind.clone())
        .collect();
    let mut steps: Vec<_> = desired.into_iter().map(write).collect();
    let objects: HashMap<_, _> = observed
        .iter()
        .map(|it| (it.reference.identity(), it.controlled_by(xr)))
        .collect();
    let undesired = |reference: Reference, action| {
        let live = objects
            .get(&reference.identity())
            .copied()
            .flatten()
            .map(Arc::clone);
        let name = live
            .as_ref()
            .and_then(|it| it.annotation(COMPOSITION_RESOURCE_NAME));
        Step {
            name: name.unwrap_or_default().to_owned(),
            reference,
            origin: None,
            live,
            action,
        }
    };

    // An object gets the first step that claims it. So one that is desired, even under a new name
    // in the Composition, is neither held nor deleted.
    let mut claimed: HashSet<_> = steps.iter().map(|it| it.reference.id()).collect();
    let mut claim = |reference: &Reference| claimed.insert(reference.id());
    for (reference, why) in retained {
        let applies = why != Retention::KindNotServed || unplaced.contains(&reference.kind);
        if applies && claim(&reference) {
            steps.push(undesired(
                reference,
                Action::Hold {
                    why: Hold::Retained(why),
                },
            ));
        }
    }
    let dropped = dropped
        .into_iter()
        .filter(|it| claim(&it.reference))
        .collect();
    let mut removals = deletion::decide(dropped, &steps, (xr, &order), version_mismatch);
    steps.append(&mut removals);
    for entry in observed {
        if entry.object.is_some() && claim(&entry.reference) {
            let is_kept = entry.controlled_by(xr).is_some_and(|it| is_kept(it));
            steps.push(undesired(
                entry.reference.clone(),
                if is_kept {
                    Action::Release
                } else {
                    Action::Unlist
                },
            ));
        }
    }

    // A resource that somebody keeps deleting is made again under an entry that the XR has already.
    let has_dependencies = |step: &Step| order.dependencies(&step.name).next().is_some();
    let is_progress = steps.iter().any(|step| match (&step.action, &step.live) {
        (Action::Create(_), _) => {
            has_dependencies(step) && !objects.contains_key(&step.reference.identity())
        }
        (Action::Delete { .. }, Some(live)) => {
            has_dependencies(step) || live.annotation(DEPENDED_ON).is_some()
        }
        _ => false,
    });
    Plan {
        steps,
        order,
        reference_order,
        is_progress,
        keeps_names: xr.is_deleting() && Composite::as_stored(xr.clone()).has_order(),
    }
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
        name: placed.origin.label.clone(),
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

    pub fn reference_order(&self) -> ReferenceOrder {
        self.reference_order
    }

    /// The plan, with the deletions of these resources held by the brake.
    #[must_use]
    pub(crate) fn braked(mut self, names: &BTreeSet<String>, hold: &Hold) -> Self {
        for step in self.steps.iter_mut().filter(|it| names.contains(&it.name)) {
            deletion::brake(&mut step.action, hold);
        }
        self.is_progress &= self.creates() || self.removes();
        self
    }

    /// Whether the plan creates or deletes one more resource in its order.
    pub fn is_progress(&self) -> bool {
        self.is_progress
    }

    /// Whether a resource waits for others to be ready.
    pub fn awaits_resources(&self) -> bool {
        self.steps.iter().any(|it| {
            matches!(
                it.action,
                Action::Wait {
                    on: Awaited::Resources(_)
                }
            )
        })
    }

    pub fn creates(&self) -> bool {
        self.steps
            .iter()
            .any(|it| matches!(it.action, Action::Create(_)))
    }

    /// Whether a resource is deleted or released.
    pub fn removes(&self) -> bool {
        self.steps
            .iter()
            .any(|it| matches!(it.action, Action::Delete { .. } | Action::Release))
    }

    /// Whether the XR comes to control an object that exists.
    pub fn adopts(&self) -> bool {
        let updates = self
            .steps
            .iter()
            .filter(|it| matches!(it.action, Action::Update(_)));
        updates
            .flat_map(|it| &it.live)
            .any(|it| it.controller().is_none())
    }

    pub fn unlists(&self) -> bool {
        self.steps
            .iter()
            .any(|it| matches!(it.action, Action::Unlist))
    }

    /// Whether a nested XR or claim is changed, which can make that one delete resources of its own.
    pub fn updates_nested(&self) -> bool {
        let is_update = |step: &&Step| matches!(step.action, Action::Update(_));
        self.steps
            .iter()
            .filter(is_update)
            .any(|it| it.live.as_deref().is_some_and(is_nested))
    }

    /// The XR's `resourceRefs`, without the resources that have `left`.
    pub fn entries(&self, left: &HashSet<Reference>) -> Vec<Entry> {
        let stays = |step: &&Step| {
            !matches!(step.action, Action::Unlist) && !left.contains(&step.reference)
        };
        let mut steps: Vec<_> = self.steps.iter().filter(stays).collect();
        if let ReferenceOrder::Sorted(key) = self.reference_order {
            steps.retain(|it| !it.reference.name.is_empty());
            // Of two objects with one name in the pipeline, the later counts. So the superseded come first.
            let superseded = Hold::Retained(Retention::Superseded);
            steps.sort_by_cached_key(|step| {
                let is_superseded =
                    matches!(&step.action, Action::Hold { why } if *why == superseded);
                (!is_superseded).then(|| key.of(&step.reference))
            });
        }
        let named = steps.iter().filter(|it| !it.reference.name.is_empty());
        let order = self
            .order
            .among(&named.map(|it| it.name.as_str()).collect());
        let entry = |step: &Step| {
            let mut entry = Entry::from(step.reference.clone());
            if self.keeps_names || !order.is_empty() {
                entry.resource_name.clone_from(&step.name);
                entry
                    .depends_on
                    .extend(order.dependencies(&step.name).map(str::to_owned));
            }
            entry
        };
        steps.into_iter().map(entry).collect()
    }
}
