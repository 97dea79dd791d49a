//! How far a Usage reaches.
//!
//! A tenant may write the Usages of one namespace. Such a Usage names an object outside it only with
//! the consent of somebody who may edit that object.

use crossplane_api::names::annotations::ALLOW_USAGES_FROM;
use crossplane_object::Unstructured;
use crossplane_object::in_use::is_marked;
use serde_json::Value;

use super::consent::{CONSENT, is_open_to};
use super::identity::Identity;
use super::in_force::is_owned_by;
use super::parsed::{Phase, Usage};
use super::resource::Resource;

/// The API server calls no webhook about the kinds of this group.
const UNREVIEWED_GROUP: &str = "admissionregistration.k8s.io";

/// On what grounds a Usage protects an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grounds {
    /// The object is within the Usage's reach.
    Allowed,
    /// The Usage protected the object before consent was needed. That lasts until the Usage's spec
    /// changes or the object says whom it allows.
    Inherited,
}

/// Why a Usage cannot use an object that it names.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("{0} does not exist")]
    Absent(String),
    /// The object is out of reach, or does not exist. A tenant is not told which.
    #[error(
        "{object} does not exist, or is not open to Usages of this namespace; to open it, annotate it with {ALLOW_USAGES_FROM}={namespace}"
    )]
    Closed {
        /// The object's kind, namespace and name.
        object: String,
        namespace: String,
    },
    /// The object is in no namespace, and the Usage names one.
    #[error("{0} is cluster-scoped; remove spec.of.resourceRef.namespace")]
    ClusterScoped(String),
    /// The object's deletion cannot be refused any more.
    #[error("{0} is already being deleted")]
    Deleting(String),
    /// The object's deletion can never be refused.
    #[error("{0} cannot be protected, since Kubernetes asks no webhook about its kind")]
    Unreviewed(String),
}

impl Usage {
    /// Whether the Usage forbids the deletion of an object. A deleted Usage does so until it loses its
    /// finalizer.
    pub fn protects(&self, object: &Value) -> bool {
        self.phase != Phase::Released
            && self.of.names(Identity::of(object))
            && self.grounds_for(object).is_ok()
    }

    /// On what grounds the Usage may protect an object that it names.
    pub fn grounds_for(&self, object: &Value) -> Result<Grounds, Obstacle> {
        if is_open_to(object, self.namespace.as_deref()) {
            // `Ready` would otherwise vouch for a namespace that nobody has opened to the Usage.
            let names_another = self.namespace.is_some() && self.of.namespace != self.namespace;
            if names_another && object.namespace().is_none() {
                return Err(Obstacle::ClusterScoped(Identity::of(object).to_string()));
            }
            return Ok(Grounds::Allowed);
        }
        // Such a Usage never protected a cluster-scoped object.
        let was_protected =
            self.predates_consent && is_marked(object) && object.namespace().is_some();
        if was_protected && object.at(CONSENT).is_null() {
            return Ok(Grounds::Inherited);
        }
        Err(self.missing(Identity::of(object)))
    }

    /// As [`Self::grounds_for`], but fails too where the object's deletion could not be refused.
    pub fn effective_grounds_for(&self, object: &Value) -> Result<Grounds, Obstacle> {
        let (grounds, identity) = (self.grounds_for(object)?, Identity::of(object));
        if identity.group == UNREVIEWED_GROUP {
            return Err(Obstacle::Unreviewed(identity.to_string()));
        }
        if object.is_deleting() {
            return Err(Obstacle::Deleting(identity.to_string()));
        }
        Ok(grounds)
    }

    /// What to say of a named object that is absent or out of the Usage's reach.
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

/// Whether `usage` may have this object as its user. An object that already owns the Usage is no secret to it.
pub fn may_be_user(usage: &Value, object: &Value) -> bool {
    is_open_to(object, usage.namespace()) || is_owned_by(usage, object)
}

/// What to say of a selector that finds nothing. The message does not tell what exists out of reach.
pub fn no_match(usage: &Value, resource: &Resource, is_namespaced: bool) -> String {
    let none = format!(
        "no {} matches spec.{}.resourceSelector",
        resource.kind, resource.field
    );
    match usage.namespace() {
        Some(own) if !is_namespaced || resource.namespace.as_deref() != Some(own) => {
            format!("{none} and is annotated with {ALLOW_USAGES_FROM}={own}")
        }
        _ => none,
    }
}
