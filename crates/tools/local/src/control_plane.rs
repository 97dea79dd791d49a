//! A private Kubernetes control plane: etcd, an API server and a controller manager in one folder.

mod commands;
mod credentials;
mod error;
mod launcher;
mod peer;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use self::commands::{API_SERVER, CONTROLLER_MANAGER, ETCD};
pub use self::error::Error;
use self::launcher::{Access, Launcher};
pub use self::peer::{Peer, PeerOptions};
use crate::files::{read_if_present, remove_if_present, write_private};
use crate::process::Process;
use crate::{ports, programs};

const STOP_GRACE: Duration = Duration::from_secs(5);

/// What to start, and where.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where the data and the keys are kept. The folder is created, and closed to other users.
    /// Only one control plane may use it at a time.
    pub dir: PathBuf,
    /// Where the programs' output goes.
    pub log_dir: PathBuf,
    /// Whether writes wait for the disk. Without that, a crash can damage the data.
    pub durable: bool,
    /// More flags for the API server. A flag here overrides the default of the same name.
    pub api_server_args: Vec<String>,
}

impl Options {
    /// The quickest control plane, for a test: it does not wait for the disk.
    pub fn disposable(dir: impl Into<PathBuf>) -> Self {
        let dir = dir.into();
        Self {
            log_dir: dir.join("logs"),
            dir,
            durable: false,
            api_server_args: Vec::new(),
        }
    }
}

/// A running control plane. It ends when dropped, or when this process does, and may outlive the
/// runtime that started it.
#[derive(Debug)]
pub struct ControlPlane {
    // Fields are dropped in order: each program goes before the one that it depends on.
    controller_manager: Option<Process>,
    api_server: Process,
    etcd: Process,
    launcher: Launcher,
    access: Access,
}

impl ControlPlane {
    /// Starts a control plane on whatever data its folder holds, and waits until it serves.
    ///
    /// Until [`Self::restart_controller_manager`] is called, owner references do not cascade and
    /// namespaces are never removed.
    pub async fn start(options: Options) -> Result<Self, Error> {
        let etcd = programs::find(ETCD)?;
        let api_server = programs::find(API_SERVER)?;
        let launcher = Launcher::new(&options.dir, &options.log_dir)?;
        let dir = &launcher.dir;

        let socket = dir.join(commands::ETCD_SOCKET);
        remove_if_present(&socket)?;
        let mut etcd = launcher.spawn(ETCD, commands::etcd(&etcd, dir, options.durable))?;

        let access = launcher
            .access(api_server_port(dir)?, dir.join("kubeconfig"))
            .await?;

        // An API server that finds no etcd backs off for a second or more.
        let listening = || std::future::ready(socket.exists());
        launcher.wait_for(ETCD, &mut etcd, listening).await?;
        let api_server = tokio::select! {
            ready = launcher.api_server(&api_server, &access, &options.api_server_args) => ready?,
            exit = etcd.exited() => return Err(Error::Exited(ETCD, exit)),
        };
        Ok(Self {
            controller_manager: None,
            api_server,
            etcd,
            launcher,
            access,
        })
    }

    /// The administrator's kubeconfig. It refers to no other file.
    pub fn kubeconfig(&self) -> &Path {
        &self.access.kubeconfig
    }

    /// The administrator's client configuration.
    pub fn config(&self) -> &kube::Config {
        &self.access.config
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.access.address
    }

    /// Starts a further API server on the same data.
    pub async fn peer(&self, options: PeerOptions) -> Result<Peer, Error> {
        Peer::start(&self.launcher.dir, options).await
    }

    /// Starts the controller manager, in place of the running one if there is one.
    ///
    /// Its garbage collector looks for new kinds when it starts and then only every 30 seconds,
    /// which no flag changes. Until it has seen a kind, deletions of that kind wait to cascade.
    pub fn restart_controller_manager(&mut self) -> Result<(), Error> {
        let program = programs::find(CONTROLLER_MANAGER)?;
        let command = commands::controller_manager(&program, &self.launcher.dir);
        self.controller_manager = None;
        self.controller_manager = Some(self.launcher.spawn(CONTROLLER_MANAGER, command)?);
        Ok(())
    }

    /// Waits until one of the programs ends. Safe to cancel.
    pub async fn failed(&mut self) -> Error {
        let controller_manager = async { Some(self.controller_manager.as_mut()?.exited().await) };
        tokio::select! {
            biased;
            exit = self.etcd.exited() => Error::Exited(ETCD, exit),
            exit = self.api_server.exited() => Error::Exited(API_SERVER, exit),
            Some(exit) = controller_manager => Error::Exited(CONTROLLER_MANAGER, exit),
        }
    }

    /// Stops the programs in order, and lets each finish what it is doing.
    pub async fn stop(self) {
        drop(self.controller_manager);
        self.api_server.stop(STOP_GRACE).await;
        self.etcd.stop(STOP_GRACE).await;
    }
}

/// Checks that all three programs are installed.
pub(crate) fn check_programs() -> Result<(), Error> {
    for name in [ETCD, API_SERVER, CONTROLLER_MANAGER] {
        programs::find(name)?;
    }
    Ok(())
}

/// The port of the last run if it is still free, so that copies of the kubeconfig go on working.
fn api_server_port(dir: &Path) -> Result<u16, Error> {
    let file = dir.join("port");
    let last = read_if_present(&file)?.and_then(|text| text.trim().parse().ok());
    if let Some(port) = last.filter(|port| ports::check(*port).is_ok()) {
        return Ok(port);
    }
    let port = ports::pick().map_err(Error::Port)?;
    write_private(&file, format!("{port}\n"))?;
    Ok(port)
}
