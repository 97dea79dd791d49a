//! Composes and operates on given objects, with no cluster.
//!
//! This is `crossplane internal render`, which upstream's CLI runs. An XR goes through the engine, on
//! the store in memory. `crossplane_engine::UpstreamCli` lists how that differs from a cluster.

mod composite;
mod error;
mod given;
mod messages;
mod operation;
mod session;

use std::time::Duration;

use crossplane_api::protocol::render::render_request::Input;
use crossplane_api::protocol::render::render_response::Output;
use crossplane_api::protocol::render::{Feature, RenderRequest, RenderResponse, ResponseMeta};
use crossplane_functions::{Client, StepError};

pub use self::error::Error;

/// What was rendered.
pub struct Rendered {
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
    let mut follows_deletion_policy = false;
    for number in request.meta.into_iter().flat_map(|it| it.features) {
        match Feature::try_from(number) {
            Ok(Feature::FunctionControlledDeletion) => follows_deletion_policy = true,
            Ok(Feature::Unspecified) | Err(_) => return Err(Error::Feature(number)),
        }
    }
    let input = request.input.ok_or(Error::Missing("input"))?;
    let (output, fatal) = match input {
        Input::Composite(input) => {
            let (output, fatal) =
                composite::render(client, input, budget, follows_deletion_policy).await?;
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
