//! Why a transform fails.

use crossplane_gocompat::fmt::TooLong;
use crossplane_gocompat::{Any, NotFinite, regexp};

/// A transform that failed.
#[derive(Debug, thiserror::Error)]
#[error("transforms[{index}] failed")]
pub struct Error {
    pub index: usize,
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
        /// The input's type.
        found: &'static str,
        expected: &'static str,
    },
    /// The input is text that does not parse.
    #[error("the input is not {0}")]
    Malformed(&'static str),
    /// No conversion joins the two types.
    #[error("cannot convert {from} to {to} with format {format}")]
    Conversion {
        from: &'static str,
        to: &'static str,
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

pub(super) fn needed<T>(field: Option<T>, name: &'static str) -> Result<T, Problem> {
    field.ok_or(Problem::Missing(name))
}

/// The problem of an input that is not of the `expected` type.
pub fn wrong_input(input: &Any, expected: &'static str) -> Problem {
    Problem::Input {
        found: type_of(input),
        expected,
    }
}

pub(super) fn type_of(value: &Any) -> &'static str {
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
