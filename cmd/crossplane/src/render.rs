//! `internal render`: one protobuf request on standard input, and its answer on standard output.

use std::io;
use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};
use crossplane_api::protocol::Message;
use crossplane_api::protocol::render::RenderRequest;
use crossplane_functions::{Client, StepError, identity_source};
use crossplane_preview::internal::Rendered;
use prometheus_client::registry::Registry;

use crate::cli::RenderFlags;

/// Tells the CLI that there is an answer, although a function has returned a fatal result.
const FATAL_RESULT: u8 = 3;

/// Beside what a function is sent, a request has whole OpenAPI documents.
const LARGEST_REQUEST: u64 = 1 << 30;

pub async fn run(flags: &RenderFlags) -> Result<()> {
    let mut input = Vec::new();
    let mut stdin = io::stdin().take(LARGEST_REQUEST + 1);
    let size = stdin
        .read_to_end(&mut input)
        .context("cannot read standard input")?;
    ensure!(
        size as u64 <= LARGEST_REQUEST,
        "the request has more than the limit of {LARGEST_REQUEST} bytes"
    );
    let request =
        RenderRequest::decode(&*input).context("standard input is not a protobuf RenderRequest")?;

    let client = Client::new(
        flags.settings(),
        identity_source::none(),
        &mut Registry::default(),
    );
    let Rendered { response, fatal } =
        crossplane_preview::internal::render(&client, request, flags.timeout).await?;
    let mut output = io::stdout();
    let written = output.write_all(&response.encode_to_vec());
    written
        .and_then(|()| output.flush())
        .context("cannot write the answer")?;
    fatal.map_or(Ok(()), |step| Err(step.into()))
}

/// The exit code for an error, if it has one of its own.
pub fn exit_code(error: &anyhow::Error) -> Option<u8> {
    error.is::<StepError>().then_some(FATAL_RESULT)
}
