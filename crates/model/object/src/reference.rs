//! References from one object to another.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Unstructured, group_of};

/// An entry of `resourceRefs`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    /// The resource's group and version.
    pub api_version: String,
    pub kind: String,
    /// An entry without a name only holds the place of a resource that does not exist yet.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Empty for a cluster-scoped kind.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

impl Reference {
    /// The reference to an object.
    pub fn to(object: &Value) -> Self {
        Self {
            api_version: object.api_version().to_owned(),
            kind: object.kind().to_owned(),
            name: object.name().to_owned(),
            namespace: object.namespace().unwrap_or_default().to_owned(),
        }
    }

    /// Makes the reference say where its object is read: in a version that is served, and in a namespace only
    /// if its kind has them. Upstream stores one that a patch gave to a cluster-scoped resource.
    pub fn settle(&mut self, api_version: &str, kind_is_namespaced: bool) {
        api_version.clone_into(&mut self.api_version);
        if !kind_is_namespaced {
            self.namespace.clear();
        }
    }

    /// The same for all references to one object, in whichever version.
    pub fn identity(&self) -> [&str; 4] {
        [
            group_of(&self.api_version),
            &self.kind,
            &self.namespace,
            &self.name,
        ]
    }

    /// The [identity](Self::identity), as a key that outlives the reference.
    pub fn id(&self) -> [String; 4] {
        self.identity().map(str::to_owned)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}
