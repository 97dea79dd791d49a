//! What all pods share, and why one may not run.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::OnceCell;

use super::services::Routes;
use super::template;
use crate::files::FileError;
use crate::images::{self, Images};
use crate::process::Exit;
use crate::sandbox::{self, Sandbox};

pub struct Host {
    pub client: kube::Client,
    pub namespace: String,
    pub api_server: SocketAddr,
    /// The file with the certificate of the API server's authority.
    pub authority: PathBuf,
    pub images: Images,
    pub program: PathBuf,
    pub sandbox: OnceCell<Sandbox>,
    pub pods_dir: PathBuf,
    pub log_dir: PathBuf,
    pub routes: Routes,
}

/// Why a pod does not run. This goes into a status, so it quotes nothing that the package has printed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot pull {0}")]
    Pull(String, #[source] Box<images::Error>),
    #[error(transparent)]
    Sandbox(#[from] sandbox::Error),
    #[error(transparent)]
    Template(#[from] template::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot prepare its pod")]
    Api(#[from] Box<kube::Error>),
    #[error("it does not listen on port {0} within {1:?}")]
    NotListening(u16, Duration),
    #[error("its process has ended: {0}")]
    Ended(Exit),
}
