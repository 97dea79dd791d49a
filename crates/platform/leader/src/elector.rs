//! The handle to an election, which runs on a thread of its own so that reconciling cannot starve it.

mod campaign;
mod lease_watch;

use std::time::Duration;
use std::{io, thread};

use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::campaign::{Campaign, Status};
use crate::lease::LeaseClient;
use crate::metrics::LeaseMetrics;
use crate::predecessor::LifeLock;
use crate::{Candidate, Metrics, Term};

/// Added to the longest that a round can take before the elector counts as hung.
const HEARTBEAT_GRACE: Duration = Duration::from_secs(30);

/// Why an elector could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// An empty holder means that a Lease is free.
    #[error("cannot stand for election with an empty identity")]
    EmptyIdentity,
    /// The client configuration is unusable.
    #[error("cannot make a client for the Lease")]
    Client(#[source] Box<kube::Error>),
    /// The operating system refused a thread or a file descriptor.
    #[error("cannot start the elector's thread")]
    Thread(#[source] io::Error),
}

/// Campaigns for a Lease until it is shut down, and hands out a [`Term`] each time it wins.
///
/// Dropping it ends the term and leaves the Lease to expire. [`Elector::shutdown`] releases it.
#[derive(Debug)]
pub struct Elector {
    status: watch::Receiver<Status>,
    resign: CancellationToken,
    longest_round: Duration,
    _abandon: DropGuard,
    _lock: Option<LifeLock>,
}

impl Elector {
    /// Starts to campaign, on connections of its own. The caller needs no runtime, and does not wait for the API server.
    pub fn start(
        config: kube::Config,
        candidate: Candidate,
        metrics: &Metrics,
    ) -> Result<Self, StartError> {
        if candidate.identity.is_empty() {
            return Err(StartError::EmptyIdentity);
        }
        let lock = take_lock(&candidate);
        let predecessor = lock.as_ref().and_then(|lock| lock.predecessor.clone());
        let longest_round = candidate.timings.max_lease_duration() * 2;
        let (resign, abandon) = (CancellationToken::new(), CancellationToken::new());
        let stop = (resign.clone(), abandon.clone());
        let metrics = metrics.of(&candidate.lease);

        // The runtime is built and dropped on its own thread, since the caller may be inside another.
        let (report, started) = std::sync::mpsc::channel();
        let run = move || match prepare(config, candidate, predecessor, metrics) {
            Ok((runtime, campaign, watcher)) => {
                _ = report.send(Ok(campaign.status()));
                runtime.block_on(
                    stop.1
                        .run_until_cancelled(campaign.run(watcher.api(), &stop.0)),
                );
            }
            Err(error) => _ = report.send(Err(error)),
        };
        thread::Builder::new()
            .name("elector".into())
            .spawn(run)
            .map_err(StartError::Thread)?;
        let status = started
            .recv()
            .map_err(|gone| StartError::Thread(io::Error::other(gone)))??;
        Ok(Self {
            status,
            resign,
            longest_round,
            _abandon: abandon.drop_guard(),
            _lock: lock,
        })
    }

    /// Waits until this process leads, and returns the live term. `None` once the elector has stopped.
    pub async fn next_term(&self) -> Option<Term> {
        let mut status = self.status.clone();
        let leading = status.wait_for(|status| status.term.as_ref().is_some_and(Term::is_live));
        leading.await.ok()?.term.clone()
    }

    /// The live term, if this process leads.
    pub fn term(&self) -> Option<Term> {
        self.status.borrow().term.clone().filter(Term::is_live)
    }

    /// The identity in the Lease when it was last seen. It is for display: only a [`Term`] gives a right to write.
    pub fn holder(&self) -> Option<String> {
        self.status.borrow().holder.clone()
    }

    /// For a liveness probe: false if the elector has died or hung. An absent API server does not make
    /// it false, and neither does a shutdown.
    pub fn is_alive(&self) -> bool {
        let running = self.status.has_changed().is_ok();
        let beating =
            self.status.borrow().heartbeat.elapsed() < self.longest_round + HEARTBEAT_GRACE;
        self.resign.is_cancelled() || (running && beating)
    }

    /// Ends the term, waits for its writes in flight, and releases the Lease.
    ///
    /// Each of the last two steps gets 10 s. If either fails, the Lease is left to expire.
    pub async fn shutdown(&self) {
        self.resign.cancel();
        let mut status = self.status.clone();
        while status.changed().await.is_ok() {}
    }
}

impl Drop for Elector {
    fn drop(&mut self) {
        // The lock is about to be freed, which tells a successor that the term is over.
        if let Some(term) = self.term() {
            term.end();
        }
    }
}

/// Makes the runtime, and on it the campaign and a second client for the watch.
fn prepare(
    config: kube::Config,
    candidate: Candidate,
    predecessor: Option<String>,
    metrics: LeaseMetrics,
) -> Result<(tokio::runtime::Runtime, Campaign, LeaseClient), StartError> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(StartError::Thread)?;
    let _context = runtime.enter();
    let connect = |config| {
        LeaseClient::new(config, &candidate.namespace, &candidate.lease)
            .map_err(|error| StartError::Client(error.into()))
    };
    let (client, watcher) = (connect(config.clone())?, connect(config)?);
    Ok((
        runtime,
        Campaign::new(client, candidate, predecessor, metrics),
        watcher,
    ))
}

/// The lock only shortens a failover, so a process that cannot have it still stands.
fn take_lock(candidate: &Candidate) -> Option<LifeLock> {
    let path = candidate.lock_file.as_ref()?;
    LifeLock::take(path, &candidate.identity)
        .inspect_err(|error| {
            tracing::warn!(?path, %error, "Cannot take the lock file; after a crash, the Lease will have to expire");
        })
        .ok()
}
