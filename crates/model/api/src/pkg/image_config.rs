//! Settings for all package images whose names start alike.

use k8s_openapi::api::core::v1::LocalObjectReference;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::runtime::RuntimeConfigReference;
use crate::kind::kind;
use crate::schema;

kind! {
    /// An ImageConfig says how the package images that it matches are pulled, verified and run.
    #[api(group = "pkg.crossplane.io", version = "v1beta1")]
    #[resource(plural = "imageconfigs", scope = ClusterResourceScope)]
    pub struct ImageConfig {
        spec: ImageConfigSpec,
    }
}

/// The images to match, and the settings for them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImageConfigSpec {
    /// The images that this applies to. Where several ImageConfigs match, the longest prefix wins.
    #[schemars(transform = schema::rule("size(self) > 0", "needs at least one entry"))]
    pub match_images: Vec<ImageMatch>,
    /// How to reach the registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<Registry>,
    /// Pulls the images from somewhere else, such as a mirror.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewrite_image: Option<ImageRewrite>,
    /// The signatures that the images must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// How to run the packages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime: Option<ImageRuntime>,
}

/// A set of images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImageMatch {
    /// How names are compared.
    #[serde(default)]
    pub r#type: MatchType,
    /// The start of an image's name, such as `registry.example.org/team/`.
    pub prefix: String,
}

/// A way to compare the names of images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum MatchType {
    /// The name starts with `prefix`.
    #[default]
    Prefix,
}

/// Settings for a registry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Registry {
    /// How to log in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication: Option<Authentication>,
}

/// Credentials for a registry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Authentication {
    /// The image pull Secret, in Crossplane's namespace.
    pub pull_secret_ref: LocalObjectReference,
}

/// A change to the names of images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImageRewrite {
    /// The text that replaces the longest matching prefix.
    pub prefix: String,
}

/// How matching packages run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImageRuntime {
    /// The DeploymentRuntimeConfig to use instead of the one that the package names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_ref: Option<RuntimeConfigReference>,
}

/// A check of signatures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    /// The scheme of the signatures.
    pub provider: VerificationProvider,
    /// Settings for `Cosign`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cosign: Option<Cosign>,
}

/// A scheme of signatures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum VerificationProvider {
    /// Sigstore's.
    #[default]
    Cosign,
}

/// A check of Cosign signatures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cosign {
    /// Who may have signed. One of them is enough.
    pub authorities: Vec<Authority>,
}

/// A trusted signer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Authority {
    /// A name for use in messages.
    pub name: String,
    /// Trusts what a public key verifies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Key>,
    /// Trusts certificates that were issued to certain identities.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keyless: Option<Keyless>,
    /// Signed statements to look for, instead of a signature of the image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attestations: Vec<Attestation>,
}

/// A public key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Key {
    /// Where the key is, in PEM form.
    pub secret_ref: LocalSecretKey,
    /// The hash that was signed.
    #[schemars(extend("default" = "sha256"))]
    pub hash_algorithm: String,
}

/// One key of a Secret in Crossplane's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LocalSecretKey {
    /// The Secret's name.
    pub name: String,
    /// The key.
    pub key: String,
}

/// Signing with short-lived certificates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Keyless {
    /// The identities to trust.
    pub identities: Vec<Identity>,
    /// Whether to accept a certificate without proof that it is in a transparency log.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "insecureIgnoreSCT")]
    pub insecure_ignore_sct: Option<bool>,
}

/// Whom a certificate names, and who vouched for them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// The OIDC issuer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    /// A regular expression for the issuer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer_reg_exp: Option<String>,
    /// The subject, such as an email address or a workflow's URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// A regular expression for the subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject_reg_exp: Option<String>,
}

/// A signed statement about an image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attestation {
    /// A name for use in messages.
    pub name: String,
    /// The type of statement, such as `spdxjson`.
    pub predicate_type: String,
}

/// An ImageConfig that had an effect on a package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AppliedImageConfig {
    /// The ImageConfig's name.
    pub name: String,
    /// The effect, such as `RewriteImage`.
    pub reason: String,
}
