//! The objects that exist already: those of a cluster, or those of some files.

mod cluster;
pub(crate) mod native;

use std::collections::BTreeMap;
use std::sync::Arc;

use crossplane_engine::StoreError;
use crossplane_object::{Reference, Unstructured, group_of, is_native};
use crossplane_view::View;
use serde_json::Value;

use self::cluster::Cluster;
use crossplane_engine::memory::Shape;

/// The same for every version of an object: its group, kind, namespace and name.
pub(crate) type Id = [String; 4];

/// The objects that exist already.
pub struct Source(Origin);

enum Origin {
    Files(BTreeMap<Id, Arc<Value>>),
    Cluster(Box<Cluster>),
}

impl Source {
    /// A cluster, of which each kind is listed once, when it is first needed.
    pub fn cluster(view: View) -> Self {
        Self(Origin::Cluster(Box::new(Cluster::new(view))))
    }

    pub(crate) fn files(objects: impl IntoIterator<Item = Value>) -> Self {
        let entry = |it| (Reference::to(&it).id(), Arc::new(it));
        Self(Origin::Files(objects.into_iter().map(entry).collect()))
    }

    pub(crate) fn is_cluster(&self) -> bool {
        matches!(self.0, Origin::Cluster(_))
    }

    /// The `apiVersion` in which a kind can be read: this one, or else the preferred one.
    pub(crate) fn surviving(&self, api_version: &str, kind: &str) -> Option<String> {
        match &self.0 {
            Origin::Files(_) => Some(api_version.to_owned()),
            Origin::Cluster(it) => Some(it.surviving(api_version, kind)?.api_version().to_owned()),
        }
    }

    /// Whether a kind is namespaced, if that is known.
    pub(crate) fn is_namespaced(&self, api_version: &str, kind: &str) -> Option<bool> {
        match &self.0 {
            Origin::Files(_) => is_native(api_version).then(|| native::is_namespaced(kind)),
            Origin::Cluster(it) => it.is_namespaced(api_version, kind),
        }
    }

    /// `None` if the kind is not served. Files serve every kind, and know no schema.
    pub(crate) async fn shape(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Shape>, StoreError> {
        let is_namespaced = self.is_namespaced(api_version, kind);
        let schema = match &self.0 {
            Origin::Files(_) => None,
            Origin::Cluster(_) if is_namespaced.is_none() => return Ok(None),
            Origin::Cluster(it) => it.schema(api_version, kind).await?,
        };
        Ok(Some(Shape::new(api_version, is_namespaced, schema)))
    }

    /// The OpenAPI schema of a kind, as functions get it.
    pub(crate) async fn schema(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Value>, StoreError> {
        match &self.0 {
            Origin::Files(_) => Ok(None),
            Origin::Cluster(it) => it.schema(api_version, kind).await,
        }
    }

    pub(crate) async fn get(
        &self,
        reference: &Reference,
    ) -> Result<Option<Arc<Value>>, StoreError> {
        match &self.0 {
            Origin::Files(all) => Ok(all.get(&reference.id()).cloned()),
            Origin::Cluster(it) => it.get(reference).await,
        }
    }

    /// The objects of a kind, in one namespace or in all.
    pub(crate) async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Vec<Arc<Value>>, StoreError> {
        let mut objects: Vec<_> = match &self.0 {
            Origin::Files(all) => (all.iter())
                .filter(|([group, name, ..], _)| group == group_of(api_version) && name == kind)
                .map(|(_, it)| Arc::clone(it))
                .collect(),
            Origin::Cluster(it) => it.list(api_version, kind, namespace).await?,
        };
        objects.retain(|it| namespace.is_none() || it.namespace() == namespace);
        Ok(objects)
    }
}
