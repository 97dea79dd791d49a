//! Why an object in a message is refused.

use prost::DecodeError;

/// A value can take two bytes in a message, and takes at least 32 in a tree.
pub const MOST_VALUES: usize = 2_000_000;

/// Why a `Struct` is not JSON that we take.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    /// It is past the limit, which is given.
    #[error("it is nested deeper than the limit of {0} levels")]
    TooDeep(usize),
    /// It has used up what was left of [`MOST_VALUES`].
    #[error("the message has more than the limit of {MOST_VALUES} values")]
    TooMany,
    /// It has an infinity or a NaN.
    #[error("it has the number {0}, which JSON cannot hold")]
    NotFinite(f64),
    /// It is not protobuf.
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    /// It is protobuf, but no `Struct`.
    #[error("it has a value that is cut short, split in two, not UTF-8 or of no known type")]
    Misshapen,
}
