//! A Usage's `spec.of` and `spec.by`.

use crossplane_api::protection::ResourceSelector;
use crossplane_object::{Unstructured, group_of};
use serde_json::Value;

use super::consent::is_open_to;
use super::identity::Identity;

/// One of the two objects that a Usage is about.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    /// The Usage's field: `of` or `by`.
    pub field: &'static str,
    pub api_version: String,
    pub kind: String,
    /// The stated namespace, or else the Usage's own.
    pub namespace: Option<String>,
    /// `None` until the selector has found an object.
    pub name: Option<String>,
    pub selector: Option<ResourceSelector>,
}

impl Resource {
    pub fn identity(&self) -> Identity<'_> {
        Identity {
            group: group_of(&self.api_version),
            kind: &self.kind,
            namespace: self.namespace.as_deref(),
            name: self.name.as_deref().unwrap_or_default(),
        }
    }

    /// Whether `object` is the one that is named. Namespaces are compared only if both have one.
    pub(super) fn names(&self, object: Identity<'_>) -> bool {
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
            && is_open_to(object, usage.namespace())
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
