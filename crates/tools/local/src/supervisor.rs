//! Runs replicas as child processes, as a Deployment runs pods, behind a balancer that stands in
//! for their Service.

mod balancer;
mod cluster;
mod event;
mod fleet;
mod health;
mod overview;
mod state_dir;
#[cfg(test)]
mod tests;

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at};
use tokio_util::sync::CancellationToken;

use self::cluster::Connection;
pub use self::event::{Event, Leader};
use self::fleet::Fleet;
use self::overview::{Change, Overview};
use self::state_dir::StateDir;
pub use self::state_dir::{StateError, default_state_dir};
use crate::process::{Exit, Group, SpawnError};
use crate::{FileError, control_plane, ports};

/// How often a slow start says what it is waiting for.
const REMINDER_INTERVAL: Duration = Duration::from_secs(10);

/// What to supervise.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where data, keys and logs are kept.
    pub state_dir: PathBuf,
    /// How many replicas to run.
    pub replicas: NonZeroUsize,
    /// What they run against.
    pub cluster: Cluster,
    /// Where the balancer listens.
    pub webhooks: Webhooks,
    /// The first replica's port for metrics; the others count up from it. `None` picks free ports.
    pub metrics_port: Option<u16>,
    /// The same for probes.
    pub probe_port: Option<u16>,
    /// The Lease that says who leads, or `None` if the replicas elect nobody. Its holder's identity
    /// ends in `_<process id>`.
    pub lease: Option<ObjectName>,
    /// The TLS Secret whose pair is kept in [`Context::tls_dir`], as a kubelet would mount it.
    pub certificate: Option<ObjectName>,
    /// How long a replica may take to stop before it is killed.
    pub stop_grace: Duration,
}

/// What the replicas run against.
#[derive(Clone, Debug)]
pub enum Cluster {
    /// A control plane of their own, in the state folder.
    Private,
    /// The current context of a kubeconfig.
    Existing {
        /// The file.
        kubeconfig: PathBuf,
    },
}

/// Where the balancer listens.
#[derive(Clone, Copy, Debug)]
pub enum Webhooks {
    /// There is no balancer.
    Off,
    /// On a free loopback port.
    AnyPort,
    /// On this address.
    At(SocketAddr),
}

/// Names an object in the cluster.
#[derive(Clone, Debug)]
pub struct ObjectName {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// The program that is supervised.
pub trait Workload {
    /// Prepares the cluster, once, before any replica starts.
    fn init(
        &self,
        context: &Context,
    ) -> impl Future<Output = Result<(), Box<dyn std::error::Error + Send + Sync>>>;

    /// The command that runs a replica, which must answer `GET /readyz` on its probe port.
    fn command(&self, context: &Context, replica: &Replica) -> Command;
}

/// What all replicas share.
#[derive(Clone, Debug)]
pub struct Context {
    /// The cluster's kubeconfig, as an absolute path.
    pub kubeconfig: PathBuf,
    /// The same, loaded.
    pub config: kube::Config,
    /// The private folder that holds the replicas' `tls.crt` and `tls.key`.
    pub tls_dir: PathBuf,
    /// Where the balancer listens.
    pub webhook_address: Option<SocketAddr>,
}

/// What is one replica's own. It stays the same when the replica is restarted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replica {
    /// Counted from 1.
    pub number: usize,
    /// A private folder: what an `emptyDir` is to a pod.
    pub dir: PathBuf,
    /// The loopback port for webhooks.
    pub webhook_port: u16,
    /// The loopback port for metrics.
    pub metrics_port: u16,
    /// The loopback port for probes.
    pub probe_port: u16,
}

