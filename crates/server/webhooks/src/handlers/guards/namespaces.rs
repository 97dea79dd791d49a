//! Finds the objects in a namespace that Usages protect for a reason.

use std::collections::BTreeSet;
use std::sync::Arc;

use crossplane_admission::deletion::Dependents;
use crossplane_admission::namespace;
use crossplane_admission::namespace::Hold;
use crossplane_admission::usage::USED_NAME;
use crossplane_api::protection::Usage;
use crossplane_runtime::{Cache, Caches, Error, Kind, Reader, View};
use serde_json::Value;

use crate::handlers::derived;

/// What Usages hold in namespaces. Cheap to clone.
#[derive(Clone)]
pub struct Holds {
    usages: Cache,
    reader: Reader,
}

impl Holds {
    /// Starts to watch the one kind of Usage that can protect a namespaced object.
    pub fn watch(caches: &Caches) -> Self {
        Self {
            usages: caches.watch(&Kind::namespaced::<Usage>(), View::IndexedAt(USED_NAME)),
            reader: caches.reader().clone(),
        }
    }

    /// The cache that tells of changes.
    pub fn cache(&self) -> &Cache {
        &self.usages
    }

    /// The namespaces that have a protected object, unless the Usages have never been read.
    pub fn namespaces(&self) -> Option<BTreeSet<String>> {
        self.usages.has_listed().then(|| {
            let cached = self.cached();
            let holds = cached.iter().flat_map(|it| &**it);
            holds.map(|it| it.namespace.clone()).collect()
        })
    }

    /// A namespace that no Usage is known to hold must not depend on Crossplane, so the cache has
    /// the last word when the API server cannot be asked.
    pub(super) async fn held_in(&self, namespace: &str) -> Result<Dependents, Error> {
        let found = namespace::held_in(namespace, self.cached().iter().flat_map(|it| &**it));
        if found.count > 0 {
            return Ok(found);
        }
        let kind = self.usages.kind().clone().within(namespace);
        match self.reader.list::<Value>(&kind, "").await {
            Ok(usages) => {
                let holds: Vec<_> = usages.iter().filter_map(Hold::of).collect();
                Ok(namespace::held_in(namespace, &holds))
            }
            Err(error) if self.usages.has_listed() || error.has_code(404) => Ok(found),
            Err(error) => Err(error),
        }
    }

    fn cached(&self) -> Vec<Arc<Option<Hold>>> {
        let usages = self.usages.held();
        usages.iter().flat_map(|it| derived(it, Hold::of)).collect()
    }
}
