//! Decisions about moving a cluster between this implementation and upstream's releases.

pub mod guard;
pub mod preflight;
mod release;
pub mod replacement;
pub mod uses;

pub use release::Release;
