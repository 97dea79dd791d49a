//! Which XR is a claim's.
//!
//! A tenant writes `resourceRef`, so that is only a request. The XR's `claimRef` decides.

use crossplane_api::names::{finalizers, label_value, labels};
use crossplane_object::{Unstructured, group_of, naming};
use serde_json::Value;

/// Whose an XR is, seen from a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Binding {
    /// The XR is the claim's own.
    Own,
    /// No claim's. It may still be somebody's database, or part of an XR that is being restored.
    Free,
    /// That of this other claim, or of this controller.
    Taken(String),
}

/// Why a claim does not get the XR that its `resourceRef` names.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The XR belongs to another claim, or has a controller.
    #[error("{composite} belongs to {holder}; remove spec.resourceRef to get a new one")]
    Taken {
        composite: String,
        /// The XR's claim or controller.
        holder: String,
    },
    /// Nobody has given the XR to the claim.
    #[error(
        "{0} does not name this claim; have its spec.claimRef set, or remove spec.resourceRef to get a second one with resources of its own"
    )]
    NotOffered(String),
    /// Creating the XR would let a tenant take any name, such as one that a Composition is going to use.
    #[error(
        "{0} does not exist, and a claim cannot choose the name of a new one; have it created with spec.claimRef, or remove spec.resourceRef"
    )]
    Absent(String),
}

/// The name of the XR that a claim refers to.
pub fn composite_name(claim: &Value) -> Option<&str> {
    claim.text(&["spec", "resourceRef", "name"])
}

/// The names that a claim's new XR may get, best first.
pub fn candidates(claim: &Value) -> Vec<String> {
    naming::candidates(claim.name(), claim.uid(), "")
}

/// Whether the name is one that this very claim gives, and not one from a backup or from upstream.
pub fn has_made(claim: &Value, name: &str) -> bool {
    candidates(claim).iter().any(|it| it == name)
}

/// Whether the claim may have an XR, whatever its `resourceRef` says by now.
pub fn was_bound(claim: &Value) -> bool {
    claim.has_finalizer(finalizers::CLAIM)
}

/// The labels that a claim gives its XR, by which that is found again.
pub fn marks(claim: &Value) -> [(String, String); 2] {
    let namespace = claim.namespace().unwrap_or_default();
    [
        (labels::CLAIM_NAME, claim.name()),
        (labels::CLAIM_NAMESPACE, namespace),
    ]
    .map(|(key, name)| (key.to_owned(), label_value(name).into_owned()))
}

/// Compares an XR's `claimRef` with a claim. The version does not count, since XRDs move on to new ones.
pub fn binding(claim: &Value, xr: &Value) -> Binding {
    if let Some(controller) = xr.controller() {
        let name = controller.text(&["name"]).unwrap_or_default();
        return Binding::Taken(format!("{} {name}", controller.kind()));
    }
    let reference = &xr["spec"]["claimRef"];
    let Some(name) = reference.text(&["name"]) else {
        return Binding::Free;
    };
    let namespace = reference.text(&["namespace"]);
    let is_same_kind = group_of(reference.api_version()) == group_of(claim.api_version())
        && reference.kind() == claim.kind();
    if is_same_kind && name == claim.name() && namespace == claim.namespace() {
        Binding::Own
    } else {
        let namespace = namespace.unwrap_or_default();
        Binding::Taken(format!("{} {namespace}/{name}", reference.kind()))
    }
}

/// Whether the claim has taken up this XR. One that only names the claim is no more than offered.
pub fn is_bound(claim: &Value, xr: &Value) -> bool {
    binding(claim, xr) == Binding::Own
        && (marks(claim).iter()).all(|(key, value)| xr.label(key) == Some(value))
}

/// Fails unless a claim that has no XR may have the one of this `kind` and `name`, which is `live` if it exists.
///
/// An XR that was deleted, or that a backup lacks, is made again under its generated name.
pub fn check_request(
    claim: &Value,
    kind: &str,
    name: &str,
    live: Option<&Value>,
) -> Result<(), Refusal> {
    let composite = format!("{kind} {name}");
    match live.map(|xr| binding(claim, xr)) {
        Some(Binding::Own) => Ok(()),
        Some(Binding::Free) => Err(Refusal::NotOffered(composite)),
        Some(Binding::Taken(holder)) => Err(Refusal::Taken { composite, holder }),
        None if naming::is_generated(claim.name(), name) => Ok(()),
        None => Err(Refusal::Absent(composite)),
    }
}
