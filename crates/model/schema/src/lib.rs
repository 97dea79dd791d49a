//! Decisions about XRDs: the CRDs that they define, and conversion between their versions.

pub mod conversion;
pub mod definition;
pub mod dropped;
mod keywords;
pub mod validation;
pub mod xcrd;
