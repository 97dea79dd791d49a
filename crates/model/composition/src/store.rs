//! Entries of external secret stores: where an object's is, whose it is, and what it should hold.

mod entry;
mod published_to;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use crossplane_api::common::NameReference;
use crossplane_object::Unstructured;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::entry::{Entry, Ownership};
pub use self::published_to::PublishedTo;
use crate::composite::Composite;

const FIELD: &str = "publishConnectionDetailsTo";

/// The StoreConfig of those who name none.
pub const DEFAULT: &str = "default";

/// What an object's `publishConnectionDetailsTo` asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Destination {
    /// The name of the StoreConfig.
    pub store: String,
    /// The name of the entry.
    pub name: String,
    namespace: Option<String>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    secret_type: Option<String>,
}

impl Destination {
    /// That of an XR, a claim or a composed resource, if it has one.
    pub fn of(object: &Value) -> Option<Self> {
        let asked = &object["spec"][FIELD];
        let store = asked.text(&["configRef", "name"]).unwrap_or(DEFAULT);
        Some(Self {
            store: store.to_owned(),
            name: asked["name"].as_str()?.to_owned(),
            namespace: object.namespace().map(str::to_owned),
            labels: texts(&asked["metadata"]["labels"]),
            annotations: texts(&asked["metadata"]["annotations"]),
            secret_type: asked.text(&["metadata", "type"]).map(str::to_owned),
        })
    }

    /// Whether Kubernetes would put a ServiceAccount's token into the Secret, for a tenant who may
    /// only read Secrets.
    pub fn asks_for_token(&self) -> bool {
        self.secret_type.as_deref() == Some("kubernetes.io/service-account-token")
    }

    /// Where the entry is. A namespaced object is confined to the scope of its namespace.
    pub fn place(&self, default_scope: &str) -> Place {
        Place {
            store: self.store.clone(),
            scope: (self.namespace.as_deref().unwrap_or(default_scope)).to_owned(),
            name: self.name.clone(),
        }
    }
}

/// The fields of an object that are strings.
pub fn texts(map: &Value) -> BTreeMap<String, String> {
    let fields = map.as_object().into_iter().flatten();
    fields
        .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
        .collect()
}

/// Where an entry is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The name of the StoreConfig.
    pub store: String,
    /// A namespace, or a parent path.
    pub scope: String,
    pub name: String,
}

impl Place {
    /// The scope and the name as one path. There is none if the name is empty or could leave its scope.
    pub fn path(&self) -> Option<String> {
        let parts: Vec<_> = segments(&self.scope).chain(segments(&self.name)).collect();
        let is_confined =
            self.leaf().is_some() && !parts.iter().any(|it| matches!(*it, "." | ".."));
        is_confined.then(|| parts.join("/"))
    }

    fn leaf(&self) -> Option<&str> {
        segments(&self.name).last()
    }
}

/// The parts of a path that are not empty.
pub fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !part.is_empty())
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { store, scope, name } = self;
        let path = self.path().unwrap_or_else(|| format!("{scope}/{name}"));
        write!(f, "entry {path:?} of StoreConfig {store:?}")
    }
}

/// As much of a revision as says which store its XRs publish to.
#[derive(Debug, Deserialize)]
pub struct Revision {
    spec: RevisionSpec,
}

#[derive(Debug, Deserialize)]
struct RevisionSpec {
    #[serde(rename = "publishConnectionDetailsWithStoreConfigRef")]
    store: Option<NameReference>,
}

/// Gives a legacy XR that names no entry one in its revision's store.
///
/// v1.20's schema defaulted that store, and claims count on their XR having an entry to copy.
pub fn assign(xr: &mut Composite, revision: &Revision) {
    if xr.is_legacy() && xr.object()["spec"][FIELD].is_null() {
        let store = revision.spec.store.as_ref().map_or(DEFAULT, |it| &it.name);
        xr.set(
            FIELD,
            json!({"name": xr.object().uid(), "configRef": {"name": store}}),
        );
    }
}
