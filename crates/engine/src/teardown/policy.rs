//! What a Composition's `deletionPolicy` means for an XR that is being deleted.

use crossplane_api::apiextensions::composition::DeletionPolicy;
use crossplane_api::condition::{reasons, types};
use crossplane_api::names::annotations::RELEASED_BY;
use crossplane_api::names::finalizers;
use crossplane_composition::composite::Composite;
use crossplane_composition::state::State;
use crossplane_object::{Unstructured, status};
use serde_json::Value;

use crate::engine::Engine;
use crate::error::StoreError;
use crate::observe::observe_stored;
use crate::reader::{Freshness, Reader};
use crate::reasons::DELETE;
use crate::store::{Store, Subject};

/// The finalizers by which Kubernetes carries out `--cascade=foreground` and `--cascade=orphan`.
pub const FOREGROUND: &str = "foregroundDeletion";
pub const ORPHAN: &str = "orphan";

/// The XR's policy, if that has core keep the XR until its resources have gone.
pub fn recorded<S: Store>(engine: &Engine<'_, S>, subject: &S::Subject) -> Option<DeletionPolicy> {
    let options = engine.options;
    State::of(subject.status()).deletion_policy.filter(|it| {
        *it != DeletionPolicy::Background
            && options.follows_deletion_policy
            && options.status_schema.has_state
    })
}

/// Whether a deleted XR's pipeline goes on running. A cascade ends its policy for good.
pub async fn runs_pipeline<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
) -> Result<bool, StoreError> {
    let xr = subject.object();
    let Some(policy) =
        recorded(engine, subject).filter(|_| xr.has_finalizer(finalizers::COMPOSITE))
    else {
        return Ok(false);
    };
    let mut is_skipped = xr.has_finalizer(FOREGROUND) || xr.has_finalizer(ORPHAN);
    if policy == DeletionPolicy::Pipeline && !is_skipped && !engine.options.trusts_observed() {
        engine.store.confirm(subject).await?;
        is_skipped = is_cascade_over(engine.store, xr).await?;
    }
    if is_skipped {
        engine.warn(DELETE, &format!("The deletionPolicy {policy:?} is skipped, since the deletion cascades in the foreground or orphans"));
        engine
            .status(subject)
            .edit_state(|state| state.deletion_policy = None);
    }
    Ok(policy == DeletionPolicy::Pipeline && !is_skipped)
}

/// Whether the garbage collector has deleted or orphaned all resources before core could see its
/// finalizer. The pipeline would create the first again, and adopt and delete the second.
async fn is_cascade_over(reader: &impl Reader, xr: &Value) -> Result<bool, StoreError> {
    let read = observe_stored(reader, &Composite::as_stored(xr.clone()), Freshness::Live).await;
    let observed = read.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut objects = observed.iter().filter_map(|it| it.object.as_deref());
    let has_begun =
        status::find(&xr["status"], types::READY).is_some_and(|it| it.reason == reasons::DELETING);
    let is_orphan = |it: &Value| it.controller().is_none() && it.annotation(RELEASED_BY).is_none();
    Ok(!objects.clone().any(|it| it.is_controlled_by(xr))
        && (objects.any(is_orphan) || (!has_begun && !observed.is_empty())))
}
