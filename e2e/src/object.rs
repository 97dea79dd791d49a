//! Naming objects, and reading the fields that tests ask about.

use std::fmt;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

/// Names an object. It has the shape of an entry of `resourceRefs`.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd)]
#[serde(rename_all = "camelCase")]
pub struct Ref {
    pub api_version: String,
    pub kind: String,
    /// The namespace. It is ignored if the kind is cluster-scoped.
    pub namespace: Option<String>,
    pub name: String,
}

impl Ref {
    /// Names a cluster-scoped object.
    pub fn new(api_version: &str, kind: &str, name: &str) -> Self {
        Self {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            namespace: None,
            name: name.to_owned(),
        }
    }

    /// Names the same object in a namespace.
    #[must_use]
    pub fn within(mut self, namespace: &str) -> Self {
        self.namespace = Some(namespace.to_owned());
        self
    }

    /// Names `object`.
    pub fn of(object: &Value) -> Result<Self> {
        let text = |pointer| {
            object
                .pointer(pointer)
                .and_then(Value::as_str)
                .map(str::to_owned)
        };
        let required = |pointer| text(pointer).with_context(|| format!("no {pointer} in {object}"));
        Ok(Self {
            api_version: required("/apiVersion")?,
            kind: required("/kind")?,
            namespace: text("/metadata/namespace"),
            name: required("/metadata/name")?,
        })
    }

    /// Names a ValidatingWebhookConfiguration.
    pub fn webhooks(name: &str) -> Self {
        Self::new(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            name,
        )
    }

    /// The configuration of the webhooks for owner references.
    pub fn owners_webhooks() -> Self {
        Self {
            kind: "MutatingWebhookConfiguration".into(),
            ..Self::webhooks("crossplane-owners")
        }
    }

    /// Names a Secret in Crossplane's namespace.
    pub fn own_secret(name: &str) -> Self {
        Self::new("v1", "Secret", name).within(crate::NAMESPACE)
    }

    /// Names the Lease that replicas campaign for.
    pub fn lease() -> Self {
        Self::new(
            "coordination.k8s.io/v1",
            "Lease",
            "crossplane-leader-election-core",
        )
        .within("crossplane-system")
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{}/{namespace}/{}", self.kind, self.name),
            None => write!(f, "{}/{}", self.kind, self.name),
        }
    }
}

/// Reads an unstructured object. What is missing reads as empty, so that a test can wait for it.
pub trait ObjectExt {
    /// The string at a JSON pointer.
    fn text(&self, pointer: &str) -> &str;
    /// The list at a JSON pointer.
    fn items(&self, pointer: &str) -> &[Value];
    /// The condition of a type.
    fn condition(&self, kind: &str) -> &Value;
    /// The status and reason of a condition, such as `True/Available`.
    fn state(&self, kind: &str) -> String;
    /// The message of a condition.
    fn message(&self, kind: &str) -> &str;
    /// An XR's own settings, which are in `spec` or in `spec.crossplane` by its scope.
    fn machinery(&self) -> &Value;
    /// The resources that an XR refers to by name.
    fn resource_refs(&self) -> Vec<Ref>;
    /// The text of a Secret's key.
    fn secret(&self, key: &str) -> Option<String>;
    /// Whether deletion has begun.
    fn is_deleting(&self) -> bool;
    fn uid(&self) -> &str;
}

impl ObjectExt for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer)
            .and_then(Value::as_array)
            .map_or(&[], Vec::as_slice)
    }

    fn condition(&self, kind: &str) -> &Value {
        let conditions = self.items("/status/conditions");
        conditions
            .iter()
            .find(|condition| condition["type"] == kind)
            .unwrap_or(&Value::Null)
    }

    fn state(&self, kind: &str) -> String {
        let condition = self.condition(kind);
        format!(
            "{}/{}",
            condition.text("/status"),
            condition.text("/reason")
        )
    }

    fn message(&self, kind: &str) -> &str {
        self.condition(kind).text("/message")
    }

    fn machinery(&self) -> &Value {
        self.pointer("/spec/crossplane").unwrap_or(&self["spec"])
    }

    fn resource_refs(&self) -> Vec<Ref> {
        let own_namespace = self["metadata"]["namespace"].as_str().map(str::to_owned);
        let entries = self.machinery().items("/resourceRefs").iter();
        entries
            .filter_map(|entry| Ref::deserialize(entry).ok())
            .map(|entry| Ref {
                namespace: entry.namespace.or(own_namespace.clone()),
                ..entry
            })
            .collect()
    }

    fn secret(&self, key: &str) -> Option<String> {
        String::from_utf8(BASE64_STANDARD.decode(self["data"][key].as_str()?).ok()?).ok()
    }

    fn is_deleting(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_string()
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }
}
