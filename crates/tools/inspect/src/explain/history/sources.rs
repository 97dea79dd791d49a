//! The entries that each of a cluster's records gives.

use std::collections::BTreeMap;

use crossplane_api::condition::types;
use crossplane_api::names::{field_managers, label_value, labels};
use crossplane_composition::state::State;
use crossplane_engine::reasons;
use crossplane_object::{Reference, Unstructured};
use crossplane_rollout::gate::selected;
use crossplane_view::Selection;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::entry::{Change, Entry, Source};
use crate::explain::facts::{EXTENSIONS, Facts, PACKAGES, Role};
use crate::explain::{time_at, tree};

const CREATED: &[&str] = &["metadata", "creationTimestamp"];

/// Two sources that are no further apart than this tell of the same change.
const SAME_CHANGE: SignedDuration = SignedDuration::from_secs(5);

/// The reasons of the events that a record repeats.
const RECORDED: [(&str, Change); 4] = [
    (reasons::DELETE_RESOURCE, Change::Deleted),
    (reasons::RELEASE, Change::Released),
    (reasons::DELETION_HELD, Change::Held),
    (reasons::SELECTION, Change::Moved),
];

fn is_near(entry: &Entry, change: Change, time: Timestamp) -> bool {
    entry.change == change && entry.time.duration_since(time).abs() <= SAME_CHANGE
}

