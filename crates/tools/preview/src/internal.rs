//! Composes and operates on given objects, with no cluster.
//!
//! This is the engine behind `crossplane internal render`, which upstream's CLI runs. The decisions
//! and the calls of functions are the controllers' own. Only the reads and writes differ.

mod composite;
mod given;
mod operation;

use std::time::Duration;

use crossplane_api::protocol::render::render_request::Input;
use crossplane_api::protocol::render::render_response::Output;
use crossplane_api::protocol::render::{Event, RenderRequest, RenderResponse, ResponseMeta};
use crossplane_api::protocol::{Struct, Unreadable};
use crossplane_composition::pipeline::{Blank, Ended, Note, Unobservable};
use crossplane_functions::{BadAddress, Client, StepError};
use crossplane_object::Reference;
use serde_json::Value;

pub use crate::internal::composite::stable_uid;
pub use crate::internal::given::selects;

/// Why nothing was rendered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A part of the request is not there.
    #[error("the request has no {0}")]
    Missing(&'static str),
    /// It is not JSON that we take.
    #[error("cannot read the {0}")]
    Unreadable(&'static str, #[source] Unreadable),
    /// It does not fit its kind.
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
    OtherDefinition {
        /// Its kind and group.
        defined: String,
        /// The XR's.
        given: String,
    },
    /// The Composition is not for this XR.
    #[error(transparent)]
    OtherType(#[from] crossplane_composition::selection::Error),
    /// The Composition is malformed.
    #[error("cannot use the Composition")]
    Composition(#[from] crossplane_composition::resources::Error),
    /// The Composition has no pipeline.
    #[error("the Composition has `mode: Resources`, and only a pipeline can be rendered")]
    NoPipeline,
    /// In a cluster, the XR would not observe this.
    #[error("the observed {0} {1}")]
    Unobservable(Box<Reference>, &'static str),
    /// An observed resource has no name in the pipeline.
    #[error(transparent)]
    Unnamed(#[from] Unobservable),
    /// A step returned nothing, and every observed resource would be deleted.
    #[error(transparent)]
    Blank(#[from] Blank),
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

/// What was rendered.
pub struct Rendered {
    /// The answer.
    pub response: RenderResponse,
    /// The step that returned a fatal result, if one did. The answer then says what it asked for.
    pub fatal: Option<StepError>,
}

/// Answers a request. `budget` is how long its functions may take, to come up too.
pub async fn render(
    client: &Client,
    request: RenderRequest,
    budget: Duration,
) -> Result<Rendered, Error> {
    let input = request.input.ok_or(Error::Missing("input"))?;
    let (output, fatal) = match input {
        Input::Composite(input) => {
            let (output, fatal) = composite::render(client, input, budget).await?;
            (Output::Composite(output), fatal)
        }
        Input::Operation(input) => {
            let (output, fatal) = operation::render(client, input, budget).await?;
            (Output::Operation(output), fatal)
        }
        Input::CronOperation(input) => (Output::CronOperation(operation::scheduled(&input)?), None),
        Input::WatchOperation(input) => {
            (Output::WatchOperation(operation::watching(&input)?), None)
        }
    };
    let response = RenderResponse {
        meta: Some(ResponseMeta {}),
        output: Some(output),
    };
    Ok(Rendered { response, fatal })
}

/// Tells a fatal result, which still has an answer, from the other failures.
fn fatal_only(outcome: Result<(), StepError>) -> Result<Option<StepError>, Error> {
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

fn tree(object: Option<&Struct>, what: &'static str) -> Result<Value, Error> {
    (object.ok_or(Error::Missing(what))?.to_json()).map_err(|error| Error::Unreadable(what, error))
}

fn trees(objects: &[Struct], what: &'static str) -> Result<Vec<Value>, Error> {
    objects.iter().map(|it| tree(Some(it), what)).collect()
}

fn event(is_warning: bool, reason: &str, message: String) -> Event {
    Event {
        r#type: if is_warning { "Warning" } else { "Normal" }.to_owned(),
        reason: reason.to_owned(),
        message,
    }
}

fn told(note: &Note, reason: &str) -> Event {
    event(note.is_warning, reason, note.attributed())
}

fn describe(stopped: &StepError) -> String {
    format!("{stopped}: {}", stopped.error)
}
