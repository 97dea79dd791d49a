//! Runs replicas as child processes, as a Deployment runs pods, behind a balancer that stands in
//! for their Service.

mod balancer;
mod cluster;
mod error;
mod event;
mod fleet;
mod health;
mod listen_ports;
mod node;
mod overview;
mod settings;
mod state_dir;
#[cfg(test)]
mod tests;
mod workload;

use std::net::SocketAddr;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at};
use tokio_util::sync::CancellationToken;

use self::cluster::Connection;
pub use self::error::Error;
pub use self::event::{Event, Leader};
use self::fleet::Fleet;
use self::node::Node;
use self::overview::{Change, Overview};
pub use self::settings::{Cluster, ObjectName, Packages, Settings, Webhooks};
use self::state_dir::StateDir;
pub use self::state_dir::{StateError, default_state_dir};
pub use self::workload::{Context, Replica, Workload};
use crate::process::Group;
use crate::{FileError, control_plane};

/// How often a slow start says what it is waiting for.
const REMINDER_INTERVAL: Duration = Duration::from_secs(10);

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
    let packages = settings.packages.as_ref().filter(|_| private);
    let node = packages
        .map(|it| Node::new(it, &state, client.clone(), &context))
        .transpose()?;
    // The packages stop first, while the API server and the webhooks still take their last writes.
    let until_stopped = async {
        let Some(node) = &node else {
            stop.cancelled().await;
            return Ok(());
        };
        Box::pin(node.run(&group, &|| workload.rbac_manager(&context), stop)).await
    };
    let outcome = tokio::select! {
        biased;
        outcome = until_stopped => outcome,
        error = connection.run() => Err(error),
        error = fleet.run(&group, &command, &changes) => Err(error),
        error = report_changes(overview, inbox, &state, &context, &mut report) => Err(error.into()),
        error = cluster::mount(client.clone(), settings.certificate.as_ref(), &context.tls_dir) => Err(error.into()),
        never = cluster::watch_lease(client, settings.lease.as_ref(), &changes) => match never {},
        never = balancer::serve(listener.map(|(listener, _)| listener), backends) => match never {},
    };

    report(Event::Stopping);
    let withdrawn = state.withdraw_kubeconfig();
    // The replicas go first, because the leader needs the API server to release its Lease.
    fleet.stop(settings.stop_grace).await;
    connection.stop().await;
    outcome.and(withdrawn.map_err(Error::from))
}

/// Starts or connects to the cluster, and runs the workload's `init` on it.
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
            let tunnel = settings
                .packages
                .as_ref()
                .map(|_| node::prepare_api_server(&state.control_plane_dir()));
            Connection::private(state, Vec::from_iter(tunnel.transpose()?)).await?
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
async fn report_changes(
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
