//! Compares what came of a step with what the step expects.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use crossplane_api::names::annotations::{DEPENDED_ON, UNREQUESTED_CHANGE};
use crossplane_composition::lifecycle::annotation_path;
use crossplane_composition::state::{Operation, Pending, State};
use crossplane_engine::StoreError;
use crossplane_object::fieldpath::{self, Segment};
use crossplane_object::{Unstructured, status};
use serde_json::{Value, json};
use similar::TextDiff;

use super::cluster::{Cluster, Happened, Name, Objects};
use super::file::Step;
use crate::finding::{Finding, Severity};
use crate::presentable::{document, presentable};
use crate::unwanted::is_released;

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
    let (expect, events) = (&step.expect, Events::of(&happened.rounds));
    let names = |all: &[(Name, usize)]| all.iter().map(|(name, _)| name.clone()).collect();
    let is_held = |it: &Pending| it.held_by.is_some() || it.deadlocked;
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
        ("held", &expect.held, pending(last, is_held)),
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
    let conditions = expect
        .conditions
        .iter()
        .map(|(name, it)| ("conditions", name, json!(it)));
    for (field, name, expected) in expect
        .fields
        .iter()
        .map(|(name, it)| ("fields", name, it.clone()))
        .chain(conditions)
    {
        let at = format!("expect.{field}[{name}]");
        let actual = match last.find(name) {
            Ok(object) if field == "fields" => readable(object),
            Ok(object) => conditions_of(object, &expected),
            Err(message) => {
                failures.push(step.failure(&at, message));
                continue;
            }
        };
        mismatches(&expected, &actual, &mut Vec::new(), &mut |path, message| {
            failures.push(step.failure(
                &format!("{at}.{path}"),
                format!("{name}: {path}: {message}"),
            ));
        });
    }
    if let Some(file) = &expect.golden {
        let outcome = golden(
            file,
            &snapshot(last, cluster).await?,
            updates && failures.is_empty(),
        );
        failures.extend(outcome.err().map(|it| step.failure("expect.golden", it)));
    }
    Ok(failures)
}

