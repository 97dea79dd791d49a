//! The kinds that Crossplane's core serves, and the CRDs generated from them.
//!
//! Each kind is the union of its forms in Crossplane 1.20 and 2.3, so that an object written by
//! either keeps every field. The doc comments on fields are also what `kubectl explain` prints.

pub mod apiextensions;
pub mod common;
pub mod condition;
pub mod crds;
mod kind;
pub mod names;
pub mod ops;
pub mod pkg;
pub mod protection;
pub mod protocol;
mod schema;
pub mod secrets;

/// Go's `omitempty`, for `skip_serializing_if`.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
