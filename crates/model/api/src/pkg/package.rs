//! The three kinds of package.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::LocalObjectReference;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::apis::{ApiCounts, ApiLists};
use super::image_config::AppliedImageConfig;
use super::runtime::RuntimeReferences;
use crate::common::NameReference;
use crate::condition::ConditionedStatus;
use crate::kind::kind;

/// The `status.observedGeneration` of a package, an XR or a claim whose spec has not taken effect.
pub const UNOBSERVED: i64 = -1;

kind! {
    /// A Configuration installs a package of XRDs and Compositions, and what it depends on.
    #[api(group = "pkg.crossplane.io", version = "v1")]
    #[resource(plural = "configurations", scope = ClusterResourceScope)]
    pub struct Configuration {
        spec: PackageSpec,
        #[schemars(extend("default" = {"observedGeneration": UNOBSERVED}))]
        status: Option<PackageStatus>,
    }
}

kind! {
    /// A Provider installs a package of managed resource kinds, and runs their controller.
    #[api(group = "pkg.crossplane.io", version = "v1")]
    #[resource(plural = "providers", scope = ClusterResourceScope)]
    pub struct Provider {
        spec: ProviderSpec,
        #[schemars(extend("default" = {"observedGeneration": UNOBSERVED}))]
        status: Option<ProviderStatus>,
    }
}

kind! {
    /// A Function installs and runs a package that pipelines can call.
    #[api(group = "pkg.crossplane.io", version = "v1")]
    #[resource(plural = "functions", scope = ClusterResourceScope)]
    pub struct Function {
        spec: FunctionSpec,
        #[schemars(extend("default" = {"observedGeneration": UNOBSERVED}))]
        status: Option<FunctionStatus>,
    }
}

/// The package to install.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageSpec {
    /// The package's OCI image, with a tag or a digest, such as `registry.example.org/team/name:v1.2.3`.
    pub package: String,
    /// How its revisions are made and kept.
    #[serde(flatten)]
    pub revisions: RevisionPolicy,
}

/// How a package's revisions are made and kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionPolicy {
    /// `Automatic` makes each new revision the active one. `Manual` leaves that to you.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "Automatic"))]
    pub revision_activation_policy: Option<String>,
    /// How many inactive revisions are kept. With 0, all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = 1))]
    pub revision_history_limit: Option<i64>,
    /// What each revision inherits.
    #[serde(flatten)]
    pub installation: Installation,
}

/// The package to install, if any, and how to run it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FunctionSpec {
    /// The package's OCI image, with a tag or a digest, such as `registry.example.org/team/name:v1.2.3`.
    /// Without it, the Function only lists the revisions that pipeline steps have pinned by digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// How its revisions are made and kept.
    #[serde(flatten)]
    pub revisions: RevisionPolicy,
    /// How to run it.
    #[serde(flatten)]
    pub runtime: RuntimeReferences,
}

/// The settings that a package passes on to its revisions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Installation {
    /// Secrets in Crossplane's namespace that hold credentials for the registry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub package_pull_secrets: Vec<LocalObjectReference>,
    /// When to ask the registry: `IfNotPresent`, `Always` or `Never`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "IfNotPresent"))]
    pub package_pull_policy: Option<String>,
    /// Whether to install the package even if it asks for another version of Crossplane.
    #[serde(default)]
    pub ignore_crossplane_constraints: bool,
    /// Whether to install the package without the packages that it depends on.
    #[serde(default)]
    pub skip_dependency_resolution: bool,
    /// Labels for every object that the package installs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub common_labels: BTreeMap<String, String>,
    /// Annotations for every object that the package installs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub common_annotations: BTreeMap<String, String>,
}

/// What is installed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageStatus {
    /// The package's state.
    #[serde(flatten)]
    pub conditioned: ConditionedStatus,
    /// The `metadata.generation` that is installed and healthy. Until one is, an earlier one or -1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The name of the newest revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_revision: Option<String>,
    /// The image from which that revision was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_identifier: Option<String>,
    /// The image that is pulled, after any ImageConfig has rewritten it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved_package: Option<String>,
    /// The ImageConfigs that had an effect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub applied_image_config_refs: Vec<AppliedImageConfig>,
}

/// The package to install, how to run it, and which of its APIs to serve.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderSpec {
    /// The package to install.
    #[serde(flatten)]
    pub package: PackageSpec,
    /// How to run it.
    #[serde(flatten)]
    pub runtime: RuntimeReferences,
    /// Which of its APIs to install.
    #[serde(flatten)]
    pub apis: ApiLists,
}

/// What is installed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderStatus {
    /// What any package says.
    #[serde(flatten)]
    pub package: PackageStatus,
    /// What has become of its APIs, if it has a list of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apis: Option<ApiCounts>,
}

/// What is installed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FunctionStatus {
    /// What any package says.
    #[serde(flatten)]
    pub package: PackageStatus,
    /// The revisions that pipeline steps have pinned by digest. The Function does not control them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub external_revision_refs: Vec<NameReference>,
}
