//! How the versions of an XRD map to each other.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::apiextensions::composition::Transform;

/// How two versions differ. It is used in both directions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VersionMapping {
    /// One version, usually the older.
    pub from: String,
    /// The other version.
    pub to: String,
    /// The fields that moved or changed form. Any other field is copied if both versions have it,
    /// and kept in an annotation if one lacks it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<FieldMapping>,
}

/// One field, as two versions have it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FieldMapping {
    /// Its path in the version `from`, under `spec` or `status`. `[*]` stands for each item of a
    /// list or a map, and `[0]` for the first of a list.
    pub from_field_path: String,
    /// Its path in the version `to`. If unset, the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_field_path: Option<String>,
    /// What turns its value in `from` into its value in `to`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transforms: Vec<Transform>,
    /// What turns its value in `to` into its value in `from`. If unset, `transforms` are undone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reverse_transforms: Vec<Transform>,
}