/// Why the supervisor ended.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The state folder is held, or is not ours.
    #[error(transparent)]
    State(#[from] StateError),
    /// A file could not be used.
    #[error(transparent)]
    File(#[from] FileError),
    /// A port cannot be listened on.
    #[error("cannot serve {purpose} on {address}; stop what uses that port, or choose another")]
    Port {
        /// What it was wanted for.
        purpose: &'static str,
        /// The address.
        address: SocketAddr,
        /// The cause.
        source: io::Error,
    },
    /// Counting up from the first replica's port leaves the range of ports.
    #[error("the replicas' {0} ports count up from {1} and would pass 65535; choose a lower one")]
    PortRange(&'static str, u16),
    /// The private control plane did not start, or stopped.
    #[error(transparent)]
    ControlPlane(#[from] control_plane::Error),
    /// The given kubeconfig is of no use.
    #[error("cannot use the kubeconfig {}", .0.display())]
    Kubeconfig(PathBuf, #[source] Box<dyn std::error::Error + Send + Sync>),
    /// [`Workload::init`] failed.
    #[error("cannot prepare the cluster")]
    Init(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// A replica could not be started.
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    /// A replica ended before it was ever ready, so restarting it would not help.
    #[error("replica {0} ended while starting: {1:#}")]
    ReplicaFailed(usize, Exit),
    /// Signals cannot be received.
    #[error("cannot listen for signals")]
    Signals(#[source] io::Error),
}

/// Supervises replicas until SIGINT or SIGTERM, then stops everything in order. A second signal
/// kills what is left.
pub async fn run(
    settings: Settings,
    workload: &impl Workload,
    report: impl FnMut(Event),
) -> Result<(), Error> {
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Signals)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let stop = CancellationToken::new();
    let second_signal = async {
        for _ in 0..2 {
            tokio::select! {
                _ = interrupt.recv() => stop.cancel(),
                _ = terminate.recv() => stop.cancel(),
            }
        }
    };
    tokio::select! {
        outcome = Box::pin(run_until(&stop, settings, workload, report)) => outcome,
        () = second_signal => Ok(()),
    }
}

async fn run_until(
    stop: &CancellationToken,
    settings: Settings,
    workload: &impl Workload,
    mut report: impl FnMut(Event),
) -> Result<(), Error> {
    // What a user can get wrong is found before anything slow is done.
    let private = matches!(settings.cluster, Cluster::Private);
    if private {
        control_plane::check_programs()?;
    }
    let state = StateDir::open(&settings.state_dir, private)?;
    let listener = balancer::bind(settings.webhooks).await?;
    let replicas = fleet::plan(&settings, &state)?;
    let group = Group::new(state.ready_file().as_deref())?;

    let webhook_address = listener.as_ref().map(|(_, address)| *address);
    let prepared = prepare(&settings, &state, webhook_address, workload, &mut report);
    let Some(prepared) = stop.run_until_cancelled(prepared).await else {
        return Ok(());
    };
    let (mut connection, context) = prepared?;

    report(Event::StartingReplicas(settings.replicas));
    let mut fleet = Fleet::new(replicas, &state);
    let (changes, inbox) = mpsc::unbounded_channel();
    let overview = Overview::new(settings.replicas.get(), settings.lease.is_some());
    let (client, backends) = (connection.client.clone(), fleet.backends());
    let command = |replica: &Replica| workload.command(&context, replica);
    let outcome = tokio::select! {
        biased;
        () = stop.cancelled() => Ok(()),
        error = connection.keep() => Err(error),
        error = fleet.keep(&group, &command, &changes) => Err(error),
        error = narrate(overview, inbox, &state, &context, &mut report) => Err(error.into()),
        error = cluster::mount(client.clone(), settings.certificate.as_ref(), &context.tls_dir) => Err(error.into()),
        never = cluster::follow_lease(client, settings.lease.as_ref(), &changes) => match never {},
        never = balancer::serve(listener.map(|(listener, _)| listener), backends) => match never {},
    };

    report(Event::Stopping);
    let withdrawn = state.withdraw_kubeconfig();
    // The replicas go first, because the leader needs the API server to release its Lease.
    fleet.stop(settings.stop_grace).await;
    connection.stop().await;
    outcome.and(withdrawn.map_err(Error::from))
}

/// Does what comes before the replicas.
async fn prepare(
    settings: &Settings,
    state: &StateDir,
    webhook_address: Option<SocketAddr>,
    workload: &impl Workload,
    report: &mut impl FnMut(Event),
) -> Result<(Connection, Context), Error> {
    let connection = match &settings.cluster {
        Cluster::Private => {
            report(Event::StartingControlPlane(state.path().to_owned()));
            Connection::private(state).await?
        }
        Cluster::Existing { kubeconfig } => Connection::existing(kubeconfig).await?,
    };
    let context = Context {
        kubeconfig: connection.kubeconfig.clone(),
        config: connection.config.clone(),
        tls_dir: state.tls_dir()?,
        webhook_address,
    };
    report(Event::Initializing(context.config.cluster_url.to_string()));
    workload.init(&context).await.map_err(Error::Init)?;
    Ok((connection, context))
}

/// Turns changes into events, and publishes the kubeconfig when all is ready.
async fn narrate(
    mut overview: Overview,
    mut changes: mpsc::UnboundedReceiver<Change>,
    state: &StateDir,
    context: &Context,
    report: &mut impl FnMut(Event),
) -> FileError {
    let mut reminder = interval_at(Instant::now() + REMINDER_INTERVAL, REMINDER_INTERVAL);
    loop {
        let events = tokio::select! {
            Some(change) = changes.recv() => overview.apply(change),
            _ = reminder.tick() => Vec::from_iter(overview.awaited(&state.log_dir())),
        };
        if matches!(events.last(), Some(Event::Ready)) {
            match state.publish_kubeconfig(&context.kubeconfig) {
                Ok(path) => report(Event::Kubeconfig(path)),
                Err(error) => return error,
            }
        }
        events.into_iter().for_each(&mut *report);
    }
}

fn free_port(purpose: &'static str) -> Result<u16, Error> {
    ports::pick().map_err(|source| Error::Port {
        purpose,
        address: ports::loopback(0),
        source,
    })
}
