//! Version 2 of the XRD: namespaced by default, and without claims.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceConversion, CustomResourceDefinitionNames,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CompositeDeletePolicy, CompositeResourceDefinitionStatus, CompositeResourceDefinitionVersion,
    CompositeResourceScope, UpdatePolicy, VersionMapping,
};
use crate::common::{LabelsAndAnnotations, NameReference};
use crate::kind::kind;
use crate::schema;

kind! {
    /// A CompositeResourceDefinition (XRD) adds a kind of composite resource to the cluster.
    /// Deleting it deletes every object of that kind.
    #[api(group = "apiextensions.crossplane.io", version = "v2")]
    #[resource(plural = "compositeresourcedefinitions", scope = ClusterResourceScope)]
    pub struct CompositeResourceDefinition {
        spec: CompositeResourceDefinitionSpec,
        status: Option<CompositeResourceDefinitionStatus>,
    }
}

/// The kind to define, and its defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::rule("!has(self.claimNames)", "claims need apiextensions.crossplane.io/v1"))]
#[schemars(transform = schema::rule("!has(self.connectionSecretKeys)", "connectionSecretKeys needs apiextensions.crossplane.io/v1"))]
pub struct CompositeResourceDefinitionSpec {
    /// The API group of the new kind. The XRD must be named `<names.plural>.<group>`. It cannot be
    /// changed.
    #[schemars(transform = schema::immutable)]
    pub group: String,
    /// The names of the composite resource. They cannot be changed.
    #[schemars(transform = schema::immutable)]
    #[schemars(transform = schema::lower_case_names)]
    pub names: CustomResourceDefinitionNames,
    /// Where the composite resources live. `Namespaced` ones compose resources in their own
    /// namespace only, and `Cluster` ones anywhere. It cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    #[schemars(extend("enum" = ["Namespaced", "Cluster"], "default" = "Namespaced"))]
    #[schemars(transform = schema::immutable)]
    pub scope: Option<CompositeResourceScope>,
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
    pub conversion: Option<CustomResourceConversion>,
    /// How the versions map to each other, for Crossplane to convert between them. Together the
    /// mappings must join every version to every other by one route. It excludes `conversion`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub version_mappings: Vec<VersionMapping>,
    /// Labels and annotations for the generated CustomResourceDefinition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<LabelsAndAnnotations>,
    /// The claim's names, shown for an XRD that was written as v1. They cannot be set in v2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_names: Option<CustomResourceDefinitionNames>,
    /// The default deletion policy of claims, which only an XRD written as v1 has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_composite_delete_policy: Option<CompositeDeletePolicy>,
    /// The connection Secret's keys, shown for an XRD that was written as v1. They cannot be set in
    /// v2.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub connection_secret_keys: Vec<String>,
}
