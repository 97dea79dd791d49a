//! The `secrets.crossplane.io` group: where connection details are published, besides Secrets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kind::kind;

kind! {
    /// A StoreConfig describes a secret store, which `publishConnectionDetailsTo` can name.
    #[api(group = "secrets.crossplane.io", version = "v1alpha1")]
    #[resource(plural = "storeconfigs", scope = ClusterResourceScope)]
    pub struct StoreConfig {
        spec: StoreConfigSpec,
    }
}

/// The store, and how to reach it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreConfigSpec {
    /// The sort of store.
    #[serde(default)]
    pub r#type: StoreType,
    /// Where the details of cluster-scoped objects go. In a Kubernetes store, a namespace. In Vault, a
    /// parent path.
    pub default_scope: String,
    /// Settings for type `Kubernetes`. If unset, the store is this cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<KubernetesStore>,
    /// Settings for type `Vault`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vault: Option<VaultStore>,
    /// Settings for type `Plugin`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<PluginStore>,
}

/// A sort of secret store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum StoreType {
    /// The Secrets of a cluster.
    #[default]
    Kubernetes,
    /// A KV secrets engine of Vault.
    Vault,
    /// A gRPC server that speaks for the store.
    Plugin,
}

/// Another cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KubernetesStore {
    /// Where to find its kubeconfig.
    pub auth: Credentials,
}

/// The place of a kubeconfig, a token or a certificate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    /// Which of the other fields says where it is.
    pub source: CredentialsSource,
    /// The Secret key that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretKeyReference>,
    /// The environment variable that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<EnvironmentVariable>,
    /// The file that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fs: Option<File>,
}

/// A source of credentials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum CredentialsSource {
    /// There are none.
    #[default]
    None,
    /// The Secret in `secretRef`.
    Secret,
    /// The variable in `env`.
    Environment,
    /// The file in `fs`.
    Filesystem,
}

/// One key of a Secret in any namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKeyReference {
    /// The Secret's name.
    pub name: String,
    /// The Secret's namespace.
    pub namespace: String,
    /// The key.
    pub key: String,
}

/// A variable in Crossplane's environment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnvironmentVariable {
    /// The variable's name.
    pub name: String,
}

/// A file in Crossplane's container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct File {
    /// The file's path.
    pub path: String,
}

/// A KV secrets engine, and how to reach it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VaultStore {
    /// Vault's URL, such as `https://vault.example.org:8200`.
    pub server: String,
    /// The Vault namespace of the engine and of the login.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Where the engine is mounted, such as `secret`.
    pub mount_path: String,
    /// The engine's version.
    #[serde(default)]
    pub version: KvVersion,
    /// PEM certificates to trust besides the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<Credentials>,
    /// How to log in.
    pub auth: VaultAuth,
}

/// A version of the KV secrets engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KvVersion {
    /// Plain values.
    V1,
    /// Values with versions and metadata.
    #[default]
    V2,
}

/// A login to Vault.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VaultAuth {
    /// Which of the other fields applies.
    pub method: VaultAuthMethod,
    /// For method `Token`: where the token is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<Credentials>,
    /// Settings for method `Kubernetes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<VaultKubernetesAuth>,
}

/// A way to log in to Vault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum VaultAuthMethod {
    /// With a token of Vault's.
    #[default]
    Token,
    /// With a service account's token.
    Kubernetes,
}

/// A login with a service account's token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VaultKubernetesAuth {
    /// The role in Vault that the service account is bound to.
    pub role: String,
    /// Where the auth method is mounted. If unset, `kubernetes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mount_path: Option<String>,
    /// Where the service account's token is. If unset, it is that of Crossplane's pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_token_source: Option<Credentials>,
}

/// A plugin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginStore {
    /// The plugin's host and port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The object that holds the plugin's own settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_ref: Option<PluginConfigReference>,
}

/// An object of a kind that a plugin defines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginConfigReference {
    /// The object's group and version.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's name.
    pub name: String,
}
