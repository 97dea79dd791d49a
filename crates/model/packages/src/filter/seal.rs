//! The CRD of a kind that is left out.
//!
//! Deleting a CRD deletes its objects, past every Usage. So it is first sealed: it then refuses new
//! objects, and lets all else be. Only a CRD that has been sealed for longer than any request can
//! take, and is then found empty, is deleted or made a stub.

use crossplane_api::condition::{Condition, types};
use crossplane_api::names::annotations::SEALED;
use crossplane_object::{OWNERS, Unstructured, status};
use serde_json::{Value, json};

use super::{Api, Lists, remedy};
use crate::managed::crd_of;

/// Where a CRD says which form it has. The cache holds no schemas.
pub(crate) const MARK: &[&str] = &["metadata", "annotations", SEALED];
const MARKED_SEALED: &str = "Sealed";
const MARKED_STUB: &str = "Stub";
const SCHEMA: &[&str] = &["schema", "openAPIV3Schema"];
const RULES: &[&str] = &["schema", "openAPIV3Schema", "x-kubernetes-validations"];

/// An API server that lacks `optionalOldSelf` cannot compile this, and so refuses the seal.
const ONLY_UPDATES: &str = "oldSelf.hasValue()";

/// What there is under a definition's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Nothing.
    Absent,
    /// A CRD that is not this provider's.
    Foreign,
    /// One that is being deleted.
    Leaving,
    /// One that takes objects.
    Whole,
    /// One that takes no new ones.
    Sealed,
    /// One that takes none, and has no schema.
    Stub,
}

impl Form {
    /// That of a live CRD, whole or abridged.
    pub fn of(mrd: &Value, crd: Option<&Value>) -> Self {
        let Some(crd) = crd else {
            return Self::Absent;
        };
        // Crossplane 1 made its CRDs without definitions, for the same package.
        let is_kin = |owner: &Value| {
            owner["uid"] == mrd.uid()
                || mrd.items(OWNERS).iter().any(|it| it["uid"] == owner["uid"])
        };
        match crd.text(MARK) {
            _ if !crd.items(OWNERS).iter().any(is_kin) => Self::Foreign,
            _ if crd.is_deleting() => Self::Leaving,
            Some(MARKED_SEALED) => Self::Sealed,
            Some(MARKED_STUB) => Self::Stub,
            _ => Self::Whole,
        }
    }
}

/// How far the removal of a kind has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It has objects, so it stays as it is.
    InUse,
    /// It is sealed, and waits for requests that are under way.
    Sealed,
    /// It has no CRD.
    Removed,
    /// It has a stub.
    Stubbed,
    /// A step before the seal has failed, so it stays as it is.
    Failed,
    /// A step after it has, so it stays sealed.
    Stuck,
    /// Its CRD is not the provider's to remove.
    Foreign,
    /// Its Provider is paused, or no longer leaves it out.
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
    /// The one that a definition's status has.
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
pub fn is_meant(provider: &Value, mrd: &Value) -> bool {
    let leaves_out = |lists: Lists| lists.reason(&Api::of(mrd)).is_unwanted();
    !provider.is_paused() && Lists::read(&provider["spec"]).is_ok_and(leaves_out)
}

/// The CRD of a whole definition, sealed.
pub fn sealed(mrd: &Value) -> Value {
    let mut crd = crd_of(mrd);
    for version in versions_of(&mut crd) {
        version.append(RULES, &[rule(mrd)]);
    }
    crd.put(MARK, MARKED_SEALED);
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
    crd.put(MARK, MARKED_STUB);
    crd
}

/// Whether a whole CRD really refuses new objects, whatever its annotation says.
pub fn holds(crd: &Value) -> bool {
    let is_seal = |rule: &Value| rule["rule"] == ONLY_UPDATES && rule["optionalOldSelf"] == true;
    (crd.items(&["spec", "versions"]).iter())
        .all(|version| version.items(RULES).iter().any(is_seal))
}

fn rule(mrd: &Value) -> Value {
    json!({"rule": ONLY_UPDATES, "optionalOldSelf": true, "message": remedy(mrd, None)})
}

fn versions_of(crd: &mut Value) -> impl Iterator<Item = &mut Value> {
    crd.pointer_mut("/spec/versions")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}