/// What an object itself keeps.
pub(super) fn of_object(facts: &Facts, object: &Value) -> Vec<Entry> {
    let (own, role) = (Reference::to(object), facts.role(object));
    let entry = |time, change, source| Entry::new(time, change, own.clone(), source);
    let records = State::of(&object["status"]).history.into_iter();
    let records = records.filter(|_| role == Role::Composite);
    let mut entries: Vec<_> = records.map(|it| Entry::recorded(&own, it)).collect();

    let created = time_at(object, CREATED);
    entries.extend(created.map(|it| entry(it, Change::Created, Source::Metadata)));
    let deleted = time_at(object, &["metadata", "deletionTimestamp"]);
    entries.extend(deleted.map(|it| entry(it, Change::Deleting, Source::Metadata)));

    for (time, manager) in edits(object) {
        let recorded = entries
            .iter_mut()
            .rev()
            .find(|it| is_near(it, Change::Edited, time));
        match recorded.filter(|it| it.source == Source::Record && it.time >= time) {
            Some(it) => it.message = format!("{}, by {manager}", it.message),
            None if Some(time) > created => entries.push(
                entry(time, Change::Edited, Source::ManagedFields).saying(format!("by {manager}")),
            ),
            None => {}
        }
    }

    for r#type in [types::SYNCED, types::READY] {
        let condition = tree::condition(object, r#type);
        // That every resource has been synced says nothing.
        let condition = condition.filter(|it| r#type == types::READY || !it.is_true());
        let time = condition.and_then(|it| it.last_transition_time);
        entries.extend(time.map(|it| {
            entry(it.0, Change::Condition, Source::Condition).saying(tree::describe(object, r#type))
        }));
    }
    entries
}

/// The last write of each field manager, other than core's, that owns more than metadata and status.
fn edits(object: &Value) -> impl Iterator<Item = (Timestamp, &str)> {
    let is_cores = |manager: &str| {
        [
            field_managers::CROSSPLANE,
            field_managers::COMPOSITE,
            field_managers::CLAIM,
        ]
        .contains(&manager)
            || manager.starts_with(field_managers::COMPOSED_PREFIX)
    };
    let entries = object.items(&["metadata", "managedFields"]).iter();
    entries.filter_map(move |entry| {
        let manager = entry.text(&["manager"]).filter(|it| !is_cores(it))?;
        let mut fields = entry["fieldsV1"].as_object()?.keys();
        fields.find(|it| !["f:metadata", "f:status"].contains(&it.as_str()))?;
        Some((time_at(entry, &["time"])?, manager))
    })
}

/// The revisions that an XR's Composition and its functions have been given since the XR was created.
pub(super) fn of_revisions(facts: &Facts, xr: &Value) -> Vec<Entry> {
    let Some((composition, revision)) = selected(xr) else {
        return Vec::new();
    };
    let since = time_at(xr, CREATED);
    let entry = |object: &Value, change, message| {
        let time = time_at(object, CREATED).filter(|it| Some(*it) >= since)?;
        Some(Entry::new(time, change, Reference::to(object), Source::Metadata).saying(message))
    };
    let labelled = |api_version, kind, label, owner: &str| {
        let found = facts.list(api_version, kind, "", &[(label, &label_value(owner))]);
        found.unwrap_or_default()
    };
    let mut entries = Vec::new();
    for it in labelled(
        EXTENSIONS,
        "CompositionRevision",
        labels::COMPOSITION_NAME,
        composition,
    ) {
        let message = format!("an edit of Composition {composition}");
        entries.extend(entry(it, Change::Revised, message));
    }
    for (step, package) in tree::functions(facts, revision) {
        let revisions = if package.kind == "Function" {
            let all = labelled(PACKAGES, "FunctionRevision", labels::PACKAGE, &package.name);
            all.iter()
                .filter(|it| !crossplane_packages::pinned::is_external(it))
                .collect()
        } else {
            Vec::from_iter(facts.get(&package).found())
        };
        for it in revisions {
            let image = it.text(&["spec", "image"]).unwrap_or_default();
            let standing = match it.text(&["spec", "desiredState"]) {
                Some("Inactive") => ", which is not active now",
                _ if tree::complaint(it).is_some() => ", which is not healthy",
                _ => "",
            };
            let message = format!(
                "the function of pipeline step {step:?} got a revision of {image}{standing}"
            );
            entries.extend(entry(it, Change::Upgraded, message));
        }
    }
    entries
}

/// The events about an object of this kind and name, which need not exist any more.
pub(super) fn events<'a>(facts: &'a Facts, about: &Reference) -> Option<&'a [Value]> {
    let fields = [
        ("involvedObject.kind", &*about.kind),
        ("involvedObject.name", &*about.name),
    ];
    let namespace = if about.namespace.is_empty() {
        "default"
    } else {
        &about.namespace
    };
    facts.select(
        facts.kind("v1", "Event")?,
        namespace,
        &Selection::by_fields(&fields),
    )
}

pub(super) fn time_of(event: &Value) -> Option<Timestamp> {
    let paths = [&["lastTimestamp"][..], &["eventTime"], CREATED];
    paths.into_iter().find_map(|it| time_at(event, it))
}

/// One entry for each message among an object's events, at its last time, unless a `known` entry tells of that.
pub(super) fn of_events(events: &[Value], about: &Reference, known: &[Entry]) -> Vec<Entry> {
    let mut merged = BTreeMap::<_, (Timestamp, u64)>::new();
    for event in events {
        let text = |field| event.text(&[field]).unwrap_or_default();
        let is_recorded = |time: &Timestamp| {
            let change = RECORDED
                .iter()
                .find(|(reason, _)| *reason == text("reason"));
            change.is_some_and(|(_, change)| known.iter().any(|it| is_near(it, *change, *time)))
        };
        let Some(time) = time_of(event).filter(|it| !is_recorded(it)) else {
            continue;
        };
        let key = (text("type") == "Warning", text("reason"), text("message"));
        let (last, count) = merged.entry(key).or_insert((time, 0));
        *last = time.max(*last);
        *count = count.saturating_add(event["count"].as_u64().unwrap_or(1));
    }
    let entries = merged
        .into_iter()
        .map(|((is_warning, reason, message), (time, count))| {
            let change = if is_warning {
                Change::Warning
            } else {
                Change::Event
            };
            let times = if count > 1 {
                format!(" ({count} times)")
            } else {
                String::new()
            };
            Entry::new(time, change, about.clone(), Source::Event)
                .saying(format!("{reason}: {message}{times}"))
        });
    entries.collect()
}
