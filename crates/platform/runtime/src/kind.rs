//! How objects are named: a kind, a key within it, and the URL of the two.

use std::fmt;
use std::sync::Arc;

use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use kube::Resource;
use kube::api::ApiResource;
use kube::core::GroupVersionKind;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::Error;

/// One served version of a kind, with all that is needed to address it. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    resource: Arc<ApiResource>,
    scope: Scope,
    confined_to: Option<Arc<str>>,
}

/// Whether a kind's objects live in namespaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Namespaced,
    Cluster,
}

impl Kind {
    /// A kind that is known only at run time. The core group is `""`.
    pub fn new(group: &str, version: &str, kind: &str, plural: &str, scope: Scope) -> Self {
        let gvk = GroupVersionKind::gvk(group, version, kind);
        Self {
            resource: Arc::new(ApiResource::from_gvk_with_plural(&gvk, plural)),
            scope,
            confined_to: None,
        }
    }

    /// The kind of a cluster-scoped Rust type.
    pub fn cluster<K: Resource<DynamicType = (), Scope = ClusterResourceScope>>() -> Self {
        Self {
            resource: Arc::new(ApiResource::erase::<K>(&())),
            scope: Scope::Cluster,
            confined_to: None,
        }
    }

    /// The kind of a namespaced Rust type.
    pub fn namespaced<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>() -> Self {
        Self {
            resource: Arc::new(ApiResource::erase::<K>(&())),
            scope: Scope::Namespaced,
            confined_to: None,
        }
    }

    /// The same kind, of which lists and watches see only one namespace.
    #[must_use]
    pub fn within(mut self, namespace: &str) -> Self {
        self.confined_to = Some(namespace.into());
        self
    }

    pub(crate) fn confined_to(&self) -> Option<&str> {
        self.confined_to.as_deref()
    }

    /// The API group, empty for the core group.
    pub fn group(&self) -> &str {
        &self.resource.group
    }

    /// The group and version, as an object's `apiVersion` has them.
    pub fn api_version(&self) -> &str {
        &self.resource.api_version
    }

    /// The kind's name, as an object's `kind` has it.
    pub fn name(&self) -> &str {
        &self.resource.kind
    }

    /// The resource name that URLs and RBAC rules use.
    pub fn plural(&self) -> &str {
        &self.resource.plural
    }

    pub fn scope(&self) -> Scope {
        self.scope
    }

    /// Whether an object of this kind could have this key.
    pub fn can_have(&self, key: &Key) -> bool {
        self.object_path(key).is_ok()
    }

    pub(crate) fn resource(&self) -> &ApiResource {
        &self.resource
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.group().is_empty() && self.name() == "Secret"
    }

    /// The path of all objects of this kind, in one namespace or in all.
    pub(crate) fn collection_path(&self, namespace: Option<&str>) -> Result<String, Error> {
        let root = group_version_path(self.api_version())?;
        let plural = segment(&self.resource.plural)?;
        Ok(match (self.scope, namespace.or(self.confined_to())) {
            (Scope::Namespaced, Some(namespace)) => {
                format!("{root}/namespaces/{}/{plural}", segment(namespace)?)
            }
            _ => format!("{root}/{plural}"),
        })
    }

    /// The path to which the object with this key is posted.
    pub(crate) fn parent_path(&self, key: &Key) -> Result<String, Error> {
        if self.scope == Scope::Namespaced && key.namespace().is_none() {
            return Err(Error::NoNamespace {
                kind: self.name().to_owned(),
                name: key.name().to_owned(),
            });
        }
        self.collection_path(key.namespace())
    }

    pub(crate) fn object_path(&self, key: &Key) -> Result<String, Error> {
        Ok(format!(
            "{}/{}",
            self.parent_path(key)?,
            segment(key.name())?
        ))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The namespace and name of an object. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    namespace: Option<Arc<str>>,
    name: Arc<str>,
}

impl Key {
    /// An empty namespace counts as none, as it does in Kubernetes.
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        Self {
            namespace: namespace
                .filter(|namespace| !namespace.is_empty())
                .map(Arc::from),
            name: name.into(),
        }
    }

    /// The key of a cluster-scoped object.
    pub fn cluster(name: &str) -> Self {
        Self::new(None, name)
    }

    /// The key of an object in a namespace.
    pub fn namespaced(namespace: &str, name: &str) -> Self {
        Self::new(Some(namespace), name)
    }

    /// The key in an object's metadata. A missing name is empty, which no request accepts.
    pub fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self::new(
            metadata["namespace"].as_str(),
            metadata["name"].as_str().unwrap_or_default(),
        )
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// The path under which an `apiVersion` is served.
pub(crate) fn group_version_path(api_version: &str) -> Result<String, Error> {
    Ok(match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group)?, segment(version)?),
        None => format!("/api/{}", segment(api_version)?),
    })
}

/// Makes one path segment of text that a user may have written.
///
/// Escaping is not enough: the API server decodes a path before it splits it, and an empty name
/// would turn a request for one object into a request for the whole collection.
fn segment(text: &str) -> Result<impl fmt::Display, Error> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        return Err(Error::BadName {
            name: text.to_owned(),
        });
    }
    Ok(utf8_percent_encode(text, ESCAPED))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use k8s_openapi::api::rbac::v1::ClusterRole;

    use super::*;

    #[test]
    fn a_name_stays_one_path_segment() {
        let roles = Kind::cluster::<ClusterRole>();
        let path = roles.object_path(&Key::cluster("a:b?c#d e")).unwrap();
        assert_eq!(
            path,
            "/apis/rbac.authorization.k8s.io/v1/clusterroles/a%3Ab%3Fc%23d%20e"
        );

        for name in ["", ".", "..", "a/status", "a%2Fb"] {
            let refused = roles.object_path(&Key::cluster(name));
            assert!(
                matches!(refused, Err(Error::BadName { .. })),
                "{name:?} gave {refused:?}"
            );
        }
    }

    #[test]
    fn a_namespaced_object_needs_its_namespace() {
        let maps = Kind::namespaced::<ConfigMap>();
        assert_eq!(
            maps.object_path(&Key::namespaced("a", "b")).unwrap(),
            "/api/v1/namespaces/a/configmaps/b"
        );
        assert!(matches!(
            maps.object_path(&Key::namespaced("", "b")),
            Err(Error::NoNamespace { .. })
        ));
    }
}
