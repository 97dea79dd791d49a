//! The resources that one reconcile has decoded. A new XR reads back what it has just written, and a
//! large tree should be neither made nor held twice.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use crossplane_runtime::{Error, Object, ReconcileContext};
use parking_lot::Mutex;
use serde_json::Value;

/// The last copy that was seen of each resource, by its UID.
#[derive(Default)]
pub(super) struct Trees(Mutex<HashMap<String, Decoded>>);

struct Decoded {
    /// The very copy. A `resourceVersion` would not do: under another schema, one version has other fields.
    object: Arc<Object>,
    tree: Weak<Value>,
}

impl Trees {
    pub(super) fn get(
        &self,
        ctx: &ReconcileContext,
        object: Arc<Object>,
    ) -> Result<Arc<Value>, Error> {
        let known = (self.0.lock().get(object.uid()))
            .filter(|it| Arc::ptr_eq(&it.object, &object))
            .and_then(|it| it.tree.upgrade());
        let tree = known.map_or_else(|| object.value().map(Arc::new), Ok)?;
        self.keep(ctx, object, &tree);
        Ok(tree)
    }

    pub(super) fn keep(&self, ctx: &ReconcileContext, object: Arc<Object>, tree: &Arc<Value>) {
        let mut all = self.0.lock();
        if !all.contains_key(object.uid()) {
            ctx.holds(&object);
        }
        let (uid, tree) = (object.uid().to_owned(), Arc::downgrade(tree));
        all.insert(uid, Decoded { object, tree });
    }
}
