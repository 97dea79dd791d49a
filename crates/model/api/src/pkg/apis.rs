//! Choosing among a provider's APIs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which of a provider's managed resource kinds to install. With neither list, activation policies decide.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApiLists {
    /// The APIs to install. Activation policies add nothing to them. It must not be empty.
    #[serde(rename = "includedAPIs", skip_serializing_if = "Option::is_none")]
    pub included: Option<Vec<ApiSelector>>,
    /// The APIs to leave out, although they are included or activated.
    #[serde(rename = "excludedAPIs", skip_serializing_if = "Option::is_none")]
    pub excluded: Option<Vec<ApiSelector>>,
}

/// Selects APIs by globs. A field that is left out matches all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// Without a misspelt field an entry would match more than was meant, so such a field is kept, and refused.
#[schemars(transform = crate::schema::any_object)]
pub struct ApiSelector {
    /// The group, such as `*.s3.example.org`. A leading `*.` also matches the bare group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The plural names, such as `bucket*`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Vec<String>>,
    /// The versions without their group, such as `v1` or `*beta*`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_versions: Option<Vec<String>>,
}

/// What has become of a provider's kinds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApiCounts {
    /// How many are installed because they are wanted.
    pub installed: i64,
    /// How many the lists leave out, and are gone or stubs.
    pub filtered_out: i64,
    /// How many the lists leave out, and stay because they have objects or a Configuration needs them.
    pub kept_in_use: i64,
    /// How many are sealed, and about to go.
    pub removing: i64,
    /// The patterns that match none of the provider's APIs, each with its position.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmatched_patterns: Vec<String>,
}

/// What a provider's lists say about one kind. Crossplane writes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApiFilter {
    /// The Provider whose lists these are.
    pub provider: String,
    /// Why the kind is wanted, or is not.
    pub reason: FilterReason,
    /// Whether an unwanted kind is served as a stub, because its provider cannot start without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stub: bool,
    /// The versions of a wanted kind that are not served.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unserved_versions: Vec<String>,
}

/// Why a kind is wanted, or is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FilterReason {
    /// `includedAPIs` has it.
    Included,
    /// `excludedAPIs` leaves it to activation policies.
    NotExcluded,
    /// It is no managed resource.
    NotManaged,
    /// An activation policy of a Configuration adds it to what was declared.
    Activated,
    /// The lists leave it out, but it was installed, and a Configuration needs it.
    Needed,
    /// `includedAPIs` does not have it.
    NotIncluded,
    /// `excludedAPIs` has it.
    Excluded,
}

impl FilterReason {
    /// Whether the kind is to go, once it has no objects.
    pub fn is_unwanted(self) -> bool {
        matches!(self, Self::NotIncluded | Self::Excluded)
    }
}
