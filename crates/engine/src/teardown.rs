//! The deletion of an XR: the same plan, with nothing desired.
//!
//! Kubernetes' garbage collector carries the deletions out, by the resources' owner references, once
//! the XR has lost its finalizer.

use crossplane_api::names::finalizers;
use crossplane_composition::composite::check_count;
use crossplane_composition::lineage::Member;
use crossplane_composition::removal::Reason;
use crossplane_composition::rendered::Rendered;
use crossplane_object::{Reference, Unstructured};
use serde::Deserialize;
use serde_json::Value;

use crate::engine::Engine;
use crate::error::StoreError;
use crate::event::Event;
use crate::observe::observe_one;
use crate::plan::{self, ReferenceOrder};
use crate::reader::{Freshness, Reader};
use crate::store::{Store, Subject};

pub async fn tear_down<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
) -> Result<(), StoreError> {
    let resources = going(engine.store, subject.object()).await;
    engine.tell(Event::TearingDown(&resources));
    engine
        .remove_finalizer(subject, finalizers::COMPOSITE)
        .await?;
    engine.tell(Event::DeletedResources {
        xr: subject.object(),
        resources: &resources,
        reason: &Reason::composite_deleted(),
    });
    engine.status(subject).set_deleting();
    Ok(())
}

/// The resources that go with an XR which core has yet to let go of. They are only reported, so
/// caches may answer, and what cannot be read is left out.
async fn going(reader: &impl Reader, xr: &Value) -> Vec<Reference> {
    // An XR's own deletion must not depend on its XRD, which says where the references are.
    let references = Member::deserialize(xr).unwrap_or_default().resources;
    let is_due = xr.has_finalizer(finalizers::COMPOSITE) && !xr.has_finalizer("orphan");
    if !is_due || check_count(&references).is_err() {
        return Vec::new();
    }
    let mut observed = Vec::new();
    for mut reference in references.into_iter().filter(|it| !it.name.is_empty()) {
        if let Some(namespace) = xr.namespace() {
            namespace.clone_into(&mut reference.namespace);
        }
        observed.extend(observe_one(reader, reference, None, Freshness::Cached).await);
    }
    let plan = plan::plan(plan::Inputs {
        observed: &observed,
        desired: Vec::new(),
        retained: Vec::new(),
        dropped: Rendered::nothing(xr, &observed).dropped,
        version_mismatch: None,
        order: ReferenceOrder::Positional,
    });
    let deleted = plan.steps().iter().filter(|it| it.action.is_removal());
    // In the foreground the garbage collector does not wait for core, so some have gone already.
    let collected = observed
        .iter()
        .filter(|it| it.object.is_none() && xr.has_finalizer("foregroundDeletion"));
    let all = deleted
        .map(|it| &it.reference)
        .chain(collected.map(|it| &it.reference));
    all.cloned().collect()
}
