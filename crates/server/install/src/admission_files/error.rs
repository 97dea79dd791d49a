//! The errors of planning and writing the files.

use std::io;
use std::path::PathBuf;

use super::configuration::Conflict;
use super::names::{CONFIGURATION, MANIFEST};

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
    #[error("cannot write YAML")]
    Yaml(#[from] serde_saphyr::SerializeError),
}
