//! A replica's run from its start to its orderly end.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::leadership::Leadership;

/// Runs until SIGTERM or SIGINT, or until one of its tasks dies, and then shuts down in order.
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
        () = replica.shut_down() => info!("Stopped"),
        () = signalled() => info!("Stopped at once, on a second signal"),
    }
    outcome
}

/// A replica that has started everything, without waiting for the API server.
pub struct Replica {
    pub(super) leadership: Option<Arc<Leadership>>,
    pub(super) tasks: Tasks,
    /// Cancelled when a task has died.
    pub(super) broken: CancellationToken,
    /// Cancelled when traffic should go elsewhere.
    pub(super) draining: CancellationToken,
    /// Cancelled when the webhook server has answered its last call.
    pub(super) drained: Option<CancellationToken>,
}

impl Replica {
    /// The Lease goes first, so that a successor need not wait for the webhooks to drain.
    async fn shut_down(&self) {
        if let Some(leadership) = &self.leadership {
            leadership.resign().await;
        }
        self.draining.cancel();
        if let Some(drained) = &self.drained {
            drained.cancelled().await;
        }
    }
}

/// The tasks without which a replica is of no use. Each yields its name if it ends.
#[derive(Default)]
pub(super) struct Tasks(JoinSet<&'static str>);

impl Tasks {
    pub fn spawn(&mut self, name: &'static str, task: impl Future + Send + 'static) {
        // The panic has been logged by then.
        self.0.spawn(
            std::panic::AssertUnwindSafe(task)
                .catch_unwind()
                .map(move |_| name),
        );
    }
}
