//! One unbroken spell of leadership.

mod fence;
mod outside;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

pub use fence::is_fenced;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// One unbroken spell of leadership. Clones share it.
///
/// A term ends at its deadline, which each acknowledged renewal moves on, or earlier if it is told to.
/// A term reads the clock itself, so it ends on time even if the elector is stuck. An ended term is
/// never resumed.
#[derive(Clone, Debug)]
pub struct Term(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    /// `None` without an election. The clock is read under this lock, so that no extension can follow
    /// a finding that the deadline has passed.
    deadline: Mutex<Option<Instant>>,
    margin: Duration,
    ended: CancellationToken,
    /// The writes that the API server may yet carry out.
    writes: TaskTracker,
    slowest_write: Mutex<Duration>,
    writes_fenced: Counter,
}

impl Term {
    /// A term with no Lease behind it and no deadline, for a process that runs without an election.
    /// It lasts until [`Term::end`].
    pub fn unelected() -> Self {
        Self::new(None, Duration::ZERO, Counter::default())
    }

    pub(crate) fn new(deadline: Option<Instant>, margin: Duration, writes_fenced: Counter) -> Self {
        Self(Arc::new(Shared {
            deadline: Mutex::new(deadline),
            margin,
            ended: CancellationToken::new(),
            writes: TaskTracker::new(),
            slowest_write: Mutex::default(),
            writes_fenced,
        }))
    }

    /// Whether the term is still running at this instant.
    pub fn is_live(&self) -> bool {
        let deadline = self.0.deadline.lock();
        self.admits(*deadline)
    }

    /// Waits until the term has ended.
    pub async fn ended(&self) {
        while self.is_live() {
            match self.deadline() {
                Some(deadline) => {
                    _ = self
                        .0
                        .ended
                        .run_until_cancelled(sleep_until(deadline))
                        .await;
                }
                None => self.0.ended.cancelled().await,
            }
        }
    }

    /// Ends the term now. An elector that still holds the Lease goes on to begin another.
    pub fn end(&self) {
        self.0.ended.cancel();
    }

    /// Waits until the term has ended and none of its writes is in flight.
    pub async fn settled(&self) {
        self.ended().await;
        self.0.writes.close();
        self.0.writes.wait().await;
    }

    /// Runs `task` on the caller's runtime, and drops it when the term ends. The handle then yields `None`.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn spawn<F>(&self, task: F) -> JoinHandle<Option<F::Output>>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let term = self.clone();
        tokio::spawn(async move {
            let (mut task, mut ended) = (pin!(task), pin!(term.ended()));
            poll_fn(|cx| {
                // The clock is asked as well: a process that thaws may run a task before its timers.
                if !term.is_live() || ended.as_mut().poll(cx).is_ready() {
                    return Poll::Ready(None);
                }
                task.as_mut().poll(cx).map(Some)
            })
            .await
        })
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        *self.0.deadline.lock()
    }

    /// Moves the deadline on to `later`, never back. Returns false, and does nothing, if the term has ended.
    pub(crate) fn extend(&self, later: Instant) -> bool {
        let mut deadline = self.0.deadline.lock();
        let live = self.admits(*deadline);
        if live {
            *deadline = deadline.map(|current| current.max(later));
        }
        live
    }

    fn note_write(&self, used: Duration) {
        let mut slowest = self.0.slowest_write.lock();
        *slowest = slowest.max(used);
    }

    /// The most of its `timeout` that a write has used since the last call.
    pub(crate) fn take_slowest_write(&self) -> Duration {
        std::mem::take(&mut self.0.slowest_write.lock())
    }

    fn admits(&self, deadline: Option<Instant>) -> bool {
        !self.0.ended.is_cancelled() && deadline.is_none_or(|deadline| Instant::now() < deadline)
    }
}
