//! The `pkg.crossplane.io` group: packages, and how they are fetched and run.

pub mod apis;
pub mod capability;
pub mod image_config;
pub mod lock;
pub mod package;
pub mod revision;
pub mod runtime;

/// The `apiVersion` of packages and their revisions.
pub const API_VERSION: &str = "pkg.crossplane.io/v1";
