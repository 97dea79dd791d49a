//! The loop that wins, keeps and gives up the Lease: observe, decide, apply.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::lease_watch;
use crate::adaptive_duration::AdaptiveDuration;
use crate::lease::{Error, LeaseClient};
use crate::metrics::LeaseMetrics;
use crate::observed_lease::{Move, ObservedLease, Viewer};
use crate::{Candidate, Term};

/// What each step of a shutdown gets. Both fit into a pod's default grace period of 30 s, with time to drain.
const SHUTDOWN_STEP: Duration = Duration::from_secs(10);

/// How often a release is tried, so that an API server that refuses outright does not hold up the exit.
const RELEASE_ATTEMPTS: u32 = 5;

/// What the campaign publishes. The channel closes when the campaign is over, however that came about.
#[derive(Debug)]
pub(super) struct Status {
    /// The latest term, which may have ended.
    pub(super) term: Option<Term>,
    pub(super) holder: Option<String>,
    pub(super) heartbeat: Instant,
}

pub(super) struct Campaign {
    client: LeaseClient,
    candidate: Candidate,
    predecessor: Option<String>,
    metrics: LeaseMetrics,
    status: watch::Sender<Status>,
    adaptive: AdaptiveDuration,
    seen: Option<ObservedLease>,
    /// Whether `seen` is the answer to our last request, a write, so that the next needs no read first.
    just_wrote: bool,
    /// Whether a claim has been sent since the Lease was last seen to be another's.
    may_hold: bool,
    /// The current term, until it is found to have ended.
    term: Option<Term>,
    /// The latest deadline of any term of this process.
    granted: Option<Instant>,
    /// Until when a free Lease is left to standbys whose caches are warmer.
    defer_until: Instant,
    /// The failure that was last logged, while it lasts.
    logged_failure: Option<String>,
}

impl Campaign {
    pub fn new(
        client: LeaseClient,
        candidate: Candidate,
        predecessor: Option<String>,
        metrics: LeaseMetrics,
    ) -> Self {
        let now = Instant::now();
        Self {
            client,
            adaptive: AdaptiveDuration::new(candidate.timings, now),
            candidate,
            predecessor,
            metrics,
            status: watch::Sender::new(Status {
                term: None,
                holder: None,
                heartbeat: now,
            }),
            seen: None,
            just_wrote: false,
            may_hold: false,
            term: None,
            granted: None,
            defer_until: now,
            logged_failure: None,
        }
    }

