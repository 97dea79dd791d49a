//! Reads packages from OCI registries, and verifies their signatures.

pub mod registry;
pub mod signature;
