//! The XRDs, packages and rollouts that need a person.

use crossplane_api::condition::types;
use crossplane_object::Unstructured;
use crossplane_object::status::enumerate;
use crossplane_rollout::{CompositionRollout, Phase, checkpoint};
use serde::Deserialize;
use serde_json::Value;

use super::diagnosis::Diagnosis;
use super::listing::Filter;
use crate::explain::facts::{EXTENSIONS, Facts, PACKAGES, XRD};
use crate::explain::tree::{self, Cause, Finding};

pub(super) fn diagnose<'a>(facts: &'a Facts, filter: &Filter<'a>) -> Vec<(&'a Value, Diagnosis)> {
    let mut all = Vec::new();
    let mut check = |api_version, kind, judge: &dyn Fn(&Value) -> Option<Finding>| {
        for object in filter.shared(facts, api_version, kind) {
            all.extend(judge(object).map(|it| (object, Diagnosis::of(object, it))));
        }
    };
    check(EXTENSIONS, XRD, &|it| definition(facts, it));
    for kind in ["Provider", "Function", "Configuration"] {
        check(PACKAGES, kind, &|it| package(facts, it));
    }
    check(
        "apiextensions.crossplane.io/v1alpha1",
        "CompositionRollout",
        &rollout,
    );
    all
}

fn definition(facts: &Facts, xrd: &Value) -> Option<Finding> {
    let failure = tree::failure(xrd, false).map(|it| Cause::Error.because(it));
    if xrd.is_deleting() {
        let finalizers = xrd.items(&["metadata", "finalizers"]).iter();
        let finalizers: Vec<_> = finalizers.filter_map(Value::as_str).collect();
        let remaining = finalizers
            .iter()
            .find_map(|it| tree::awaited_by(facts, xrd, it));
        let why = remaining.map_or_else(
            || format!("it waits for {}", enumerate(finalizers)),
            |it| it.message,
        );
        return failure.or(Some(
            Cause::Finalizer.because(format!("it is being deleted, and {why}")),
        ));
    }
    failure.or_else(|| Some(Cause::Unavailable.because(tree::complaint(xrd)?)))
}

fn package(facts: &Facts, package: &Value) -> Option<Finding> {
    let warning = || tree::package_warnings(package).into_iter().next();
    let why = tree::deepest_complaint(facts, package).or_else(warning)?;
    Some(Cause::Package.because(why))
}

fn rollout(object: &Value) -> Option<Finding> {
    let status = checkpoint::status_of(&CompositionRollout::deserialize(object).ok()?);
    let (state, order) = match status.phase {
        Some(Phase::Halted) => ("is halted", "retry` or `undo"),
        Some(Phase::RolledBack) => ("has been rolled back", "retry"),
        Some(Phase::AwaitingApproval) => ("waits for approval", "approve"),
        Some(Phase::Progressing | Phase::Soaking | Phase::Complete) | None => {
            let synced = tree::condition(object, types::SYNCED).filter(|it| !it.is_true())?;
            return Some(Cause::Rollout.because(format!("it cannot proceed: {}", synced.message)));
        }
    };
    let finding = Cause::Rollout.because(format!("it {state}: {}", status.message));
    Some(finding.remedied(format!(
        "Once you know why, run `crossplane core rollout {order}`"
    )))
}
