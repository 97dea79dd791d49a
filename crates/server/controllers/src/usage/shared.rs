//! What the Usage controllers share, and how they find an object of any kind.

use std::sync::Arc;

use crossplane_admission::usage::Resource;
use crossplane_reconcile::CoreCaches;
use crossplane_runtime::{Cache, Error, Key, Object, Scope, View};
use crossplane_webhooks::protection::Usages;
use serde_json::Value;

use super::locks::Locks;
use super::records::AttemptRecords;

pub struct Shared {
    pub caches: CoreCaches,
    pub usages: Usages,
    pub attempts: AttemptRecords,
    pub locks: Locks,
}

impl Shared {
    /// `None` if no object can have this name. The object may live on in another version than `api_version`.
    pub async fn locate(
        &self,
        (api_version, kind): (&str, &str),
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<(Cache, Key)>, Error> {
        let caches = &self.caches;
        let cache = caches.surviving(api_version, kind, View::OnDemand).await?;
        Ok(cache.and_then(|cache| {
            let key = key_in(&cache, namespace, name);
            cache.kind().can_have(&key).then_some((cache, key))
        }))
    }

    pub async fn locate_resource(
        &self,
        resource: &Resource,
    ) -> Result<Option<(Cache, Key)>, Error> {
        let (kind, object) = (
            (&*resource.api_version, &*resource.kind),
            resource.identity(),
        );
        self.locate(kind, object.namespace, object.name).await
    }
}

pub fn key_in(cache: &Cache, namespace: Option<&str>, name: &str) -> Key {
    let is_namespaced = cache.kind().scope() == Scope::Namespaced;
    Key::new(namespace.filter(|_| is_namespaced), name)
}

/// An object as JSON, cut off where it nests too deeply. Usages look only at its metadata.
pub fn to_shallow_json(object: Result<Option<Arc<Object>>, Error>) -> Result<Option<Value>, Error> {
    object?.map(|object| object.truncated()).transpose()
}
