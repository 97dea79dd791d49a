//! What an XR's functions have to do with its state: what they say, and which of them cannot run.

use crossplane_api::apiextensions::composition::PipelineStep;
use crossplane_api::condition::{ConditionStatus, reasons, types};
use crossplane_composition::state::State;
use crossplane_object::{Reference, Unstructured};
use crossplane_packages::pinned::Pinned;
use serde::Deserialize;
use serde_json::Value;

use super::health;
use crate::explain::facts::{EXTENSIONS, Facts, PACKAGES, reference};

/// The conditions of an XR that core sets. Any other is a function's.
const OWN_CONDITIONS: [&str; 3] = [types::READY, types::SYNCED, types::RESPONSIVE];

/// What the functions of an XR that is not ready have said: their results, and then their false conditions.
pub(crate) fn results(xr: &Value) -> Vec<String> {
    if xr.is_deleting() || health::condition(xr, types::READY).is_none_or(|it| it.is_true()) {
        return Vec::new();
    }
    let results = State::of(&xr["status"]).pipeline.results.into_iter();
    let results = results.map(|it| format!("pipeline step {:?} says: {}", it.step, it.message));
    let is_false = |r#type: &&str| {
        health::condition(xr, r#type).is_some_and(|it| it.status == ConditionStatus::False)
    };
    let conditions = xr.items(&["status", "conditions"]).iter();
    let conditions = conditions
        .filter_map(|it| it.text(&["type"]))
        .filter(|it| !OWN_CONDITIONS.contains(it))
        .filter(is_false);
    results
        .chain(conditions.map(|it| health::describe(xr, it)))
        .collect()
}

/// Whether an XR's last reconcile has failed as a whole, and not for one of its resources.
pub(crate) fn has_failed_as_a_whole(xr: &Value) -> bool {
    let synced = health::condition(xr, types::SYNCED);
    let pending = State::of(&xr["status"]).pending_resources;
    // Such a reconcile leaves nothing pending but the deletions that were held before.
    synced.is_some_and(|it| !it.is_true() && it.reason == reasons::RECONCILE_ERROR)
        && pending.iter().all(|it| it.held_by.is_some())
}

/// The name of each step of a CompositionRevision, with its Function or its pinned FunctionRevision.
pub(crate) fn functions(facts: &Facts, revision: &str) -> Vec<(String, Reference)> {
    let revision = facts.get(&reference(EXTENSIONS, "CompositionRevision", "", revision));
    let steps = revision.found().into_iter();
    let steps = steps.flat_map(|it| it.items(&["spec", "pipeline"]));
    let read = |step: &Value| {
        let step = PipelineStep::deserialize(step).ok()?;
        let package = match &step.function {
            Some(image) => {
                let pinned = Pinned::parse(image).ok()?;
                reference(PACKAGES, "FunctionRevision", "", pinned.revision_name())
            }
            None => reference(PACKAGES, "Function", "", &step.function_ref?.name),
        };
        Some((step.step, package))
    };
    steps.filter_map(read).collect()
}
