//! Why `internal render` gives no answer.

use crossplane_api::protocol::Unreadable;
use crossplane_composition::pipeline::Ended;
use crossplane_functions::{BadAddress, StepError};
use crossplane_object::Reference;

/// Why nothing was rendered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A part of the request is not there.
    #[error("the request has no {0}")]
    Missing(&'static str),
    /// The CLI is newer than this program.
    #[error("the request asks for feature {0}, which is not supported")]
    Feature(i32),
    /// A part is not JSON that we take.
    #[error("cannot read the {0}")]
    Unreadable(&'static str, #[source] Unreadable),
    /// A part does not fit its kind.
    #[error("cannot decode the {0}")]
    Undecodable(&'static str, #[source] serde_json::Error),
    /// No calendar has this many seconds.
    #[error("the scheduled time, {0} s after 1970, is out of range")]
    ScheduledTime(i64),
    /// A function's address is none.
    #[error("cannot call the function {0}")]
    Address(String, #[source] BadAddress),
    /// The XRD is of another kind.
    #[error("the XRD defines {defined}, and the composite resource is a {given}")]
    OtherDefinition { defined: String, given: String },
    /// The Composition is malformed.
    #[error("cannot use the Composition")]
    Composition(#[from] crossplane_composition::resources::Error),
    /// The Composition has no pipeline.
    #[error("the Composition has `mode: Resources`, and only a pipeline can be rendered")]
    NoPipeline,
    /// In a cluster, the XR would not observe this.
    #[error("the observed {0} {1}")]
    Unobservable(Box<Reference>, &'static str),
    /// The reconcile failed as a whole.
    #[error(transparent)]
    Reconcile(Box<crossplane_engine::Error>),
    /// A step failed, other than with a fatal result.
    #[error(transparent)]
    Step(Box<StepError>),
    /// An Operation's outputs are refused.
    #[error(transparent)]
    Operation(#[from] crossplane_operations::operation::Error),
    /// Some desired resources cannot be applied.
    #[error("{0}")]
    Resources(String),
}

/// Tells a fatal result, which still has an answer, from the other failures.
pub fn fatal_only(outcome: Result<(), StepError>) -> Result<Option<StepError>, Error> {
    match outcome {
        Err(stopped)
            if !matches!(
                stopped.error,
                crossplane_functions::Error::Ended(Ended::Fatal(_))
            ) =>
        {
            Err(Error::Step(Box::new(stopped)))
        }
        other => Ok(other.err()),
    }
}
