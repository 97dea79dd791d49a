//! How far a Usage reaches.
//!
//! A tenant may write the Usages of one namespace. Such a Usage names an object outside it only with
//! the consent of somebody who may edit that object.

use crossplane_api::names::annotations::ALLOW_USAGES_FROM;
use crossplane_object::Unstructured;
use crossplane_object::in_use::is_marked;
use serde_json::Value;

use super::{End, Identity, Usage, is_owned_by};

/// The API server calls no webhook about the kinds of this group.
const UNREVIEWED_GROUP: &str = "admissionregistration.k8s.io";

const CONSENT: &[&str] = &["metadata", "annotations", ALLOW_USAGES_FROM];

/// On what grounds a Usage protects an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// The object is within its reach.
    Allowed,
    /// It protected the object before consent was needed. That lasts until the Usage's spec changes
    /// or the object says whom it allows.
    Inherited,
}

/// Why a Usage cannot use an object that it names.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// There is no such object.
    #[error("{0} does not exist")]
    Absent(String),
    /// It is out of reach, or does not exist. A tenant is not told which.
    #[error(
        "{object} does not exist, or is not open to Usages of this namespace; to open it, annotate it with {ALLOW_USAGES_FROM}={namespace}"
    )]
    Closed {
        /// Its kind, namespace and name.
        object: String,
        /// The Usage's namespace.
        namespace: String,
    },
    /// It is in no namespace, and the Usage names one.
    #[error("{0} is cluster-scoped; remove spec.of.resourceRef.namespace")]
    ClusterScoped(String),
    /// Its deletion cannot be refused any more.
    #[error("{0} is already being deleted")]
    Deleting(String),
    /// Its deletion can never be refused.
    #[error("{0} cannot be protected, since Kubernetes asks no webhook about its kind")]
    Unreviewed(String),
}

/// Whether the Usages of `namespace` may name an object. Those of no namespace are the platform's.
pub(super) fn is_open_to(object: &Value, namespace: Option<&str>) -> bool {
    let Some(namespace) = namespace else {
        return true;
    };
    let mut allowed = object.text(CONSENT).unwrap_or_default().split(',');
    object.namespace() == Some(namespace)
        || allowed.any(|entry| entry.trim() == namespace || entry.trim() == "*")
}

impl Usage {
    /// On what grounds it may protect an object that it names.
    pub fn hold_on(&self, object: &Value) -> Result<Hold, Obstacle> {
        if is_open_to(object, self.namespace.as_deref()) {
            // `Ready` would otherwise vouch for a namespace that nobody has opened to the Usage.
            let names_another = self.namespace.is_some() && self.of.namespace != self.namespace;
            if names_another && object.namespace().is_none() {
                return Err(Obstacle::ClusterScoped(Identity::of(object).to_string()));
            }
            return Ok(Hold::Allowed);
        }
        // Such a Usage never protected a cluster-scoped object.
        let was_protected =
            self.predates_consent && is_marked(object) && object.namespace().is_some();
        if was_protected && object.at(CONSENT).is_null() {
            return Ok(Hold::Inherited);
        }
        Err(self.missing(Identity::of(object)))
    }

    /// As [`Self::hold_on`], but fails too where the object's deletion could not be refused.
    pub fn effective_hold_on(&self, object: &Value) -> Result<Hold, Obstacle> {
        let (hold, identity) = (self.hold_on(object)?, Identity::of(object));
        if identity.group == UNREVIEWED_GROUP {
            return Err(Obstacle::Unreviewed(identity.to_string()));
        }
        if object.is_deleting() {
            return Err(Obstacle::Deleting(identity.to_string()));
        }
        Ok(hold)
    }

    /// What to say of an object that it names, and that is absent or out of its reach.
    pub fn missing(&self, object: Identity<'_>) -> Obstacle {
        match self.namespace.as_deref() {
            Some(own) if object.namespace != Some(own) => Obstacle::Closed {
                object: object.to_string(),
                namespace: own.to_owned(),
            },
            _ => Obstacle::Absent(object.to_string()),
        }
    }
}

/// Whether `usage` may have this object as its user. One that owns it already is no secret to it.
pub fn may_be_user(usage: &Value, object: &Value) -> bool {
    is_open_to(object, usage.namespace()) || is_owned_by(usage, object)
}

/// What to say of a selector that finds nothing. It does not tell what exists out of reach.
pub fn no_match(usage: &Value, end: &End, is_namespaced: bool) -> String {
    let none = format!(
        "no {} matches spec.{}.resourceSelector",
        end.kind, end.field
    );
    match usage.namespace() {
        Some(own) if !is_namespaced || end.namespace.as_deref() != Some(own) => {
            format!("{none} and is annotated with {ALLOW_USAGES_FROM}={own}")
        }
        _ => none,
    }
}
