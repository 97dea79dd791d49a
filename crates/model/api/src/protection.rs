//! The `protection.crossplane.io` group: objects that must not be deleted yet.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::common::NameReference;
use crate::condition::ConditionedStatus;
use crate::kind::kind;
use crate::schema;

kind! {
    /// A Usage blocks the deletion of an object, while another uses it or for a stated reason.
    #[api(group = "protection.crossplane.io", version = "v1beta1")]
    #[resource(plural = "usages", scope = NamespaceResourceScope)]
    pub struct Usage {
        spec: UsageSpec,
        status: Option<ConditionedStatus>,
    }
}

kind! {
    /// A ClusterUsage blocks the deletion of a cluster-scoped object, while another uses it or for
    /// a stated reason.
    #[api(group = "protection.crossplane.io", version = "v1beta1")]
    #[resource(plural = "clusterusages", scope = ClusterResourceScope)]
    pub struct ClusterUsage {
        spec: ClusterUsageSpec,
        status: Option<ConditionedStatus>,
    }
}

/// What is protected, and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = user_or_reason)]
#[schemars(transform = schema::rule("has(self.by) || (!has(self.of.resourceRef) || !has(self.of.resourceRef.__namespace__)) && (!has(self.of.resourceSelector) || !has(self.of.resourceSelector.__namespace__))", "of can name a namespace only if by is set"))]
pub struct UsageSpec {
    /// The object to protect.
    pub of: NamespacedResource,
    /// The object that uses it, in the Usage's namespace. The Usage is deleted with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Resource>,
    /// Why the object is protected. Whoever tries to delete it sees this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether a deletion that was refused is carried out once the Usage is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_deletion: Option<bool>,
}

/// What is protected, and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = user_or_reason)]
pub struct ClusterUsageSpec {
    /// The object to protect.
    pub of: Resource,
    /// The object that uses it. The usage is deleted with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Resource>,
    /// Why the object is protected. Whoever tries to delete it sees this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether a deletion that was refused is carried out once the usage is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_deletion: Option<bool>,
}

/// One object, by name or by selector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = name_or_selector)]
pub struct Resource {
    /// The object's group and version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// The object's kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Names the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_ref: Option<NameReference>,
    /// Finds the object, once. The first match is saved in `resourceRef`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_selector: Option<ResourceSelector>,
}

/// One object, which may be in another namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = name_or_selector)]
pub struct NamespacedResource {
    /// The object's group and version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// The object's kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Names the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_ref: Option<NamespacedReference>,
    /// Finds the object, once. The first match is saved in `resourceRef`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_selector: Option<NamespacedSelector>,
}

/// The name of an object that may be in another namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamespacedReference {
    /// The object's name.
    pub name: String,
    /// The object's namespace. If unset, the Usage's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// Finds an object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceSelector {
    /// The labels that the object must have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Whether the object must have the same controller as the usage, such as one composite resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_controller_ref: Option<bool>,
}

/// Finds an object that may be in another namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamespacedSelector {
    /// What the object must match.
    #[serde(flatten)]
    pub selector: ResourceSelector,
    /// Where to look. If unset, in the Usage's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

fn user_or_reason(spec: &mut schemars::Schema) {
    schema::rule("has(self.by) || has(self.reason)", "set by or reason")(spec);
}

fn name_or_selector(resource: &mut schemars::Schema) {
    let rule = "has(self.resourceRef) || has(self.resourceSelector)";
    schema::rule(rule, "set resourceRef or resourceSelector")(resource);
}
