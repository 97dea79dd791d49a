//! Why the supervisor ended.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use super::state_dir::StateError;
use crate::process::{Exit, SpawnError};
use crate::{FileError, control_plane};

/// Why the supervisor ended.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The state folder is held, or is not ours.
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot serve {purpose} on {address}; stop what uses that port, or choose another")]
    Port {
        /// `webhooks`, `metrics` or `probes`.
        purpose: &'static str,
        address: SocketAddr,
        source: io::Error,
    },
    /// Counting up from the first replica's port leaves the range of ports.
    #[error("the replicas' {0} ports count up from {1} and would pass 65535; choose a lower one")]
    PortRange(&'static str, u16),
    #[error(transparent)]
    ControlPlane(#[from] control_plane::Error),
    #[error("cannot use the kubeconfig {}", .0.display())]
    Kubeconfig(PathBuf, #[source] Box<dyn std::error::Error + Send + Sync>),
    /// [`Workload::init`](super::Workload::init) failed.
    #[error("cannot prepare the cluster")]
    Init(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    /// A replica ended before it was ever ready, so restarting it would not help.
    #[error("replica {0} ended while starting: {1:#}")]
    ReplicaFailed(usize, Exit),
    #[error("cannot listen for signals")]
    Signals(#[source] io::Error),
}
