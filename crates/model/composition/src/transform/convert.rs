//! The `convert` transform.

use crossplane_api::apiextensions::composition::{
    ConvertTransform, ConvertTransformFormat as Format, TransformIoType as To,
};
use crossplane_gocompat::strconv::{format_float, parse_bool, parse_float};
use crossplane_gocompat::{Any, quantity, strings};
use serde_json::Value;

use super::error::{Problem, type_of, wrong_input};

pub(super) fn apply(transform: &ConvertTransform, input: Any) -> Result<Any, Problem> {
    let (to, format) = (transform.to_type, transform.format.unwrap_or_default());
    let converted = match (&input, to) {
        (Any::Nil | Any::List(_) | Any::Map(_), _) => {
            return Err(wrong_input(&input, "a string, a number or a boolean"));
        }
        // A value that has the wanted type passes, whatever the format says.
        (Any::String(_), To::String)
        | (Any::Int(_), To::Int | To::Int64)
        | (Any::Float(_), To::Float64)
        | (Any::Bool(_), To::Bool) => return Ok(input),
        (Any::String(bytes), _) => parse(&strings::to_text(bytes), to, format),
        _ if format == Format::None => cast(&input, to),
        _ => None,
    };
    converted.unwrap_or(Err(Problem::Conversion {
        from: type_of(&input),
        to: match to {
            To::String => "a string",
            To::Int | To::Int64 => "an integer",
            To::Bool => "a boolean",
            To::Float64 => "a float",
            To::Object => "an object",
            To::Array => "a list",
        },
        format: match format {
            Format::None => "none",
            Format::Quantity => "quantity",
            Format::Json => "json",
        },
    }))
}

/// `None` if there is no such conversion. The parsers' errors may quote the text, so they are dropped.
fn parse(text: &str, to: To, format: Format) -> Option<Result<Any, Problem>> {
    let json = |wanted: fn(&Value) -> bool| {
        let value: Value = serde_json::from_str(text).ok()?;
        (wanted(&value) || value.is_null()).then(|| Any::from_plain_json(&value))
    };
    let (parsed, expected) = match (to, format) {
        (To::Int | To::Int64, Format::None) => {
            (text.parse().ok().map(Any::Int), "a 64-bit decimal integer")
        }
        (To::Bool, Format::None) => (parse_bool(text).map(Any::Bool), "true or false"),
        (To::Float64, Format::None) => (parse_float(text).map(Any::Float), "a number"),
        (To::Float64, Format::Quantity) => (
            quantity::approximate(text).ok().map(Any::Float),
            "a quantity such as 100m or 1.5Gi",
        ),
        (To::Object, Format::Json) => (json(Value::is_object), "a JSON object"),
        (To::Array, Format::Json) => (json(Value::is_array), "a JSON array"),
        _ => return None,
    };
    Some(parsed.ok_or(Problem::Malformed(expected)))
}

/// `None` if there is no such conversion. Of all numbers, only 1 is true.
#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    clippy::float_cmp,
    reason = "these are the conversions that were asked for"
)]
fn cast(input: &Any, to: To) -> Option<Result<Any, Problem>> {
    let int64 = i64::MIN as f64..i64::MAX as f64;
    Some(Ok(match (input, to) {
        (Any::Bool(truth), To::String) => truth.to_string().into(),
        (Any::Bool(truth), To::Int | To::Int64) => Any::Int((*truth).into()),
        (Any::Bool(truth), To::Float64) => Any::Float((*truth).into()),
        (Any::Int(n), To::String) => n.to_string().into(),
        (Any::Int(n), To::Bool) => Any::Bool(*n == 1),
        (Any::Int(n), To::Float64) => Any::Float(*n as f64),
        (Any::Float(n), To::String) => format_float(*n, 'f', None).into(),
        (Any::Float(n), To::Bool) => Any::Bool(*n == 1.0),
        (Any::Float(n), To::Int | To::Int64) if int64.contains(n) => Any::Int(*n as i64),
        (Any::Float(_), To::Int | To::Int64) => return Some(Err(Problem::Overflow)),
        _ => return None,
    }))
}
