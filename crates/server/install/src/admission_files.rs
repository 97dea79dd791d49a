//! The files from which an API server registers the webhooks before its first request.
//!
//! A [`Plan`] is made in full, from what the folder holds already, before anything is written.
//! [`check`] asks a cluster's API servers whether they have loaded the files.

pub mod advice;
pub mod check;
mod configuration;
mod disk;
mod error;
mod folder;
mod loaded;
mod manifest;
mod names;
mod plan;
mod servers;
mod version;
mod written;
mod yaml;

pub use self::configuration::Conflict;
pub use self::error::Error;
pub use self::manifest::{Hooks, Manifest};
pub use self::plan::{Plan, Request};
pub use self::version::{KubernetesVersion, UnsupportedVersion};
pub use self::written::written_hash;
pub use self::yaml::Unparsable;
