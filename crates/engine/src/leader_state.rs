//! What a leader remembers between reconciles. No decision to delete depends on it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crossplane_composition::removal::Inputs;
use crossplane_object::Unstructured;
use parking_lot::Mutex;
use serde_json::Value;

/// One term's memory of the XRs of one kind.
#[derive(Debug, Default)]
pub struct LeaderState {
    /// The Compositions whose revisions were listed live in this term. Since then only this process
    /// has written them, and its cache has its own writes.
    pub(crate) caught_up: Mutex<HashSet<String>>,
    /// By namespace and name: the inputs under which an XR's pipeline last wanted all that the XR
    /// has. A deletion is blamed on what has changed since.
    last_wanted: Mutex<HashMap<[String; 2], Arc<Inputs>>>,
}

impl LeaderState {
    pub(crate) fn last_wanted(&self, xr: &Value, recall: impl FnOnce() -> Inputs) -> Arc<Inputs> {
        let mut all = self.last_wanted.lock();
        let known = all.entry(key(xr.namespace(), xr.name()));
        Arc::clone(known.or_insert_with(|| Arc::new(recall())))
    }

    pub(crate) fn set_last_wanted(&self, xr: &Value, inputs: Inputs) {
        let key = key(xr.namespace(), xr.name());
        self.last_wanted.lock().insert(key, Arc::new(inputs));
    }

    /// Lets go of an XR that no longer exists.
    pub fn forget(&self, namespace: Option<&str>, name: &str) {
        self.last_wanted.lock().remove(&key(namespace, name));
    }
}

fn key(namespace: Option<&str>, name: &str) -> [String; 2] {
    [namespace.unwrap_or_default(), name].map(str::to_owned)
}
