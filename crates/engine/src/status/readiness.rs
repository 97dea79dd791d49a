//! Whether an XR is ready, given its resources.

use crossplane_api::condition::{Condition, reasons, types};
use crossplane_composition::cause::{self, Readiness};
use crossplane_composition::composed::ErrorKind;
use crossplane_composition::rendered::Source;
use crossplane_composition::{readiness, resources};
use crossplane_object::status::enumerate;
use crossplane_object::{Unstructured, generation, status};
use serde_json::Value;

use crate::applied::{Applied, Outcome, Resource};

/// What the resources say about their XR.
#[derive(Clone, Debug, PartialEq)]
pub struct Assessment {
    /// `None` if a resource could not be reached, so that nothing can be told.
    pub readiness: Option<Readiness>,
    /// The labels of the resources that are not ready, sorted.
    pub unready: Vec<String>,
    /// Whether a resource's own controller has yet to carry out what was written.
    pub is_behind: bool,
}

struct Judged<'a> {
    label: &'a str,
    object: Option<&'a Value>,
    is_ready: bool,
    /// Whether the XR waits for the resource's spec to take effect.
    is_awaited: bool,
}

/// `declared` is whether the XR is ready, if a function has said so outright. Fails if a template's
/// readiness check cannot be run.
pub fn assess(applied: &Applied, declared: Option<bool>) -> Result<Assessment, resources::Error> {
    let mut all = applied
        .resources()
        .map(judge)
        .collect::<Result<Vec<_>, _>>()?;
    // The failure of an unready resource is named before that of one that is not waited for.
    all.sort_by_key(|it| it.is_ready);
    let mut unready: Vec<_> = all
        .iter()
        .filter(|it| !it.is_ready)
        .map(|it| it.label)
        .collect();
    unready.sort_unstable();

    let creating = |message: &str| {
        Condition::new(types::READY, false, reasons::CREATING).with_message(message)
    };
    let is_losing_one = all
        .iter()
        .any(|it| it.object.is_some_and(Unstructured::is_deleting));
    if declared == Some(true) && !is_losing_one && !applied.plan.awaits_resources() {
        unready.clear();
    }
    let own = match (unready.is_empty(), declared) {
        (false, _) => creating(&format!(
            "Unready resources: {}",
            enumerate(unready.clone())
        )),
        (true, Some(false)) => creating("A function says that the composite resource is not ready"),
        (true, _) => status::available(),
    };
    let failing = all.iter().find_map(|it| cause::of(it.object?, it.is_ready));
    let is_unreached = |it: Resource| matches!(it.outcome, Outcome::Failed(error) if error.kind != ErrorKind::Invalid);
    let is_behind = |it: &Judged| it.is_awaited && it.object.is_some_and(generation::is_behind);
    Ok(Assessment {
        readiness: (!applied.resources().any(is_unreached)).then_some(Readiness { own, failing }),
        // A function that calls the XR ready outright has decided what is waited for.
        is_behind: declared != Some(true) && all.iter().any(is_behind),
        unready: unready.into_iter().map(str::to_owned).collect(),
    })
}

fn judge(
    Resource {
        step,
        origin,
        outcome,
    }: Resource<'_>,
) -> Result<Judged<'_>, resources::Error> {
    let (is_ready, is_awaited) = match (&origin.source, outcome.stored()) {
        (Source::Function { ready, .. }, _) => (
            *ready == Some(true) && !matches!(outcome, Outcome::Waiting(_)),
            true,
        ),
        (Source::Template { template, .. }, Some(stored)) => {
            let checks = &template.readiness_checks;
            let passes = readiness::is_ready(stored, checks);
            let passes =
                passes.map_err(|error| resources::Error::Readiness(origin.label.clone(), error))?;
            (passes, readiness::is_awaited(checks))
        }
        (Source::Template { .. }, None) => (false, false),
    };
    let object = outcome.stored().or(step.live.as_deref());
    Ok(Judged {
        label: &origin.label,
        object,
        // A resource that is being deleted keeps the conditions that it had before.
        is_ready: is_ready && !object.is_some_and(Unstructured::is_deleting),
        is_awaited,
    })
}
