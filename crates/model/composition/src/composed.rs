//! What holds for a composed resource, whether a template or a function has described it.

use std::collections::HashSet;
use std::error::Error as StdError;

use crossplane_api::condition::{Condition, reasons, types};
use crossplane_api::names::{annotations, finalizers, labels};
use crossplane_object::status::enumerate;
use crossplane_object::{Reference, Unstructured, status};
use serde_json::{Value, json};

use crate::cause;

pub(crate) const NAME: &[&str] = &["metadata", "name"];
pub(crate) const NAMESPACE: &[&str] = &["metadata", "namespace"];

/// Begins the message about resources that are not ready.
pub const UNREADY: &str = "Unready resources: ";
/// Begins the message about resources that were not written.
pub(crate) const UNSYNCED: &str = "Unsynced resources: ";

/// The labels that tie a resource to its XR and its claim.
const INHERITED_LABELS: [&str; 3] = [
    labels::COMPOSITE,
    labels::CLAIM_NAME,
    labels::CLAIM_NAMESPACE,
];

/// How much it matters that a resource was not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A required field has no value yet, which is how Compositions put resources in order.
    Waiting,
    /// The resource cannot be as described, so it is not ready.
    Invalid,
    /// It could not be reached, which says nothing about its readiness.
    Unreached,
}

/// Why a resource was not written. The others go ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceError {
    /// How much it matters.
    pub severity: Severity,
    /// The cause.
    pub message: String,
}

impl ResourceError {
    /// The resource cannot be as described.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Invalid,
            message: message.into(),
        }
    }

    pub(crate) fn caused_by(error: &(dyn StdError + 'static)) -> Self {
        let causes = std::iter::successors(Some(error), |error| (*error).source());
        Self::invalid(
            causes
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(": "),
        )
    }
}

/// Whether a resource is an XR or a claim itself, so that a change to it can delete others.
pub fn is_nested(resource: &Value) -> bool {
    resource.has_finalizer(finalizers::COMPOSITE) || resource.has_finalizer(finalizers::CLAIM)
}

/// An entry of `resourceRefs`, with its object if that exists.
#[derive(Clone, Debug, PartialEq)]
pub struct Observed {
    /// The entry.
    pub reference: Reference,
    /// The object. `None` must have been confirmed with the API server.
    pub object: Option<Value>,
}

/// How the resources stand.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// The XR's `Ready` condition, if that can be told.
    pub ready: Option<Condition>,
    /// The worst setback's severity, and a message about all of them.
    pub unsynced: Option<(Severity, String)>,
    /// Whether a resource's own controller has yet to carry out what was written.
    pub is_behind: bool,
}

impl Report {
    /// Sums up resources by their labels. `held` is one that would be deleted but for the setbacks.
    pub(crate) fn new(
        unready: Vec<&str>,
        mut setbacks: Vec<(&str, &ResourceError)>,
        held: Option<&Reference>,
    ) -> Self {
        let ready = if unready.is_empty() {
            status::available()
        } else {
            Condition::new(types::READY, false, reasons::CREATING)
                .with_message(format!("{UNREADY}{}", enumerate(unready)))
        };
        let worst = setbacks.iter().map(|(_, setback)| setback.severity).max();
        let unsynced = worst.map(|worst| {
            let labels = setbacks.iter().map(|(label, _)| *label).collect();
            let mut sentences = vec![format!("{UNSYNCED}{}", enumerate(labels))];
            if let Some(held) = held.filter(|_| worst > Severity::Waiting) {
                sentences.push(format!("{held} is not deleted until this is mended; if it is in the way, delete it yourself"));
            }
            // Errors come before waits, since a long message is cut short.
            setbacks.sort_by_key(|(_, setback)| setback.severity == Severity::Waiting);
            sentences.extend(
                (setbacks.iter()).map(|(label, setback)| format!("{label}: {}", setback.message)),
            );
            (worst, sentences.join(". "))
        });
        Self {
            ready: (worst != Some(Severity::Unreached)).then_some(ready),
            unsynced,
            is_behind: false,
        }
    }

    /// Says that the `doomed` resources stay, and why.
    pub(crate) fn spare(&mut self, doomed: &[Reference], why: &str) {
        if let Some(first) = doomed.first() {
            self.add(
                Severity::Invalid,
                format!("{first} is not deleted, since {why}"),
            );
        }
    }

    /// Puts a problem that is no single part's before the others.
    pub fn add(&mut self, severity: Severity, message: String) {
        self.unsynced = Some(match self.unsynced.take() {
            Some((worst, others)) => (worst.max(severity), format!("{message}. {others}")),
            None => (severity, message),
        });
    }

    /// Names the resource that is failing, if one is. Each comes with whether it counts as ready.
    pub(crate) fn heed(&mut self, mut resources: Vec<(&Value, bool)>) {
        resources.sort_by_key(|&(_, is_ready)| is_ready);
        let mut causes = (resources.iter()).filter_map(|&(it, is_ready)| cause::of(it, is_ready));
        if let Some((ready, cause)) = self.ready.as_mut().zip(causes.next()) {
            cause::append(ready, &cause);
        }
    }

    /// Whether the XR is ready, with every resource written.
    pub fn is_settled(&self) -> bool {
        self.unsynced.is_none() && self.ready.as_ref().is_some_and(Condition::is_true)
    }

    /// Whether the XR's spec has reached every resource, so that its readiness describes that spec.
    pub fn has_taken_effect(&self) -> bool {
        self.unsynced.is_none() && !self.is_behind
    }
}

/// What generated names begin with.
pub(crate) fn stem(xr: &Value) -> &str {
    xr.label(labels::COMPOSITE).unwrap_or(xr.name())
}

/// Makes a resource its XR's, under its `name` in the Composition.
pub(crate) fn tie(
    resource: &mut Value,
    name: Option<&str>,
    xr: &Value,
) -> Result<(), ResourceError> {
    if let Some(name) = name {
        resource.put(
            &[
                "metadata",
                "annotations",
                annotations::COMPOSITION_RESOURCE_NAME,
            ],
            name,
        );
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
pub(crate) fn place(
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

/// The warning for a resource whose namespace was overruled.
pub fn overruled(label: &str, asked: &str) -> String {
    format!("{label} asks for namespace {asked}, but stays in that of its composite resource")
}

/// The warning for a resource of which the Composition now describes another.
pub fn superseded(old: &Reference) -> String {
    format!(
        "{old} has been replaced by a resource of another kind, and stays until you delete it, since both may stand for one external resource"
    )
}

/// The existing objects that an XR stops referring to without deleting them.
pub(crate) fn abandoned<'a>(
    observed: &'a [Observed],
    references: &[Reference],
) -> Vec<&'a Reference> {
    let kept: HashSet<_> = references.iter().map(Reference::identity).collect();
    let existing = observed.iter().filter(|entry| entry.object.is_some());
    existing
        .map(|entry| &entry.reference)
        .filter(|reference| !kept.contains(&reference.identity()))
        .collect()
}

/// The warning for one of those.
pub fn left_behind(reference: &Reference) -> String {
    format!("{reference} is no longer part of this composite resource, and was left as it is")
}

/// What a dropped resource must become before it is deleted, if anything. A Usage loses the labels
/// that tie it to its XR, so that it does not wait for a user that is staying. Anything else stays
/// as it is, since its deletion may be refused.
pub fn disowned(resource: &Value) -> Option<Value> {
    resource.has_finalizer(finalizers::USAGE).then(|| {
        let mut disowned = resource.clone();
        for key in INHERITED_LABELS {
            disowned.unset(&["metadata", "labels", key]);
        }
        disowned
    })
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
