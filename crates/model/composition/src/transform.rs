//! Transforms, which change a value on its way through a patch.
//!
//! Values are [`Any`], not JSON, because one step may hand the next bytes that are not text.

mod convert;
mod string;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;

use crossplane_api::apiextensions::composition::{
    MatchFallbackTo, MatchTransform, MatchTransformPattern, MatchTransformPatternType,
    MathTransform, MathTransformType, Transform, TransformType,
};
use crossplane_gocompat::fmt::TooLong;
use crossplane_gocompat::regexp::Capture;
use crossplane_gocompat::{Any, NotFinite, regexp, strings};
use serde_json::Value;

/// A transform that failed.
#[derive(Debug, thiserror::Error)]
#[error("transforms[{index}] failed")]
pub struct Error {
    /// Its position in the patch.
    pub index: usize,
    /// What went wrong.
    #[source]
    pub problem: Problem,
}

/// What is wrong with a transform or its input. The input may be secret, so it is never shown.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// The transform lacks a field that its type needs.
    #[error("{0} is required")]
    Missing(&'static str),
    /// The input has the wrong type.
    #[error("the input is {found}, not {expected}")]
    Input {
        /// What it is.
        found: &'static str,
        /// What the transform takes.
        expected: &'static str,
    },
    /// The input is text that does not parse.
    #[error("the input is not {0}")]
    Malformed(&'static str),
    /// No conversion joins the two types.
    #[error("cannot convert {from} to {to} with format {format}")]
    Conversion {
        /// The input's type.
        from: &'static str,
        /// The wanted type.
        to: &'static str,
        /// The transform's format.
        format: &'static str,
    },
    /// A `map` has no entry for the input.
    #[error("the input is not a key of the map")]
    Unmapped,
    /// A `match` has two fallbacks.
    #[error("no pattern matches, and fallbackValue cannot be combined with fallbackTo: Input")]
    TwoFallbacks,
    /// A pattern does not compile.
    #[error("the regexp is invalid")]
    Regexp(#[from] regexp::Error),
    /// A `Regexp` transform found nothing.
    #[error("the input does not match the regexp")]
    NoMatch,
    /// A `Regexp` transform asks for a group that its pattern lacks.
    #[error("the regexp has no group {0}")]
    NoGroup(i64),
    /// The result is not an `int64`.
    #[error("the result does not fit a 64-bit integer")]
    Overflow,
    /// The input has no JSON form.
    #[error(transparent)]
    NotFinite(#[from] NotFinite),
    /// The result is too long.
    #[error(transparent)]
    TooLong(#[from] TooLong),
}

/// Regexps that are compiled ahead, for transforms that run very often. Others are compiled when met.
#[derive(Debug, Default)]
pub struct Patterns(BTreeMap<(String, i64), Capture>);

impl Patterns {
    /// Compiles the regular expressions of `transforms`.
    pub fn of(transforms: &[Transform]) -> Self {
        let wanted = transforms.iter().flat_map(|transform| {
            let cases = transform.r#match.iter().flat_map(|it| &it.patterns);
            let capture = transform.string.as_ref().and_then(|it| it.regexp.as_ref());
            (cases.filter_map(|it| Some((it.regexp.as_ref()?, 0))))
                .chain(capture.map(|it| (&it.r#match, it.group.unwrap_or(0))))
        });
        let compiled = |(text, group): (&String, i64)| {
            Some(((text.clone(), group), Self::compile(text, group).ok()?))
        };
        Self(wanted.filter_map(compiled).collect())
    }

    fn get(&self, text: &str, group: i64) -> Result<Cow<'_, Capture>, Problem> {
        match self.0.get(&(text.to_owned(), group)) {
            Some(compiled) => Ok(Cow::Borrowed(compiled)),
            None => Self::compile(text, group).map(Cow::Owned),
        }
    }

    fn compile(text: &str, group: i64) -> Result<Capture, Problem> {
        Capture::compile(text, usize::try_from(group).unwrap_or(usize::MAX))?
            .ok_or(Problem::NoGroup(group))
    }
}

/// Passes `input` through each transform in turn.
pub fn apply(transforms: &[Transform], input: Any) -> Result<Any, Error> {
    transforms
        .iter()
        .enumerate()
        .try_fold(input, |value, (index, transform)| {
            apply_one(transform, value, &Patterns::default())
                .map_err(|problem| Error { index, problem })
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

fn needed<T>(field: Option<T>, name: &'static str) -> Result<T, Problem> {
    field.ok_or(Problem::Missing(name))
}

fn text(input: &Any) -> Result<String, Problem> {
    match input {
        Any::String(bytes) => Ok(strings::to_text(bytes)),
        _ => Err(wrong_input(input, "a string")),
    }
}

/// The problem of an input that is not of the `expected` type.
pub fn wrong_input(input: &Any, expected: &'static str) -> Problem {
    Problem::Input {
        found: type_of(input),
        expected,
    }
}

fn type_of(value: &Any) -> &'static str {
    match value {
        Any::Nil => "null",
        Any::Bool(_) => "a boolean",
        Any::Int(_) => "an integer",
        Any::Float(_) => "a float",
        Any::String(_) => "a string",
        Any::List(_) => "a list",
        Any::Map(_) => "an object",
    }
}
