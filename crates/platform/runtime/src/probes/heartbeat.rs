//! Tells a runtime that has stopped running its tasks from one that has nothing to do.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Debug, thiserror::Error)]
#[error("no task has run for {0:.0?}")]
pub struct Stalled(Duration);

/// The time at which a runtime last got round to a task.
///
/// Run [`Heartbeat::beat`] on the runtime, and [`Heartbeat::check`] from another one.
#[derive(Clone, Debug)]
pub struct Heartbeat {
    last: Arc<Mutex<Instant>>,
    patience: Duration,
}

impl Heartbeat {
    /// A heartbeat that counts as stopped after `patience` without a beat.
    pub fn new(patience: Duration) -> Self {
        Self {
            last: Arc::new(Mutex::new(Instant::now())),
            patience,
        }
    }

    /// Beats until dropped.
    pub async fn beat(self) -> Infallible {
        loop {
            *self.last.lock() = Instant::now();
            tokio::time::sleep(self.patience / 10).await;
        }
    }

    /// Fails if the last beat is too long ago.
    pub fn check(&self) -> Result<(), Stalled> {
        let silence = self.last.lock().elapsed();
        if silence > self.patience {
            return Err(Stalled(silence));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    fn wait_until(condition: impl Fn() -> bool) {
        let deadline = Instant::now() + Duration::from_mins(1);
        while !condition() {
            assert!(Instant::now() < deadline, "the condition never held");
            thread::sleep(Duration::from_millis(5));
        }
    }

    #[test]
    fn a_blocked_runtime_fails_the_check_until_it_runs_again() {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_time()
            .build()
            .unwrap();
        let heartbeat = Heartbeat::new(Duration::from_millis(200));
        runtime.spawn(heartbeat.clone().beat());

        let (unblock, blocked) = mpsc::channel::<()>();
        runtime.spawn(async move { blocked.recv() });
        wait_until(|| heartbeat.check().is_err());

        drop(unblock);
        wait_until(|| heartbeat.check().is_ok());
    }
}
