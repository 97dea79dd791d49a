//! The one place that decides whether a composed resource is deleted.
//!
//! Only a [`Dropped`] resource gets here: one that the XR controls, and that its Composition no
//! longer describes or that goes with the XR. `remove` carries out an [`Action::Delete`] after all
//! other writes, and only once live reads have confirmed what it rests on.

use std::collections::{HashMap, HashSet};

use crossplane_api::apiextensions::composition::Patch;
use crossplane_api::names::finalizers;
use crossplane_composition::lifecycle::{is_kept, is_protected, protected_within};
use crossplane_composition::order::Order;
use crossplane_composition::rendered::Dropped;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::action::{Action, Hold, Step};

/// A dropped resource is deleted, unless it is kept or there is a reason to hold it. `others` are the
/// plan's steps so far.
pub fn decide(
    dropped: Vec<Dropped>,
    others: &[Step],
    (xr, order): (&Value, &Order),
    version_mismatch: Option<&str>,
) -> Vec<Step> {
    if dropped.is_empty() {
        return Vec::new();
    }
    let order = order.among(&present(&dropped, others));
    let desired = others.iter().filter(|it| it.origin.is_some());
    let circumstances = Circumstances {
        version_mismatch,
        has_failure: others.iter().any(|it| matches!(it.action, Action::Fail(_))),
        renaming_kinds: others
            .iter()
            .filter(|it| may_rename(it))
            .map(|it| it.reference.kind.as_str())
            .collect(),
        stops_teardown: stops_teardown(xr, &dropped),
        dependents: order.dependents(),
        desired: desired.map(|it| it.name.as_str()).collect(),
    };
    let step = |resource: Dropped| Step {
        action: circumstances.action(&resource),
        name: resource.name,
        reference: resource.reference,
        origin: None,
        live: Some(resource.object),
    };
    dropped.into_iter().map(step).collect()
}

/// What the rest of a plan means for its deletions.
struct Circumstances<'a> {
    version_mismatch: Option<&'a str>,
    has_failure: bool,
    renaming_kinds: HashSet<&'a str>,
    stops_teardown: Option<Reference>,
    dependents: HashMap<&'a str, Vec<&'a str>>,
    desired: HashSet<&'a str>,
}

impl Circumstances<'_> {
    fn action(&self, resource: &Dropped) -> Action {
        if resource.object.is_deleting() {
            return Action::Terminating;
        }
        let (doubt, is_kept) = (self.doubt(&resource.reference), is_kept(&resource.object));
        let hold = if is_kept {
            doubt
        } else {
            let marked = protected_within(&resource.object).into_iter().next();
            let marked = marked.or_else(|| self.stops_teardown.clone());
            marked
                .map(Hold::Protected)
                .or(doubt)
                .or_else(|| self.dependents(&resource.name))
        };
        match hold {
            Some(why) => Action::Hold { why },
            None if is_kept => Action::Release,
            None => Action::Delete {
                why: resource.reason.clone(),
            },
        }
    }

    /// Why the resource may only seem to be dropped.
    fn doubt(&self, resource: &Reference) -> Option<Hold> {
        if let Some(mismatch) = self.version_mismatch {
            Some(Hold::OtherVersion(mismatch.to_owned()))
        } else if self.has_failure {
            Some(Hold::OthersFail)
        } else if self.renaming_kinds.contains(resource.kind.as_str()) {
            Some(Hold::MayBeRenamed)
        } else {
            None
        }
    }

    fn dependents(&self, name: &str) -> Option<Hold> {
        let names = self.dependents.get(name)?;
        Some(Hold::Dependents {
            is_deadlocked: names.iter().any(|it| self.desired.contains(it)),
            names: names.iter().map(|&it| it.to_owned()).collect(),
        })
    }
}

/// The names of the resources that exist or are being created, and so hold up what they depend on.
fn present<'a>(dropped: &'a [Dropped], others: &'a [Step]) -> HashSet<&'a str> {
    // A deleted Usage waits for its user to go, so it must not hold that user up.
    let counts = |it: &Value| {
        if it.is_deleting() {
            !it.has_finalizer(finalizers::USAGE)
        } else {
            !is_kept(it)
        }
    };
    let dropped = dropped
        .iter()
        .filter(|it| counts(&it.object))
        .map(|it| &it.name);
    let others = others
        .iter()
        .filter(|it| it.live.is_some() || it.action.change().is_some());
    dropped
        .chain(others.map(|it| &it.name))
        .map(String::as_str)
        .collect()
}

/// Whether a step waits, and has a patch to its resource's name.
fn may_rename(step: &Step) -> bool {
    let sets_name = |patch: &Patch| {
        matches!(
            patch.target(),
            Some("metadata" | "metadata.name" | "metadata[name]")
        )
    };
    let template = step.origin.as_ref().and_then(|it| it.template());
    matches!(step.action, Action::Wait { .. })
        && template.is_some_and(|it| it.patches.iter().any(sets_name))
}

/// The marked object in a tree whose deletion got past the webhook. Nothing more is deleted then,
/// since a database is of no use without its network.
fn stops_teardown(xr: &Value, dropped: &[Dropped]) -> Option<Reference> {
    if !xr.is_deleting() {
        return None;
    }
    let going = dropped
        .iter()
        .filter(|it| !is_kept(&it.object) && !it.object.is_deleting());
    let mut below = going.flat_map(|it| protected_within(&it.object));
    is_protected(xr)
        .then(|| Reference::to(xr))
        .or_else(|| below.next())
}

/// Puts the brake's `hold` in the place of a deletion. One that needs consent also replaces the holds
/// that end by themselves, so that it shows at once. A rollout's replaces the wait for one's turn, which
/// would not come.
pub fn brake(action: &mut Action, hold: &Hold) {
    let is_replaced = match action {
        Action::Delete { .. } => true,
        Action::Hold {
            why:
                Hold::Dependents {
                    is_deadlocked: false,
                    ..
                },
        } if matches!(hold, Hold::Rollout(_)) => true,
        Action::Hold {
            why: Hold::OthersFail | Hold::MayBeRenamed | Hold::Dependents { .. },
        } => hold.holder().is_some(),
        _ => false,
    };
    if is_replaced {
        *action = Action::Hold { why: hold.clone() };
    }
}

/// Why a plan's deletions are held after all, now that its writes have been tried.
pub fn hold_after_writes(has_failure: bool) -> Option<Hold> {
    has_failure.then_some(Hold::OthersFail)
}
