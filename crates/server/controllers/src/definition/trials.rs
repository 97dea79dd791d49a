//! Tries an XRD's mappings and rules once for each spec, for both of its controllers.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use crossplane_runtime::{Key, off_thread};
use crossplane_schema::definition::Trial;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;

type Outcome = Arc<OnceCell<Trial>>;

#[derive(Default)]
pub struct Trials {
    hasher: RandomState,
    /// By XRD, with the hash of the spec. Its generation would not do: while the CRD of XRDs
    /// changes, one generation can be read with and without some fields.
    latest: Mutex<HashMap<Key, (u64, Outcome)>>,
}

impl Trials {
    pub async fn of(&self, xrd: &Value) -> Trial {
        let run = || {
            let xrd = xrd.clone();
            off_thread(move || Trial::of(&xrd))
        };
        self.outcome(xrd).get_or_init(run).await.clone()
    }

    pub fn forget(&self, xrd: &Key) {
        self.latest.lock().remove(xrd);
    }

    fn outcome(&self, xrd: &Value) -> Outcome {
        let spec = self.hasher.hash_one(&xrd["spec"]);
        let mut latest = self.latest.lock();
        let entry = latest.entry(Key::of(xrd)).or_default();
        if entry.0 != spec {
            *entry = (spec, Outcome::default());
        }
        Arc::clone(&entry.1)
    }
}

#[cfg(test)]
mod tests {
    use crossplane_object::Unstructured;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_trial_stands_until_the_spec_changes() {
        let version = |name| json!({"name": name, "served": true, "referenceable": name == "v1", "schema": {"openAPIV3Schema": {}}});
        let mut xrd = json!({
            "apiVersion": "apiextensions.crossplane.io/v1",
            "kind": "CompositeResourceDefinition",
            "metadata": {"name": "xs.g.org", "generation": 1},
            "spec": {
                "group": "g.org",
                "names": {"kind": "X", "plural": "xs"},
                "versions": [version("v1"), version("v2")],
                "versionMappings": [{"from": "v1", "to": "v2"}],
            },
        });
        let trials = Trials::default();
        assert_eq!(trials.of(&xrd).await, Trial::default());

        xrd.put(&["metadata", "labels", "a"], "b");
        assert!(trials.outcome(&xrd).initialized());

        xrd["spec"]["versionMappings"][0]["to"] = json!("v3");
        assert_ne!(trials.of(&xrd).await, Trial::default());
    }
}
