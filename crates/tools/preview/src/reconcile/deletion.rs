//! What goes with the resources that a plan removes. This stands in for the garbage collector.

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_composition::claim::{self, Binding};
use crossplane_composition::secret::{self, Address};
use crossplane_engine::plan::Plan;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::notebook::Notebook;
use crate::finding::Severity;
use crate::world::World;

/// Takes note of all that the plan removes now or later, and takes out what goes with the `deleted`.
pub async fn follow(
    world: &World<'_>,
    notebook: &Notebook<'_>,
    plan: &Plan,
    deleted: &[Reference],
) {
    let deleted: HashSet<_> = deleted.iter().collect();
    for step in plan.steps().iter().filter(|it| it.action.is_removal()) {
        let all = with_dependents(world, notebook, Vec::from_iter(step.live.clone())).await;
        if deleted.contains(&step.reference) {
            for reference in &all {
                world.store.remove(reference);
            }
        }
        notebook.edit_outcome(|it| it.unwanted.extend(all));
    }
}

/// Some objects and all that would be deleted with them, but for what is going already.
async fn with_dependents(
    world: &World<'_>,
    notebook: &Notebook<'_>,
    mut next: Vec<Arc<Value>>,
) -> Vec<Reference> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    while let Some(object) = next.pop() {
        let own = Reference::to(&object);
        if object.is_deleting() || !seen.insert(own.id()) {
            continue;
        }
        all.push(own);
        let details = secret::address(&object).map(Address::reference);
        for reference in world.dependents(&object) {
            match world.get(&reference).await {
                Ok(found) => next.extend(found.filter(|it| goes_with(it, &object))),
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
    }
    all
}

/// Whether an object is deleted along with `owner`.
fn goes_with(object: &Value, owner: &Value) -> bool {
    object.is_controlled_by(owner) || claim::binding(owner, object) == Binding::Own
}
