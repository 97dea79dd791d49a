//! One Operation: whether to run it, what to apply, and what its status says afterwards.

use std::time::Duration;

use crossplane_api::condition::{Condition, ConditionStatus, reasons, types};
use crossplane_api::names::field_managers::OPERATION_PREFIX;
use crossplane_api::ops::OperationSpec;
use crossplane_composition::pipeline::Step;
use crossplane_object::{Reference, Unstructured, status};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

/// The reason of the events that pass on what functions say.
pub const NOTE_REASON: &str = "RunPipelineStep";

/// The reason of the warning about a step that has failed.
pub const FAILURE_REASON: &str = "FunctionInvocation";

const DEFAULT_RETRY_LIMIT: i64 = 5;

/// A pinned function's image must be pulled first. An Operation that waited for ever would block its parent.
const INSTALL_LIMIT: Duration = Duration::from_mins(5);

/// The outputs go into the status, and etcd takes 1.5 MiB for the whole object.
const LARGEST_OUTPUTS: usize = 1 << 20;

const APPLIED: &[&str] = &["appliedResourceRefs"];

/// Why a pipeline's answer is not carried out.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The outputs would make the status too large to write.
    #[error(
        "with that of pipeline step {step:?}, the outputs have {size} bytes, and the limit is {LARGEST_OUTPUTS}"
    )]
    OutputTooLarge {
        /// The step that passed the limit.
        step: String,
        /// The size so far.
        size: usize,
    },
    /// The function has named a version of the object, and that is no longer the one.
    #[error("{0} has changed since the function saw it")]
    Outdated(Box<Reference>),
}

/// Whether an Operation has succeeded. `None` until it has finished.
pub fn outcome(status: &Value) -> Option<bool> {
    let succeeded = status::find(status, types::SUCCEEDED)?;
    (succeeded.status != ConditionStatus::Unknown).then(|| succeeded.is_true())
}

/// The steps of an Operation's pipeline.
pub fn steps(operation: &Value) -> Result<Vec<Step>, serde_json::Error> {
    let mut spec = operation["spec"].clone();
    // There is no other mode, and the CLI leaves it empty.
    spec.put(&["mode"], "Pipeline");
    let spec = OperationSpec::deserialize(spec)?;
    Ok(spec.pipeline.iter().map(Step::from).collect())
}

/// How much longer an Operation waits for the functions that it pins to start, without counting a failure.
pub fn patience(operation: &Value, now: Timestamp) -> Option<Duration> {
    let created = operation.text(&["metadata", "creationTimestamp"])?;
    let age = now.duration_since(created.parse().ok()?);
    let left = INSTALL_LIMIT.checked_sub(age.try_into().unwrap_or_default())?;
    (!left.is_zero()).then_some(left)
}

/// The field manager under which an Operation applies objects.
pub fn field_manager(operation: &Value) -> String {
    format!("{OPERATION_PREFIX}{}", operation.uid())
}

/// The field managers of the Operations that have applied to an object.
pub fn earlier_managers(live: &Value) -> impl Iterator<Item = &str> {
    let entries = live.items(&["metadata", "managedFields"]).iter();
    entries
        .filter_map(|it| it.text(&["manager"]))
        .filter(|it| it.starts_with(OPERATION_PREFIX))
}

/// Marks an Operation as running, or as out of tries. Its pipeline may run only when this changes
/// nothing: then the stored status shows that the Operation has begun.
pub fn begin(operation: &Value, status: &mut Value, now: Timestamp) {
    let limit = operation["spec"]["retryLimit"].as_i64();
    let limit = limit.unwrap_or(DEFAULT_RETRY_LIMIT);
    if failures(status) < limit {
        let running = Condition::new(
            types::SUCCEEDED,
            ConditionStatus::Unknown,
            reasons::PIPELINE_RUNNING,
        );
        return set(operation, status, running, now);
    }
    let last = status::find(status, types::SYNCED).filter(|synced| !synced.is_true());
    let cause = last.map(|last| format!(". The last failure: {}", last.message));
    let message = format!(
        "The limit of {limit} failures is reached{}",
        cause.unwrap_or_default()
    );
    let failed = Condition::new(types::SUCCEEDED, false, reasons::PIPELINE_ERROR);
    set(operation, status, failed.with_message(message), now);
    set(operation, status, status::synced(), now);
}

/// Counts a failed try, and gives up if it was the last.
pub fn fail(operation: &Value, status: &mut Value, message: &str, now: Timestamp) {
    status.put(&["failures"], failures(status).saturating_add(1));
    set(operation, status, status::unsynced(message), now);
    begin(operation, status, now);
}

/// Marks an Operation as succeeded.
pub fn succeed(operation: &Value, status: &mut Value, now: Timestamp) {
    let succeeded = Condition::new(types::SUCCEEDED, true, reasons::PIPELINE_SUCCESS);
    set(operation, status, succeeded, now);
    set(operation, status, status::synced(), now);
}

