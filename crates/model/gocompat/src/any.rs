//! A value as Go holds it once JSON is decoded.

use std::collections::BTreeMap;

use serde_json::{Number, Value};

use crate::strings;

/// What Go's `any` can hold between two steps of a computation.
///
/// It is wider than JSON: a float may be infinite, and a string may hold any bytes.
#[derive(Debug, Clone, PartialEq)]
pub enum Any {
    /// JSON's null.
    Nil,
    /// A `bool`.
    Bool(bool),
    /// An `int64`.
    Int(i64),
    /// A `float64`.
    Float(f64),
    /// A `string`, which need not be UTF-8.
    String(Vec<u8>),
    /// A `[]any`.
    List(Vec<Any>),
    /// A `map[string]any`.
    Map(BTreeMap<String, Any>),
}

/// JSON has no form for NaN or an infinity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the number is infinite or NaN, which JSON cannot hold")]
pub struct NotFinite;

impl Any {
    /// Reads a value as Kubernetes' decoder does: an integer that fits is an `int64`.
    pub fn from_object(value: &Value) -> Self {
        Self::decode(value, |n| n.as_i64().map_or_else(|| float(n), Self::Int))
    }

    /// Reads a value as Go's own decoder does: every number is a `float64`.
    pub fn from_plain_json(value: &Value) -> Self {
        Self::decode(value, float)
    }

    fn decode(value: &Value, number: fn(&Number) -> Self) -> Self {
        let child = |value| Self::decode(value, number);
        match value {
            Value::Null => Self::Nil,
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Number(n) => number(n),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => Self::List(items.iter().map(child).collect()),
            Value::Object(map) => {
                Self::Map(map.iter().map(|(k, v)| (k.clone(), child(v))).collect())
            }
        }
    }

    /// The value as JSON. Floats stay floats, and each byte that is not UTF-8 becomes U+FFFD.
    pub fn into_json(self) -> Result<Value, NotFinite> {
        Ok(match self {
            Self::Nil => Value::Null,
            Self::Bool(truth) => truth.into(),
            Self::Int(n) => n.into(),
            Self::Float(n) => Number::from_f64(n).ok_or(NotFinite)?.into(),
            Self::String(bytes) => strings::to_text(&bytes).into(),
            Self::List(items) => items
                .into_iter()
                .map(Self::into_json)
                .collect::<Result<_, _>>()?,
            Self::Map(map) => Value::Object(
                map.into_iter()
                    .map(|(key, value)| Ok((key, value.into_json()?)))
                    .collect::<Result<_, _>>()?,
            ),
        })
    }

    /// The name of the type in Go, as `%T` prints it.
    pub fn go_type(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int64",
            Self::Float(_) => "float64",
            Self::String(_) => "string",
            Self::List(_) => "[]interface {}",
            Self::Map(_) => "map[string]interface {}",
        }
    }
}

fn float(number: &Number) -> Any {
    number.as_f64().map_or(Any::Nil, Any::Float)
}

impl From<&str> for Any {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Any {
    fn from(text: String) -> Self {
        Self::String(text.into_bytes())
    }
}
