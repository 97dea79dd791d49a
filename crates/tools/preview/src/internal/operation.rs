//! One try of an Operation, and the Operations that a schedule or a watch would start.

use std::time::Duration;

use crossplane_api::protocol::render::{
    CronOperationInput, CronOperationOutput, OperationInput, OperationOutput, WatchOperationInput,
    WatchOperationOutput,
};
use crossplane_composition::pipeline::Run;
use crossplane_functions::{Caller, Client, StepError};
use crossplane_object::{Reference, Unstructured, status};
use crossplane_operations::watch::Change;
use crossplane_operations::{cron, operation};
use crossplane_packages::callee;
use jiff::Timestamp;
use serde_json::Value;

use super::error::{Error, fatal_only};
use super::messages::{describe, event, to_json, told};
use crate::internal::given::Given;

pub async fn render(
    client: &Client,
    input: OperationInput,
    budget: Duration,
) -> Result<(OperationOutput, Option<StepError>), Error> {
    let mut object = to_json(input.operation.as_ref(), "Operation")?;
    let steps =
        operation::steps(&object).map_err(|error| Error::Undecodable("Operation", error))?;
    let (mut status, now) = (object["status"].clone(), Timestamp::now());
    let is_open = |status: &Value| operation::outcome(status).is_none();
    if is_open(&status) {
        operation::begin(&object, &mut status, now);
    }
    if !is_open(&status) {
        object.put(&["status"], status);
        let operation = Some((&object).into());
        return Ok((
            OperationOutput {
                operation,
                ..OperationOutput::default()
            },
            None,
        ));
    }
    let given = Given::new(
        &input.functions,
        &input.required_resources,
        &input.credentials,
        &input.required_schemas,
    )?;
    let (mut run, caller) = (Run::new(None), Caller::operation(&object, budget));
    let fatal = fatal_only(client.run(&steps, &mut run, &caller, &given).await)?;

    let mut output = OperationOutput {
        events: run
            .notes()
            .iter()
            .map(|it| told(it, operation::NOTE_REASON))
            .collect(),
        required_resources: given.asked_resources.into_inner(),
        required_schemas: given.asked_schemas.into_inner(),
        ..OperationOutput::default()
    };

    status::set(&mut status, callee::validity([]), now);
    operation::record_outputs(&mut status, run.outputs())?;
    if let Some(fatal) = &fatal {
        output
            .events
            .push(event(true, operation::FAILURE_REASON, describe(fatal)));
        operation::fail(&object, &mut status, &describe(fatal), now);
    } else {
        let wanted = run.wanted();
        let problems = wanted
            .iter()
            .filter_map(|it| Some(it.blame(it.object.as_ref().err()?)));
        if let Some(all) = problems.reduce(|all, next| format!("{all}. {next}")) {
            return Err(Error::Resources(all));
        }
        let applied = || wanted.iter().filter_map(|it| it.object.as_ref().ok());
        output.applied_resources = applied().map(Into::into).collect();
        operation::record_applied(&mut status, applied().map(Reference::to).collect());
        operation::succeed(&object, &mut status, now);
    }
    object.put(&["status"], status);
    output.operation = Some((&object).into());
    Ok((output, fatal))
}

pub fn scheduled(input: &CronOperationInput) -> Result<CronOperationOutput, Error> {
    let parent = to_json(input.cron_operation.as_ref(), "CronOperation")?;
    let time = match input.scheduled_time {
        Some(time) => {
            Timestamp::from_second(time.seconds).or(Err(Error::ScheduledTime(time.seconds)))?
        }
        None => Timestamp::now(),
    };
    let operation = Some((&cron::child(&parent, time)).into());
    Ok(CronOperationOutput { operation })
}

pub fn watching(input: &WatchOperationInput) -> Result<WatchOperationOutput, Error> {
    let parent = to_json(input.watch_operation.as_ref(), "WatchOperation")?;
    let change = Change::to(&to_json(
        input.watched_resource.as_ref(),
        "watched resource",
    )?);
    let operation = Some((&change.child(&parent)).into());
    Ok(WatchOperationOutput { operation })
}
