//! Leaving a registry alone for as long as it has asked.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::registry::Error;
use crate::registry::logins::Credential;

/// A registry may name the end of a window of hours. One request in this time costs it nothing, and
/// finds out if the limit was lifted sooner.
const LONGEST_HOLD: Duration = Duration::from_mins(5);

/// Whose requests a registry counts together. Limits are set for each account, so the anonymous
/// limit must not hold back a package that has a login.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Caller {
    pub(crate) registry: String,
    pub(crate) logins: Vec<Credential>,
}

/// The callers that were asked for a pause: until when, and with which error.
#[derive(Default)]
pub(crate) struct Throttles(Mutex<HashMap<Caller, (Instant, Error)>>);

impl Throttles {
    /// Repeats the error that asked for a pause, until that pause is over.
    pub(crate) fn check(&self, caller: &Caller) -> Result<(), Error> {
        let mut holds = self.0.lock();
        holds.retain(|_, (until, _)| *until > Instant::now());
        holds
            .get(caller)
            .map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    pub(crate) fn record(&self, caller: &Caller, error: &Error) {
        if let Some(pause) = error.retry_after() {
            let until = Instant::now() + pause.min(LONGEST_HOLD);
            self.0.lock().insert(caller.clone(), (until, error.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use http::StatusCode;
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_hold_ends_when_the_registry_says_or_after_five_minutes() {
        let caller = Caller {
            registry: "registry.test".into(),
            logins: Vec::new(),
        };
        for (asked, held) in [(30, 30), (u64::MAX, 300)] {
            let throttles = Throttles::default();
            let error = Error::Throttled {
                host: caller.registry.clone(),
                status: StatusCode::TOO_MANY_REQUESTS,
                retry_after: Some(Duration::from_secs(asked)),
            };
            throttles.record(&caller, &error);
            advance(Duration::from_secs(held - 1)).await;
            assert!(throttles.check(&caller).is_err());
            advance(Duration::from_secs(1)).await;
            assert!(throttles.check(&caller).is_ok());
        }
    }
}
