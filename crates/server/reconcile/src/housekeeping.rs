//! Deleting what core has made for packages and Operations.

use crossplane_object::Unstructured;
use crossplane_runtime::{Cache, Error, Key, Pass, Propagation};
use serde_json::Value;

/// Deletes exactly this version of an object, and logs it with its cause.
pub async fn delete(pass: &Pass, cache: &Cache, object: &Value, cause: &str) -> Result<(), Error> {
    let writer = pass.writer();
    writer
        .delete(cache, object, Propagation::Background)
        .await?;
    tracing::info!(cause, "Deleted {} {}", object.kind(), Key::of(object));
    Ok(())
}
