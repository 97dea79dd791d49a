//! Transforms, which change a value on its way through a patch.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One change to a patched value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Transform {
    /// Which transform to apply. Its settings go in the field of the same name.
    pub r#type: TransformType,
    /// Settings for the `math` transform.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub math: Option<MathTransform>,
    /// The table for the `map` transform. An input that is not one of its keys is an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub map: Option<BTreeMap<String, Value>>,
    /// Settings for the `match` transform.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#match: Option<MatchTransform>,
    /// Settings for the `string` transform.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub string: Option<StringTransform>,
    /// Settings for the `convert` transform.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub convert: Option<ConvertTransform>,
}

/// A family of transforms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TransformType {
    /// Look a string up in a table.
    Map,
    /// Take the result of the first pattern that a string matches.
    Match,
    /// Multiply or clamp a number.
    Math,
    /// Format, encode, hash or cut text.
    String,
    /// Change the value's type.
    Convert,
}

/// Arithmetic on a number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MathTransform {
    /// The operation.
    #[serde(default)]
    pub r#type: MathTransformType,
    /// The factor for `Multiply`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multiply: Option<i64>,
    /// The lower bound for `ClampMin`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clamp_min: Option<i64>,
    /// The upper bound for `ClampMax`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clamp_max: Option<i64>,
}

/// An arithmetic operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum MathTransformType {
    /// Multiply by `multiply`.
    #[default]
    Multiply,
    /// Raise the input to at least `clampMin`.
    ClampMin,
    /// Lower the input to at most `clampMax`.
    ClampMax,
}

/// Chooses a value by matching a string.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MatchTransform {
    /// The patterns to try. The first that matches wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<MatchTransformPattern>,
    /// The result when nothing matches and `fallbackTo` is `Value`.
    #[serde(default)]
    pub fallback_value: Value,
    /// What to return when nothing matches.
    #[serde(default)]
    pub fallback_to: MatchFallbackTo,
}

/// The result of a match that fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum MatchFallbackTo {
    /// The `fallbackValue`, or null without one.
    #[default]
    Value,
    /// The input, unchanged.
    Input,
}

/// One case of a match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("required" = ["result", "type"]))]
pub struct MatchTransformPattern {
    /// How the input is compared.
    #[serde(default)]
    pub r#type: MatchTransformPatternType,
    /// The text for type `literal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub literal: Option<String>,
    /// The Go regular expression for type `regexp`. It is not anchored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regexp: Option<String>,
    /// The value to return on a match. It may be of any type.
    pub result: Value,
}

/// A way to compare a string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MatchTransformPatternType {
    /// The input equals `literal`.
    #[default]
    Literal,
    /// The input contains a match of `regexp`.
    Regexp,
}

/// An operation that yields text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StringTransform {
    /// The operation.
    #[serde(default)]
    pub r#type: StringTransformType,
    /// The Go format string for `Format`, such as `%s-replica`.
    #[serde(rename = "fmt", skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// The conversion for `Convert`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub convert: Option<StringConversionType>,
    /// The text that `TrimPrefix` or `TrimSuffix` removes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trim: Option<String>,
    /// Settings for `Regexp`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regexp: Option<StringTransformRegexp>,
    /// Settings for `Join`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub join: Option<StringTransformJoin>,
}

/// An operation on text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum StringTransformType {
    /// Format the input with `fmt`.
    #[default]
    Format,
    /// Change case, encode or hash, as `convert` says.
    Convert,
    /// Remove `trim` from the start, once.
    TrimPrefix,
    /// Remove `trim` from the end, once.
    TrimSuffix,
    /// Extract what a regular expression matches.
    Regexp,
    /// Join the items of a list.
    Join,
}

/// A change of case, an encoding or a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum StringConversionType {
    /// Upper case.
    ToUpper,
    /// Lower case.
    ToLower,
    /// Encode as padded base64.
    ToBase64,
    /// Decode padded base64.
    FromBase64,
    /// Encode as JSON.
    ToJson,
    /// The SHA-1 digest, in hexadecimal.
    ToSha1,
    /// The SHA-256 digest, in hexadecimal.
    ToSha256,
    /// The SHA-512 digest, in hexadecimal.
    ToSha512,
    /// The Adler-32 checksum, in decimal.
    ToAdler32,
}

/// Extracts part of a string.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StringTransformRegexp {
    /// A Go regular expression. An input that does not match is an error.
    pub r#match: String,
    /// The capture group to return. If unset, 0: the whole match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<i64>,
}

/// Joins a list into a string.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StringTransformJoin {
    /// The text to put between items.
    pub separator: String,
}

/// Changes a value's type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConvertTransform {
    /// The type to produce.
    pub to_type: TransformIoType,
    /// How to read a string input. If unset, `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<ConvertTransformFormat>,
}

/// A type that a value can be converted to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TransformIoType {
    /// Text.
    String,
    /// The same as `int64`.
    Int,
    /// A whole number. A fraction is cut off.
    Int64,
    /// True or false. Of the numbers, only 1 is true.
    Bool,
    /// A floating-point number.
    Float64,
    /// An object, read from a string with format `json`.
    Object,
    /// A list, read from a string with format `json`.
    Array,
}

/// The notation of a string that is being converted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ConvertTransformFormat {
    /// A plain number or boolean.
    #[default]
    None,
    /// A Kubernetes quantity such as `2Gi`, for `float64`.
    Quantity,
    /// JSON, for `object` and `array`.
    Json,
}
