//! A client of OCI registries. It only reads, and verifies all that it reads against digests.

mod access;
mod answer;
mod challenge;
mod clouds;
mod digest;
mod docker;
mod download;
mod error;
mod listing;
mod logins;
mod manifest;
mod package;
mod plain_http;
mod process;
mod registries;
mod repository;
mod session;
#[cfg(test)]
mod tests;
mod throttles;
mod transport;

pub use crate::registry::clouds::Clouds;
pub use crate::registry::digest::{Digest, InvalidDigest};
pub use crate::registry::docker::DockerConfig;
pub use crate::registry::error::Error;
pub use crate::registry::logins::Logins;
pub use crate::registry::manifest::{Descriptor, Manifest, Platform};
pub use crate::registry::package::ImageConfig;
pub use crate::registry::plain_http::HostPattern;
pub use crate::registry::registries::{Registries, Settings};
pub use crate::registry::repository::Repository;
pub use crate::registry::session::Session;
