//! The process that shares a package's network, and carries its connections to the sockets in the
//! current folder. The package sees neither the process nor the folder.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::task::JoinSet;

use super::relay::{self, Sockets};
use crate::ports::loopback;

const POLL: Duration = Duration::from_millis(10);

/// The socket that leads to a port of the package. It appears once the package listens there.
pub(super) fn exposed(port: u16) -> String {
    format!("in-{port}.sock")
}

/// The socket to which the package's connections to a port are passed.
pub(super) fn reached(port: u16) -> String {
    format!("out-{port}.sock")
}

/// Runs a `command` that listens on the ports to `expose`, and calls those to `reach`.
pub async fn run(expose: &[u16], reach: &[u16], command: &[String]) -> io::Result<ExitStatus> {
    let (sockets, mut relays) = (Sockets::open(".".as_ref())?, JoinSet::new());
    for &port in reach {
        let (listener, sockets) = (TcpListener::bind(loopback(port)).await?, sockets.clone());
        relays.spawn(relay::forward(relay::tcp(listener), move || {
            sockets.clone().connect(reached(port))
        }));
    }
    for &port in expose {
        let sockets = sockets.clone();
        relays.spawn(async move {
            let dial = || TcpStream::connect(loopback(port));
            let mut pause = POLL;
            // Not every provider has a webhook, so the tries slow down.
            while dial().await.is_err() {
                tokio::time::sleep(pause).await;
                pause = (pause + POLL / 4).min(POLL * 100);
            }
            if let Ok(connections) = sockets.listen(&exposed(port)) {
                relay::forward(connections, dial).await;
            }
        });
    }
    let (program, args) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    Command::new(program).args(args).status().await
}
