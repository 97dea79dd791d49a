//! The templates of `mode: Resources`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Patch;
use crate::schema;

/// How to make one composed resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComposedTemplate {
    /// Ties the template to its resource. Name all templates or none; unnamed ones are matched by
    /// position, so they cannot be reordered or removed safely.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The resource as it is before patching.
    #[schemars(transform = schema::embedded_resource)]
    pub base: Value,
    /// Copies values between the composite resource and this one, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
    /// What this resource adds to the composite resource's connection Secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub connection_details: Vec<ConnectionDetail>,
    /// The resource is ready when all of these pass. By default it needs the condition
    /// `Ready=True`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("default" = [ReadinessCheck::ready_condition()]))]
    pub readiness_checks: Vec<ReadinessCheck>,
}

impl ComposedTemplate {
    /// What messages call it, given its position among its Composition's templates.
    pub fn label(&self, position: usize) -> String {
        (self.name.clone()).unwrap_or_else(|| format!("resource {}", position + 1))
    }
}

/// One test of whether a composed resource is ready.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadinessCheck {
    /// The test to make.
    pub r#type: ReadinessCheckType,
    /// The field to test, such as `status.phase`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub field_path: String,
    /// The text that `MatchString` expects.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub match_string: String,
    /// The number that `MatchInteger` expects. It cannot be zero.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub match_integer: i64,
    /// The condition that `MatchCondition` expects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_condition: Option<MatchConditionReadinessCheck>,
}

impl ReadinessCheck {
    /// The check that applies when a template lists none: `Ready=True`.
    fn ready_condition() -> Self {
        Self {
            r#type: ReadinessCheckType::MatchCondition,
            field_path: String::new(),
            match_string: String::new(),
            match_integer: 0,
            match_condition: Some(MatchConditionReadinessCheck::default()),
        }
    }
}

/// A way to test readiness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ReadinessCheckType {
    /// The field equals `matchString`.
    MatchString,
    /// The field equals `matchInteger`.
    MatchInteger,
    /// The field exists, whatever its value.
    NonEmpty,
    /// The resource has the condition in `matchCondition`.
    MatchCondition,
    /// The field is true.
    MatchTrue,
    /// The field is false.
    MatchFalse,
    /// The resource is ready as soon as it exists.
    None,
}

/// A condition to wait for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["status", "type"]))]
pub struct MatchConditionReadinessCheck {
    /// The condition's type.
    pub r#type: String,
    /// The status that it must have.
    pub status: String,
}

impl Default for MatchConditionReadinessCheck {
    fn default() -> Self {
        Self {
            r#type: "Ready".into(),
            status: "True".into(),
        }
    }
}

/// One key of a composite resource's connection Secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionDetail {
    /// The key to write. It defaults to `fromConnectionSecretKey`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Where the value comes from. If unset, the first that is present of `value`,
    /// `fromConnectionSecretKey` and `fromFieldPath`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<ConnectionDetailType>,
    /// The key to read from the composed resource's connection Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_connection_secret_key: Option<String>,
    /// The field to read from the composed resource. Anything but a string is written as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_field_path: Option<String>,
    /// A fixed value, such as a port. Anyone who can read the Composition can see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

/// A source of a connection detail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ConnectionDetailType {
    /// A key of the composed resource's connection Secret.
    FromConnectionSecretKey,
    /// A field of the composed resource.
    FromFieldPath,
    /// The fixed `value`.
    FromValue,
}
