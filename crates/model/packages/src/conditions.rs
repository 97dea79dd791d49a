//! The conditions of packages and their revisions.

use crossplane_api::condition::{Condition, ConditionStatus, reasons, types};
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{Unstructured, generation, status};
use serde_json::Value;

use crate::revision::State;

/// The conditions that are there only while something is wrong, and that a package repeats.
pub const WARNINGS: [&str; 4] = [
    types::APIS_ALLOWED,
    types::PORTS_AVAILABLE,
    types::ROLLED_OUT,
    types::WEBHOOK_REACHABLE,
];

/// One of the three conditions about health, given what is wrong.
pub fn health(r#type: &str, problem: Option<&str>) -> Condition {
    match problem {
        None => Condition::new(r#type, true, "HealthyPackageRevision"),
        Some(problem) => {
            Condition::new(r#type, false, "UnhealthyPackageRevision").with_message(problem)
        }
    }
}

/// A package that has no revision for its present image.
pub fn unpacking(message: &str) -> Condition {
    Condition::new(types::INSTALLED, false, "UnpackingPackage").with_message(message)
}

/// The `Installed` condition of a package whose current revision is `revision`.
pub fn installed(revision: &Value) -> Condition {
    match State::of(revision) {
        State::Active => Condition::new(types::INSTALLED, true, "ActivePackageRevision"),
        _ => Condition::new(types::INSTALLED, false, "InactivePackageRevision")
            .with_message("Set the current revision's spec.desiredState to Active"),
    }
}

/// A revision's condition, if it describes the present spec. Crossplane 1 has one `Healthy` for both
/// kinds of health, and records no generation.
pub fn current(revision: &Value, r#type: &str) -> Option<Condition> {
    let find = |r#type| status::find(&revision["status"], r#type);
    let condition = find(r#type).or_else(|| find(types::HEALTHY))?;
    let generation = revision["metadata"]["generation"].as_i64();
    condition
        .observed_generation
        .is_none_or(|it| Some(it) == generation)
        .then_some(condition)
}

/// Whether a revision has done all that its present spec asks.
pub fn is_established(revision: &Value) -> bool {
    current(revision, types::REVISION_HEALTHY).is_some_and(|it| it.is_true())
}

/// Whether a revision was healthy when it was last looked at, whatever has been edited since.
pub fn was_established(revision: &Value) -> bool {
    let find = |r#type| status::find(&revision["status"], r#type);
    find(types::REVISION_HEALTHY)
        .or_else(|| find(types::HEALTHY))
        .is_some_and(|it| it.is_true())
}

/// Whether Crossplane 1 installed a revision.
pub fn was_installed_by_version_1(revision: &Value) -> bool {
    status::find(&revision["status"], types::HEALTHY).is_some_and(|it| it.is_true())
}

/// A package's `Healthy`, or nothing while its revision has yet to say.
pub fn package_health(package_type: PackageType, revision: &Value) -> Option<Condition> {
    let has_runtime = package_type != PackageType::Configuration;
    let aspects = [
        Some(types::REVISION_HEALTHY),
        has_runtime.then_some(types::RUNTIME_HEALTHY),
    ];
    for aspect in aspects.into_iter().flatten() {
        let condition = current(revision, aspect)?;
        if !condition.is_true() {
            return Some(health(types::HEALTHY, Some(&condition.message)));
        }
    }
    let awaiting = current(revision, types::RUNTIME_ACTIVE)
        .filter(|it| it.reason == reasons::AWAITING_ACTIVATION);
    Some(match awaiting {
        Some(it) => Condition::new(types::HEALTHY, true, &it.reason).with_message(it.message),
        None => health(types::HEALTHY, None),
    })
}

/// `Installed` and `Healthy` of a Function that has no package, but only these external revisions.
pub fn of_pinned_only(revisions: &[Value]) -> [Condition; 2] {
    if revisions.is_empty() {
        let message = "It has no spec.package, and no pipeline pins one of its digests";
        return [
            Condition::new(types::INSTALLED, false, "InactivePackageRevision")
                .with_message(message),
            Condition::new(
                types::HEALTHY,
                ConditionStatus::Unknown,
                "UnknownPackageRevisionHealth",
            ),
        ];
    }
    [
        Condition::new(types::INSTALLED, true, "ActivePackageRevision"),
        health(
            types::HEALTHY,
            revisions.iter().find_map(function_problem).as_deref(),
        ),
    ]
}

/// What keeps a FunctionRevision from being healthy, with its name.
pub fn function_problem(revision: &Value) -> Option<String> {
    let name = revision.name();
    match package_health(PackageType::Function, revision) {
        _ if revision.is_deleting() => Some(format!("FunctionRevision {name} is being deleted")),
        None => Some(format!("FunctionRevision {name} is being installed")),
        Some(it) if it.is_true() => None,
        Some(it) => Some(format!("FunctionRevision {name}: {}", it.message)),
    }
}

/// Sets a package's `status.observedGeneration`, once its conditions describe its present spec.
/// A package has no `Ready` condition, so this is all that kstatus can go by.
pub fn conclude(status: &mut Value, package: &Value) {
    let holds = |r#type| status::find(status, r#type).map(|it| it.is_true());
    if [types::INSTALLED, types::HEALTHY].map(holds) == [Some(true); 2]
        && holds(types::ROLLED_OUT) != Some(false)
    {
        generation::reach(status, package);
    } else {
        generation::retract(status, package);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_package_is_as_healthy_as_its_revision_says_about_its_present_spec() {
        let said = |r#type, status, generation| json!({"type": r#type, "status": status, "observedGeneration": generation});
        let (revision, runtime) = (types::REVISION_HEALTHY, types::RUNTIME_HEALTHY);
        for (conditions, provider, configuration) in [
            (json!([]), None, None),
            (json!([said(revision, "True", 2)]), None, Some(true)),
            (
                json!([said(revision, "True", 2), said(runtime, "False", 2)]),
                Some(false),
                Some(true),
            ),
            (
                json!([said(revision, "True", 2), said(runtime, "True", 2)]),
                Some(true),
                Some(true),
            ),
            (
                json!([said(revision, "True", 1), said(runtime, "True", 1)]),
                None,
                None,
            ),
            (
                json!([{"type": "Healthy", "status": "True"}]),
                Some(true),
                Some(true),
            ),
            (
                json!([{"type": "Healthy", "status": "True"}, said(revision, "False", 2)]),
                Some(false),
                Some(false),
            ),
        ] {
            let revision =
                json!({"metadata": {"generation": 2}, "status": {"conditions": conditions}});
            let of = |it| package_health(it, &revision).map(|it| it.is_true());
            assert_eq!(
                (of(PackageType::Provider), of(PackageType::Configuration)),
                (provider, configuration),
                "{conditions}"
            );
        }
    }
}
