//! Compares what came of a step with what the step expects.

use std::cmp::Reverse;

use crossplane_composition::state::{Operation, Pending, State};
use crossplane_engine::StoreError;
use serde_json::{Value, json};

use super::cluster::{Cluster, Happened, Name, Objects};
use super::events::Events;
use super::fields::{self, Mismatch};
use super::file::Step;
use super::golden;
use crate::finding::{Finding, Severity};

/// What is not as the step expects. With `updates`, its golden file is written unless something else is.
pub async fn check(
    step: &Step,
    happened: &Happened,
    cluster: &Cluster<'_>,
    updates: bool,
) -> Result<Vec<Finding>, StoreError> {
    let mut failures = findings(step, happened);
    let Some(last) = happened.rounds.last().filter(|_| failures.is_empty()) else {
        return Ok(failures);
    };
    let expect = &step.expect;
    let events = Events::of(&happened.rounds);
    let names = |all: &[(Name, usize)]| all.iter().map(|(name, _)| name.clone()).collect();
    for (field, expected, actual) in [
        ("created", &expect.created, names(&events.created)),
        ("changed", &expect.changed, events.changed.clone()),
        ("deleted", &expect.deleted, names(&events.deleted)),
        ("released", &expect.released, events.released.clone()),
        (
            "waiting",
            &expect.waiting,
            pending(last, |it| it.operation != Operation::Delete),
        ),
        ("held", &expect.held, pending(last, Pending::needs_a_person)),
    ] {
        let difference = expected.as_ref().and_then(|it| between(it, &actual));
        failures.extend(
            difference.map(|it| step.failure(&format!("expect.{field}"), format!("{field}: {it}"))),
        );
    }
    failures.extend(
        events
            .disorder(&expect.order)
            .map(|it| step.failure("expect.order", it)),
    );
    for (name, expected) in &expect.fields {
        let compare = |object: &Value| fields::in_fields(object, expected);
        failures.extend(check_object(step, last, "fields", name, compare));
    }
    for (name, expected) in &expect.conditions {
        let compare = |object: &Value| fields::in_conditions(object, &json!(expected));
        failures.extend(check_object(step, last, "conditions", name, compare));
    }
    if let Some(file) = &expect.golden {
        let snapshot = golden::snapshot(last, cluster).await?;
        let outcome = golden::check(file, &snapshot, updates && failures.is_empty());
        failures.extend(outcome.err().map(|it| step.failure("expect.golden", it)));
    }
    Ok(failures)
}

/// The failures of what the step expects of one object, under this `key` of `expect`.
fn check_object(
    step: &Step,
    objects: &Objects,
    key: &str,
    name: &str,
    compare: impl Fn(&Value) -> Vec<Mismatch>,
) -> Vec<Finding> {
    let at = format!("expect.{key}[{name}]");
    let failure = |Mismatch { path, message }| {
        step.failure(
            &format!("{at}.{path}"),
            format!("{name}: {path}: {message}"),
        )
    };
    match objects.find(name) {
        Ok(object) => compare(object).into_iter().map(failure).collect(),
        Err(message) => vec![step.failure(&at, message)],
    }
}

/// The errors that the step does not expect, and the errors and warnings that it expects in vain.
fn findings(step: &Step, happened: &Happened) -> Vec<Finding> {
    let all = || happened.findings.iter().chain(&happened.doubts);
    let expect = &step.expect;
    let is_accepted = |it: &Finding| match it.severity {
        Severity::Unknown => false,
        Severity::Error => expect.errors.iter().any(|text| it.message.contains(text)),
        Severity::Warning => expect.warnings.as_ref().is_none_or(|it| !it.is_empty()),
    };
    let as_failure = |it: &Finding| Finding {
        severity: it.severity.min(Severity::Error),
        ..it.clone()
    };
    let mut failures: Vec<_> = all()
        .filter(|it| !is_accepted(it))
        .map(as_failure)
        .collect();
    failures.dedup();
    for failure in failures.iter_mut().filter(|it| it.location.is_none()) {
        failure.location = step.failure("", String::new()).location;
    }
    for (field, severity, texts) in [
        ("errors", Severity::Error, &expect.errors[..]),
        (
            "warnings",
            Severity::Warning,
            expect.warnings.as_deref().unwrap_or_default(),
        ),
    ] {
        for (index, text) in texts.iter().enumerate() {
            if !all().any(|it| it.severity == severity && it.message.contains(text)) {
                failures.push(step.failure(
                    &format!("expect.{field}[{index}]"),
                    format!("no {} says {text:?}", severity.word()),
                ));
            }
        }
    }
    failures
}

fn pending(objects: &Objects, is_meant: impl Fn(&Pending) -> bool) -> Vec<Name> {
    let of = |xr: &Value| {
        let entries = State::of(&xr["status"])
            .pending_resources
            .into_iter()
            .filter(&is_meant);
        entries
            .map(|it| objects.name_of(xr).then(&it.resource_name))
            .collect::<Vec<_>>()
    };
    objects.subjects().flat_map(|it| of(it)).collect()
}

/// How a list of names differs from the resources that it should name, one each and in any order.
fn between(expected: &[String], actual: &[Name]) -> Option<String> {
    // A name with outer ones fits fewer resources, so it chooses first.
    let mut expected: Vec<_> = expected.iter().collect();
    expected.sort_by_key(|it| Reverse(it.matches('>').count()));
    let mut left: Vec<_> = actual.iter().collect();
    let mut parts = Vec::new();
    for written in expected {
        match left.iter().position(|it| it.is(written)) {
            Some(position) => drop(left.remove(position)),
            None => parts.push(format!("{written} is missing")),
        }
    }
    parts.extend(left.iter().map(|it| format!("{it} is unexpected")));
    (!parts.is_empty()).then(|| parts.join("; "))
}
