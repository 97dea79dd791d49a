//! The connection details of a live object, key by key.

use serde::Serialize;

use super::Reach;
use super::outlet::Outlet;

/// The connection details of one object.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    /// The XR's Secret, or a plain resource's own.
    pub secret: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_secret: Option<String>,
    /// The XR's or the resource's entry in an external secret store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    /// The claim's entry in an external secret store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_entry: Option<String>,
    /// Those that are meant to be published, and then those that resources have and nothing asks for.
    pub keys: Vec<Key>,
}

/// One key.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Key {
    pub name: String,
    /// The resource that it comes from, through any nested XRs, by names in Compositions.
    pub resource: Vec<String>,
    /// Where that resource has the key.
    pub source: Option<String>,
    /// Whether the key is in the XR's Secret or, if that has none, in its entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_composite: Option<Reach>,
    /// Whether the key is in the claim's Secret or entry, if there is a claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_claim: Option<Reach>,
    /// The first link of the chain that does not hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_link: Option<String>,
}

impl Key {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            resource: Vec::new(),
            source: None,
            in_composite: None,
            in_claim: None,
            missing_link: None,
        }
    }
}

impl Connection {
    /// There is none where there is neither a key nor a place for one.
    pub(super) fn new(own: Option<Outlet>, claim: Option<Outlet>, keys: Vec<Key>) -> Option<Self> {
        let has_place = own.into_iter().chain(claim).any(Outlet::exists);
        (has_place || !keys.is_empty()).then(|| Self {
            secret: own.and_then(Outlet::secret_title),
            claim_secret: claim.and_then(Outlet::secret_title),
            entry: own.and_then(Outlet::entry_title),
            claim_entry: claim.and_then(Outlet::entry_title),
            keys,
        })
    }
}
