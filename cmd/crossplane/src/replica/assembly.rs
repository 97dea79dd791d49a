//! What every replica is built from, whatever it runs: tasks, probes and metrics.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use crossplane_leader::Term;
use crossplane_runtime::probes::{Checks, Health, Heartbeat};
use crossplane_webhooks::Server;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;

use super::leadership::Leadership;
use super::lifecycle::{Replica, Tasks};
use super::listeners::Listeners;
use super::monitoring;
use crate::version::{UPSTREAM_VERSION, VERSION};

/// A runtime that has run no task for this long is hung, not busy.
const HUNG_AFTER: Duration = Duration::from_mins(1);

/// A replica that is being put together.
pub struct Assembly {
    replica: Replica,
    pub registry: Registry,
    /// Neither probe depends on leading, nor on the API server.
    health: Health,
}

impl Assembly {
    pub fn new() -> Self {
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

    pub fn spawn(&mut self, name: &'static str, task: impl Future + Send + 'static) {
        self.replica.tasks.spawn(name, task);
    }

    /// Calls `lead` at the start of each term.
    pub fn leading(
        mut self,
        leadership: Leadership,
        lead: impl Fn(&Term) + Send + 'static,
    ) -> Self {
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

    pub fn serving(mut self, server: Server) -> Self {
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
            readiness: self
                .health
                .readiness
                .with("webhook", move || readiness.check()),
        };
        self
    }

    pub fn finish(mut self, listeners: Listeners) -> Result<Replica> {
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

/// A check that passes until `token` is cancelled.
fn until(token: &CancellationToken, reason: &'static str) -> impl Fn() -> Result<()> + use<> {
    let token = token.clone();
    move || {
        ensure!(!token.is_cancelled(), reason);
        Ok(())
    }
}