/// The errors that the step does not expect, and the errors and warnings that it expects in vain.
fn findings(step: &Step, happened: &Happened) -> Vec<Finding> {
    let (all, expect) = (
        || happened.findings.iter().chain(&happened.doubts),
        &step.expect,
    );
    let is_expected = |it: &Finding| {
        it.severity == Severity::Error && expect.errors.iter().any(|text| it.message.contains(text))
    };
    let unexpected = all().filter(|it| it.severity != Severity::Warning && !is_expected(it));
    let mut failures: Vec<_> = unexpected.cloned().collect();
    failures.dedup();
    for failure in failures.iter_mut().filter(|it| it.location.is_none()) {
        failure.location = step.failure("", String::new()).location;
    }
    for (field, severity, texts) in [
        ("errors", Severity::Error, &expect.errors),
        ("warnings", Severity::Warning, &expect.warnings),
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

/// What a step has done to composed resources. A number is that of the round.
#[derive(Default)]
struct Events {
    created: Vec<(Name, usize)>,
    deleted: Vec<(Name, usize)>,
    changed: Vec<Name>,
    released: Vec<Name>,
}

impl Events {
    fn of(rounds: &[Objects]) -> Self {
        let mut events = Self::default();
        // A resource keeps the name that it had while its XR was there.
        let mut names = BTreeMap::new();
        for (round, (before, after)) in rounds.iter().zip(rounds.iter().skip(1)).enumerate() {
            for object in before.composed() {
                let name = names
                    .entry(object.uid())
                    .or_insert_with(|| before.name_of(object));
                match after.get(object) {
                    None => events.deleted.push((name.clone(), round)),
                    Some(now) if is_released(now) => events.released.push(name.clone()),
                    Some(_) => {}
                }
            }
            let new = after.composed().filter(|it| before.get(it).is_none());
            events
                .created
                .extend(new.map(|it| (after.name_of(it), round)));
        }
        if let [first, .., last] = rounds {
            let is_changed = |it: &Value| {
                first
                    .get(it)
                    .is_some_and(|before| desired(before) != desired(it))
            };
            events.changed = last
                .composed()
                .filter(|it| is_changed(it))
                .map(|it| last.name_of(it))
                .collect();
        }
        events
    }

    /// Why these were not created or deleted one after the other, if they were not.
    fn disorder(&self, order: &[String]) -> Option<String> {
        let mut previous = None;
        for written in order {
            let all = self
                .created
                .iter()
                .chain(&self.deleted)
                .filter(|(name, _)| name.is(written));
            let rounds = all.map(|(_, round)| *round);
            let Some((first, last)) = rounds.clone().min().zip(rounds.max()) else {
                return Some(format!("{written} was neither created nor deleted"));
            };
            match previous.replace((written, last)) {
                Some((earlier, round)) if round == first => {
                    return Some(format!("{written} did not wait for {earlier}"));
                }
                Some((earlier, round)) if round > first => {
                    return Some(format!("{written} came before {earlier}"));
                }
                _ => {}
            }
        }
        None
    }
}

/// What its Composition decides of a resource.
fn desired(object: &Value) -> Value {
    let mut rest = object.clone();
    rest.unset(&["status"]);
    for own in [DEPENDED_ON, UNREQUESTED_CHANGE] {
        rest.unset(&annotation_path(own));
    }
    let metadata = rest["metadata"].take();
    rest.put(
        &["metadata"],
        json!([metadata["labels"], metadata["annotations"]]),
    );
    rest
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

/// How a list of names differs from the resources that it should name, in any order.
fn between(expected: &[String], actual: &[Name]) -> Option<String> {
    let missing = expected
        .iter()
        .filter(|it| !actual.iter().any(|name| name.is(it)));
    let surplus = actual
        .iter()
        .filter(|name| !expected.iter().any(|it| name.is(it)));
    let parts: Vec<_> = missing
        .map(|it| format!("{it} is not"))
        .chain(surplus.map(|it| format!("{it} is too")))
        .collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}

/// A Secret's values can be expected as they are, under `stringData`.
fn readable(object: &Value) -> Value {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let mut readable = object.clone();
    for (key, encoded) in object["data"]
        .as_object()
        .filter(|_| object.kind() == "Secret")
        .into_iter()
        .flatten()
    {
        let bytes = BASE64_STANDARD
            .decode(encoded.as_str().unwrap_or_default())
            .unwrap_or_default();
        readable.put(&["stringData", key], String::from_utf8_lossy(&bytes));
    }
    readable
}

/// An object's conditions, each in the form in which it is `expected`: a truth, a status or a whole condition.
fn conditions_of(object: &Value, expected: &Value) -> Value {
    let form = |(r#type, expected): (&String, &Value)| {
        let found = status::find(&object["status"], r#type);
        let actual = match expected {
            Value::Bool(_) => json!(found.is_some_and(|it| it.is_true())),
            Value::String(_) => json!(found.map(|it| it.status)),
            _ => json!(found),
        };
        (r#type.clone(), actual)
    };
    Value::Object(
        expected
            .as_object()
            .into_iter()
            .flatten()
            .map(form)
            .collect(),
    )
}

/// A map may have more keys than are expected, and a list no more items. Null expects a field's absence.
fn mismatches(
    expected: &Value,
    actual: &Value,
    path: &mut Vec<Segment>,
    tell: &mut impl FnMut(String, String),
) {
    let children: Vec<_> = match (expected, actual) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .map(|(name, it)| (Segment::Field(name.clone()), it, &actual[name]))
            .collect(),
        (Value::Array(items), Value::Array(found)) if items.len() == found.len() => items
            .iter()
            .zip(found)
            .enumerate()
            .map(|(index, (it, found))| (Segment::Index(index), it, found))
            .collect(),
        _ if expected == actual => return,
        _ => {
            let shown = |it: &Value| {
                if it.is_null() {
                    "nothing".to_owned()
                } else {
                    it.to_string()
                }
            };
            let at = path
                .iter()
                .cloned()
                .collect::<fieldpath::Path>()
                .to_string();
            return tell(
                at,
                format!("expected {}, and found {}", shown(expected), shown(actual)),
            );
        }
    };
    for (segment, expected, actual) in children {
        path.push(segment);
        mismatches(expected, actual, path, tell);
        path.pop();
    }
}

/// The claims, the XRs and what they compose, as `render` prints them.
async fn snapshot(objects: &Objects, cluster: &Cluster<'_>) -> Result<String, StoreError> {
    let mut shown = BTreeMap::new();
    for object in objects.subjects().chain(objects.composed()) {
        let shape = cluster
            .world
            .store
            .shape(object.api_version(), object.kind())
            .await?;
        let schema = shape
            .filter(|_| {
                cluster
                    .world
                    .catalogue()
                    .defines(object.api_version(), object.kind())
            })
            .map(|it| it.status_schema);
        let place = (
            object.namespace(),
            objects.name_of(object),
            object.kind(),
            object.name(),
        );
        shown.insert(place, document(&presentable(object, schema)));
    }
    Ok(shown.into_values().collect())
}

fn golden(file: &Path, actual: &str, updates: bool) -> Result<(), String> {
    let name = file.display();
    // Git may have checked the file out with other line ends.
    let stored =
        fs::read_to_string(file).map(|it| it.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
    match stored {
        Ok(stored) if stored == actual => Ok(()),
        _ if updates => {
            let written = fs::create_dir_all(file.parent().unwrap_or(file))
                .and_then(|()| fs::write(file, actual));
            written.map_err(|error| format!("cannot write {name}: {error}"))
        }
        Ok(stored) => {
            let diff = TextDiff::from_lines(&*stored, actual)
                .unified_diff()
                .to_string();
            Err(format!(
                "the objects differ from {name}; --update writes it anew\n{}",
                diff.trim_end()
            ))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(format!("{name} does not exist; --update writes it"))
        }
        Err(error) => Err(format!("cannot read {name}: {error}")),
    }
}