/// Records the steps' outputs, in the place of those of an earlier try.
pub fn record_outputs(status: &mut Value, outputs: &[(String, Value)]) -> Result<(), Error> {
    let mut size = 0;
    for (step, output) in outputs {
        size += output.to_string().len();
        if size > LARGEST_OUTPUTS {
            let step = step.clone();
            return Err(Error::OutputTooLarge { step, size });
        }
    }
    let entries = (outputs.iter()).map(|(step, output)| json!({"step": step, "output": output}));
    status.put_unless_empty(&["pipeline"], entries.collect::<Vec<_>>());
    Ok(())
}

/// Adds objects to those that an Operation has applied in any try.
pub fn record_applied(status: &mut Value, mut applied: Vec<Reference>) {
    applied.extend(
        status
            .items(APPLIED)
            .iter()
            .filter_map(|it| Reference::deserialize(it).ok()),
    );
    applied.sort_by_cached_key(|it| [&*it.api_version, &it.kind, &it.namespace, &it.name].concat());
    applied.dedup();
    status.put_unless_empty(APPLIED, json!(applied));
}

/// What to apply for a `desired` object, given what is `live`. A function that names a version or a
/// UID means only that one.
pub fn to_apply(desired: &Value, live: Option<&Value>) -> Result<Value, Error> {
    let mut body = desired.clone();
    for field in ["resourceVersion", "uid"] {
        let path = ["metadata", field];
        let named = desired.text(&path).filter(|it| !it.is_empty());
        if named.is_some() && named != live.and_then(|live| live.text(&path)) {
            return Err(Error::Outdated(Box::new(Reference::to(desired))));
        }
        body.unset(&path);
    }
    body.unset(&["metadata", "managedFields"]);
    Ok(body)
}

fn failures(status: &Value) -> i64 {
    status["failures"].as_i64().unwrap_or_default()
}

fn set(operation: &Value, status: &mut Value, condition: Condition, now: Timestamp) {
    let generation = operation.generation();
    status::set(status, condition.with_observed_generation(generation), now);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    #[test]
    fn it_fails_for_good_at_its_limit_and_says_why() {
        for (limit, tries) in [(json!(null), 5), (json!(2), 2), (json!(0), 0)] {
            let (operation, mut status) = (json!({"spec": {"retryLimit": limit}}), Value::Null);
            begin(&operation, &mut status, at(0));
            for _ in 0..tries {
                assert_eq!(outcome(&status), None);
                fail(&operation, &mut status, "no luck", at(1));
            }
            assert_eq!((outcome(&status), failures(&status)), (Some(false), tries));
            let message = status::find(&status, types::SUCCEEDED).unwrap().message;
            assert_eq!(message.ends_with("no luck"), tries > 0, "{message}");
        }
    }

    #[test]
    fn a_named_version_is_a_condition() {
        let live = json!({"metadata": {"name": "a", "uid": "u", "resourceVersion": "2"}});
        for (metadata, live, applies) in [
            (json!({}), Some(&live), true),
            (json!({}), None, true),
            (
                json!({"resourceVersion": "2", "uid": "u", "managedFields": [{}]}),
                Some(&live),
                true,
            ),
            (json!({"resourceVersion": "1"}), Some(&live), false),
            (json!({"uid": "other"}), Some(&live), false),
            (json!({"uid": "u"}), None, false),
        ] {
            let body = to_apply(&json!({"metadata": metadata, "data": 1}), live);
            assert_eq!(
                body.as_ref().ok().map(|it| &it["data"]),
                applies.then_some(&json!(1)),
                "{metadata}"
            );
            assert!(body.iter().all(|it| {
                it["metadata"]
                    .as_object()
                    .is_none_or(serde_json::Map::is_empty)
            }));
        }
    }

    #[test]
    fn applied_objects_add_up_over_tries() {
        let named = |name| {
            Reference::to(&json!({"apiVersion": "v1", "kind": "K", "metadata": {"name": name}}))
        };
        let mut status = Value::Null;
        record_applied(&mut status, vec![named("b")]);
        record_applied(&mut status, vec![named("b"), named("a")]);
        assert_eq!(*status.at(APPLIED), json!([named("a"), named("b")]));
    }

    #[test]
    fn outputs_that_would_not_fit_are_refused_by_step() {
        let half = json!({"text": "x".repeat(LARGEST_OUTPUTS / 2)});
        let outputs = ["a", "b"].map(|step| (step.to_owned(), half.clone()));
        let mut status = Value::Null;
        let error = record_outputs(&mut status, &outputs).unwrap_err();
        assert!(error.to_string().contains(r#"step "b""#), "{error}");
        assert_eq!(status, Value::Null);
    }

    #[test]
    fn patience_for_functions_runs_out() {
        let operation = json!({"metadata": {"creationTimestamp": "2030-01-01T00:00:00Z"}});
        for (now, seconds) in [
            ("2029-12-31T23:59:00Z", Some(300)),
            ("2030-01-01T00:04:00Z", Some(60)),
            ("2030-01-01T00:05:00Z", None),
        ] {
            assert_eq!(
                patience(&operation, now.parse().unwrap()),
                seconds.map(Duration::from_secs),
                "{now}"
            );
        }
    }
}
