//! What many controllers do to the object that they reconcile.

use crossplane_api::condition::Condition;
use crossplane_object::{Unstructured, status};
use crossplane_runtime::{Error, ReconcileContext, Subject};
use jiff::Timestamp;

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

/// Whether the subject is paused. If so, its `Synced` condition is set to say that.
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

/// Keeps the subject from going until [`remove_finalizer`] is called.
pub async fn add_finalizer(
    ctx: &ReconcileContext,
    subject: &mut Subject,
    finalizer: &str,
) -> Result<(), Error> {
    let mut edited = subject.object().clone();
    edited.add_finalizer(finalizer);
    subject.save(ctx, &edited).await
}

pub async fn remove_finalizer(
    ctx: &ReconcileContext,
    subject: &mut Subject,
    finalizer: &str,
) -> Result<(), Error> {
    let mut edited = subject.object().clone();
    edited.remove_finalizer(finalizer);
    subject.save(ctx, &edited).await
}
