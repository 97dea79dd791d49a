//! What passes between a claim and the composite resource (XR) that it stands for.

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::apiextensions::xrd::{
    CompositeResourceDefinitionSpec as Definition, UpdatePolicy,
};
use crossplane_api::condition::{Condition, reasons, types};
use crossplane_api::names::{annotations, field_managers, finalizers, labels};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::object::{Unstructured, group_of};
use crate::status::{self, OWN_FIELDS};
use crate::{cause, composed, conversion};

#[cfg(test)]
mod tests;

const COMPOSITION_REF: &[&str] = &["spec", "compositionRef"];
const REVISION_REF: &[&str] = &["spec", "compositionRevisionRef"];
const REVISION_SELECTOR: &[&str] = &["spec", "compositionRevisionSelector"];
const EXTERNAL_NAME: &[&str] = &["metadata", "annotations", annotations::EXTERNAL_NAME];

/// Fields of a claim's spec that never reach the XR. Through `resourceRefs`, a tenant could make an
/// XR take over any object in the cluster.
const OWN_SPEC: [&str; 5] = [
    "resourceRef",
    "resourceRefs",
    "compositeDeletePolicy",
    "writeConnectionSecretToRef",
    "publishConnectionDetailsTo",
];

/// Whose an XR is, seen from a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Binding {
    /// The claim's.
    Own,
    /// Nobody's, so the claim may adopt it.
    Free,
    /// That of this other claim.
    Taken(String),
}

/// The name of the XR that a claim refers to.
pub fn composite_name(claim: &Value) -> Option<&str> {
    claim.text(&["spec", "resourceRef", "name"])
}

/// Compares an XR's `claimRef` with a claim. The version does not count, since XRDs move on to new ones.
pub fn binding(claim: &Value, xr: &Value) -> Binding {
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
        Binding::Taken(format!(
            "{} {}/{name}",
            reference.kind(),
            namespace.unwrap_or_default()
        ))
    }
}

/// Whether the claim stays until its XR and all that it composed have gone.
pub fn deletes_in_foreground(claim: &Value) -> bool {
    claim["spec"]["compositeDeletePolicy"] == "Foreground"
}

/// A claim and its XR as they should be.
#[derive(Clone, Debug, PartialEq)]
pub struct Pair {
    /// The whole claim. It is stored first, so that no XR exists which no claim names.
    pub claim: Value,
    /// The fields of the XR that the claim owns, for a server-side apply.
    pub composite: Value,
}

/// Whether fields can be copied between a claim and an XR of this type. When the referenceable version
/// changes, the two CRDs follow one after the other, and a mapped field would be misread in between.
pub fn can_pair(claim: &Value, definition: &Definition, r#type: &TypeReference) -> bool {
    definition.version_mappings.is_empty() || claim.api_version() == r#type.api_version
}

/// The claim that has yet to write its XR in the version that the XR is read in. Its apply in another
/// version removes the fields which that one lacks, and sets `claimRef` in the same write.
pub fn awaited(xr: &Value) -> Option<String> {
    let reference = &xr["spec"]["claimRef"];
    let name = reference.text(&["name"])?;
    let namespace = reference.text(&["namespace"]).unwrap_or_default();
    (reference.api_version() != xr.api_version())
        .then(|| format!("{} {namespace}/{name}", reference.kind()))
}

