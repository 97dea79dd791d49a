//! One timeline for an object and all that it is made of, from what the cluster keeps.

mod entry;
mod sources;

use std::collections::{HashSet, VecDeque};

use crossplane_composition::state::State;
use crossplane_composition::state::history::Record;
use crossplane_object::{Reference, Unstructured};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::entry::{Change, Entry, Source};
use crate::explain::facts::{Facts, Role};
use crate::explain::resource_refs;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    pub object: Reference,
    pub exists: bool,
    /// From the oldest.
    pub entries: Vec<Entry>,
    pub reach: Reach,
}

/// How far back the sources go.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reach {
    /// The time of the oldest event that was found.
    pub oldest_event: Option<Timestamp>,
    /// The XRs whose records are full, so that older ones may have been pushed out.
    pub full_records: Vec<FullRecord>,
    /// The XRs whose status has no record: upstream runs them, or their XRD takes the field's name.
    pub unrecorded: Vec<Reference>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FullRecord {
    pub composite: Reference,
    /// Whether this is about deletions and releases, or about the other changes.
    pub of_removals: bool,
    pub since: Timestamp,
}

impl Timeline {
    /// Of an object that exists.
    pub fn of(facts: &Facts, object: &Value) -> Self {
        let mut timeline = Self::empty(Reference::to(object), true);
        // A resource that was dropped may still be on its way out, or have come back.
        if let Some(xr) = composite_of(facts, object) {
            timeline.entries = removals_of(&timeline.object, xr);
        }
        let (mut open, mut seen) = (VecDeque::from([object]), HashSet::new());
        let mut revisions = HashSet::new();
        while let Some(object) = open.pop_front() {
            let own = Reference::to(object);
            if !seen.insert(own.id()) {
                continue;
            }
            timeline.add(facts, &own, sources::of_object(facts, object));
            let role = facts.role(object);
            if role == Role::Composite {
                timeline.reach.note(object);
                let new = sources::of_revisions(facts, object).into_iter();
                timeline
                    .entries
                    .extend(new.filter(|it| revisions.insert(it.object.id())));
            }
            for mut part in resource_refs(object)
                .into_iter()
                .filter(|_| role != Role::Other)
            {
                if part.namespace.is_empty() {
                    part.namespace.clone_from(&own.namespace);
                }
                open.extend(facts.get(&part).found());
            }
        }
        timeline.sorted()
    }

    /// Of an object that does not exist: its events, and what any XR has recorded of its removal.
    pub fn of_absent(facts: &Facts, object: &Reference) -> Self {
        let kinds = facts.kinds().filter(|it| it.role() == Role::Composite);
        // A namespaced XR composes nothing outside its namespace.
        let kinds = kinds.filter(|it| !(it.is_namespaced && object.namespace.is_empty()));
        let lists =
            kinds.filter_map(|it| facts.list(&it.api_version, &it.kind, &object.namespace, &[]));
        let entries = lists
            .flatten()
            .flat_map(|it| removals_of(object, it))
            .collect();
        let mut timeline = Self::empty(object.clone(), false);
        timeline.add(facts, object, entries);
        timeline.sorted()
    }

    fn empty(object: Reference, exists: bool) -> Self {
        Self {
            object,
            exists,
            entries: Vec::new(),
            reach: Reach::default(),
        }
    }

    /// Adds an object's `entries`, and those of its events that tell of something else.
    fn add(&mut self, facts: &Facts, object: &Reference, entries: Vec<Entry>) {
        let events = sources::events(facts, object).unwrap_or_default();
        let times = events.iter().filter_map(sources::time_of);
        self.reach.oldest_event = times.chain(self.reach.oldest_event).min();
        self.entries
            .extend(sources::of_events(events, object, &entries));
        self.entries.extend(entries);
    }

    fn sorted(mut self) -> Self {
        // The top object's creation comes before all that it has caused within that second.
        let is_first = |it: &Entry| it.change == Change::Created && it.object == self.object;
        self.entries
            .sort_by_key(|it| (it.time.as_second(), !is_first(it), it.change));
        self
    }
}

/// What an XR has recorded of removing this object, or an earlier one of its name.
fn removals_of(object: &Reference, xr: &Value) -> Vec<Entry> {
    let own = Reference::to(xr);
    let is_about = |record: &Record| {
        record.resource.clone().is_some_and(|mut it| {
            if it.namespace.is_empty() {
                it.namespace.clone_from(&own.namespace);
            }
            it.identity() == object.identity()
        })
    };
    let records = State::of(&xr["status"])
        .history
        .into_iter()
        .filter(is_about);
    records.map(|it| Entry::recorded(&own, it)).collect()
}

/// The XR that controls an object, if it can be read.
fn composite_of<'a>(facts: &'a Facts, object: &Value) -> Option<&'a Value> {
    let owner = Reference {
        namespace: object.namespace().unwrap_or_default().to_owned(),
        ..Reference::deserialize(object.controller()?).ok()?
    };
    let kind = facts.kind(&owner.api_version, &owner.kind)?;
    (kind.role() == Role::Composite).then(|| facts.get(&owner).found())?
}

impl Reach {
    fn note(&mut self, xr: &Value) {
        let state = State::of(&xr["status"]);
        if state.last_composed.is_none()
            && state.history.is_empty()
            && !resource_refs(xr).is_empty()
            && !xr.is_deleting()
        {
            self.unrecorded.push(Reference::to(xr));
        }
        for of_removals in [true, false] {
            let records = state
                .history
                .iter()
                .filter(|it| it.change.is_removal() == of_removals);
            let records: Vec<_> = records.collect();
            let oldest = records
                .first()
                .filter(|it| records.len() >= it.change.limit());
            self.full_records.extend(oldest.map(|it| FullRecord {
                composite: Reference::to(xr),
                of_removals,
                since: it.time,
            }));
        }
    }
}
