//! The log line that a deletion leaves, and the Event where the subject owned what was deleted.

use crossplane_object::Unstructured;
use crossplane_runtime::{Cache, Confirmed, Error, Key, Propagation, ReconcileContext};
use serde_json::Value;

/// Logs `Deleted KIND NAME` with its cause.
pub fn log_deletion(object: &str, owner: Option<&str>, cause: &str) {
    tracing::info!(owner, cause, "Deleted {object}");
}

/// Deletes exactly this version of `object`, and [logs](log_deletion) that.
pub async fn delete_and_log(
    ctx: &ReconcileContext,
    confirmed: &Confirmed,
    cache: &Cache,
    object: &Value,
    cause: &str,
) -> Result<(), Error> {
    let writer = ctx.writer();
    writer
        .delete(confirmed, cache, object, Propagation::Background)
        .await?;
    log_deletion(&title(object), None, cause);
    Ok(())
}

/// [Logs](log_deletion) that an `object` of `owner` has been deleted, and records an Event on the subject.
pub fn tell_of_deletion(
    ctx: &ReconcileContext,
    owner: &Value,
    reason: &'static str,
    object: &str,
    cause: &str,
) {
    let owner = title(owner);
    log_deletion(object, Some(&owner), cause);
    ctx.record_deletion(
        reason,
        format!("Deleted {object} of {owner}, because {cause}"),
    );
}

fn title(object: &Value) -> String {
    format!("{} {}", object.kind(), Key::of(object))
}
