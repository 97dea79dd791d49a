//! How much the failure of a reconcile matters, and which field of its Composition is to blame.

use crossplane_api::condition::types;
use crossplane_composition::composed::ErrorKind;
use crossplane_composition::resources;
use crossplane_engine::applied::{self, Applied};
use crossplane_engine::{Error, Outcome};
use crossplane_object::{describe, status};
use serde_json::Value;

use super::notebook::Notebook;
use crate::finding::Severity;

/// Whether an error would happen in the cluster too, or only keeps the preview from telling.
pub fn severity_of(error: &Error) -> Severity {
    match error {
        Error::Store(error) => Severity::of(error),
        _ => Severity::Error,
    }
}

/// Tells of what has stopped a whole reconcile, at the field of the Composition that is to blame.
pub fn report(notebook: &Notebook, error: &Error, applied: Option<&Applied>) {
    let message = describe(error);
    let is_awaited = |label: &str| {
        let mut resources = applied.into_iter().flat_map(Applied::resources);
        resources
            .any(|it| it.origin.label == label && it.outcome.stored().is_some_and(is_on_its_way))
    };
    match (error, notebook.failed_step()) {
        (_, Some((severity, field))) => notebook.note(severity, Some(&field), message),
        // The resource exists by now, and in a cluster its controller goes on to report the value.
        (Error::Templates(error), _) if error.awaited().is_some_and(is_awaited) => {
            notebook.warn(format!("it waits for a resource's controller: {message}"));
        }
        (
            Error::Templates(resources::Error::KindChanged { .. } | resources::Error::TooLarge(_)),
            _,
        ) => {
            notebook.note(Severity::Error, Some("spec.resources"), message);
        }
        _ => notebook.note(severity_of(error), None, message),
    }
}

/// Whether a resource has yet to be ready. Once it is, a field that it lacks is not going to come.
fn is_on_its_way(resource: &Value) -> bool {
    status::find(&resource["status"], types::READY).is_none_or(|it| !it.is_true())
}

/// Tells of the resources of a pipeline that could not be written. A hold is no failure, and templates
/// are [accounted for](super::templates) one by one.
pub fn report_unsynced(notebook: &Notebook, outcome: &Outcome, applied: &Applied) {
    if let Outcome::Reconciled {
        unsynced: Some(unsynced),
        ..
    } = outcome
        && !unsynced.is_held
        && notebook.has_run_functions()
    {
        notebook.note(
            severity_of_writes(applied),
            Some("spec.pipeline"),
            unsynced.message.clone(),
        );
    }
}

/// The severity of the writes that a plan could not make.
fn severity_of_writes(applied: &Applied) -> Severity {
    let mut outcomes = applied.resources().map(|it| it.outcome);
    if outcomes.any(
        |it| matches!(it, applied::Outcome::Failed(error) if error.kind == ErrorKind::Unavailable),
    ) {
        Severity::Unknown
    } else {
        Severity::Error
    }
}
