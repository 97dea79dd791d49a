//! Runs a package's image as a process, with bubblewrap and without root.
//!
//! Packages listen on fixed ports, so each gets a network of its own that has only loopback. Connections
//! cross over through Unix sockets, which needs no device and no privilege:
//!
//! ```text
//! bwrap (a network) → this program ([`inside`]) → bwrap (the image's files) → the package
//! ```

mod container;
pub mod inside;
pub(crate) mod relay;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use self::container::{API_SERVER_PORT, PROXY_PORT};
pub use self::container::{Container, Mount};
use self::inside::{exposed, reached};
use self::relay::Sockets;
use crate::files::{FileError, private_dir, write_private};
use crate::process::{Exit, Group, Process, SpawnError, printable};
use crate::{ports, programs};

const OWN_NETWORK: [&str; 6] = [
    "--unshare-user",
    "--unshare-net",
    "--die-with-parent",
    "--dev-bind",
    "/",
    "/",
];
/// bubblewrap reads its options from this file, since a command line would show secrets to all users.
const OPTIONS: &str = "options";
/// How many processes the package is below the one that we start.
const DEPTH: usize = 3;
const POLL: Duration = Duration::from_millis(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "there is no sandbox to run it in, since bwrap is missing: run `crossplane local install`, or install bubblewrap. A function can also be run by hand, and named with --function-endpoint"
    )]
    Missing,
    #[error(
        "this host allows no sandbox ({0}): it must allow user namespaces. A function can also be run by hand, and named with --function-endpoint"
    )]
    Refused(String),
    #[error(transparent)]
    Container(#[from] container::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    #[error("cannot connect the sandbox")]
    Socket(#[from] io::Error),
}

/// The means of running images. What it has started ends with it, and with this process.
#[derive(Debug)]
pub struct Sandbox {
    bwrap: PathBuf,
    /// A program whose command `internal sandbox` calls [`inside::run`].
    program: PathBuf,
    group: Group,
}

impl Sandbox {
    /// Finds bubblewrap, and tries whether this host lets it work.
    pub async fn new(program: &Path) -> Result<Self, Error> {
        let bwrap = programs::find("bwrap").map_err(|_| Error::Missing)?;
        let mut trial = tokio::process::Command::new(&bwrap);
        trial
            .args(OWN_NETWORK)
            .arg(&bwrap)
            .args(container::ISOLATION);
        trial.args([
            "--ro-bind",
            "/",
            "/",
            "--proc",
            "/proc",
            "/bin/sh",
            "-c",
            ":",
        ]);
        let tried = trial.output().await?;
        if !tried.status.success() {
            return Err(Error::Refused(printable(
                String::from_utf8_lossy(&tried.stderr).trim(),
            )));
        }
        Ok(Self {
            bwrap,
            program: program.to_owned(),
            group: Group::new(None)?,
        })
    }

    /// Starts a container. `dir` is a private folder for it alone, and its output is appended to `log`.
    pub async fn start(
        &self,
        container: &Container,
        dir: &Path,
        log: &Path,
    ) -> Result<Running, Error> {
        let dir = private_dir(dir)?;
        write_private(&dir.join(OPTIONS), container.options()?)?;
        let (sockets, mut relays, mut addresses) =
            (Sockets::open(&dir)?, JoinSet::new(), BTreeMap::new());
        let mut command = Command::new(&self.bwrap);
        command.current_dir(&dir).env_clear().args(OWN_NETWORK);
        command.arg(&self.program).args(["internal", "sandbox"]);
        for &port in &container.ports {
            sockets.remove(&exposed(port))?;
            let (listener, sockets) = (
                TcpListener::bind(ports::loopback(0)).await?,
                sockets.clone(),
            );
            addresses.insert(port, listener.local_addr()?);
            relays.spawn(relay::forward(relay::tcp(listener), move || {
                sockets.clone().connect(exposed(port))
            }));
            command.arg(format!("--expose={port}"));
        }
        if let Some(address) = container.api_server {
            let connections = sockets.listen(&reached(API_SERVER_PORT))?;
            relays.spawn(relay::forward(connections, move || {
                TcpStream::connect(address)
            }));
            command.arg(format!("--reach={API_SERVER_PORT}"));
        }
        if container.has_internet {
            relays.spawn(relay::tunnel(
                sockets.listen(&reached(PROXY_PORT))?,
                relay::to_other_machines,
            ));
            command.arg(format!("--reach={PROXY_PORT}"));
        }
        command.args([
            "--",
            "/bin/sh",
            "-c",
            &format!(r#"exec "$@" 3<{OPTIONS}"#),
            "sandbox",
        ]);
        command
            .arg(&self.bwrap)
            .args(["--args", "3", "--"])
            .args(&container.command);
        Ok(Running {
            process: self.group.spawn(command, log)?,
            addresses,
            dir,
            _relays: relays,
        })
    }
}

/// A container that runs. It is killed on drop.
#[derive(Debug)]
pub struct Running {
    process: Process,
    addresses: BTreeMap<u16, SocketAddr>,
    dir: PathBuf,
    _relays: JoinSet<()>,
}

impl Running {
    /// Where on this machine's loopback one of the container's `ports` is reached.
    pub fn address(&self, port: u16) -> Option<SocketAddr> {
        self.addresses.get(&port).copied()
    }

    /// Waits until the container listens on one of its `ports`, or has ended.
    pub async fn until_listening(&mut self, port: u16) -> Result<(), Exit> {
        let socket = self.dir.join(exposed(port));
        while !socket.exists() {
            if let Ok(exit) = timeout(POLL, self.process.exited()).await {
                return Err(exit);
            }
        }
        Ok(())
    }

    /// Waits for the container to end. Safe to cancel.
    pub async fn exited(&mut self) -> Exit {
        self.process.exited().await
    }

    /// Asks the package to end, so that a provider can record what it has begun, and kills it after `grace`.
    pub async fn stop(mut self, grace: Duration) {
        // bubblewrap passes no signal on. Once it has been waited for, its id may be somebody else's.
        if timeout(Duration::ZERO, self.exited()).await.is_err()
            && let Some(package) =
                (0..DEPTH).try_fold(self.process.id(), |parent, _| child_of(parent))
            && let Some(package) = Pid::from_raw(package.cast_signed())
            && kill_process(package, Signal::TERM).is_ok()
        {
            tokio::select! {
                _ = self.exited() => {}
                () = sleep(grace) => {}
            }
        }
    }
}

fn child_of(parent: u32) -> Option<u32> {
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).ok()?;
    children.split_whitespace().next()?.parse().ok()
}
