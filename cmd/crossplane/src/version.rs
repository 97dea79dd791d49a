//! The versions that this program reports.

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The upstream release whose behaviour this one matches.
pub const UPSTREAM_VERSION: &str = "v2.5.0";
