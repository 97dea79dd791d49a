//! Revisions: one for each image that a package has resolved to.

use k8s_openapi::api::rbac::v1::PolicyRule;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::apis::{ApiCounts, ApiLists};
use super::image_config::AppliedImageConfig;
use super::package::Installation;
use super::runtime::RuntimeReferences;
use crate::condition::ConditionedStatus;
use crate::kind::kind;

kind! {
    /// A ConfigurationRevision is one version of a Configuration. Crossplane creates revisions.
    #[api(group = "pkg.crossplane.io", version = "v1")]
    #[resource(plural = "configurationrevisions", scope = ClusterResourceScope)]
    pub struct ConfigurationRevision {
        spec: RevisionSpec,
        status: Option<RevisionStatus>,
    }
}

kind! {
    /// A ProviderRevision is one version of a Provider. Crossplane creates revisions.
    #[api(group = "pkg.crossplane.io", version = "v1")]
    #[resource(plural = "providerrevisions", scope = ClusterResourceScope)]
    pub struct ProviderRevision {
        spec: ProviderRevisionSpec,
        status: Option<ProviderRevisionStatus>,
    }
}

kind! {
    /// A FunctionRevision is one version of a Function. Crossplane creates revisions.
    #[api(group = "pkg.crossplane.io", version = "v1")]
    #[resource(plural = "functionrevisions", scope = ClusterResourceScope)]
    pub struct FunctionRevision {
        spec: RunnableRevisionSpec,
        status: Option<FunctionRevisionStatus>,
    }
}

/// One version of a package, and whether it is in use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionSpec {
    /// `Active` if this revision controls the package's objects, else `Inactive`.
    pub desired_state: String,
    /// The package's OCI image.
    pub image: String,
    /// The position in the package's history. The highest is the newest.
    pub revision: i64,
    /// What it inherits from the package.
    #[serde(flatten)]
    pub installation: Installation,
}

/// One version of a package, whether it is in use, and how to run it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunnableRevisionSpec {
    /// The version.
    #[serde(flatten)]
    pub revision: RevisionSpec,
    /// How to run it.
    #[serde(flatten)]
    pub runtime: RuntimeReferences,
    /// Its certificates.
    #[serde(flatten)]
    pub certificates: CertificateSecrets,
}

/// The Secrets that hold a running package's certificates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertificateSecrets {
    /// The Secret with the certificate that the package serves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls_server_secret_name: Option<String>,
    /// The Secret with the certificate that the package presents as a client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls_client_secret_name: Option<String>,
}

/// What the revision has installed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionStatus {
    /// The revision's state.
    #[serde(flatten)]
    pub conditioned: ConditionedStatus,
    /// The objects that came from the package.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub object_refs: Vec<InstalledObject>,
    /// How many packages it depends on, directly or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found_dependencies: Option<i64>,
    /// How many of those are installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed_dependencies: Option<i64>,
    /// How many of those are installed in a version that does not fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid_dependencies: Option<i64>,
    /// The image that is pulled, after any ImageConfig has rewritten it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved_image: Option<String>,
    /// The ImageConfigs that had an effect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub applied_image_config_refs: Vec<AppliedImageConfig>,
    /// What the package says that it can do, such as `composition`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
    /// The extra permissions that the package asks for, as Crossplane 1 records them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub permission_requests: Vec<PolicyRule>,
}

/// What the revision has installed and runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunnableRevisionStatus {
    /// What it has installed.
    #[serde(flatten)]
    pub revision: RevisionStatus,
    /// Its certificates.
    #[serde(flatten)]
    pub certificates: CertificateSecrets,
}

/// What the revision has installed, and where it answers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FunctionRevisionStatus {
    /// What it has installed and runs.
    #[serde(flatten)]
    pub runnable: RunnableRevisionStatus,
    /// The gRPC target at which pipelines call the function.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
}

/// An object that came from a package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstalledObject {
    /// The object's group and version.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's name.
    pub name: String,
    /// The object's UID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Whether it defines a kind that is left out and has no CRD, for which no role has a rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filtered_out: Option<bool>,
}

/// One version of a provider, how to run it, and which of its APIs to serve.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderRevisionSpec {
    /// The version, and how to run it.
    #[serde(flatten)]
    pub runnable: RunnableRevisionSpec,
    /// Which of its APIs to install.
    #[serde(flatten)]
    pub apis: ApiLists,
}

/// What the revision has installed and runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderRevisionStatus {
    /// What any revision that runs says.
    #[serde(flatten)]
    pub runnable: RunnableRevisionStatus,
    /// What has become of its APIs, if it has a list of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apis: Option<ApiCounts>,
}
