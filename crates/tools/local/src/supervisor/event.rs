//! What the supervisor tells its user.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use super::Replica;
use crate::ports::loopback;
use crate::process::Exit;

/// Something that the user should know. `Display` gives the line for the terminal.
#[derive(Clone, Debug)]
pub enum Event {
    /// The private control plane is starting, in this state folder.
    StartingControlPlane(PathBuf),
    /// The cluster at this URL is being prepared.
    Initializing(String),
    /// This many replicas are starting.
    StartingReplicas(NonZeroUsize),
    /// The start is slow, and waits for this.
    Waiting(String),
    /// The kubeconfig to use.
    Kubeconfig(PathBuf),
    /// A replica runs. Each is announced when all are ready, and again when it is restarted.
    ReplicaStarted { replica: Replica, pid: u32 },
    /// A replica ended, and will be restarted.
    ReplicaExited {
        number: usize,
        pid: u32,
        exit: Exit,
        restart_in: Duration,
    },
    /// The replica with this number has stopped answering, and gets no webhook calls.
    ReplicaSilent(usize),
    /// The replica with this number is ready again.
    ReplicaBack(usize),
    /// The leader is known, or has changed.
    Leader(Leader),
    /// Every replica is ready, and somebody leads.
    Ready,
    /// Everything is being stopped.
    Stopping,
}

/// Who holds the Lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Leader {
    /// One of the supervised replicas.
    Replica { number: usize, pid: u32 },
    /// Somebody else, by their identity.
    Other(String),
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StartingControlPlane(dir) => {
                write!(f, "Starting etcd and the API server in {}", dir.display())
            }
            Self::Initializing(url) => write!(f, "Preparing the cluster at {url}"),
            Self::StartingReplicas(NonZeroUsize::MIN) => write!(f, "Starting 1 replica"),
            Self::StartingReplicas(count) => write!(f, "Starting {count} replicas"),
            Self::Waiting(what) => write!(f, "Still waiting for {what}"),
            Self::Kubeconfig(path) => write!(f, "Kubeconfig: {}", path.display()),
            Self::ReplicaStarted { replica, pid } => write!(
                f,
                "Replica {}: pid {pid}, webhooks {}, probes {}, metrics {}",
                replica.number,
                loopback(replica.webhook_port),
                loopback(replica.probe_port),
                loopback(replica.metrics_port),
            ),
            Self::ReplicaExited {
                number,
                pid,
                exit,
                restart_in,
            } => write!(
                f,
                "Replica {number} (pid {pid}) exited: {exit}; restarting in {restart_in:?}"
            ),
            Self::ReplicaSilent(number) => write!(f, "Replica {number} does not answer"),
            Self::ReplicaBack(number) => write!(f, "Replica {number} is ready again"),
            Self::Leader(Leader::Replica { number, pid }) => {
                write!(f, "Leader: replica {number} (pid {pid})")
            }
            Self::Leader(Leader::Other(identity)) => {
                write!(
                    f,
                    "Leader: {identity:?}, which is not one of these replicas"
                )
            }
            Self::Ready => write!(f, "Ready. Press Ctrl-C to stop."),
            Self::Stopping => write!(f, "Stopping"),
        }
    }
}
