//! Transforms, which change a value on its way through a patch.
//!
//! Values are [`Any`], not JSON, because one step may hand the next bytes that are not text.

mod convert;
mod error;
mod patterns;
mod string;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use crossplane_api::apiextensions::composition::{
    MatchFallbackTo, MatchTransform, MatchTransformPattern, MatchTransformPatternType,
    MathTransform, MathTransformType, Transform, TransformType,
};
use crossplane_gocompat::{Any, strings};
use serde_json::Value;

use self::error::needed;
pub use self::error::{Error, Problem, wrong_input};
pub use self::patterns::Patterns;

/// Passes `input` through each transform in turn.
pub fn apply(transforms: &[Transform], input: Any, patterns: &Patterns) -> Result<Any, Error> {
    transforms
        .iter()
        .enumerate()
        .try_fold(input, |value, (index, transform)| {
            apply_one(transform, value, patterns).map_err(|problem| Error { index, problem })
        })
}

/// Passes `input` through one transform.
pub fn apply_one(transform: &Transform, input: Any, patterns: &Patterns) -> Result<Any, Problem> {
    match transform.r#type {
        TransformType::Map => look_up(needed(transform.map.as_ref(), "map")?, &input),
        TransformType::Match => first_match(
            needed(transform.r#match.as_ref(), "match")?,
            input,
            patterns,
        ),
        TransformType::Math => math(needed(transform.math.as_ref(), "math")?, input),
        TransformType::String => string::apply(
            needed(transform.string.as_ref(), "string")?,
            &input,
            patterns,
        ),
        TransformType::Convert => {
            convert::apply(needed(transform.convert.as_ref(), "convert")?, input)
        }
    }
}

fn look_up(map: &BTreeMap<String, Value>, input: &Any) -> Result<Any, Problem> {
    map.get(&text(input)?)
        .map(Any::from_plain_json)
        .ok_or(Problem::Unmapped)
}

fn first_match(
    transform: &MatchTransform,
    input: Any,
    compiled: &Patterns,
) -> Result<Any, Problem> {
    // With no patterns, an input of any type reaches the fallback.
    if !transform.patterns.is_empty() {
        let text = text(&input)?;
        for pattern in &transform.patterns {
            if is_match(pattern, &text, compiled)? {
                return Ok(Any::from_plain_json(&pattern.result));
            }
        }
    }
    match transform.fallback_to {
        MatchFallbackTo::Value => Ok(Any::from_plain_json(&transform.fallback_value)),
        MatchFallbackTo::Input if transform.fallback_value.is_null() => Ok(input),
        MatchFallbackTo::Input => Err(Problem::TwoFallbacks),
    }
}

fn is_match(
    pattern: &MatchTransformPattern,
    text: &str,
    compiled: &Patterns,
) -> Result<bool, Problem> {
    Ok(match pattern.r#type {
        MatchTransformPatternType::Literal => {
            needed(pattern.literal.as_deref(), "match.patterns[].literal")? == text
        }
        MatchTransformPatternType::Regexp => {
            let regexp = needed(pattern.regexp.as_deref(), "match.patterns[].regexp")?;
            compiled.get(regexp, 0)?.find(text).is_some()
        }
    })
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    reason = "clamps compare the truncated input, and floats multiply as floats"
)]
fn math(transform: &MathTransform, input: Any) -> Result<Any, Problem> {
    let truncated = match input {
        Any::Int(n) => n,
        Any::Float(n) => n as i64,
        _ => return Err(wrong_input(&input, "a number")),
    };
    match transform.r#type {
        MathTransformType::Multiply => {
            let factor = needed(transform.multiply, "math.multiply")?;
            match input {
                Any::Float(n) => Ok(Any::Float(n * factor as f64)),
                _ => truncated
                    .checked_mul(factor)
                    .map(Any::Int)
                    .ok_or(Problem::Overflow),
            }
        }
        MathTransformType::ClampMin => {
            let min = needed(transform.clamp_min, "math.clampMin")?;
            Ok(if truncated < min {
                Any::Int(min)
            } else {
                input
            })
        }
        MathTransformType::ClampMax => {
            let max = needed(transform.clamp_max, "math.clampMax")?;
            Ok(if truncated > max {
                Any::Int(max)
            } else {
                input
            })
        }
    }
}

fn text(input: &Any) -> Result<String, Problem> {
    match input {
        Any::String(bytes) => Ok(strings::to_text(bytes)),
        _ => Err(wrong_input(input, "a string")),
    }
}
