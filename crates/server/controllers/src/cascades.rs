//! What deleted XRs have left to Kubernetes' garbage collector.

use std::collections::{BTreeSet, HashMap};

use crossplane_object::{Reference, Unstructured, group_of};
use crossplane_reconcile::{COMPOSED, CoreCaches};
use crossplane_runtime::Error;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

/// The kinds of the resources that deleted XRs have left to the garbage collector, by the XRs' CRD.
///
/// The collector deletes an object only once it has seen that its owner is missing, which it cannot
/// after the owner's CRD has gone. So the CRD waits, or a resource that a Usage holds would stay for ever.
#[derive(Default)]
pub struct Cascades(Mutex<HashMap<String, BTreeSet<(String, String)>>>);

impl Cascades {
    pub fn begin(&self, crd: &str, going: &[Reference]) {
        let kinds = going
            .iter()
            .map(|it| (it.api_version.clone(), it.kind.clone()));
        self.0
            .lock()
            .entry(crd.to_owned())
            .or_default()
            .extend(kinds);
    }

    /// A resource of one of the CRD's former XRs whose deletion has not begun, if there is one.
    pub async fn uncollected(
        &self,
        caches: &CoreCaches,
        crd: &Value,
    ) -> Result<Option<Reference>, Error> {
        let kinds = self.0.lock().get(crd.name()).cloned().unwrap_or_default();
        let spec = &crd["spec"];
        let is_of_crd = |owner: &Value| {
            spec["group"] == group_of(owner.api_version()) && spec["names"]["kind"] == owner.kind()
        };
        for (api_version, kind) in kinds {
            let Some(cache) = caches.surviving(&api_version, &kind, COMPOSED).await? else {
                continue;
            };
            let objects = match cache.list().await {
                // Rights to a kind can go with the platform, and would not come back.
                Err(error) if error.has_code(403) => continue,
                listed => listed?,
            };
            let staying = objects.iter().filter(|it| !it.is_deleting());
            for Outline { metadata } in staying.filter_map(|it| it.decode().ok()) {
                let outline =
                    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
                if outline.controller().is_some_and(is_of_crd) {
                    return Ok(Some(Reference::to(&outline)));
                }
            }
        }
        self.0.lock().remove(crd.name());
        Ok(None)
    }
}

#[derive(Deserialize)]
struct Outline {
    metadata: Value,
}
