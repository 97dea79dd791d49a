//! Which of Crossplane's own status fields the objects of a generated CRD have.

use std::time::Duration;

use crossplane_api::condition::types;
use crossplane_composition::state;
use crossplane_engine::StatusSchema;
use crossplane_object::{generation, status};
use crossplane_runtime::{Cache, Error, Key, ReconcileContext};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

/// API servers prune by the old schema for a moment after a CRD has changed, and a write that was
/// pruned is not sent again until the status changes.
const SCHEMA_DELAY: Duration = Duration::from_secs(1);

/// Kept with one version of a CRD: its fields, and when it was first seen.
struct Seen(StatusSchema, Instant);

/// Reads a CRD, and waits for it to take effect if a field is about to be added to this `status`.
///
/// The CRD is asked and not the XRD: until a CRD from upstream is updated, the fields would be pruned.
pub async fn status_schema(
    ctx: &ReconcileContext,
    crds: &Cache,
    name: &Key,
    status: &Value,
) -> Result<StatusSchema, Error> {
    let Some(crd) = ctx.read(crds, name).await? else {
        return Ok(StatusSchema::default());
    };
    let seen = crd.shared(|crd| {
        crd.value()
            .map(|it| Seen(StatusSchema::of(&it), Instant::now()))
    })?;
    let Seen(schema, since) = *seen;
    let lacks = |field: &str| status[field].is_null();
    let has_message =
        |r#type| status::find(status, r#type).is_some_and(|it| !it.message.is_empty());
    let is_composed = || status::find(status, types::RESPONSIVE).is_some();
    let gains_state = || is_composed() || has_message(types::READY) || has_message(types::SYNCED);
    if since.elapsed() < SCHEMA_DELAY
        && ((schema.has_generation && lacks(generation::FIELD))
            || (schema.has_state && lacks(state::FIELD) && gains_state()))
    {
        sleep_until(since + SCHEMA_DELAY).await;
    }
    Ok(schema)
}
