//! What this crate's tests share.

use std::process::Command;
use std::time::Duration;

/// Long enough for a loaded machine.
pub(crate) const PATIENCE: Duration = Duration::from_mins(3);

pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let waited = tokio::time::timeout(PATIENCE, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    });
    assert!(waited.await.is_ok(), "timed out waiting until {what}");
}

pub(crate) fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]);
    command
}
