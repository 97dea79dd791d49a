//! The version of a kind through which its objects are reconciled.

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::condition::{Condition, types};
use crossplane_object::{Unstructured, status};
use serde_json::Value;

use crate::conversion::crd::storage_version;

/// The version of a kind through which its objects are reconciled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Served {
    /// What an established CRD stores. It is read from the CRD and not from the XRD, so that a
    /// broken edit of the XRD stops no XR from being reconciled.
    pub fn by(crd: &Value) -> Option<Self> {
        status::find(&crd["status"], types::ESTABLISHED).filter(Condition::is_true)?;
        let spec = &crd["spec"];
        Some(Self {
            group: spec.text(&["group"])?.to_owned(),
            version: storage_version(crd)?.to_owned(),
            kind: spec.text(&["names", "kind"])?.to_owned(),
            plural: spec.text(&["names", "plural"])?.to_owned(),
            namespaced: spec["scope"] == "Namespaced",
        })
    }

    pub fn type_reference(&self) -> TypeReference {
        TypeReference {
            api_version: format!("{}/{}", self.group, self.version),
            kind: self.kind.clone(),
        }
    }
}