    pub fn status(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    /// Campaigns until `resign` is cancelled, and then resigns. A request in flight is not waited for.
    pub async fn run(mut self, watched: Api<Lease>, resign: &CancellationToken) {
        let (changed, candidate) = (Notify::new(), self.candidate.clone());
        let reporting = report_terms(self.status(), self.metrics.clone());
        tokio::select! {
            biased;
            () = resign.cancelled() => {}
            () = reporting => {}
            () = self.stand(&changed) => {}
            () = lease_watch::notify_on_change(watched, &candidate, &changed) => {}
        }
        self.resign().await;
    }

    async fn stand(&mut self, changed: &Notify) {
        loop {
            self.status
                .send_modify(|status| status.heartbeat = Instant::now());
            let next = match self.round().await {
                Ok(next) => {
                    if self.logged_failure.take().is_some() {
                        info!("The Lease can be reached again");
                    }
                    next
                }
                Err(error) => Instant::now() + self.recover_from(&error),
            };
            _ = timeout_at(next, changed.notified()).await;
        }
    }

    /// Looks at the Lease, makes one move, and says when the next is due.
    async fn round(&mut self) -> Result<Instant, Error> {
        let just_wrote = std::mem::take(&mut self.just_wrote);
        let seen = match self.seen.clone() {
            Some(seen) if just_wrote => seen,
            _ => self.read().await?,
        };
        self.learn_from_term();
        let viewer = Viewer {
            identity: &self.candidate.identity,
            leading: self.term.is_some(),
            predecessor: self.predecessor.as_deref(),
        };
        let now = Instant::now();
        let next_poll = now + self.candidate.timings.poll_interval();
        match seen.decide(viewer, now) {
            Move::Wait(expiry) => Ok(expiry.min(next_poll)),
            Move::Claim if now < self.defer_until => Ok(self.defer_until),
            Move::Claim => self.claim(&seen).await,
            Move::Release => {
                self.release(&seen).await?;
                info!(
                    holder = seen.holder(),
                    "Released the Lease of this pod's previous process, which is dead"
                );
                self.defer_until = Instant::now() + self.candidate.timings.poll_interval();
                Ok(self.defer_until)
            }
        }
    }

    /// Lengthens the Lease if the current term's writes were slow, or if the term was lost.
    fn learn_from_term(&mut self) {
        if let Some(term) = &self.term {
            self.adaptive
                .note_write(term.take_slowest_write(), Instant::now());
        }
        if self.term.take_if(|term| !term.is_live()).is_some() {
            self.adaptive.note_lost_term(Instant::now());
        }
    }

    async fn read(&mut self) -> Result<ObservedLease, Error> {
        let lease = with_timeout(&mut self.adaptive, self.client.read()).await?;
        let seen = self.see(lease);
        if seen.deposes(&self.candidate.identity) {
            self.may_hold = false;
            if let Some(term) = &self.term {
                term.end();
            }
        }
        Ok(seen)
    }

    async fn claim(&mut self, seen: &ObservedLease) -> Result<Instant, Error> {
        let sent = Instant::now();
        let bid = self.adaptive.bid(self.granted, sent);
        self.may_hold = true;
        let claim = self
            .client
            .claim(seen.lease(), &self.candidate.identity, bid.duration);
        let lease = with_timeout(&mut self.adaptive, claim).await?;
        self.see(Some(lease));
        self.just_wrote = true;
        self.granted = Some(bid.deadline);

        if !self
            .term
            .as_ref()
            .is_some_and(|term| term.extend(bid.deadline))
        {
            self.learn_from_term();
            // An answer that arrives after a freeze may grant a deadline that has already passed.
            let term = Term::new(
                Some(bid.deadline),
                self.candidate.timings.margin(),
                self.metrics.writes_fenced.clone(),
            );
            if term.is_live() {
                self.term = Some(term.clone());
                self.status.send_modify(|status| status.term = Some(term));
            }
        }
        Ok(sent + self.candidate.timings.renew_interval())
    }

    async fn release(&mut self, seen: &ObservedLease) -> Result<(), Error> {
        match seen.lease() {
            Some(lease) => with_timeout(&mut self.adaptive, self.client.release(lease)).await,
            None => Ok(()),
        }
    }

    fn see(&mut self, lease: Option<Lease>) -> ObservedLease {
        let usual = self.candidate.timings.lease_duration();
        let seen = ObservedLease::new(self.seen.as_ref(), lease, usual, Instant::now());
        self.metrics
            .lease_seconds
            .set(i64::try_from(seen.duration().as_secs()).unwrap_or(i64::MAX));
        if self.seen.as_ref().and_then(ObservedLease::holder) != seen.holder() {
            info!(
                lease = self.candidate.lease,
                holder = seen.holder().unwrap_or_default(),
                "The Lease changed hands"
            );
            self.status
                .send_modify(|status| status.holder = seen.holder().map(str::to_owned));
        }
        self.seen.insert(seen).clone()
    }

    /// Says how long to pause after `error`.
    fn recover_from(&mut self, error: &Error) -> Duration {
        let interval = self.candidate.timings.renew_interval();
        let pause = match error {
            // Somebody wrote first, which is no fault. The pause only keeps a contest from spinning.
            Error::Outdated => return interval / 50,
            Error::Unanswered(_) => Duration::ZERO,
            Error::Read(_) | Error::Write(_) if self.term.as_ref().is_some_and(Term::is_live) => {
                interval / 4
            }
            Error::Read(_) | Error::Write(_) => interval,
        };
        self.client.reconnect();
        let message = error.to_string();
        if self.logged_failure.as_ref() != Some(&message) {
            let error: &dyn std::error::Error = error;
            warn!(
                lease = self.candidate.lease,
                error, "A request for the Lease failed; retrying"
            );
            self.logged_failure = Some(message);
        }
        pause
    }

    async fn resign(&mut self) {
        self.end_term();
        if !self.may_hold {
            return;
        }
        // The latest term is the only one to wait for: those before it have either passed their deadlines
        // or been ended by hand.
        let latest = self.status.borrow().term.clone();
        if let Some(term) = latest
            && timeout(SHUTDOWN_STEP, term.settled()).await.is_err()
        {
            warn!("Writes are still in flight, so the Lease is left to expire");
        } else if timeout(SHUTDOWN_STEP, self.release_own()).await != Ok(true) {
            warn!("Cannot release the Lease, so it is left to expire");
        }
    }

    /// Reads before it writes, since a renewal may have been stored whose answer never came.
    async fn release_own(&mut self) -> bool {
        for _ in 0..RELEASE_ATTEMPTS {
            let attempt = async {
                let seen = self.read().await?;
                if seen.holder() == Some(&self.candidate.identity) {
                    self.release(&seen).await?;
                    info!(lease = self.candidate.lease, "Released the Lease");
                }
                Ok(())
            };
            match attempt.await {
                Ok(()) => return true,
                Err(error) => sleep(self.recover_from(&error) / 4).await,
            }
        }
        false
    }

    fn end_term(&mut self) {
        if let Some(term) = self.term.take() {
            term.end();
        }
        self.metrics.leading.set(0);
    }
}

impl Drop for Campaign {
    /// No term outlives its campaign, even one that panicked.
    fn drop(&mut self) {
        self.end_term();
    }
}

/// Runs `request` under the current timeout, and records how long it took.
async fn with_timeout<T>(
    adaptive: &mut AdaptiveDuration,
    request: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let sent = Instant::now();
    let request_timeout = adaptive.request_timeout(sent);
    let answer = timeout(request_timeout, request).await;
    // Any time beyond that was spent frozen, and says nothing about the API server.
    adaptive.note_request(sent.elapsed().min(request_timeout), Instant::now());
    answer.unwrap_or(Err(Error::Unanswered(request_timeout)))
}

/// Logs and counts terms as they begin and end, which may be in the middle of a request.
async fn report_terms(mut status: watch::Receiver<Status>, metrics: LeaseMetrics) {
    while status.changed().await.is_ok() {
        let Some(term) = status
            .borrow_and_update()
            .term
            .clone()
            .filter(Term::is_live)
        else {
            continue;
        };
        info!("This replica now leads");
        metrics.leading.set(1);
        term.ended().await;
        warn!("This replica's term has ended; it stands by and campaigns again");
        metrics.leading.set(0);
        metrics.terms_lost.inc();
    }
}
