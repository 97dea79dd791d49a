//! Patches, which copy values between a composite resource and what it composes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Transform;

/// Patches that several templates share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PatchSet {
    /// The name by which a patch of type `PatchSet` includes these.
    pub name: String,
    /// The patches. They cannot include another set.
    pub patches: Vec<Patch>,
}

/// Reads one or more fields, transforms the value and writes it to a field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Patch {
    /// What is read and what is written.
    #[serde(default)]
    pub r#type: PatchType,
    /// The field to read, such as `spec.size` or `metadata.labels[example.org/team]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_field_path: Option<String>,
    /// The fields to read and how to join them, for the two combining types.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub combine: Option<Combine>,
    /// The field to write; by default the same path as `fromFieldPath`. `[*]` stands for every
    /// existing element or key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_field_path: Option<String>,
    /// The entry of `patchSets` to include, for type `PatchSet`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch_set_name: Option<String>,
    /// Changes to the value, applied in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transforms: Vec<Transform>,
    /// What to do when the source is missing or the target already has a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<PatchPolicy>,
}

impl Patch {
    /// The field that it writes.
    pub fn target(&self) -> Option<&str> {
        self.to_field_path
            .as_deref()
            .or(self.from_field_path.as_deref())
    }

    /// Whether it reads the composite resource, and writes the composed one.
    pub fn reads_composite(&self) -> bool {
        matches!(
            self.r#type,
            PatchType::FromCompositeFieldPath | PatchType::CombineFromComposite
        )
    }

    /// Whether it reads the composed resource, and writes the composite one.
    pub fn writes_composite(&self) -> bool {
        matches!(
            self.r#type,
            PatchType::ToCompositeFieldPath | PatchType::CombineToComposite
        )
    }
}

/// The direction and form of a patch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum PatchType {
    /// Copy a field of the composite resource to the composed one.
    #[default]
    FromCompositeFieldPath,
    /// Apply the patches of the set named in `patchSetName`.
    PatchSet,
    /// Copy a field of the composed resource to the composite one.
    ToCompositeFieldPath,
    /// Join fields of the composite resource into a field of the composed one.
    CombineFromComposite,
    /// Join fields of the composed resource into a field of the composite one.
    CombineToComposite,
}

/// How a patch treats its source and its target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PatchPolicy {
    /// What a missing source means. If unset, `Optional`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_field_path: Option<FromFieldPathPolicy>,
    /// If present, the value is merged into the target instead of replacing it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge_options: Option<MergeOptions>,
}

/// What a patch does when its source is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum FromFieldPathPolicy {
    /// Skip the patch.
    #[default]
    Optional,
    /// Report an error, and leave the resource as it is.
    Required,
}

/// How to merge a value into an existing one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MergeOptions {
    /// Whether a key that the target already has keeps its value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_map_values: Option<bool>,
    /// Whether a list is appended to the target's instead of replacing it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub append_slice: Option<bool>,
}

/// Joins several fields into one value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Combine {
    /// The fields to read. If any is missing, the patch's source counts as missing.
    #[schemars(length(min = 1))]
    pub variables: Vec<CombineVariable>,
    /// How to join them.
    pub strategy: CombineStrategy,
    /// Settings for the `string` strategy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub string: Option<StringCombine>,
}

/// One input of a combining patch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CombineVariable {
    /// The field to read.
    pub from_field_path: String,
}

/// A way to join values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CombineStrategy {
    /// Format them into one string.
    #[default]
    String,
}

/// Formats several values into a string.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StringCombine {
    /// A Go format string with one verb for each variable, such as `%s-%d`.
    #[serde(rename = "fmt")]
    pub format: String,
}
