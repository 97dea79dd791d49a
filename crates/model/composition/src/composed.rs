//! What holds for a composed resource, whether a template or a function has described it.

use std::error::Error as StdError;
use std::sync::Arc;

use crossplane_api::names::{annotations, finalizers, labels};
use crossplane_object::{Reference, Unstructured, describe};
use serde_json::{Value, json};

/// The path of an object's name.
pub const NAME: &[&str] = &["metadata", "name"];
pub(crate) const NAMESPACE: &[&str] = &["metadata", "namespace"];

/// The labels that tie a resource to its XR and its claim.
pub(crate) const INHERITED_LABELS: [&str; 3] = [
    labels::COMPOSITE,
    labels::CLAIM_NAME,
    labels::CLAIM_NAMESPACE,
];

/// What a resource's error says about the resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The resource cannot be as the Composition describes it, so it is not ready.
    Invalid,
    /// The API server refused a request for another reason, which says nothing about readiness.
    Refused,
    /// A request got no answer, which says nothing about readiness either.
    Unavailable,
}

/// Why one resource was not written. The XR's other resources still are.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ResourceError {
    pub kind: ErrorKind,
    pub message: String,
}

impl ResourceError {
    /// An error of the kind [`ErrorKind::Invalid`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Invalid,
            message: message.into(),
        }
    }

    pub(crate) fn caused_by(error: &(dyn StdError + 'static)) -> Self {
        Self::invalid(describe(error))
    }
}

/// Whether a resource is an XR or a claim itself, so that a change to it can delete others.
pub fn is_nested(resource: &Value) -> bool {
    resource.has_finalizer(finalizers::COMPOSITE) || resource.has_finalizer(finalizers::CLAIM)
}

/// An entry of `resourceRefs`, with its object if that exists.
#[derive(Clone, Debug, PartialEq)]
pub struct Observed {
    pub reference: Reference,
    /// `None` must have been confirmed with the API server.
    pub object: Option<Arc<Value>>,
}

impl Observed {
    /// The entry of an object that exists.
    pub fn existing(object: impl Into<Arc<Value>>) -> Self {
        let object = object.into();
        Self {
            reference: Reference::to(&object),
            object: Some(object),
        }
    }

    /// The object, if it exists and `xr` controls it.
    pub fn controlled_by(&self, xr: &Value) -> Option<&Arc<Value>> {
        self.object.as_ref().filter(|it| it.is_controlled_by(xr))
    }
}

/// What generated names begin with.
pub fn stem(xr: &Value) -> &str {
    xr.label(labels::COMPOSITE).unwrap_or(xr.name())
}

/// Makes a resource its XR's, under its `name` in the Composition.
pub(crate) fn tie(
    resource: &mut Value,
    name: Option<&str>,
    xr: &Value,
) -> Result<(), ResourceError> {
    let annotation = &[
        "metadata",
        "annotations",
        annotations::COMPOSITION_RESOURCE_NAME,
    ];
    match name {
        Some(name) => resource.put(annotation, name),
        // A patch may have copied a nested XR's own name, by which the resource would later be lost.
        None => resource.unset(annotation),
    }
    for key in INHERITED_LABELS {
        if let Some(value) = xr.label(key) {
            resource.put(&["metadata", "labels", key], value);
        }
    }
    (resource.set_controller(xr)).map_err(|error| ResourceError::caused_by(&error))
}

/// Puts a resource in the namespace that its kind and its XR allow. Returns the one that it asked
/// for, if that was overruled. `remedy` is what to say if it needs one and has none.
pub fn place(
    resource: &mut Value,
    xr: &Value,
    kind_is_namespaced: bool,
    remedy: &str,
) -> Result<Option<String>, ResourceError> {
    let asked = resource.namespace().map(str::to_owned);
    let kind = resource.kind();
    match (kind_is_namespaced, xr.namespace()) {
        (false, None) => resource.unset(NAMESPACE),
        (false, Some(_)) => {
            return Err(ResourceError::invalid(format!(
                "a namespaced composite resource cannot compose the cluster-scoped kind {kind}"
            )));
        }
        (true, None) if asked.is_none() => {
            return Err(ResourceError::invalid(format!(
                "a {kind} needs a namespace, and {remedy}"
            )));
        }
        (true, None) => {}
        (true, Some(own)) => {
            resource.put(NAMESPACE, own);
            return Ok(asked.filter(|asked| asked != own));
        }
    }
    Ok(None)
}

/// The merge patch, if one is needed, that leaves a manager with this prefix as the only one of its fields.
///
/// A field with a second manager would stay when the first drops it. Before the first apply all
/// managers are cleared; after it, so is the one that the API server makes up for what was there.
pub fn field_manager_upgrade(object: &Value, prefix: &str) -> Option<Value> {
    let entries = object.items(&["metadata", "managedFields"]);
    let is_applier = |entry: &Value| {
        entry
            .text(&["manager"])
            .is_some_and(|it| it.starts_with(prefix))
    };
    let was_applied = entries.iter().any(is_applier);
    let stays = |entry: &&Value| was_applied && entry["manager"] != "before-first-apply";
    let kept: Vec<_> = entries.iter().filter(stays).collect();
    (kept.len() != entries.len()).then(|| {
        // An empty list would mean "unchanged".
        let list = if kept.is_empty() {
            json!([{}])
        } else {
            json!(kept)
        };
        json!({"metadata": {"managedFields": list}})
    })
}
