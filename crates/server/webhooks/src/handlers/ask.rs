//! The time limit on what a handler asks of the API server.

use std::error::Error;
use std::time::Duration;

use crossplane_admission::configuration::TIMEOUT_SECONDS;
use crossplane_runtime::describe;

/// A handler must answer before the API server gives up on the webhook.
pub(super) const TIME_TO_ASK: Duration = Duration::from_secs(TIMEOUT_SECONDS as u64 - 2);

/// Why a handler did not get what it asked for. The message includes the causes.
#[derive(Debug, thiserror::Error)]
pub(super) enum AskError<E: Error + 'static> {
    #[error("{}", describe(.0))]
    Failed(E),
    #[error("the API server gave no answer within {TIME_TO_ASK:?}")]
    TimedOut,
}

/// Waits for the API server, but no longer than [`TIME_TO_ASK`].
pub(super) async fn ask<T, E: Error + 'static>(
    question: impl Future<Output = Result<T, E>>,
) -> Result<T, AskError<E>> {
    let answer = tokio::time::timeout(TIME_TO_ASK, question).await;
    answer
        .map_err(|_| AskError::TimedOut)?
        .map_err(AskError::Failed)
}