/// Binds a claim to the XR of this type and name, which is `live` if it exists.
pub fn pair(
    claim: &Value,
    definition: &Definition,
    r#type: &TypeReference,
    name: &str,
    live: Option<&Value>,
) -> Pair {
    let xr = live.unwrap_or(&Value::Null);
    let is_enforced = definition.enforced_composition_ref.is_some();
    let policy_of =
        |object: &Value| UpdatePolicy::deserialize(&object["spec"]["compositionUpdatePolicy"]).ok();
    let default_policy = definition
        .default_composition_update_policy
        .filter(|_| live.is_none());
    let policy = policy_of(claim).or(policy_of(xr)).or(default_policy);

    let mut claim = claim.clone();
    claim.add_finalizer(finalizers::CLAIM);
    claim.put(
        &["spec", "resourceRef"],
        json!({"apiVersion": r#type.api_version, "kind": r#type.kind, "name": name}),
    );
    for (path, composite_decides) in [
        (EXTERNAL_NAME, true),
        (
            COMPOSITION_REF,
            is_enforced || claim.at(COMPOSITION_REF).is_null(),
        ),
        (REVISION_SELECTOR, claim.at(REVISION_SELECTOR).is_null()),
        (REVISION_REF, policy == Some(UpdatePolicy::Automatic)),
    ] {
        if composite_decides && !xr.at(path).is_null() {
            claim.copy_from(xr, path);
        }
    }

    let mut composite = json!({"apiVersion": r#type.api_version, "kind": r#type.kind, "metadata": {"name": name}, "spec": claim["spec"]});
    for part in ["labels", "annotations"] {
        for (key, value) in claim["metadata"][part].as_object().into_iter().flatten() {
            if !is_reserved(key) && !conversion::is_kept_field(key) {
                composite.put(&["metadata", part, key], value.clone());
            }
        }
    }
    composite.put(&["metadata", "labels", labels::CLAIM_NAME], claim.name());
    composite.put(
        &["metadata", "labels", labels::CLAIM_NAMESPACE],
        claim.namespace(),
    );
    for field in OWN_SPEC {
        composite.unset(&["spec", field]);
    }
    if is_enforced {
        composite.unset(COMPOSITION_REF);
    }
    if policy != Some(UpdatePolicy::Manual) {
        composite.unset(REVISION_REF);
    }
    let reference = json!({"apiVersion": claim.api_version(), "kind": claim.kind(), "namespace": claim.namespace(), "name": claim.name()});
    composite.put(&["spec", "claimRef"], reference);
    Pair { claim, composite }
}

/// Kubernetes' own labels and annotations describe the object that bears them.
fn is_reserved(key: &str) -> bool {
    let prefix = key.split_once('/').map_or(key, |(prefix, _)| prefix);
    prefix.ends_with("kubernetes.io") || prefix.ends_with("k8s.io")
}

/// The merge patch, if one is needed, that leaves the claim as the only manager of its fields in the XR.
pub fn field_manager_upgrade(xr: &Value) -> Option<Value> {
    composed::field_manager_upgrade(xr, field_managers::CLAIM)
}

/// Replaces the user-defined part of a claim's status with its XR's, and copies the conditions meant for it.
pub fn mirror_status(own: &mut Value, xr: &Value, now: Timestamp) {
    let mut mirrored = xr["status"].clone();
    for field in OWN_FIELDS {
        mirrored.copy_from(own, &[field]);
    }
    for r#type in xr
        .items(&["status", "claimConditionTypes"])
        .iter()
        .filter_map(Value::as_str)
    {
        match status::find(&xr["status"], r#type) {
            Some(it) => status::set(&mut mirrored, it.with_observed_generation(None), now),
            None => status::remove(&mut mirrored, r#type),
        }
    }
    *own = mirrored;
}

/// The claim's `Ready` condition. While it waits, it passes on why, since its user often cannot read the XR.
pub fn readiness(xr: &Value) -> Condition {
    let [ready, synced] =
        [types::READY, types::SYNCED].map(|r#type| status::find(&xr["status"], r#type));
    let is_ready = ready.as_ref().is_some_and(Condition::is_true);
    let mut own = if is_ready {
        status::available()
    } else {
        let detail = match (ready.as_ref().map(|it| cause::strip(&it.message)), synced) {
            (_, Some(synced)) if !synced.is_true() => ", which is not synced".to_owned(),
            (Some(unready), _) if !unready.is_empty() => format!(". {unready}"),
            _ => String::new(),
        };
        let message = format!("Waiting for {} {}{detail}", xr.kind(), xr.name());
        Condition::new(types::READY, false, reasons::WAITING).with_message(message)
    };
    if let Some(cause) = cause::of(xr, is_ready) {
        cause::append(&mut own, &cause);
    }
    own
}
