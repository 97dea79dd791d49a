//! Field paths: reading and writing one place in an object.

mod error;
mod merge;
mod parse;
mod path;
mod shape;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::error::{Error, MAX_DEPTH, MAX_INDEX, SyntaxError};
pub use self::merge::{Append, Merge, MergeError};
pub use self::path::{Path, Segment};
pub use self::shape::type_of;

/// The value at a path that is given as text. See [`Path::get`].
pub fn get<'a>(root: &'a Value, path: &str) -> Result<Option<&'a Value>, Error> {
    Path::parse(path)?.get(root)
}
