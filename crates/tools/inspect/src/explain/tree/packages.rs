//! Blames a package for an object that cannot get on without it.

use crossplane_api::condition::types;
use crossplane_api::names::labels;
use crossplane_object::{Reference, Unstructured};
use serde::Deserialize;
use serde_json::Value;

use super::node::{Cause, Finding};
use super::{health, pipeline};
use crate::explain::facts::{Facts, Lookup, PACKAGES, reference};

/// The first step of a CompositionRevision whose function cannot run.
pub(crate) fn broken_function(facts: &Facts, revision: &str) -> Option<Finding> {
    let blame = |(step, package): (String, Reference)| {
        // A flag can give an endpoint to a function that has no object. If none does, the XR says so itself.
        let why = ailment(facts, facts.get(&package).found()?)?;
        let message =
            format!("pipeline step {step:?} cannot run, since {package} is not healthy: {why}");
        Some(Cause::Package.because(message))
    };
    // Every step is asked about, so that all reads are made in one round.
    let steps = pipeline::functions(facts, revision).into_iter();
    steps
        .filter_map(blame)
        .collect::<Vec<_>>()
        .into_iter()
        .next()
}

/// The provider of a managed resource, if that has gone or does not run.
pub(crate) fn broken_provider(facts: &Facts, resource: &Value) -> Option<Finding> {
    let known = facts.kind(resource.api_version(), resource.kind());
    let name = &known.filter(|it| it.is_managed())?.full_name;
    let (api_version, kind) = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let crd = facts.get(&reference(api_version, kind, "", name)).found()?;
    let gone = || {
        Cause::Package
            .because(format!(
                "the provider of {name} has been removed, so nothing reconciles it"
            ))
            .remedied(
                "Install the Provider again. Without it, the external resource is not deleted",
            )
    };
    let controller = |it: &Value| Reference::deserialize(it.controller()?).ok();
    let mut owner = controller(crd)?;
    if owner.kind == "ManagedResourceDefinition" {
        owner = match facts.get(&owner) {
            Lookup::Absent => return Some(gone()),
            definition => controller(definition.found()?)?,
        };
    }
    match facts.get(&owner) {
        Lookup::Absent => Some(gone()),
        revision => {
            let why = ailment(facts, revision.found()?)?;
            let message = format!("nothing reconciles it, since {owner} is not healthy: {why}");
            Some(Cause::Package.because(message))
        }
    }
}

/// Why a package or a revision does not run. One whose upgrade has failed still runs its old revision.
fn ailment(facts: &Facts, package: &Value) -> Option<String> {
    if health::condition(package, types::HEALTHY).is_some_and(|it| it.is_true()) {
        return None;
    }
    deepest_complaint(facts, package)
}

/// What is wrong with a package or a revision, in the words of its pod if that has more to say.
pub(crate) fn deepest_complaint(facts: &Facts, package: &Value) -> Option<String> {
    let own = health::complaint(package)?;
    let current = package.text(&["status", "currentRevision"]);
    let current = current.and_then(|name| {
        let kind = format!("{}Revision", package.kind());
        facts.get(&reference(PACKAGES, &kind, "", name)).found()
    });
    let revision = current.unwrap_or(package);
    let Some(of_revision) = health::complaint(revision) else {
        return Some(own);
    };
    if !matches!(revision.kind(), "ProviderRevision" | "FunctionRevision") {
        return Some(of_revision);
    }
    let pods = facts.list("v1", "Pod", "", &[(labels::REVISION, revision.name())]);
    let of_pod = pods.into_iter().flatten().find_map(health::complaint);
    Some(of_pod.unwrap_or(of_revision))
}
