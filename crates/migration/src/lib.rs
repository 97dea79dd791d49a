//! Decisions about moving a cluster between this implementation and upstream's releases.

pub mod guard;
mod release;
pub mod uses;

pub use release::Release;
