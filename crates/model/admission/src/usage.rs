//! Usages of all three kinds: what one protects, and what it writes on itself and on that object.

pub mod attempt;
pub mod reach;
#[cfg(test)]
mod tests;

use std::fmt;

use crossplane_api::condition::types;
use crossplane_api::names::{annotations, finalizers, labels};
use crossplane_api::protection::{NamespacedResource, ResourceSelector, UsageSpec};
use crossplane_object::{OWNERS, Reference, Unstructured, group_of, status};
use serde::Deserialize;
use serde_json::{Value, json};

/// Where a Usage has the name of the object that it protects, as a JSON pointer.
pub const USED_NAME: &str = "/spec/of/resourceRef/name";

const DETAILS: &[&str] = &["metadata", "annotations", annotations::USAGE_DETAILS];
const LABELLED: &[&str] = &["metadata", "annotations", annotations::USAGE_LABELLED];
const OWNER: &[&str] = &["metadata", "annotations", annotations::USAGE_OWNER];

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

/// How far the deletion of a Usage has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It has not been deleted.
    Living,
    /// It has been deleted, and protects its object until it has lost its finalizer.
    Releasing,
    /// It has lost its finalizer.
    Released,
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
    /// How far its own deletion has come.
    pub phase: Phase,
    /// The object that it has labelled, which is not that of `of` just after an edit.
    pub labelled: Option<End>,
    namespace: Option<String>,
    /// Whether a program that asked for no consent put its present spec into force.
    predates_consent: bool,
    title: String,
    reason: Option<String>,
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

    /// Whether it forbids the deletion of an object. One that is being deleted does so until it has
    /// lost its finalizer.
    pub fn protects(&self, object: &Value) -> bool {
        self.phase != Phase::Released
            && self.of.names(Identity::of(object))
            && self.hold_on(object).is_ok()
    }

    /// The object that it has labelled, if `of` no longer names that.
    pub fn former(&self) -> Option<&End> {
        let labelled = self.labelled.as_ref();
        labelled.filter(|end| !self.of.names(end.identity()))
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
        match self.details() {
            Some(details) => object.put(DETAILS, details),
            None => object.unset(DETAILS),
        }
        self.drop_former_user(&mut object, user);
        if let Some(user) = user {
            // The user may be its controller already, which it must stay.
            if !is_owned_by(&object, user) {
                object.add_owner(json!({
                    "apiVersion": user.api_version(), "kind": user.kind(), "name": user.name(), "uid": user.uid(),
                }));
            }
            object.put(OWNER, user.uid());
        }
        object
    }

    /// The deletion of a former user would otherwise delete the Usage, and end the protection.
    fn drop_former_user(&self, object: &mut Value, user: Option<&Value>) {
        let Some(uid) = object.text(OWNER) else {
            return;
        };
        let is_current = |owner: &Value| match (user, &self.by) {
            (Some(user), _) => user.uid() == uid,
            (None, Some(by)) => {
                by.kind == owner.kind() && by.name.as_deref() == owner.text(&["name"])
            }
            (None, None) => false,
        };
        let mut owners = object.items(OWNERS).to_vec();
        owners.retain(|it| it["uid"] != uid || it["controller"] == true || is_current(it));
        if owners.iter().all(|owner| owner["uid"] != uid) {
            object.put_unless_empty(OWNERS, owners);
            object.unset(OWNER);
        }
    }
}

fn is_owned_by(object: &Value, owner: &Value) -> bool {
    let mut owners = object.items(OWNERS).iter();
    owners.any(|it| it["uid"] == owner.uid())
}

/// Notes on a Usage which object it labels, if any.
pub fn set_labelled(usage: &mut Value, used: Option<&Value>) {
    match used {
        Some(used) => usage.put(LABELLED, json!(Reference::to(used)).to_string()),
        None => usage.unset(LABELLED),
    }
}

fn labelled(usage: &Value) -> Option<End> {
    let reference: Reference = serde_json::from_str(usage.text(LABELLED)?).ok()?;
    Some(End {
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
    /// That of the object which it names.
    pub fn identity(&self) -> Identity<'_> {
        Identity {
            group: group_of(&self.api_version),
            kind: &self.kind,
            namespace: self.namespace.as_deref(),
            name: self.name.as_deref().unwrap_or_default(),
        }
    }

    /// Whether it names this object. Namespaces are compared only if both have one.
    fn names(&self, object: Identity<'_>) -> bool {
        let own = self.identity();
        self.name.is_some()
            && (own.group, own.kind, own.name) == (object.group, object.kind, object.name)
            && own
                .namespace
                .zip(object.namespace)
                .is_none_or(|(one, other)| one == other)
    }

    /// Whether `usage` may choose this object, which has the selector's labels.
    pub fn selects(&self, usage: &Value, object: &Value) -> bool {
        let selector = self.selector.as_ref();
        let needs_sibling = selector.is_some_and(|it| it.match_controller_ref == Some(true));
        let controller = |object: &Value| object.controller().map(|owner| owner["uid"].clone());
        let is_sibling = controller(object).is_some_and(|uid| Some(uid) == controller(usage));
        let namespace = object.namespace();
        (namespace.is_none() || namespace == self.namespace.as_deref())
            && (is_sibling || !needs_sibling)
            && reach::is_open_to(object, usage.namespace())
    }

    /// `usage` with the name of the object that the selector has `chosen`.
    pub fn resolved(&self, usage: &Value, chosen: &Value) -> Value {
        let mut resolved = usage.clone();
        resolved.put(&["spec", self.field, "resourceRef", "name"], chosen.name());
        if let Some(namespace) = chosen
            .namespace()
            .filter(|it| Some(*it) != usage.namespace())
        {
            resolved.put(&["spec", self.field, "resourceRef", "namespace"], namespace);
        }
        resolved
    }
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
