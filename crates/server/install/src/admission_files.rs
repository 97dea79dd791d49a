//! The files from which an API server registers the webhooks before its first request.
//!
//! A [`Plan`] is made in full, from what the folder holds already, before anything is written.
//! [`loaded`] and [`servers`] have the decisions of the check against a cluster.

mod configuration;
mod disk;
mod folder;
pub mod loaded;
mod manifest;
mod plan;
pub mod servers;
mod target;
mod written;

use std::io;
use std::path::PathBuf;

pub use self::configuration::Conflict;
pub use self::manifest::{Hooks, Manifest};
pub use self::plan::{Plan, Request};
pub use self::target::{Target, UnfitTarget};
pub use self::written::written_hash;

/// The admission plugin that calls our webhooks.
const PLUGIN: &str = "ValidatingAdmissionWebhook";

const CONFIGURATION: &str = "admission-configuration.yaml";
const MANIFEST: &str = "crossplane.yaml";

/// Why the files cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or folder could not be read or written.
    #[error("cannot {0} {path}", path = .1.display())]
    File(&'static str, PathBuf, #[source] io::Error),
    /// The file of authorities is of no use.
    #[error("cannot use {} as the CA", .0.display())]
    Authorities(PathBuf, #[source] crossplane_pki::Untrustworthy),
    /// An existing configuration cannot take our folder without a loss.
    #[error("cannot merge into {}", .0.display())]
    Merge(PathBuf, #[source] Conflict),
    /// Another file among the manifests would be lost, or would keep an API server from starting.
    #[error("{path} is in the way: {1}", path = .0.display())]
    InTheWay(PathBuf, String),
    /// The folder has no path that an API server would take.
    #[error("the API server needs an absolute path in UTF-8, which {} is not; give one with --server-dir", .0.display())]
    ServerDir(PathBuf),
    /// The folder does not hold the files.
    #[error("{} has no {CONFIGURATION} that leads to a {MANIFEST}; write the files first", .0.display())]
    NotWritten(PathBuf),
    /// An object could not be put into YAML.
    #[error("cannot write YAML: {0}")]
    Yaml(String),
}

/// The documents in YAML or JSON. An error quotes nothing, since the text may be a key.
fn documents(text: &[u8]) -> Result<Vec<serde_json::Value>, String> {
    let text = str::from_utf8(text).map_err(|_| "it is not text in UTF-8")?;
    let options = serde_saphyr::options! { emit_comments: false, with_snippet: false };
    serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| format!("it is not YAML: {error}"))
}

fn yaml(value: &impl serde::Serialize) -> Result<String, Error> {
    // A folded scalar would make the value depend on how its reader joins lines.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(value, options)
        .map_err(|error| Error::Yaml(error.to_string()))
}
