//! Why a step did not give an answer that can be used.

use std::time::Duration;

use crossplane_api::protocol::Unreadable;
use crossplane_composition::pipeline::{Ended, Unsettled};
use crossplane_net::grpc::ConnectError;
use crossplane_net::{Rejection, grpc};
use tonic::Code;

/// An error of the [`FunctionInputs`](crate::FunctionInputs), or of the network.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The step at which a pipeline stopped.
#[derive(Debug, thiserror::Error)]
#[error("pipeline step {step:?} (function {function}) failed")]
pub struct StepError {
    pub step: String,
    pub function: String,
    #[source]
    pub error: Error,
}

/// What went wrong in a step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The function's address is not known.
    #[error(transparent)]
    Unlocated(Cause),
    #[error("cannot fetch {0}")]
    Unfetched(String, #[source] Cause),
    #[error("cannot reach it at {endpoint}: {cause}")]
    Unreachable {
        /// The function's host and port.
        endpoint: String,
        cause: ConnectError,
    },
    #[error("it did not answer within {0:?}")]
    Timeout(Duration),
    /// The function has its share of calls, and is slow to answer them. Nothing is known to be wrong.
    #[error("it is busy with other calls")]
    Busy,
    /// The function has its share of calls, and something is wrong with those.
    #[error("{0}")]
    Stalled(Rejection),
    /// The function answered with a gRPC error.
    #[error("it returned the error {0:?}: {1}")]
    Refused(Code, String),
    #[error("its {what} has {size} bytes, and the limit is {limit} (--max-function-message-size)")]
    TooLarge {
        /// `request` or `response`.
        what: &'static str,
        size: usize,
        limit: usize,
    },
    /// A part of the response is not JSON that we take.
    #[error("cannot read {0} in its response")]
    Unreadable(String, #[source] Unreadable),
    /// The function's requirements kept changing.
    #[error(transparent)]
    Unsettled(#[from] Unsettled),
    /// The function returned a fatal result, or dropped what an earlier step had desired.
    #[error(transparent)]
    Ended(#[from] Ended),
}

impl Error {
    /// Whether this is the function's own answer, which it would give again to the same request.
    pub fn is_answer(&self) -> bool {
        match self {
            Self::Refused(code, _) => !matches!(
                code,
                Code::Unavailable
                    | Code::DeadlineExceeded
                    | Code::ResourceExhausted
                    | Code::Cancelled
                    | Code::Aborted
            ),
            Self::TooLarge { .. } | Self::Unreadable(..) | Self::Unsettled(_) | Self::Ended(_) => {
                true
            }
            Self::Unlocated(_)
            | Self::Unfetched(..)
            | Self::Unreachable { .. }
            | Self::Timeout(_)
            | Self::Busy
            | Self::Stalled(_) => false,
        }
    }
}

impl Error {
    /// Whether the function gave no answer at all.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Timeout(_) | Self::Unreachable { .. })
    }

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

impl From<grpc::Error> for Error {
    fn from(error: grpc::Error) -> Self {
        match error {
            grpc::Error::Unreachable { endpoint, cause } => Self::Unreachable { endpoint, cause },
            grpc::Error::Timeout(limit) => Self::Timeout(rounded(limit)),
            grpc::Error::Status(code, message) => Self::Refused(code, message),
            grpc::Error::TooLarge { size, limit } => Self::TooLarge {
                what: "response",
                size,
                limit,
            },
        }
    }
}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Busy => Self::Busy,
            Rejection::Stuck | Rejection::Down(_) => Self::Stalled(rejection),
        }
    }
}

/// A limit goes into a status, which should not change with each try.
fn rounded(limit: Duration) -> Duration {
    match limit.as_secs_f64().round() {
        0.0 => limit,
        seconds => Duration::from_secs_f64(seconds),
    }
}
