//! What many controllers do to the object that they reconcile.

use crossplane_api::condition::Condition;
use crossplane_object::{Unstructured, status};
use crossplane_runtime::{Error, Key, ReconcileContext, Subject};
use jiff::Timestamp;
use serde_json::Value;

/// Sets a condition, as observed for the subject's present generation.
pub fn set_condition(subject: &mut Subject, condition: Condition) {
    let generation = subject.object().generation();
    status::set(
        &mut subject.status,
        condition.with_observed_generation(generation),
        Timestamp::now(),
    );
}

/// Sets a condition that is there only while there is something to say.
pub fn set_or_remove_condition(subject: &mut Subject, r#type: &str, condition: Option<Condition>) {
    match condition {
        Some(condition) => set_condition(subject, condition),
        None => status::remove(&mut subject.status, r#type),
    }
}

/// Whether the subject is paused. If so, it is made to say that.
pub fn honour_pause(ctx: &ReconcileContext, subject: &mut Subject) -> bool {
    let is_paused = subject.object().is_paused();
    if is_paused {
        let paused = status::paused(subject.object());
        if let Some(message) = status::set_paused(&mut subject.status, paused, Timestamp::now()) {
            ctx.inform("ReconciliationPaused", message);
        }
    }
    is_paused
}

/// Leaves the trail of an `object` that its `owner` has had deleted: a line in the log, and an event.
pub fn tell_of_deletion(
    ctx: &ReconcileContext,
    owner: &Value,
    reason: &'static str,
    object: &str,
    cause: &str,
) {
    let owner = format!("{} {}", owner.kind(), Key::of(owner));
    tracing::info!(object, owner, cause, "deleted an object");
    ctx.record_deletion(
        reason,
        format!("Deleted {object} of {owner}, because {cause}"),
    );
}

/// Keeps the subject from going before it is [released](release).
pub async fn add_finalizer(
    ctx: &ReconcileContext,
    subject: &mut Subject,
    finalizer: &str,
) -> Result<(), Error> {
    let mut held = subject.object().clone();
    held.add_finalizer(finalizer);
    subject.save(ctx, &held).await
}

/// Lets the subject go.
pub async fn remove_finalizer(
    ctx: &ReconcileContext,
    subject: &mut Subject,
    finalizer: &str,
) -> Result<(), Error> {
    let mut released = subject.object().clone();
    released.remove_finalizer(finalizer);
    subject.save(ctx, &released).await
}
