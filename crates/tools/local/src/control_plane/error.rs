//! Why a control plane did not start, or stopped.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use kube::config::KubeconfigError;

use crate::files::FileError;
use crate::process::{Exit, SpawnError};
use crate::programs;

/// Why a control plane did not start, or stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Missing(#[from] programs::Missing),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    #[error("cannot use the certificates in {}; remove that folder to get new ones", .0.display())]
    Certificates(PathBuf, #[source] crossplane_pki::Error),
    #[error("cannot find a free loopback port for the API server")]
    Port(#[source] io::Error),
    #[error("cannot load the control plane's kubeconfig")]
    Kubeconfig(#[from] KubeconfigError),
    #[error("cannot make a client for the control plane")]
    Client(#[source] Box<kube::Error>),
    /// A program ended unasked.
    #[error("{0} ended: {1:#}")]
    Exited(&'static str, Exit),
    /// A program runs, but does not serve.
    #[error("{program} was not ready within {timeout:?}; see its log in {}", logs.display())]
    NotReady {
        program: &'static str,
        timeout: Duration,
        logs: PathBuf,
    },
}
