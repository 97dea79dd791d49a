//! The limits of field paths, and their errors.

use super::merge::MergeError;

/// The deepest nesting that a path may name or a write may create.
pub const MAX_DEPTH: usize = 128;

/// The highest index that a write may name, since it pads the list up to there.
pub const MAX_INDEX: usize = 1024;

/// Why a path cannot be followed or written. No variant holds a value from the object.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The text is not a path.
    #[error("the path is malformed")]
    Syntax(#[from] SyntaxError),
    /// The path leads through a value of the wrong type.
    #[error("{at:?} is {found}, not {expected}")]
    Type {
        /// The path up to that value.
        at: String,
        found: &'static str,
        /// What the next segment needs.
        expected: &'static str,
    },
    /// A write names an index above [`MAX_INDEX`].
    #[error("index {0} is above the limit of {MAX_INDEX}")]
    Index(usize),
    /// A write would exceed [`MAX_DEPTH`].
    #[error("the result would be nested {0} deep, and the limit is {MAX_DEPTH}")]
    TooDeep(usize),
    /// The old and new values do not merge.
    #[error(transparent)]
    Merge(#[from] MergeError),
}

/// Why a text is not a field path.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    /// A dot or bracket is out of place.
    #[error("unexpected {character:?} at position {position}")]
    Unexpected {
        character: char,
        /// The character's offset in bytes.
        position: usize,
    },
    /// A bracket is left open.
    #[error("the '[' at position {0} is never closed")]
    Unclosed(usize),
    /// No object is nested as deeply as the path is long.
    #[error("the path has more than {MAX_DEPTH} segments")]
    TooDeep,
}
