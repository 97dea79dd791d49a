//! One replica: webhooks, probes, metrics and warm caches always, and controllers while it leads.

mod deployment;
mod leadership;
mod listeners;
mod monitoring;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use crossplane_cluster::{Caches, Reader, connect};
use crossplane_controllers::Controllers;
use crossplane_probes::{Checks, Health, Heartbeat};
use crossplane_webhooks::{Certificates, Server};
use futures::FutureExt;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::info;

use self::leadership::Leadership;
use self::listeners::Listeners;
use crate::cli::StartFlags;
use crate::{UPSTREAM_VERSION, VERSION, kubeconfig};

/// A runtime that has run no task for this long is hung, not busy.
const HUNG_AFTER: Duration = Duration::from_mins(1);

/// Runs until SIGTERM or SIGINT, or until one of its tasks dies, and then leaves in order.
pub async fn run(flags: &StartFlags) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot listen for signals")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for signals")?;
    let mut signalled = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };

    let mut replica = Replica::start(flags).await?;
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

struct Replica {
    leadership: Arc<Leadership>,
    tasks: Tasks,
    /// Cancelled when a task has died.
    broken: CancellationToken,
    /// Cancelled when traffic should go elsewhere.
    draining: CancellationToken,
    /// Cancelled when no webhook call is being answered any more.
    drained: CancellationToken,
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

impl Replica {
    /// Starts everything, without waiting for the API server.
    async fn start(flags: &StartFlags) -> Result<Self> {
        let config = kubeconfig::load(flags.installation.kubeconfig.as_deref()).await?;
        let listeners = Listeners::bind(&flags.ports, flags.installation.enable_webhooks).await?;
        info!(version = VERSION, "Listening: {}", listeners.describe()?);

        let mut registry = Registry::default();
        crossplane_probes::register_build(&mut registry, VERSION, UPSTREAM_VERSION);
        crossplane_probes::register_process(&mut registry);
        let metrics = crossplane_cluster::Metrics::register(&mut registry);
        // Each has connections of its own, so that a burst of reconciles delays no review.
        let (for_controllers, for_reviews) =
            (connect(&config, &metrics)?, connect(&config, &metrics)?);

        let mut replica = Self {
            leadership: Arc::new(Leadership::start(config, flags, &mut registry)?),
            tasks: Tasks::default(),
            broken: CancellationToken::new(),
            draining: CancellationToken::new(),
            drained: CancellationToken::new(),
        };
        if let Some(name) = &flags.deployment {
            let watch = deployment::Watch::new(flags.replicas(), &mut registry);
            let namespace = flags.installation.namespace.clone();
            replica.tasks.spawn(
                "the Deployment",
                watch.run(for_controllers.clone(), namespace, name.clone()),
            );
        }
        replica.start_controllers(flags, for_controllers, metrics);

        let mut health = replica.health();
        match listeners.webhooks.zip(flags.tls_server_certs_dir.clone()) {
            Some((listener, folder)) => {
                let metrics = crossplane_webhooks::Metrics::register(&mut registry);
                let certificates = Certificates::new(&metrics);
                replica
                    .tasks
                    .spawn("certificates", certificates.clone().follow(folder));
                let admission = &flags.replica.admission;
                let routes = crossplane_webhooks::routes(for_reviews, admission.options());
                let server = Server::new(
                    listener,
                    certificates,
                    routes,
                    admission.settings(),
                    metrics,
                );
                health = replica.start_webhooks(server, health);
            }
            None => replica.drained.cancel(),
        }
        let monitoring = monitoring::serve(listeners.probes, health, listeners.metrics, registry)?;
        replica.tasks.spawn("probes and metrics", monitoring);
        Ok(replica)
    }

    fn start_controllers(
        &mut self,
        flags: &StartFlags,
        client: kube::Client,
        metrics: crossplane_cluster::Metrics,
    ) {
        let reconciling = &flags.replica.reconciling;
        let caches = Caches::new(Reader::new(client.clone()), reconciling.watch_timeout);
        let controllers = Controllers::new(client, caches, reconciling.settings(), metrics);
        let (leadership, warm) = (Arc::clone(&self.leadership), controllers.clone());
        self.tasks
            .spawn("caches", async move { warm.keep_warm().await });
        self.tasks.spawn("leadership", async move {
            leadership.each_term(|term| controllers.lead(term)).await
        });
    }

    fn start_webhooks(&mut self, server: Server, health: Health) -> Health {
        let (readiness, done) = (server.readiness(), self.drained.clone().drop_guard());
        let serving = server.run(self.draining.clone().cancelled_owned());
        self.tasks.spawn("webhooks", async move {
            let _done = done;
            serving.await;
        });
        Health {
            liveness: health.liveness.with(
                "webhook",
                until(&self.drained, "the webhook server has stopped"),
            ),
            readiness: health.readiness.with("webhook", move || {
                readiness.check().map_err(|why| why.to_string())
            }),
        }
    }

    /// Neither probe depends on leading, nor on the API server.
    fn health(&mut self) -> Health {
        let (heartbeat, leadership) = (Heartbeat::new(HUNG_AFTER), Arc::clone(&self.leadership));
        self.tasks.spawn("the heartbeat", heartbeat.clone().beat());
        Health {
            liveness: Checks::default()
                .with("runtime", move || heartbeat.check())
                .with("elector", move || leadership.check())
                .with("tasks", until(&self.broken, "a task has died")),
            readiness: Checks::default().with(
                "shutdown",
                until(&self.draining, "the replica is shutting down"),
            ),
        }
    }

    /// The Lease goes first, so that a successor need not wait for the webhooks to drain.
    async fn leave(&self) {
        self.leadership.resign().await;
        self.draining.cancel();
        self.drained.cancelled().await;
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
