//! What holds for every plan. Debug builds check each plan that they make, so every test does,
//! whichever store it runs on. The tests on the store in memory also check the order of the writes.

use std::collections::HashSet;

use crossplane_composition::composed::Observed;
use crossplane_composition::lifecycle::{is_kept, protected_within};
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use crate::plan::{Action, Plan};

/// An invariant that a plan breaks, and the resource for which it does.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("{0} would be created, and resourceRefs would not name it")]
    CreatedUnnamed(Reference),
    #[error("{0} would be written by two steps, or be both wanted and removed")]
    TwoActions(Reference),
    #[error("{0} would be deleted or released, and the composite resource does not control it")]
    DeletesForeign(Reference),
    #[error("{0} would be deleted although another resource has an error")]
    DeletesAfterError(Reference),
    #[error("{0} would be deleted although it is marked to be kept or protected")]
    DeletesMarked(Reference),
    #[error("{0} would be deleted before a resource that depends on it")]
    DeletesOutOfOrder(Reference),
    #[error("{0} exists, and would leave resourceRefs unannounced")]
    Forgotten(Reference),
}

/// Checks the plan for an XR whose `resourceRefs` were `observed`.
pub fn check(plan: &Plan, xr: &Value, observed: &[Observed]) -> Result<(), Violation> {
    let entries = plan.entries(&HashSet::new());
    let mut accounted: HashSet<_> = entries.iter().map(|it| it.reference.identity()).collect();
    let steps = plan.steps();
    let staying = steps.iter().filter(|it| {
        it.live.is_some() && !matches!(it.action, Action::Release | Action::Terminating)
    });
    let staying: HashSet<_> = staying.map(|it| it.reference.identity()).collect();
    let dependents = entries
        .iter()
        .filter(|it| staying.contains(&it.reference.identity()));
    let needed: HashSet<_> = dependents.flat_map(|it| &it.depends_on).collect();
    let is_marked = |it: &Value| is_kept(it) || !protected_within(it).is_empty();
    let has_failure = steps.iter().any(|it| matches!(it.action, Action::Fail(_)));
    let unwritten = steps
        .iter()
        .filter(|it| it.origin.is_some() && it.action.change().is_none());
    let unwritten: HashSet<_> = unwritten.map(|it| it.reference.identity()).collect();
    let mut acted_on = HashSet::new();

    for step in steps {
        let (reference, identity) = (|| step.reference.clone(), step.reference.identity());
        let is_repeated = match step.origin {
            Some(_) => step.action.change().is_some() && !acted_on.insert(identity),
            None => !acted_on.insert(identity) || unwritten.contains(&identity),
        };
        match &step.action {
            _ if is_repeated => return Err(Violation::TwoActions(reference())),
            Action::Create(change)
                if step.reference.name.is_empty()
                    || !accounted.contains(&Reference::to(&change.body).identity()) =>
            {
                return Err(Violation::CreatedUnnamed(reference()));
            }
            Action::Delete { .. } if has_failure => {
                return Err(Violation::DeletesAfterError(reference()));
            }
            Action::Delete { .. } | Action::Release
                if !step.live.as_ref().is_some_and(|it| it.is_controlled_by(xr)) =>
            {
                return Err(Violation::DeletesForeign(reference()));
            }
            Action::Delete { .. } if step.live.as_deref().is_some_and(is_marked) => {
                return Err(Violation::DeletesMarked(reference()));
            }
            Action::Delete { .. } if needed.contains(&step.name) => {
                return Err(Violation::DeletesOutOfOrder(reference()));
            }
            Action::Unlist => _ = accounted.insert(identity),
            _ => {}
        }
    }
    let mut existing = observed.iter().filter(|it| it.object.is_some());
    match existing.find(|it| !accounted.contains(&it.reference.identity())) {
        Some(entry) => Err(Violation::Forgotten(entry.reference.clone())),
        None => Ok(()),
    }
}
