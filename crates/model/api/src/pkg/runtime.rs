//! How providers and functions are run.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::DeploymentSpec;
use k8s_openapi::api::core::v1::{
    Affinity, ContainerPort, EnvFromSource, EnvVar, LocalObjectReference, PodSecurityContext,
    ResourceRequirements, SecurityContext, Toleration, Volume, VolumeMount,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::common::{LabelsAndAnnotations, NameReference};
use crate::kind::kind;

/// The objects that say how a package runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuntimeReferences {
    /// The DeploymentRuntimeConfig that shapes the package's Deployment, Service and ServiceAccount.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = {"name": "default"}))]
    pub runtime_config_ref: Option<RuntimeConfigReference>,
    /// The ControllerConfig to apply on top of it. Prefer `runtimeConfigRef` alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller_config_ref: Option<NameReference>,
}

/// A reference to a DeploymentRuntimeConfig.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuntimeConfigReference {
    /// The object's group and version.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "pkg.crossplane.io/v1beta1"))]
    pub api_version: Option<String>,
    /// The object's kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "DeploymentRuntimeConfig"))]
    pub kind: Option<String>,
    /// The object's name.
    pub name: String,
}

kind! {
    /// A DeploymentRuntimeConfig shapes the objects that run a provider or a function. The one
    /// named `default` applies to packages that name no other.
    #[api(group = "pkg.crossplane.io", version = "v1beta1")]
    #[resource(plural = "deploymentruntimeconfigs", scope = ClusterResourceScope)]
    pub struct DeploymentRuntimeConfig {
        spec: DeploymentRuntimeConfigSpec,
    }
}

/// Templates, which Crossplane completes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeploymentRuntimeConfigSpec {
    /// The start of the package's Deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployment_template: Option<DeploymentTemplate>,
    /// The start of the package's Service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_template: Option<MetadataTemplate>,
    /// The start of the package's ServiceAccount.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_template: Option<MetadataTemplate>,
}

/// The start of a Deployment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeploymentTemplate {
    /// The Deployment's name, labels and annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
    /// The Deployment's spec. The package runs in the container named `package-runtime`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<DeploymentSpec>,
}

/// The start of an object of which only the metadata can be chosen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetadataTemplate {
    /// The object's name, labels and annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
}

/// Metadata for a generated object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateMetadata {
    /// The name to use instead of the generated one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its labels and annotations.
    #[serde(flatten)]
    pub added: LabelsAndAnnotations,
}

kind! {
    /// A ControllerConfig changes the Deployment of a provider or a function. New manifests should
    /// use a DeploymentRuntimeConfig.
    #[api(group = "pkg.crossplane.io", version = "v1alpha1")]
    #[resource(plural = "controllerconfigs", scope = ClusterResourceScope)]
    pub struct ControllerConfig {
        spec: ControllerConfigSpec,
    }
}

/// Changes to a package's pods. Each field means what it does in a pod or a container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControllerConfigSpec {
    /// Labels and annotations for the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<LabelsAndAnnotations>,
    /// How many pods to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// The image to run instead of the package's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// When the node pulls the image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<String>,
    /// Secrets with credentials for the image's registry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<LocalObjectReference>,
    /// The labels that the node must have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// The one node to run on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_name: Option<String>,
    /// Where the pods should run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// The taints that the pods put up with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// The pods' PriorityClass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,
    /// The pods' RuntimeClass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime_class_name: Option<String>,
    /// The ServiceAccount to run as, instead of a generated one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// The pods' security settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_security_context: Option<PodSecurityContext>,
    /// The container's security settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security_context: Option<SecurityContext>,
    /// The container's requests and limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    /// The container's arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Variables for the container's environment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// ConfigMaps and Secrets for the container's environment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env_from: Vec<EnvFromSource>,
    /// The container's ports.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<ContainerPort>,
    /// More volumes for the pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<Volume>,
    /// Where the container mounts them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volume_mounts: Vec<VolumeMount>,
}
