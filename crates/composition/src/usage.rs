//! Usages of all three kinds: what one protects, and what it writes on itself and on that object.

pub mod attempt;
#[cfg(test)]
mod tests;

use std::fmt;

use crossplane_api::names::{annotations, finalizers, labels};
use crossplane_api::protection::{NamespacedResource, ResourceSelector, UsageSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::object::{Unstructured, group_of};

/// Where a Usage has the name of the object that it protects, as a JSON pointer.
pub const USED_NAME: &str = "/spec/of/resourceRef/name";

const IN_USE: &[&str] = &["metadata", "labels", labels::IN_USE];

/// What tells an object from all others that exist at one time. Its API version does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity<'a> {
    /// Its API group.
    pub group: &'a str,
    /// Its kind.
    pub kind: &'a str,
    /// Its namespace.
    pub namespace: Option<&'a str>,
    /// Its name.
    pub name: &'a str,
}

impl<'a> Identity<'a> {
    /// That of an object.
    pub fn of(object: &'a Value) -> Self {
        Self {
            group: group_of(object.api_version()),
            kind: object.kind(),
            namespace: object.namespace(),
            name: object.name(),
        }
    }
}

impl fmt::Display for Identity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// One of the two objects that a Usage is about.
#[derive(Clone, Debug, PartialEq)]
pub struct End {
    /// The Usage's field for it: `of` or `by`.
    pub field: &'static str,
    /// Its group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace, if the Usage has one.
    pub namespace: Option<String>,
    /// Its name, unless the selector has yet to find it.
    pub name: Option<String>,
    /// How to find it.
    pub selector: Option<ResourceSelector>,
}

/// A Usage, ClusterUsage or legacy Usage.
#[derive(Clone, Debug, PartialEq)]
pub struct Usage {
    /// Its own UID.
    pub uid: String,
    /// The object that is protected.
    pub of: End,
    /// The object that uses it.
    pub by: Option<End>,
    /// Whether a refused deletion is carried out once it is gone.
    pub replays_deletion: bool,
    /// Whether its deletion waits for that of its user, as when one XR composed both.
    pub outlasts_user: bool,
    title: String,
    reason: Option<String>,
    is_released: bool,
}

impl Usage {
    /// Reads a Usage of any kind.
    pub fn read(object: &Value) -> Result<Self, serde_json::Error> {
        let spec = Option::<UsageSpec>::deserialize(&object["spec"])?.unwrap_or_default();
        let own_namespace = object.namespace().map(str::to_owned);
        let by = spec.by.map(|by| End {
            field: "by",
            api_version: by.api_version.unwrap_or_default(),
            kind: by.kind.unwrap_or_default(),
            namespace: own_namespace.clone(),
            name: stated(by.resource_ref.map(|reference| reference.name)),
            selector: by.resource_selector,
        });
        Ok(Self {
            uid: object.uid().to_owned(),
            of: used(spec.of, own_namespace),
            outlasts_user: by.is_some() && object.label(labels::COMPOSITE).is_some(),
            by,
            replays_deletion: spec.replay_deletion == Some(true),
            title: Identity::of(object).to_string(),
            reason: stated(spec.reason),
            is_released: object.is_deleting() && !object.has_finalizer(finalizers::USAGE),
        })
    }

    /// Whether it forbids the deletion of an object. One that is being deleted does so until it has
    /// lost its finalizer. One that has no namespace does not compare namespaces.
    pub fn protects(&self, object: Identity<'_>) -> bool {
        let End {
            api_version,
            kind,
            namespace,
            name,
            ..
        } = &self.of;
        !self.is_released
            && (group_of(api_version), kind.as_str()) == (object.group, object.kind)
            && name.as_deref() == Some(object.name)
            && (namespace.is_none() || namespace.as_deref() == object.namespace)
    }

    fn details(&self) -> Option<String> {
        self.reason.clone().or_else(|| {
            let (by, of) = (self.by.as_ref()?, &self.of);
            let (user, held) = (by.name.as_ref()?, of.name.as_ref()?);
            Some(format!("{}/{user} uses {}/{held}", by.kind, of.kind))
        })
    }

    /// `object`, which this was read from, as it should be stored while it lives.
    pub fn in_force(&self, object: &Value, user: Option<&Value>) -> Value {
        let mut object = object.clone();
        object.add_finalizer(finalizers::USAGE);
        if let Some(details) = self.details() {
            object.put(
                &["metadata", "annotations", annotations::USAGE_DETAILS],
                details,
            );
        }
        let owners = object.items(crate::object::OWNERS);
        // The user may be its controller already, which it must stay.
        if let Some(user) =
            user.filter(|user| owners.iter().all(|owner| owner["uid"] != user.uid()))
        {
            object.add_owner(json!({
                "apiVersion": user.api_version(), "kind": user.kind(), "name": user.name(), "uid": user.uid(),
            }));
        }
        object
    }
}

fn stated(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn used(of: NamespacedResource, own_namespace: Option<String>) -> End {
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
    End {
        field: "of",
        api_version: of.api_version.unwrap_or_default(),
        kind: of.kind.unwrap_or_default(),
        namespace: stated(namespace).or(own_namespace),
        name,
        selector,
    }
}

impl End {
    /// `usage` with the name of the first of `labelled` that the selector's other terms allow.
    pub fn resolved(&self, usage: &Value, labelled: &[Value]) -> Option<Value> {
        let needs_same_controller = self.selector.as_ref()?.match_controller_ref == Some(true);
        let controller = |object: &Value| object.controller().map(|owner| owner["uid"].clone());
        let is_sibling =
            |object| controller(object).is_some_and(|uid| Some(uid) == controller(usage));
        let chosen = labelled
            .iter()
            .filter(|object| {
                object
                    .namespace()
                    .is_none_or(|it| Some(it) == self.namespace.as_deref())
            })
            .filter(|object| !needs_same_controller || is_sibling(object))
            .min_by_key(|object| object.name())?;

        let mut resolved = usage.clone();
        resolved.put(&["spec", self.field, "resourceRef", "name"], chosen.name());
        if let Some(namespace) = chosen
            .namespace()
            .filter(|it| Some(*it) != usage.namespace())
        {
            resolved.put(&["spec", self.field, "resourceRef", "namespace"], namespace);
        }
        Some(resolved)
    }
}

/// `object` with or without the label that makes the API server ask before it deletes it.
///
/// As it gains the label it forgets deletions that earlier Usages refused, which are not for a new
/// one to replay.
pub fn marked(object: &Value, in_use: bool) -> Value {
    let mut object = object.clone();
    if !in_use {
        object.unset(IN_USE);
    } else if object.text(IN_USE) != Some("true") {
        object.put(IN_USE, "true");
        for key in [
            annotations::DELETION_ATTEMPT,
            annotations::DELETION_ATTEMPT_OF,
        ] {
            object.unset(&["metadata", "annotations", key]);
        }
    }
    object
}

/// What to tell someone who deletes an object that these Usages protect. Without any, nothing.
pub fn refusal<'a>(
    object: Identity<'_>,
    usages: impl ExactSizeIterator<Item = &'a Usage>,
) -> Option<String> {
    let count = usages.len();
    let first = usages.min_by_key(|usage| &usage.title)?;
    let why = first
        .details()
        .map(|why| format!(": {why}"))
        .unwrap_or_default();
    let title = &first.title;
    Some(match count {
        1 => format!("{object} is in use, and is protected by {title}{why}"),
        _ => format!(
            "{object} is in use, and is protected by {count} Usages, the first of which is {title}{why}"
        ),
    })
}
