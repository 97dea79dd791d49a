//! What Kubernetes deletes along with an XR.

use crossplane_api::names::finalizers;
use crossplane_cluster::Key;
use crossplane_composition::composite::{Reference, check_count};
use crossplane_composition::lineage::Member;
use crossplane_composition::object::Unstructured;
use serde::Deserialize;
use serde_json::Value;

use crate::context::{COMPOSED, CoreCaches, tree};

/// The resources that go with an XR which core has yet to let go of. This is only for the record, so
/// it asks caches alone, and leaves out what it cannot read.
pub async fn of(caches: &CoreCaches, xr: &Value) -> Vec<Reference> {
    if !xr.has_finalizer(finalizers::COMPOSITE) || xr.has_finalizer("orphan") {
        return Vec::new();
    }
    let references = Member::deserialize(xr).unwrap_or_default().resources;
    let mut going = Vec::new();
    if check_count(&references).is_err() {
        return going;
    }
    for mut reference in references {
        if let Some(namespace) = xr.namespace() {
            namespace.clone_into(&mut reference.namespace);
        }
        let found = caches.surviving(&reference.api_version, &reference.kind, COMPOSED);
        let Ok(Some(cache)) = found.await else {
            continue;
        };
        let key = Key::new(Some(&reference.namespace), &reference.name);
        match tree(cache.read(&key).await) {
            Ok(Some(resource)) if resource.is_controlled_by(xr) => going.push(reference),
            // In the foreground the garbage collector does not wait for core.
            Ok(None) if xr.has_finalizer("foregroundDeletion") => going.push(reference),
            _ => {}
        }
    }
    going
}
