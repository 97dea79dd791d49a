//! What the controller's driver does around a reconcile, for the store in memory.

use std::sync::Arc;

use crossplane_object::Unstructured;
use serde_json::Value;

use crate::error::Failure;
use crate::options::Options;
use crate::status::Editor;
use crate::store::Subject;

/// An XR or a claim that is being reconciled in memory.
#[derive(Clone, Debug)]
pub struct MemorySubject {
    pub(super) stored: Arc<Value>,
    pub(super) status: Value,
}

impl From<Arc<Value>> for MemorySubject {
    fn from(stored: Arc<Value>) -> Self {
        Self {
            status: stored["status"].clone(),
            stored,
        }
    }
}

impl Subject for MemorySubject {
    fn object(&self) -> &Value {
        &self.stored
    }

    fn status(&self) -> &Value {
        &self.status
    }

    fn status_mut(&mut self) -> &mut Value {
        &mut self.status
    }

    /// A caller in memory sees every change in [`take_changed`](super::MemoryStore::take_changed).
    fn feeds_back(&mut self) {}
}

/// Puts a reconcile's `failure`, if it had one, into the subject's status. Returns whether that
/// status is to be [stored](super::MemoryStore::save_status).
pub fn finish(subject: &mut MemorySubject, failure: Option<&Failure>, options: Options) -> bool {
    if let Some(failure) = failure {
        let generation = subject.stored.generation();
        Editor::new(&mut subject.status, generation, options).set_failed(&failure.message());
    }
    let has_gone = subject.stored.is_deleting()
        && subject.stored.items(&["metadata", "finalizers"]).is_empty();
    !has_gone && !failure.is_some_and(Failure::is_conflict)
}
