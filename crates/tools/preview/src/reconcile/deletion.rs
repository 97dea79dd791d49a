//! What goes with the resources that a plan removes. This stands in for the garbage collector, and
//! for the teardown of nested XRs.

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_composition::claim::{self, Binding};
use crossplane_composition::lifecycle::{is_kept, released};
use crossplane_composition::secret::{self, Address};
use crossplane_engine::plan::{Action, Hold, Plan};
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::notebook::Notebook;
use crate::finding::Severity;
use crate::unwanted::Unwanted;
use crate::world::World;

/// An object, and what it becomes once it is released. One that is deleted becomes nothing.
type Removal = (Arc<Value>, Option<Value>);

/// Takes note of all that the plan leaves to be removed later, and removes what goes with the `deleted`.
pub async fn follow(
    world: &World<'_>,
    notebook: &Notebook<'_>,
    plan: &Plan,
    deleted: &[Reference],
) {
    let deleted: HashSet<_> = deleted.iter().collect();
    let leaves = |it: &Action| it.is_removal() || matches!(it, Action::Release);
    for step in plan.steps().iter().filter(|it| leaves(&it.action)) {
        let Some(live) = &step.live else { continue };
        let unwanted = |object: &Value, is_kept| Unwanted {
            reference: Reference::to(object),
            is_kept,
            dropped: step.name.clone(),
            hold: match &step.action {
                Action::Hold { why } => why.clone(),
                _ => Hold::OthersFail,
            },
        };
        if is_kept(live) {
            notebook.edit_outcome(|it| it.unwanted.push(unwanted(live, true)));
            continue;
        }
        for (object, after) in with_dependents(world, notebook, live).await {
            if !deleted.contains(&step.reference) {
                notebook.edit_outcome(|it| it.unwanted.push(unwanted(&object, after.is_some())));
            } else if let Some(released) = after {
                world.store.put(released, Some(&object));
            } else {
                world.store.remove(&Reference::to(&object));
            }
        }
    }
}

/// An object and all that would be deleted or released with it, but for what is going already.
async fn with_dependents(
    world: &World<'_>,
    notebook: &Notebook<'_>,
    top: &Arc<Value>,
) -> Vec<Removal> {
    let (mut all, mut seen, mut next) = (Vec::new(), HashSet::new(), vec![(Arc::clone(top), None)]);
    while let Some((object, after)) = next.pop() {
        if object.is_deleting() || !seen.insert(Reference::to(&object).id()) {
            continue;
        }
        let details = secret::address(&object).map(Address::reference);
        for reference in world
            .dependents(&object)
            .into_iter()
            .filter(|_| after.is_none())
        {
            match world.get(&reference).await {
                Ok(found) => next.extend(found.and_then(|it| removal_with(it, &object))),
                Err(unreadable) => {
                    let is_details = details.as_ref() == Some(&reference);
                    let severity = if is_details {
                        Severity::Warning
                    } else {
                        Severity::Unknown
                    };
                    notebook.record(
                        severity,
                        format!("{reference} may be deleted too, but {unreadable}"),
                    );
                }
            }
        }
        all.push((object, after));
    }
    all
}

/// What becomes of an object when `owner` is deleted, unless it is left alone.
fn removal_with(object: Arc<Value>, owner: &Value) -> Option<Removal> {
    if object.is_controlled_by(owner) {
        let after = is_kept(&object).then(|| released(&object, owner));
        Some((object, after))
    } else {
        (claim::binding(owner, &object) == Binding::Own).then_some((object, None))
    }
}
