//! CompositeResourceDefinitions (XRDs), which define kinds of composite resource.
//!
//! The types here are `v1`, which is what is stored and can express every XRD. [`v2`] has the same
//! fields with other defaults and rules.

mod mapping;
pub mod v2;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceConversion, CustomResourceDefinitionNames,
    CustomResourceSubresourceScale,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::mapping::{FieldMapping, VersionMapping};
use crate::common::{LabelsAndAnnotations, NameReference, TypeReference};
use crate::condition::Condition;
use crate::kind::kind;
use crate::schema;

/// The usual short name of a [`CompositeResourceDefinition`].
pub type Xrd = CompositeResourceDefinition;

kind! {
    /// A CompositeResourceDefinition (XRD) adds a kind of composite resource to the cluster, and
    /// optionally a claim for it. Deleting it deletes every object of those kinds.
    #[api(group = "apiextensions.crossplane.io", version = "v1")]
    #[resource(plural = "compositeresourcedefinitions", scope = ClusterResourceScope)]
    pub struct CompositeResourceDefinition {
        spec: CompositeResourceDefinitionSpec,
        status: Option<CompositeResourceDefinitionStatus>,
    }
}

/// The kind to define, and its defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::rule("self.scope == 'LegacyCluster' || !has(self.claimNames)", "claimNames needs scope LegacyCluster"))]
#[schemars(transform = schema::rule("self.scope == 'LegacyCluster' || !has(self.connectionSecretKeys)", "connectionSecretKeys needs scope LegacyCluster"))]
pub struct CompositeResourceDefinitionSpec {
    /// The API group of the new kind. The XRD must be named `<names.plural>.<group>`. It cannot be
    /// changed.
    #[schemars(transform = schema::immutable)]
    pub group: String,
    /// The names of the composite resource. They cannot be changed.
    #[schemars(transform = schema::immutable)]
    #[schemars(transform = schema::lower_case_names)]
    pub names: CustomResourceDefinitionNames,
    /// Where the composite resources live. It cannot be changed.
    #[serde(default)]
    #[schemars(transform = schema::immutable)]
    pub scope: CompositeResourceScope,
    /// The names of a namespaced claim that stands for the composite resource. They must differ
    /// from `names`, and cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::immutable)]
    #[schemars(transform = schema::lower_case_names)]
    pub claim_names: Option<CustomResourceDefinitionNames>,
    /// The keys that may appear in a composite resource's connection Secret. If empty, all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub connection_secret_keys: Vec<String>,
    /// The `compositeDeletePolicy` of a claim that sets none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "Background"))]
    pub default_composite_delete_policy: Option<CompositeDeletePolicy>,
    /// The Composition for a composite resource that neither names nor selects one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_composition_ref: Option<NameReference>,
    /// The revision selector for a composite resource that neither names nor selects a revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_composition_revision_selector: Option<LabelSelector>,
    /// The Composition for every composite resource, whatever it asks for. It cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::immutable)]
    pub enforced_composition_ref: Option<NameReference>,
    /// The `compositionUpdatePolicy` of a composite resource that sets none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "Automatic"))]
    pub default_composition_update_policy: Option<UpdatePolicy>,
    /// The versions of the kind. Exactly one must be referenceable.
    pub versions: Vec<CompositeResourceDefinitionVersion>,
    /// How the API server converts between the versions.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::rule("self.strategy != 'Webhook' || has(self.webhook)", "webhook is required when strategy is Webhook"))]
    pub conversion: Option<CustomResourceConversion>,
    /// How the versions map to each other, for Crossplane to convert between them. Together the
    /// mappings must join every version to every other by one route. It excludes `conversion`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub version_mappings: Vec<VersionMapping>,
    /// Labels and annotations for the generated CustomResourceDefinitions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<LabelsAndAnnotations>,
}

impl CompositeResourceDefinitionSpec {
    /// The version that Compositions refer to and that controllers use.
    fn referenceable_version(&self) -> Option<&CompositeResourceDefinitionVersion> {
        self.versions.iter().find(|version| version.referenceable)
    }

    /// Whether an object may differ between versions in more than its `apiVersion`.
    pub fn converts(&self) -> bool {
        !self.version_mappings.is_empty()
            || self.conversion.iter().any(|it| it.strategy == "Webhook")
    }

    /// The composite resource's kind, at the referenceable version.
    pub fn composite_type(&self) -> Option<TypeReference> {
        Some(TypeReference {
            api_version: format!("{}/{}", self.group, self.referenceable_version()?.name),
            kind: self.names.kind.clone(),
        })
    }
}

/// Where composite resources live, and what they may compose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum CompositeResourceScope {
    /// Cluster-scoped, with claims and connection Secrets, as in Crossplane 1.
    #[default]
    LegacyCluster,
    /// In a namespace, composing resources in that namespace only.
    Namespaced,
    /// Cluster-scoped, composing resources anywhere.
    Cluster,
}

/// How a claim deletes its composite resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum CompositeDeletePolicy {
    /// The claim goes at once, and the resources follow.
    #[default]
    Background,
    /// The claim stays until the composite resource and all that it composed are gone.
    Foreground,
}

/// Whether a composite resource follows its Composition's edits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum UpdatePolicy {
    /// Move to each new revision.
    #[default]
    Automatic,
    /// Stay on the revision in `compositionRevisionRef`.
    Manual,
}

/// One version of the kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompositeResourceDefinitionVersion {
    /// The version, such as `v1alpha1`.
    pub name: String,
    /// Whether Compositions refer to this version. It is also the one that is stored.
    pub referenceable: bool,
    /// Whether the API server offers this version.
    pub served: bool,
    /// Whether clients that use this version get a warning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<bool>,
    /// The text of that warning.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub deprecation_warning: Option<String>,
    /// The fields of this version. Crossplane adds its own to them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<CompositeResourceValidation>,
    /// Columns for `kubectl get`, shown before Crossplane's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub additional_printer_columns: Vec<CustomResourceColumnDefinition>,
    /// Subresources to serve besides `status`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subresources: Option<CompositeResourceDefinitionVersionSubresources>,
}

/// The schema of one version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompositeResourceValidation {
    /// An OpenAPI v3 schema, as in a CustomResourceDefinition, that describes `spec` and `status`.
    #[serde(rename = "openAPIV3Schema", skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::any_object)]
    pub open_api_v3_schema: Option<Value>,
}

/// Optional subresources of a composite resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CompositeResourceDefinitionVersionSubresources {
    /// Lets `kubectl scale` and autoscalers set a number of replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<CustomResourceSubresourceScale>,
}

/// Whether the defined kinds are being served and reconciled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CompositeResourceDefinitionStatus {
    /// `Established` covers the composite resource, and `Offered` the claim.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::list_map("type"))]
    pub conditions: Vec<Condition>,
    /// The versions that are being reconciled.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub controllers: CompositeResourceDefinitionControllerStatus,
}

/// The kinds for which controllers run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompositeResourceDefinitionControllerStatus {
    /// The kind of composite resource that is being reconciled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub composite_resource_type: Option<TypeReference>,
    /// The kind of claim that is being reconciled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub composite_resource_claim_type: Option<TypeReference>,
}
