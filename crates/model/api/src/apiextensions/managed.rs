//! The kinds that a provider could serve, and the policies that choose among them.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceConversion, CustomResourceDefinitionNames,
    CustomResourceSubresources, SelectableField,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::condition::ConditionedStatus;
use crate::kind::kind;
use crate::pkg::apis::ApiFilter;
use crate::schema;

kind! {
    /// A ManagedResourceDefinition describes a kind that a provider offers. It becomes a
    /// CustomResourceDefinition only once it is active, so unused kinds cost the API server nothing.
    #[api(group = "apiextensions.crossplane.io", version = "v1alpha1")]
    #[resource(plural = "managedresourcedefinitions", scope = ClusterResourceScope)]
    pub struct ManagedResourceDefinition {
        spec: ManagedResourceDefinitionSpec,
        status: Option<ConditionedStatus>,
    }
}

/// The kind, as in a CustomResourceDefinition, and whether to serve it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::rule("self.state == 'Active' || oldSelf.state != 'Active' || has(self.filter)", "an active kind must stay active"))]
pub struct ManagedResourceDefinitionSpec {
    /// The kind's API group. It cannot be changed.
    #[schemars(transform = schema::immutable)]
    pub group: String,
    /// The kind's names. They cannot be changed.
    #[schemars(transform = schema::immutable, transform = schema::lower_case_names)]
    pub names: CustomResourceDefinitionNames,
    /// Where objects of the kind live. It cannot be changed.
    #[schemars(extend("default" = "Namespaced"), transform = schema::immutable)]
    pub scope: ManagedResourceScope,
    /// The versions of the kind. Exactly one must be stored.
    pub versions: Vec<ManagedResourceVersion>,
    /// How the API server converts between the versions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversion: Option<CustomResourceConversion>,
    /// Whether fields that the schema lacks are stored. Kubernetes accepts only false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preserve_unknown_fields: Option<bool>,
    /// The keys that objects of the kind write to their connection Secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub connection_details: Vec<ConnectionDetailDescription>,
    /// Whether the kind is served. An active kind becomes inactive only when its provider's lists leave it out.
    #[serde(default)]
    pub state: ManagedResourceState,
    /// What its provider's `includedAPIs` and `excludedAPIs` say about the kind. Crossplane writes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<ApiFilter>,
}

/// Where managed resources live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ManagedResourceScope {
    /// In a namespace.
    #[default]
    Namespaced,
    /// Outside any namespace.
    Cluster,
}

/// Whether a kind is served.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ManagedResourceState {
    /// It has a CustomResourceDefinition.
    Active,
    /// It is only described.
    #[default]
    Inactive,
}

/// One version of the kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManagedResourceVersion {
    /// The version, such as `v1beta1`.
    pub name: String,
    /// Whether the API server offers this version.
    pub served: bool,
    /// Whether objects are stored in this version.
    pub storage: bool,
    /// Whether clients that use this version get a warning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<bool>,
    /// The text of that warning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecation_warning: Option<String>,
    /// The fields of this version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<ManagedResourceValidation>,
    /// The subresources to serve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subresources: Option<CustomResourceSubresources>,
    /// Columns for `kubectl get`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub additional_printer_columns: Vec<CustomResourceColumnDefinition>,
    /// The fields that field selectors may name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selectable_fields: Vec<SelectableField>,
}

/// The schema of one version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ManagedResourceValidation {
    /// An OpenAPI v3 schema, as in a CustomResourceDefinition.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "openAPIV3Schema")]
    #[schemars(transform = schema::any_object)]
    pub schema: Option<Value>,
}

/// One key of a connection Secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConnectionDetailDescription {
    /// The key.
    pub name: String,
    /// What its value is.
    pub description: String,
}

kind! {
    /// A ManagedResourceActivationPolicy makes ManagedResourceDefinitions active, by name.
    #[api(group = "apiextensions.crossplane.io", version = "v1alpha1")]
    #[resource(plural = "managedresourceactivationpolicies", scope = ClusterResourceScope)]
    pub struct ManagedResourceActivationPolicy {
        spec: ActivationPolicySpec,
        status: Option<ActivationPolicyStatus>,
    }
}

/// What to activate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActivationPolicySpec {
    /// Names of ManagedResourceDefinitions, or patterns such as `*.s3.example.org`.
    #[schemars(length(min = 1))]
    pub activate: Vec<String>,
}

/// What the policy has done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActivationPolicyStatus {
    /// The policy's state.
    #[serde(flatten)]
    pub conditioned: ConditionedStatus,
    /// The names of the ManagedResourceDefinitions that it matches and that are active.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub activated: Vec<String>,
}
