//! Keeps one slow function from occupying all of a controller's workers.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use crate::Error;

/// A function that has had a call for this long is not worth queueing for.
const SLOW: Duration = Duration::from_secs(1);

/// After this long, those who are turned away are told why.
const STUCK: Duration = Duration::from_secs(10);

/// A bound on the calls that one server may have at once.
pub struct Bulkhead {
    places: Semaphore,
    /// When each call under way began, oldest first.
    calls: Mutex<Vec<Instant>>,
    /// Why the last call that ended got no answer, if it got none.
    silence: Mutex<Option<String>>,
}

/// One call's place.
pub struct Place<'a> {
    bulkhead: &'a Bulkhead,
    began: Instant,
    _permit: SemaphorePermit<'a>,
}

impl Bulkhead {
    /// There is always at least one place.
    pub fn new(places: usize) -> Self {
        Self {
            places: Semaphore::new(places.clamp(1, Semaphore::MAX_PERMITS)),
            calls: Mutex::default(),
            silence: Mutex::default(),
        }
    }

    /// Waits for a place while the function is quick, and fails at once while it is not.
    pub async fn enter(&self) -> Result<Place<'_>, Error> {
        let oldest = (self.calls.lock().first().copied()).unwrap_or_else(Instant::now);
        let permit = match self.places.try_acquire() {
            Ok(permit) => Some(permit),
            Err(_) => {
                (timeout_at(oldest + SLOW, self.places.acquire()).await.ok()).and_then(Result::ok)
            }
        };
        let Some(permit) = permit else {
            let stuck = || {
                format!(
                    "it has all the calls that it may have at once, and has had one of them for more than {STUCK:?}"
                )
            };
            let silence = self.silence.lock().clone();
            let cause = silence.or_else(|| (oldest.elapsed() > STUCK).then(stuck));
            return Err(cause.map_or(Error::Busy, Error::Stalled));
        };
        let began = Instant::now();
        self.calls.lock().push(began);
        Ok(Place {
            bulkhead: self,
            began,
            _permit: permit,
        })
    }
}

impl Place<'_> {
    pub fn leave(self, failure: Option<&Error>) {
        let silence =
            failure.filter(|it| matches!(it, Error::Timeout(_) | Error::Unreachable { .. }));
        *self.bulkhead.silence.lock() = silence.map(ToString::to_string);
    }
}

impl Drop for Place<'_> {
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
    async fn those_who_are_turned_away_hear_of_it_once_something_is_wrong() {
        let bulkhead = Bulkhead::new(1);
        let refusal = async || bulkhead.enter().await.err().unwrap();
        let first = bulkhead.enter().await.unwrap();
        assert!(matches!(refusal().await, Error::Busy));
        tokio::time::advance(STUCK).await;
        assert!(refusal().await.to_string().ends_with("more than 10s"));

        first.leave(Some(&Error::Timeout(STUCK)));
        let _second = bulkhead.enter().await.unwrap();
        assert_eq!(refusal().await.to_string(), "it did not answer within 10s");
    }
}
