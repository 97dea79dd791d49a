//! Keeps one slow server from occupying all of a controller's workers.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// A server that has had a call for this long is not worth queueing for.
const SLOW: Duration = Duration::from_secs(1);

/// Once a call is this old, the server is reported as stuck and no longer as busy.
const STUCK: Duration = Duration::from_secs(10);

/// A bound on the calls that one server may have at once.
pub struct Bulkhead {
    permits: Semaphore,
    /// When each call under way began, oldest first.
    calls: Mutex<Vec<Instant>>,
    /// Why the last call that finished got no answer, if it got none.
    last_outage: Mutex<Option<String>>,
}

/// Why a caller is turned away from a server that has all the calls that it may have.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// Nothing is known to be wrong.
    #[error("it is busy with other calls")]
    Busy,
    #[error(
        "it has all the calls that it may have at once, and has had one of them for more than {STUCK:?}"
    )]
    Stuck,
    /// The last call got no answer, for this reason.
    #[error("{0}")]
    Down(String),
}

/// The right to make one call.
pub struct Permit<'a> {
    bulkhead: &'a Bulkhead,
    began: Instant,
    _held: SemaphorePermit<'a>,
}

impl Bulkhead {
    /// At least one call is always allowed.
    pub fn new(calls_at_once: usize) -> Self {
        Self {
            permits: Semaphore::new(calls_at_once.clamp(1, Semaphore::MAX_PERMITS)),
            calls: Mutex::default(),
            last_outage: Mutex::default(),
        }
    }

    /// Waits for a permit while the server is quick, and fails at once while the server is slow.
    pub async fn enter(&self) -> Result<Permit<'_>, Rejection> {
        let oldest = self.calls.lock().first().copied();
        let oldest = oldest.unwrap_or_else(Instant::now);
        let permit = if let Ok(permit) = self.permits.try_acquire() {
            permit
        } else {
            let waited = timeout_at(oldest + SLOW, self.permits.acquire()).await;
            let permit = waited.ok().and_then(Result::ok);
            permit.ok_or_else(|| self.rejection(oldest))?
        };
        let began = Instant::now();
        self.calls.lock().push(began);
        Ok(Permit {
            bulkhead: self,
            began,
            _held: permit,
        })
    }

    fn rejection(&self, oldest_call: Instant) -> Rejection {
        match self.last_outage.lock().clone() {
            Some(cause) => Rejection::Down(cause),
            None if oldest_call.elapsed() > STUCK => Rejection::Stuck,
            None => Rejection::Busy,
        }
    }
}

impl Permit<'_> {
    /// Ends the call. If it got no answer, callers who are turned away are told of that `outage`.
    pub fn finish(self, outage: Option<String>) {
        *self.bulkhead.last_outage.lock() = outage;
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut calls = self.bulkhead.calls.lock();
        if let Some(position) = calls.iter().position(|&began| began == self.began) {
            calls.remove(position);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn callers_who_are_turned_away_hear_why_once_something_is_wrong() {
        let bulkhead = Bulkhead::new(1);
        let rejection = async || bulkhead.enter().await.err().unwrap();
        let first = bulkhead.enter().await.unwrap();
        assert_eq!(rejection().await, Rejection::Busy);
        tokio::time::advance(STUCK).await;
        assert_eq!(rejection().await, Rejection::Stuck);

        first.finish(Some("no answer".into()));
        let _second = bulkhead.enter().await.unwrap();
        assert_eq!(rejection().await, Rejection::Down("no answer".into()));
    }
}
