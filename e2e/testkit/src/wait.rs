//! Waiting for a condition instead of a time.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{sleep, timeout};

/// How long a test waits for anything. Only a failing test waits it out, so it suits a loaded machine.
pub const PATIENCE: Duration = Duration::from_mins(2);

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Tries `attempt` until it succeeds. After [`PATIENCE`], fails with `what` and the last error.
pub async fn eventually<T, F>(what: &str, mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut last = anyhow!("the first attempt never ended");
    let attempts = async {
        let mut pause = FIRST_PAUSE;
        loop {
            match attempt().await {
                Ok(value) => return value,
                Err(error) => last = error,
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    };
    let outcome = timeout(PATIENCE, attempts).await;
    outcome.map_err(|_| last.context(format!("waited {PATIENCE:?} for {what}")))
}
