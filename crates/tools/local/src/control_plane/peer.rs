//! A further API server on the etcd of a running control plane.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::Error;
use super::commands::API_SERVER;
use super::launcher::{Access, Launcher};
use crate::process::Process;
use crate::{ports, programs};

/// How a [`Peer`] differs from the first API server.
#[derive(Clone, Debug, Default)]
pub struct PeerOptions {
    /// Another `kube-apiserver` than the installed one.
    pub program: Option<PathBuf>,
    /// More flags. A flag here overrides the default of the same name.
    pub args: Vec<String>,
}

/// An API server that shares the data, certificates and credentials of another, on a port of its
/// own. It ends when dropped, or when this process does.
#[derive(Debug)]
pub struct Peer {
    // Fields are dropped in order: the program goes before its group.
    _process: Process,
    _launcher: Launcher,
    access: Access,
}

impl Peer {
    /// Joins the control plane that runs in `dir`, which may be another process's, and waits until
    /// the new API server serves.
    pub async fn start(dir: &Path, options: PeerOptions) -> Result<Self, Error> {
        let program = options
            .program
            .map_or_else(|| programs::find(API_SERVER), Ok)?;
        let port = ports::pick().map_err(Error::Port)?;
        let launcher = Launcher::new(dir, &dir.join(format!("peer-{port}")))?;
        let access = launcher
            .access(port, launcher.log_dir.join("kubeconfig"))
            .await?;
        Ok(Self {
            _process: launcher
                .api_server(&program, &access, &options.args)
                .await?,
            _launcher: launcher,
            access,
        })
    }

    /// The administrator's kubeconfig for this API server. It refers to no other file.
    pub fn kubeconfig(&self) -> &Path {
        &self.access.kubeconfig
    }

    /// The administrator's client configuration for this API server.
    pub fn config(&self) -> &kube::Config {
        &self.access.config
    }

    /// Where this API server listens.
    pub fn address(&self) -> SocketAddr {
        self.access.address
    }
}
