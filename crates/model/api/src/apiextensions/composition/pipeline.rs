//! The steps of `mode: Pipeline`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::common::{NameReference, SecretReference};
use crate::schema;

/// One call of a function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::rule("has(self.function) != has(self.functionRef)", "set either function or functionRef"))]
#[schemars(inline)]
pub struct PipelineStep {
    /// A name for the step, unique in the pipeline.
    pub step: String,
    /// The installed Function to call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function_ref: Option<NameReference>,
    /// The package to install and call, as `REGISTRY/REPOSITORY@sha256:DIGEST`. This is an alpha
    /// field, which needs `--enable-pipeline-oci-references`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// Settings for the function, as an object with an `apiVersion` and a `kind`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::embedded_resource)]
    pub input: Option<Value>,
    /// Secrets to send to the function.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::list_map("name"))]
    pub credentials: Vec<FunctionCredentials>,
    /// What to fetch for the function before it is first called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requirements: Option<FunctionRequirements>,
}

/// Secret data for a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::rule("self.source != 'Secret' || has(self.secretRef)", "secretRef is required when source is Secret"))]
#[schemars(inline)]
pub struct FunctionCredentials {
    /// The name under which the function finds the data.
    pub name: String,
    /// Where the data comes from.
    pub source: FunctionCredentialsSource,
    /// The Secret to read. All of its keys are sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretReference>,
}

/// A source of a function's credentials.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum FunctionCredentialsSource {
    /// Send nothing.
    None,
    /// Read the Secret in `secretRef`.
    Secret,
}

/// What a function needs to see besides its own input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FunctionRequirements {
    /// Objects to fetch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::list_map("requirementName"))]
    pub required_resources: Vec<RequiredResourceSelector>,
    /// OpenAPI schemas to fetch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::list_map("requirementName"))]
    pub required_schemas: Vec<RequiredSchemaSelector>,
}

/// Selects objects by name, by labels or, with neither, all of a kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::rule("!(has(self.name) && has(self.matchLabels))", "set name or matchLabels, not both"))]
pub struct RequiredResourceSelector {
    /// The name under which the function finds the objects.
    pub requirement_name: String,
    /// The objects' group and version.
    pub api_version: String,
    /// The objects' kind.
    pub kind: String,
    /// Where to look. Leave it unset for a cluster-scoped kind, or to search all namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the one object to fetch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The labels that the objects must have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
}

/// Selects the schema of a kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequiredSchemaSelector {
    /// The name under which the function finds the schema.
    pub requirement_name: String,
    /// The kind's group and version.
    pub api_version: String,
    /// The kind.
    pub kind: String,
}
