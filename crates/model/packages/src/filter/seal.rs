//! The CRD of a kind that is left out.
//!
//! Deleting a CRD deletes its objects, past every Usage. So it is first sealed: it then refuses new
//! objects, and lets all else be. Only a CRD that has been sealed for longer than any request can
//! take, and is then found empty, is deleted or made a stub.

use crossplane_api::condition::{Condition, types};
use crossplane_object::{OWNERS, Unstructured, status};
use serde_json::{Value, json};

use super::{Api, Lists, remedy};
use crate::managed::{SEAL_MARK, crd_of, versions_of};

const MARKED_SEALED: &str = "Sealed";
const MARKED_STUB: &str = "Stub";
const SCHEMA: &[&str] = &["schema", "openAPIV3Schema"];
const RULES: &[&str] = &["schema", "openAPIV3Schema", "x-kubernetes-validations"];

/// An API server that lacks `optionalOldSelf` cannot compile this, and so refuses the seal.
const ONLY_UPDATES: &str = "oldSelf.hasValue()";

/// What there is under a definition's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Absent,
    /// A CRD that is not this provider's.
    Foreign,
    /// A CRD that is being deleted.
    Terminating,
    /// A CRD that accepts new objects.
    Open,
    /// A CRD that refuses new objects.
    Sealed,
    /// A sealed CRD with no schema.
    Stub,
}

impl Form {
    /// The form of a live CRD, whole or abridged.
    pub fn of(mrd: &Value, crd: Option<&Value>) -> Self {
        let Some(crd) = crd else {
            return Self::Absent;
        };
        // Crossplane 1 made its CRDs without definitions, for the same package.
        let is_same_owner = |owner: &Value| {
            owner["uid"] == mrd.uid()
                || mrd.items(OWNERS).iter().any(|it| it["uid"] == owner["uid"])
        };
        match crd.text(SEAL_MARK) {
            _ if !crd.items(OWNERS).iter().any(is_same_owner) => Self::Foreign,
            _ if crd.is_deleting() => Self::Terminating,
            Some(MARKED_SEALED) => Self::Sealed,
            Some(MARKED_STUB) => Self::Stub,
            _ => Self::Open,
        }
    }
}

/// How far the removal of a kind has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The kind has objects, so its CRD stays as it is.
    InUse,
    /// The CRD is sealed, and waits for requests that are under way.
    Sealed,
    /// The kind has no CRD.
    Removed,
    /// The kind has a stub.
    Stubbed,
    /// A step before the seal has failed, so the CRD stays as it is.
    Failed,
    /// A step after the seal has failed, so the CRD stays sealed.
    Stuck,
    /// The CRD is not the provider's to remove.
    Foreign,
    /// The Provider is paused, or no longer leaves the kind out.
    Held,
}

const REASONS: [(Phase, &str); 8] = [
    (Phase::InUse, "InUse"),
    (Phase::Sealed, "Sealed"),
    (Phase::Removed, "Removed"),
    (Phase::Stubbed, "Stubbed"),
    (Phase::Failed, "Failed"),
    (Phase::Stuck, "Stuck"),
    (Phase::Foreign, "ForeignCRD"),
    (Phase::Held, "Held"),
];

impl Phase {
    /// The phase that a definition's status reports.
    pub fn reported(status: &Value) -> Option<Self> {
        let reason = status::find(status, types::FILTERED)?.reason;
        REASONS
            .iter()
            .find(|(_, it)| *it == reason)
            .map(|(phase, _)| *phase)
    }

    /// Whether the kind is no longer there for use.
    pub fn is_over(self) -> bool {
        matches!(self, Self::Removed | Self::Stubbed)
    }

    /// The definition's `Filtered` condition.
    pub fn condition(self, mrd: &Value) -> Condition {
        let message = match self {
            Self::InUse => "It stays for as long as it has objects".to_owned(),
            Self::Sealed => {
                "It takes no new objects, and goes once it is sure to have none".to_owned()
            }
            Self::Foreign => "Its CRD is not owned by this provider, and is left alone".to_owned(),
            Self::Held => {
                "Its Provider is paused, or has lists that its revision has not taken up".to_owned()
            }
            Self::Removed | Self::Stubbed | Self::Failed | Self::Stuck => {
                remedy(mrd, None).unwrap_or_default()
            }
        };
        let reason = REASONS
            .iter()
            .find(|(it, _)| *it == self)
            .map_or("", |(_, it)| it);
        Condition::new(types::FILTERED, self.is_over(), reason).with_message(message)
    }
}

/// Whether a Provider, as it is now, still stands behind the verdict in a definition. Its revision
/// may be held up, by a dependency or a registry.
pub fn provider_agrees(provider: &Value, mrd: &Value) -> bool {
    let leaves_out = |lists: Lists| lists.reason(&Api::of(mrd)).is_unwanted();
    !provider.is_paused() && Lists::read(&provider["spec"]).is_ok_and(leaves_out)
}

/// The CRD of a whole definition, sealed.
pub fn sealed(mrd: &Value) -> Value {
    let mut crd = crd_of(mrd);
    for version in versions_of(&mut crd) {
        version.append(RULES, &[rule(mrd)]);
    }
    crd.put(SEAL_MARK, MARKED_SEALED);
    crd
}

/// A sealed CRD with a definition's names and versions and little else, which its provider can
/// watch. The definition may be abridged.
pub fn stub(mrd: &Value) -> Value {
    let mut crd = crd_of(mrd);
    for version in versions_of(&mut crd) {
        let whole = std::mem::take(version);
        for field in ["name", "served", "storage", "subresources"] {
            version.copy_from(&whole, &[field]);
        }
        version.put(
            SCHEMA,
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
        );
        version.append(RULES, &[rule(mrd)]);
    }
    crd.put(&["spec", "conversion"], json!({"strategy": "None"}));
    crd.put(SEAL_MARK, MARKED_STUB);
    crd
}

/// Whether a whole CRD really refuses new objects, whatever its annotation says.
pub fn holds(crd: &Value) -> bool {
    let is_seal = |rule: &Value| rule["rule"] == ONLY_UPDATES && rule["optionalOldSelf"] == true;
    let mut versions = crd.items(&["spec", "versions"]).iter();
    versions.all(|version| version.items(RULES).iter().any(is_seal))
}

fn rule(mrd: &Value) -> Value {
    json!({"rule": ONLY_UPDATES, "optionalOldSelf": true, "message": remedy(mrd, None)})
}
