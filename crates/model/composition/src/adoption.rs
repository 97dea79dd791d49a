//! Which existing objects an XR may take as its own.
//!
//! A tenant writes `resourceRefs`, and often the names of composed resources too. Core would read,
//! change and one day delete what they name with its own rights, so the object itself has to show
//! that it is meant for that XR. Only someone who may edit the object can make it show that.

use std::collections::HashSet;

use crossplane_api::names::CONNECTION_SECRET_TYPE;
use crossplane_api::names::annotations::{ALLOW_ADOPTION, COMPOSITION_RESOURCE_NAME, RELEASED_BY};
use crossplane_api::names::field_managers::COMPOSED_PREFIX;
use crossplane_api::names::labels::{CLAIM_NAME, CLAIM_NAMESPACE, COMPOSITE};
use crossplane_object::{ControlledByAnother, LABELS, Reference, Unstructured, is_native, naming};
use serde_json::{Value, json};

use crate::composed::{Observed, ResourceError, stem};
use crate::pipeline::naming::{field_manager, is_suffix};

/// Why an XR may not have an object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// Another object controls the resource.
    #[error(transparent)]
    Controlled(#[from] ControlledByAnother),
    /// The resource is the XR of a claim.
    #[error("{0} belongs to a claim")]
    Claimed(Box<Reference>),
    /// The resource is not in the namespace of a namespaced XR.
    #[error("{0} is outside the namespace of this composite resource")]
    Outside(Box<Reference>),
    /// The resource has no controller, and nothing on it names the XR.
    #[error(
        "{0} exists and was not composed for this composite resource; to hand it over, annotate it with {ALLOW_ADOPTION}={1}"
    )]
    NoConsent(Box<Reference>, String),
}

impl From<Refusal> for ResourceError {
    fn from(refusal: Refusal) -> Self {
        Self::caused_by(&refusal)
    }
}

/// The rule by which one XR takes existing objects.
#[derive(Clone, Debug)]
pub struct Adoption {
    /// The XR's type and identity, with its labels.
    xr: Value,
    /// What the label [`COMPOSITE`] says on the objects that were composed for it. `None` stands for
    /// a user who has vouched for every object.
    root: Option<String>,
    /// The namespaces that it has composed. What is in them goes with the XR in any case.
    namespaces: HashSet<String>,
}

impl Adoption {
    /// The rule for an XR that refers to `observed`, and is known to belong to the tree of `root`.
    pub fn new(xr: &Value, root: &str, observed: &[Observed]) -> Self {
        // A tenant can label a namespaced XR as it likes. The others are written by the platform.
        let root = xr.namespace().map_or_else(|| stem(xr), |_| root);
        let namespaces = (observed.iter().filter_map(|it| it.object.as_ref()))
            .filter(|it| it.api_version() == "v1" && it.kind() == "Namespace")
            .filter(|it| it.is_controlled_by(xr));
        Self {
            root: Some(root.to_owned()),
            namespaces: namespaces.map(|it| it.name().to_owned()).collect(),
            ..Self::unconditional(xr)
        }
    }

    /// The rule for objects that a user has given as this XR's.
    pub fn unconditional(xr: &Value) -> Self {
        let mut identity = json!({});
        for path in [
            &["apiVersion"][..],
            &["kind"],
            &["metadata", "name"],
            &["metadata", "namespace"],
            &["metadata", "uid"],
            LABELS,
        ] {
            identity.copy_from(xr, path);
        }
        Self {
            xr: identity,
            root: None,
            namespaces: HashSet::new(),
        }
    }

    /// Fails unless the XR controls the object, or may come to.
    pub fn check(&self, object: &Value) -> Result<(), Refusal> {
        let xr = &self.xr;
        object.check_controllable_by(xr)?;
        let Some(root) = (self.root.as_ref()).filter(|_| !object.is_controlled_by(xr)) else {
            return Ok(());
        };
        let reference = || Box::new(Reference::to(object));
        if xr.namespace().is_some() && object.namespace() != xr.namespace() {
            return Err(Refusal::Outside(reference()));
        }
        // A claim passes its annotations on, so consent on its XR would be the tenant's own.
        if self.is_claimed(object) {
            return Err(Refusal::Claimed(reference()));
        }
        let consent = format!("{}/{}", xr.kind(), xr.name());
        if object.annotation(ALLOW_ADOPTION) == Some(&consent)
            || (object.namespace()).is_some_and(|it| self.namespaces.contains(it))
            || self.has_composed(object, root)
        {
            return Ok(());
        }
        Err(Refusal::NoConsent(reference(), consent))
    }

    /// Whether an object is the XR of a claim. A Composition may copy its own XR's `claimRef` to a
    /// nested one, which that claim does not hold.
    fn is_claimed(&self, object: &Value) -> bool {
        let claim = ["namespace", "name"].map(|it| object.text(&["spec", "claimRef", it]));
        let is_copy = claim == [CLAIM_NAMESPACE, CLAIM_NAME].map(|it| self.xr.label(it))
            && object.annotation(COMPOSITION_RESOURCE_NAME).is_some();
        claim[1].is_some() && !is_copy && !is_native(object.api_version())
    }

    /// Whether an object bears the marks of this XR, as one does that comes back from a backup, or
    /// that this very XR has released.
    fn has_composed(&self, object: &Value, root: &str) -> bool {
        let xr = &self.xr;
        if let Some(uid) = object.annotation(RELEASED_BY) {
            return uid == xr.uid();
        }
        if object.label(CLAIM_NAMESPACE) != xr.label(CLAIM_NAMESPACE) {
            return false;
        }
        // A claim that is made again gets an XR of another name.
        let claim = (xr.label(CLAIM_NAME)).filter(|_| xr.namespace().is_none());
        if claim.is_some() && object.label(CLAIM_NAME) == claim {
            return true;
        }
        let is_named_after_root = || {
            let suffix = (object.name().strip_prefix(root)).and_then(|it| it.strip_prefix('-'));
            object.annotation(COMPOSITION_RESOURCE_NAME).is_some()
                && suffix.is_some_and(|it| naming::is_suffix(it) || is_suffix(it))
        };
        let names_root =
            (object.label(COMPOSITE)).map_or_else(is_named_after_root, |it| it == root);
        // Only the field manager tells apart XRs that have one name and different kinds.
        let managers: Vec<_> = (object.items(&["metadata", "managedFields"]).iter())
            .filter_map(|entry| entry.text(&["manager"]))
            .filter(|manager| manager.starts_with(COMPOSED_PREFIX))
            .collect();
        names_root && (managers.is_empty() || managers.contains(&field_manager(xr).as_str()))
    }
}

/// Whether a resource of `xr` can have published this Secret. A provider writes to none that something
/// else controls, or that has another type. One of those is still read where the Composition itself
/// names it, but not where a claim's author has.
pub fn is_published_by(secret: &Value, resource: &Value, xr: &Value) -> bool {
    let Some(controller) = secret.controller() else {
        let tenant = xr.label(CLAIM_NAMESPACE);
        let is_elsewhere = tenant.is_some() && tenant != secret.namespace();
        return secret["type"] == CONNECTION_SECRET_TYPE
            || !(is_elsewhere && mentions(&xr["spec"], secret.name()));
    };
    secret.is_controlled_by(resource)
        || secret.is_controlled_by_namesake_of(resource)
        || (resource.controller()).is_some_and(|it| it["uid"] == controller["uid"])
}

fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|it| mentions(it, text)),
        Value::Object(fields) => fields.values().any(|it| mentions(it, text)),
        _ => value == text,
    }
}

#[cfg(test)]
mod tests;
