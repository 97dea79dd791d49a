//! Deleting what core has made for packages and Operations.

use crossplane_object::Unstructured;
use crossplane_runtime::{Cache, Error, Key, Propagation, ReconcileContext};
use serde_json::Value;

/// Deletes exactly this version of an object, and logs it with its cause.
pub async fn delete(
    ctx: &ReconcileContext,
    cache: &Cache,
    object: &Value,
    cause: &str,
) -> Result<(), Error> {
    let writer = ctx.writer();
    writer
        .delete(cache, object, Propagation::Background)
        .await?;
    tracing::info!(cause, "Deleted {} {}", object.kind(), Key::of(object));
    Ok(())
}
