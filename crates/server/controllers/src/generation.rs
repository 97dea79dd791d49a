//! Whether the objects of a generated CRD have a `status.observedGeneration` for Crossplane to write.

use std::time::Duration;

use crossplane_object::generation;
use crossplane_object::generation::FIELD;
use crossplane_runtime::{Cache, Error, Key, ReconcileContext, Subject};
use tokio::time::{Instant, sleep_until};

/// API servers prune by the old schema for a moment after a CRD has changed, and a write that was
/// pruned is not sent again until the status changes.
const SCHEMA_DELAY: Duration = Duration::from_secs(1);

/// Kept with one version of a CRD: when it was first seen, if it has the field.
struct KeptSince(Option<Instant>);

/// Gives the subject's status the field if it is Crossplane's, and says whether it is.
///
/// The CRD is asked and not the XRD: until a CRD from upstream is updated, the field would be pruned.
pub async fn begin(
    ctx: &ReconcileContext,
    crds: &Cache,
    name: &Key,
    subject: &mut Subject,
) -> Result<bool, Error> {
    let Some(crd) = ctx.read(crds, name).await? else {
        return Ok(false);
    };
    let kept = crd.shared(|crd| {
        let is_kept = generation::is_kept_in(&crd.value()?);
        Ok::<_, Error>(KeptSince(is_kept.then(Instant::now)))
    })?;
    let Some(since) = kept.0 else {
        return Ok(false);
    };
    if subject.status[FIELD].is_null() {
        sleep_until(since + SCHEMA_DELAY).await;
        generation::begin(&mut subject.status);
    }
    Ok(true)
}
