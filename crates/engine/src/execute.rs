//! Stage 6: carrying a plan out. Names are stored first, then resources are written, and
//! [removals](crate::remove) come last.

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_api::names::field_managers;
use crossplane_composition::composite::{Composite, check_count};
use crossplane_composition::rendered::Retention;
use crossplane_object::Reference;
use serde_json::Value;

use crate::applied::Applied;
use crate::engine::Engine;
use crate::error::{Error, StoreError};
use crate::place::Change;
use crate::plan::{Action, Hold, Plan, ReferenceOrder};
use crate::reader::{Verb, Write};
use crate::reasons::COMPOSE;
use crate::store::{Store, Subject};

/// Stores the plan's references, and then makes its creations and updates.
pub async fn write<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    xr: &mut Composite,
    plan: Arc<Plan>,
) -> Result<Applied, Error> {
    let store = engine.store;
    if plan.updates_nested() {
        // A spec change can make the nested XR delete resources, so check first that our cached parent is current.
        store.confirm(subject).await?;
    }
    // This write carries the XR's version, so nothing is created that the stored XR does not name.
    let version = |subject: &S::Subject| subject.object()["metadata"]["resourceVersion"].clone();
    let before = version(subject);
    store_references(store, subject, xr, &plan, &HashSet::new()).await?;
    if (plan.creates() || plan.adopts()) && version(subject) == before {
        // No write has shown that the XR is current, and the resource may have gone because the XR is
        // going, or have lost its owner because the XR has released it.
        store.confirm(subject).await?;
    }

    let (mut positions, mut writes) = (Vec::new(), Vec::new());
    for (position, step) in plan.steps().iter().enumerate() {
        match &step.action {
            Action::Create(change) | Action::Update(change) => {
                positions.push(position);
                writes.push((step.live.is_some(), send(store, change, step.live.clone())));
            }
            Action::Unlist => engine.warn(COMPOSE, &left_behind(&step.reference)),
            Action::Hold {
                why: Hold::Retained(Retention::Superseded),
            } => engine.warn(COMPOSE, &superseded(&step.reference)),
            Action::Unchanged(_)
            | Action::Wait { .. }
            | Action::Fail(_)
            | Action::Delete { .. }
            | Action::Terminating
            | Action::Hold { .. }
            | Action::Release => {}
        }
    }
    // One resource's conflict or error does not keep the others from being written.
    let sent = engine.overlap.write(writes).await;
    let mut answers = vec![None; plan.steps().len()];
    for (position, answer) in positions.into_iter().zip(sent) {
        let origin = plan.steps()[position].origin.as_ref();
        answers[position] = match answer {
            Ok(stored) => stored.map(Ok),
            Err(conflict) if conflict.is_conflict() => return Err(conflict.into()),
            Err(error) => origin.map(|it| Err(it.blame(error.into()))),
        };
    }
    Ok(Applied::new(plan, answers))
}

/// Gives the object as it is then stored.
async fn send(
    store: &impl Store,
    change: &Change,
    mut live: Option<Arc<Value>>,
) -> Result<Option<Arc<Value>>, StoreError> {
    if let Some(body) = &change.handover {
        let handover = Write {
            verb: Verb::Merge,
            body,
            ..change.to(live.as_deref())
        };
        live = store.write(handover).await?.or(live);
    }
    Ok(store.write(change.to(live.as_deref())).await?.or(live))
}

/// Stores the XR's `resourceRefs` without the resources that have `left`.
///
/// With templates, the XR's other edits go along. A pipeline has stored those before its functions
/// ran, and applies the references alone, under the field manager that upstream uses.
pub async fn store_references<S: Store>(
    store: &S,
    subject: &mut S::Subject,
    xr: &mut Composite,
    plan: &Plan,
    left: &HashSet<Reference>,
) -> Result<(), Error> {
    let references = plan.entries(left);
    check_count(references.iter().map(|it| &it.reference))?;
    match plan.reference_order() {
        ReferenceOrder::Positional => {
            xr.set_references(references);
            store.save(subject, xr.object()).await?;
        }
        ReferenceOrder::Sorted(_) => {
            let before = xr.references_alone();
            xr.set_references(references);
            let after = xr.references_alone();
            if after != before {
                store
                    .apply(subject, field_managers::COMPOSITE, &after)
                    .await?;
            }
        }
    }
    Ok(())
}

/// The warning for a resource that is [unlisted](Action::Unlist).
pub fn left_behind(resource: &Reference) -> String {
    format!("{resource} is no longer part of this composite resource, and was left as it is")
}

fn superseded(old: &Reference) -> String {
    format!(
        "{old} has been replaced by another resource, such as one of another kind or the one that renamed-from names, and stays until you delete it, since both may stand for one external resource"
    )
}
