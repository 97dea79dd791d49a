//! Keeps a store that hangs from occupying the workers, and two workers from one entry.

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_net::Bulkhead;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::error::{Error, LIMIT};

pub(crate) struct Gate {
    bulkhead: Bulkhead,
    /// The last outcome, if it was a slow failure.
    stall: Mutex<Option<Error>>,
    /// Held by the one request that finds out whether a stalled store is back.
    probe: tokio::sync::Mutex<()>,
    held: Arc<Mutex<HashSet<String>>>,
}

/// The sole use of an entry within this process. Few stores can create one only if it is absent.
pub struct Hold {
    path: String,
    held: Arc<Mutex<HashSet<String>>>,
}

impl Gate {
    pub fn new(calls_at_once: usize) -> Self {
        Self {
            bulkhead: Bulkhead::new(calls_at_once),
            stall: Mutex::default(),
            probe: tokio::sync::Mutex::default(),
            held: Arc::default(),
        }
    }

    /// Makes the request, unless the store is stalled and another request is probing it already.
    pub async fn admit<T>(
        &self,
        request: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let stall = self.stall.lock().clone();
        let _probe = stall
            .map(|cause| self.probe.try_lock().map_err(|_| cause))
            .transpose()?;
        let _permit = self.bulkhead.enter().await.map_err(|_| Error::Busy)?;
        let began = Instant::now();
        let outcome = request.await;
        let failure = outcome.as_ref().err().cloned();
        *self.stall.lock() = failure.filter(|_| began.elapsed() > LIMIT / 2);
        outcome
    }

    pub fn hold(&self, path: String) -> Result<Hold, Error> {
        if !self.held.lock().insert(path.clone()) {
            return Err(Error::Busy);
        }
        let held = Arc::clone(&self.held);
        Ok(Hold { path, held })
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.held.lock().remove(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_store_that_has_hung_keeps_one_worker_waiting_until_it_is_back() {
        let gate = Gate::new(8);
        let hang = || {
            gate.admit(async {
                tokio::time::sleep(LIMIT).await;
                Err::<(), _>(Error::Silent)
            })
        };
        let succeed = || gate.admit(async { Ok(()) });
        assert_eq!(tokio::join!(biased; hang(), succeed()).1, Ok(()));
        assert_eq!(
            tokio::join!(biased; hang(), succeed()).1,
            Err(Error::Silent)
        );
        assert_eq!(succeed().await, Ok(()));
        assert_eq!(tokio::join!(biased; hang(), succeed()).1, Ok(()));
    }

    #[test]
    fn an_entry_has_one_holder_at_a_time() {
        let gate = Gate::new(1);
        let first = gate.hold("a".into());
        assert!(first.is_ok() && gate.hold("b".into()).is_ok() && gate.hold("a".into()).is_err());
        drop(first);
        assert!(gate.hold("a".into()).is_ok());
    }
}
