//! What passes between a claim and the composite resource (XR) that it stands for.

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::apiextensions::xrd::CompositeResourceDefinitionSpec as Definition;
use crossplane_api::condition::{Condition, reasons, types};
use crossplane_api::names::{annotations, field_managers, finalizers, labels};
use crossplane_object::status::OWN_FIELDS;
use crossplane_object::{Reference, Unstructured, managers, status};
use jiff::Timestamp;
use serde_json::{Value, json};

pub use self::binding::{
    Binding, Refusal, binding, candidates, check_request, composite_name, has_made, is_bound,
    marks, was_bound,
};
use crate::cause::Readiness;
use crate::state::State;
use crate::{cause, composed, lifecycle};

mod binding;
mod choices;
#[cfg(test)]
mod tests;

const EXTERNAL_NAME: &[&str] = &["metadata", "annotations", annotations::EXTERNAL_NAME];
const PREVENT_DESTROY: &[&str] = &["metadata", "annotations", annotations::PREVENT_DESTROY];

/// Fields of a claim's spec that never reach the XR. Through `resourceRefs`, a tenant could make an
/// XR take over any object in the cluster.
const OWN_SPEC: [&str; 5] = [
    "resourceRef",
    "resourceRefs",
    "compositeDeletePolicy",
    "writeConnectionSecretToRef",
    "publishConnectionDetailsTo",
];

/// Labels and annotations that core acts on. Through them, a tenant could make an XR pass for a part
/// of another, open it to Usages, or take away the protection of one. Those about a composed
/// resource's life describe the object that bears them.
const TRUSTED_KEYS: [&str; 12] = [
    labels::COMPOSITE,
    labels::IN_USE,
    annotations::ALLOW_ADOPTION,
    annotations::ALLOW_USAGES_FROM,
    annotations::COMPOSITION_RESOURCE_NAME,
    annotations::DELETION_ATTEMPT,
    annotations::DELETION_ATTEMPT_OF,
    annotations::DEPENDED_ON,
    annotations::DEPENDS_ON,
    annotations::ON_REMOVAL,
    annotations::RELEASED_BY,
    annotations::RENAMED_FROM,
];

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
    /// The merge patch, if one is needed, that lets the apply remove fields which the XR has written too.
    pub handover: Option<Value>,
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
    let mut claim = claim.clone();
    let choices = choices::settle(&mut claim, definition, live);
    claim.add_finalizer(finalizers::CLAIM);
    claim.put(
        &["spec", "resourceRef"],
        json!({"apiVersion": r#type.api_version, "kind": r#type.kind, "name": name}),
    );
    // Under another external name, a provider would leave the resource that exists behind.
    if !xr.at(EXTERNAL_NAME).is_null() {
        claim.copy_from(xr, EXTERNAL_NAME);
    }

    let mut composite = json!({"apiVersion": r#type.api_version, "kind": r#type.kind, "metadata": {"name": name}, "spec": claim["spec"]});
    for part in ["labels", "annotations"] {
        for (key, value) in claim["metadata"][part].as_object().into_iter().flatten() {
            // An XR keeps such a key if it has it already, since its resources may be selected by it.
            let is_forged =
                TRUSTED_KEYS.contains(&key.as_str()) && xr["metadata"][part][key] != *value;
            if !is_reserved(key) && !annotations::is_kept_field(key) && !is_forged {
                composite.put(&["metadata", part, key], value.clone());
            }
        }
    }
    if lifecycle::is_protected(xr) && !is_marked_by_claim(xr) {
        // The platform has marked the XR, and a tenant must not overrule that.
        composite.unset(PREVENT_DESTROY);
    }
    for (key, value) in marks(&claim) {
        composite.put(&["metadata", "labels", &key], value);
    }
    for field in OWN_SPEC {
        composite.unset(&["spec", field]);
    }
    // With these, the XR would pass for a modern one, and its teardown would overlook its real resources.
    // The rest of `spec.crossplane` may be the XRD's own.
    composite.unset(&["spec", "crossplane", "resourceRefs"]);
    for path in choices.left_out {
        composite.unset(path);
    }
    let reference = json!({"apiVersion": claim.api_version(), "kind": claim.kind(), "namespace": claim.namespace(), "name": claim.name()});
    composite.put(&["spec", "claimRef"], reference);
    let handover = (!choices.withdrawn.is_empty())
        .then(|| managers::hand_over(xr, field_managers::CLAIM, &choices.withdrawn));
    Pair {
        claim,
        composite,
        handover,
    }
}

/// Whether an XR's `prevent-destroy` is only the copy of its claim's.
fn is_marked_by_claim(xr: &Value) -> bool {
    managers::has_alone(xr, field_managers::CLAIM, PREVENT_DESTROY)
}

/// A marked object that would go with the XR's claim, apart from the claim itself.
pub fn protected_below(xr: &Value) -> Option<Reference> {
    let is_marked = lifecycle::is_protected(xr) && !is_marked_by_claim(xr);
    let below = || {
        State::of(&xr["status"])
            .protected_resources
            .into_iter()
            .next()
    };
    is_marked.then(|| Reference::to(xr)).or_else(below)
}

/// The merge patch, if one is needed, that takes from an XR a mark that its claim no longer has.
pub fn lifted_mark(claim: &Value, xr: &Value) -> Option<Value> {
    (lifecycle::is_protected(xr) && is_marked_by_claim(xr) && !lifecycle::is_protected(claim))
        .then(|| json!({"metadata": {"annotations": {annotations::PREVENT_DESTROY: null}}}))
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
pub fn readiness(xr: &Value) -> Readiness {
    let ready = Readiness::of(&xr["status"]).map(|it| it.own);
    let is_ready = ready.as_ref().is_some_and(Condition::is_true);
    let own = if is_ready {
        status::available()
    } else {
        let detail = match (ready, status::find(&xr["status"], types::SYNCED)) {
            (_, Some(synced)) if !synced.is_true() => ", which is not synced".to_owned(),
            (Some(unready), _) if !unready.message.is_empty() => format!(". {}", unready.message),
            _ => String::new(),
        };
        let message = format!("Waiting for {} {}{detail}", xr.kind(), xr.name());
        Condition::new(types::READY, false, reasons::WAITING).with_message(message)
    };
    Readiness {
        own,
        failing: cause::of(xr, is_ready),
    }
}
