//! The XRDs, packages and rollouts that need a person.

use crossplane_object::Unstructured;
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
    check(EXTENSIONS, XRD, &definition);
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

fn definition(xrd: &Value) -> Option<Finding> {
    if xrd.is_deleting() {
        let message = "it is being deleted, and waits for its claims and composite resources to go";
        return Some(Cause::Finalizer.because(message));
    }
    let failure = tree::failure(xrd, false).map(|it| Cause::Error.because(it));
    failure.or_else(|| Some(Cause::Unavailable.because(tree::complaint(xrd)?)))
}

fn package(facts: &Facts, package: &Value) -> Option<Finding> {
    let warning = || tree::package_warnings(package).into_iter().next();
    let why = tree::deepest_complaint(facts, package).or_else(warning)?;
    Some(Cause::Package.because(why))
}

fn rollout(object: &Value) -> Option<Finding> {
    let status = checkpoint::status_of(&CompositionRollout::deserialize(object).ok()?);
    let (state, order) = match status.phase? {
        Phase::Halted => ("is halted", "retry` or `undo"),
        Phase::RolledBack => ("has been rolled back", "retry"),
        Phase::AwaitingApproval => ("waits for approval", "approve"),
        Phase::Progressing | Phase::Soaking | Phase::Complete => return None,
    };
    let finding = Cause::Rollout.because(format!("it {state}: {}", status.message));
    Some(finding.remedied(format!(
        "Once you know why, run `crossplane core rollout {order}`"
    )))
}
