//! What every replica has, whatever it runs: tasks, probes, metrics and an orderly end.

pub mod core;
mod deployment;
mod leadership;
mod listeners;
mod monitoring;
pub mod rbac;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use crossplane_leader::Term;
use crossplane_runtime::probes::{Checks, Health, Heartbeat};
use crossplane_webhooks::Server;
use futures::FutureExt;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::info;

use self::leadership::Leadership;
use self::listeners::Listeners;
use crate::{UPSTREAM_VERSION, VERSION};

/// A runtime that has run no task for this long is hung, not busy.
const HUNG_AFTER: Duration = Duration::from_mins(1);

/// Runs until SIGTERM or SIGINT, or until one of its tasks dies, and then leaves in order.
pub async fn run(start: impl Future<Output = Result<Replica>>) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot listen for signals")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for signals")?;
    let mut signalled = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };

    let mut replica = start.await?;
    let outcome = tokio::select! {
        () = signalled() => Ok(()),
        Some(task) = replica.tasks.0.join_next() => {
            replica.broken.cancel();
            Err(anyhow!("the task for {} has died", task?))
        }
    };
    info!("Shutting down");
    tokio::select! {
        () = replica.leave() => info!("Stopped"),
        () = signalled() => info!("Stopped at once, on a second signal"),
    }
    outcome
}

/// A replica that has started everything, without waiting for the API server.
pub struct Replica {
    leadership: Option<Arc<Leadership>>,
    tasks: Tasks,
    /// Cancelled when a task has died.
    broken: CancellationToken,
    /// Cancelled when traffic should go elsewhere.
    draining: CancellationToken,
    /// Cancelled when its webhook server answers no call any more.
    drained: Option<CancellationToken>,
}

/// A replica that is being put together.
struct Assembly {
    replica: Replica,
    registry: Registry,
    /// Neither probe depends on leading, nor on the API server.
    health: Health,
}

/// The tasks without which a replica is of no use. Each yields its name if it ends.
#[derive(Default)]
struct Tasks(JoinSet<&'static str>);

impl Tasks {
    fn spawn(&mut self, name: &'static str, task: impl Future + Send + 'static) {
        // The panic has been logged by then.
        self.0.spawn(
            std::panic::AssertUnwindSafe(task)
                .catch_unwind()
                .map(move |_| name),
        );
    }
}

impl Assembly {
    fn new() -> Self {
        let mut replica = Replica {
            leadership: None,
            tasks: Tasks::default(),
            broken: CancellationToken::new(),
            draining: CancellationToken::new(),
            drained: None,
        };
        let mut registry = Registry::default();
        crossplane_runtime::probes::register_build(&mut registry, VERSION, UPSTREAM_VERSION);
        crossplane_runtime::probes::register_process(&mut registry);

        let heartbeat = Heartbeat::new(HUNG_AFTER);
        replica
            .tasks
            .spawn("the heartbeat", heartbeat.clone().beat());
        let health = Health {
            liveness: Checks::default()
                .with("runtime", move || heartbeat.check())
                .with("tasks", until(&replica.broken, "a task has died")),
            readiness: Checks::default().with(
                "shutdown",
                until(&replica.draining, "the replica is shutting down"),
            ),
        };
        Self {
            replica,
            registry,
            health,
        }
    }

    fn spawn(&mut self, name: &'static str, task: impl Future + Send + 'static) {
        self.replica.tasks.spawn(name, task);
    }

    /// Calls `lead` at the start of each term.
    fn leading(mut self, leadership: Leadership, lead: impl Fn(&Term) + Send + 'static) -> Self {
        let leadership = Arc::new(leadership);
        self.replica.leadership = Some(Arc::clone(&leadership));
        let checked = Arc::clone(&leadership);
        self.spawn(
            "leadership",
            async move { leadership.each_term(lead).await },
        );
        self.health.liveness = self
            .health
            .liveness
            .with("elector", move || checked.check());
        self
    }

    fn serving(mut self, server: Server) -> Self {
        let drained = self
            .replica
            .drained
            .insert(CancellationToken::new())
            .clone();
        let (readiness, done) = (server.readiness(), drained.clone().drop_guard());
        let serving = server.run(self.replica.draining.clone().cancelled_owned());
        self.spawn("webhooks", async move {
            let _done = done;
            serving.await;
        });
        self.health = Health {
            liveness: self
                .health
                .liveness
                .with("webhook", until(&drained, "the webhook server has stopped")),
            readiness: self.health.readiness.with("webhook", move || {
                readiness.check().map_err(|why| why.to_string())
            }),
        };
        self
    }

    fn finish(mut self, listeners: Listeners) -> Result<Replica> {
        let monitoring = monitoring::serve(
            listeners.probes,
            self.health,
            listeners.metrics,
            self.registry,
        )?;
        self.replica.tasks.spawn("probes and metrics", monitoring);
        Ok(self.replica)
    }
}

impl Replica {
    /// The Lease goes first, so that a successor need not wait for the webhooks to drain.
    async fn leave(&self) {
        if let Some(leadership) = &self.leadership {
            leadership.resign().await;
        }
        self.draining.cancel();
        if let Some(drained) = &self.drained {
            drained.cancelled().await;
        }
    }
}

/// A check that passes until `token` is cancelled.
fn until(
    token: &CancellationToken,
    reason: &'static str,
) -> impl Fn() -> Result<(), String> + use<> {
    let token = token.clone();
    move || {
        if token.is_cancelled() {
            Err(reason.to_owned())
        } else {
            Ok(())
        }
    }
}
