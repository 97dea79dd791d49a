//! Why a step did not give an answer that can be used.

use std::time::Duration;

use crossplane_api::protocol::Unreadable;
use crossplane_composition::pipeline::{Ended, Unsettled};
use tonic::Code;

/// An error of the [surroundings](crate::Surroundings), or of the network.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The step at which a pipeline stopped.
#[derive(Debug, thiserror::Error)]
#[error("pipeline step {step:?} (function {function}) failed")]
pub struct StepError {
    /// Its name.
    pub step: String,
    /// The function that it calls.
    pub function: String,
    /// What went wrong.
    #[source]
    pub error: Error,
}

/// What went wrong in a step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is not known where the function is.
    #[error(transparent)]
    Unlocated(Cause),
    /// Something that the step needs cannot be read.
    #[error("cannot fetch {0}")]
    Unfetched(String, #[source] Cause),
    /// None of the function's addresses answers.
    #[error("cannot reach it at {endpoint}: {cause}")]
    Unreachable {
        /// Its host and port.
        endpoint: String,
        /// The last failure.
        cause: String,
    },
    /// It took too long.
    #[error("it did not answer within {0:?}")]
    Timeout(Duration),
    /// It has its share of calls, and is slow to answer them. Nothing is known to be wrong.
    #[error("it is busy with other calls")]
    Busy,
    /// It has its share of calls, and something is wrong with those.
    #[error("{0}")]
    Stalled(String),
    /// It answered with an error.
    #[error("it returned the error {0:?}: {1}")]
    Refused(Code, String),
    /// A message is past the limit.
    #[error("its {what} has {size} bytes, and the limit is {limit} (--max-function-message-size)")]
    TooLarge {
        /// `request` or `response`.
        what: &'static str,
        /// The message's size.
        size: usize,
        /// The limit.
        limit: usize,
    },
    /// A part of its response is not JSON that we take.
    #[error("cannot read {0} in its response")]
    Unreadable(String, #[source] Unreadable),
    /// It never stopped asking.
    #[error(transparent)]
    Unsettled(#[from] Unsettled),
    /// It gave up, or lost what it was given.
    #[error(transparent)]
    Ended(#[from] Ended),
}

impl Error {
    /// What a gRPC client would call the outcome of this call.
    pub(crate) fn code(&self) -> Code {
        match self {
            Self::Unreachable { .. } => Code::Unavailable,
            Self::Timeout(_) => Code::DeadlineExceeded,
            Self::TooLarge { .. } => Code::ResourceExhausted,
            Self::Refused(code, _) => *code,
            _ => Code::Internal,
        }
    }
}

/// The cause at the bottom of an error. Those above it only name layers of the network stack.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.last().unwrap_or(error).to_string()
}
