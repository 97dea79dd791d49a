//! Converts composite resources and claims between the versions of their XRD.
//!
//! Each of the XRD's mappings links two versions, and an object goes link by link. What the next
//! version cannot hold is kept in annotations, and put back when the object is converted back.

mod change;
mod compile;
mod converter;
pub mod crd;
mod end;
mod failure;
mod fault;
pub(crate) mod hazards;
mod hop;
mod kept;
mod link;
mod marks;
mod place;
mod restore;
pub(crate) mod shape;
mod steps;
#[cfg(test)]
mod tests;
mod trial;

pub use self::change::Change;
pub use self::converter::Converter;
pub use self::failure::Failure;
pub(crate) use self::kept::is_kept_for;
pub(crate) use self::trial::check;
