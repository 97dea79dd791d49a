//! A Usage of any kind, read into one type.

use crossplane_api::condition::types;
use crossplane_api::names::{annotations, finalizers, labels};
use crossplane_api::protection::{NamespacedResource, UsageSpec};
use crossplane_object::{Reference, Unstructured, status};
use serde::Deserialize;
use serde_json::{Value, json};

use super::identity::Identity;
use super::resource::Resource;

/// Where a Usage has the name of the object that it protects, as a JSON pointer.
pub const USED_NAME: &str = "/spec/of/resourceRef/name";

const LABELLED: &[&str] = &["metadata", "annotations", annotations::USAGE_LABELLED];

/// How far the deletion of a Usage has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The Usage has not been deleted.
    Living,
    /// The Usage has been deleted, and protects its object until it loses its finalizer.
    Releasing,
    /// The Usage has lost its finalizer.
    Released,
}

/// A Usage, ClusterUsage or legacy Usage.
#[derive(Clone, Debug, PartialEq)]
pub struct Usage {
    pub uid: String,
    /// The object that is protected.
    pub of: Resource,
    /// The object that uses the protected one.
    pub by: Option<Resource>,
    /// Whether a refused deletion is carried out once the Usage is gone.
    pub replays_deletion: bool,
    /// Whether the Usage's deletion waits for its user's, as when one XR composed both.
    pub outlasts_user: bool,
    /// How far the Usage's own deletion has come.
    pub phase: Phase,
    /// The object that the Usage has labelled, which differs from `of` just after an edit.
    pub labelled: Option<Resource>,
    pub(super) namespace: Option<String>,
    /// Whether a program that asked for no consent put the Usage's present spec into force.
    pub(super) predates_consent: bool,
    pub(super) title: String,
    reason: Option<String>,
}

impl Usage {
    /// Reads a Usage of any kind.
    pub fn read(object: &Value) -> Result<Self, serde_json::Error> {
        let spec = Option::<UsageSpec>::deserialize(&object["spec"])?.unwrap_or_default();
        let own_namespace = object.namespace().map(str::to_owned);
        let by = spec.by.map(|by| Resource {
            field: "by",
            api_version: by.api_version.unwrap_or_default(),
            kind: by.kind.unwrap_or_default(),
            namespace: own_namespace.clone(),
            name: stated(by.resource_ref.map(|reference| reference.name)),
            selector: by.resource_selector,
        });
        let labelled = labelled(object);
        let is_ready = status::find(&object["status"], types::READY)
            .is_some_and(|it| it.is_true() && it.observed_generation == object.generation());
        Ok(Self {
            phase: match (
                object.is_deleting(),
                object.has_finalizer(finalizers::USAGE),
            ) {
                (false, _) => Phase::Living,
                (true, true) => Phase::Releasing,
                (true, false) => Phase::Released,
            },
            predates_consent: is_ready && labelled.is_none(),
            labelled,
            namespace: own_namespace.clone(),
            uid: object.uid().to_owned(),
            of: used(spec.of, own_namespace),
            outlasts_user: by.is_some() && object.label(labels::COMPOSITE).is_some(),
            by,
            replays_deletion: spec.replay_deletion == Some(true),
            title: Identity::of(object).to_string(),
            reason: stated(spec.reason),
        })
    }

    /// The object that the Usage has labelled, if `of` no longer names it.
    pub fn former(&self) -> Option<&Resource> {
        let labelled = self.labelled.as_ref();
        labelled.filter(|resource| !self.of.names(resource.identity()))
    }

    pub(super) fn details(&self) -> Option<String> {
        self.reason.clone().or_else(|| {
            let (by, of) = (self.by.as_ref()?, &self.of);
            let (user, held) = (by.name.as_ref()?, of.name.as_ref()?);
            Some(format!("{}/{user} uses {}/{held}", by.kind, of.kind))
        })
    }
}

/// Notes on a Usage which object it labels, if any.
pub fn set_labelled(usage: &mut Value, used: Option<&Value>) {
    match used {
        Some(used) => usage.put(LABELLED, json!(Reference::to(used)).to_string()),
        None => usage.unset(LABELLED),
    }
}

fn labelled(usage: &Value) -> Option<Resource> {
    let reference: Reference = serde_json::from_str(usage.text(LABELLED)?).ok()?;
    Some(Resource {
        field: "of",
        api_version: reference.api_version,
        kind: reference.kind,
        namespace: stated(Some(reference.namespace)),
        name: Some(reference.name),
        selector: None,
    })
}

fn stated(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn used(of: NamespacedResource, own_namespace: Option<String>) -> Resource {
    let (name, beside_name) = of
        .resource_ref
        .map_or((None, None), |it| (stated(Some(it.name)), it.namespace));
    let (selector, beside_selector) = of
        .resource_selector
        .map_or((None, None), |it| (Some(it.selector), it.namespace));
    let namespace = if name.is_some() {
        beside_name
    } else {
        beside_selector
    };
    Resource {
        field: "of",
        api_version: of.api_version.unwrap_or_default(),
        kind: of.kind.unwrap_or_default(),
        namespace: stated(namespace).or(own_namespace),
        name,
        selector,
    }
}
