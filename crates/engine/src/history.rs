//! Keeps `status.crossplane.history`. Each change that is recorded alters the status in another way
//! too, so the record costs no request.

use std::collections::{BTreeMap, HashMap};

use crossplane_composition::brake::Key;
use crossplane_composition::removal::Reason;
use crossplane_composition::state::history::{self, Change, Record};
use crossplane_composition::state::{Fingerprint, Pending, State};
use crossplane_object::Unstructured;
use crossplane_object::status::enumerate;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use crate::plan::Step;

/// The removals that a stored status has yet to show, with the UID of their XR.
///
/// A later reconcile cannot tell why a resource was deleted. If the status write after a deletion
/// meets a conflict, the next one takes the record from here.
#[derive(Debug, Default)]
pub(crate) struct UnstoredRemovals(Mutex<HashMap<Key, (String, Vec<Record>)>>);

impl UnstoredRemovals {
    pub fn add(&self, key: Key, xr: &Value, record: Record) {
        let mut all = self.0.lock();
        let (uid, records) = all.entry(key).or_default();
        if uid != xr.uid() {
            xr.uid().clone_into(uid);
            records.clear();
        }
        history::add(records, [record]);
    }

    /// The records that the `stored` XR lacks. Once it lacks none, they are forgotten.
    pub fn missing_from(&self, key: &Key, stored: &Value) -> Vec<Record> {
        let mut all = self.0.lock();
        let Some((uid, records)) = all.get(key) else {
            return Vec::new();
        };
        let before = State::of(&stored["status"]).history;
        let mut after = before.clone();
        history::add(&mut after, records.iter().cloned());
        if uid == stored.uid() && after != before {
            return records.clone();
        }
        all.remove(key);
        Vec::new()
    }

    pub fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }
}

pub(crate) fn deletion(step: &Step, why: &Reason, now: Timestamp) -> Record {
    Record {
        cause: why.cause.name().to_owned(),
        ..removal(step, Change::Deleted, &why.to_string(), now)
    }
}

pub(crate) fn release(step: &Step, now: Timestamp) -> Record {
    removal(step, Change::Released, "it is marked to be kept", now)
}

fn removal(step: &Step, change: Change, message: &str, now: Timestamp) -> Record {
    Record {
        resource_name: step.name.clone(),
        resource: Some(step.reference.clone()),
        ..Record::new(now, change, message)
    }
}

/// Adds to the history what has changed since the XR was last composed or tried. Says whether anything has.
pub(crate) fn note_changes(state: &mut State, present: &Fingerprint, now: Timestamp) -> bool {
    let last = state.last_tried.as_ref().or(state.last_composed.as_ref());
    let records = last.map(|it| changes(it, present, now)).unwrap_or_default();
    let has_changed = !records.is_empty();
    history::add(&mut state.history, records);
    has_changed
}

/// The edit and the move between what an XR was `last` composed from and what it is at `present`.
fn changes(last: &Fingerprint, present: &Fingerprint, now: Timestamp) -> Vec<Record> {
    // A new default changes how a spec reads, and leaves the generation.
    let is_edited = last.spec != present.spec && last.generation != present.generation;
    let edit = is_edited.then(|| {
        let message = format!("the spec changed, at generation {}", present.generation);
        Record::new(now, Change::Edited, &message)
    });
    let (from, to) = (&last.revision, &present.revision);
    let moved = (from != to).then(|| {
        let message = format!("from CompositionRevision {from} to {to}");
        Record::new(now, Change::Moved, &message)
    });
    edit.into_iter().chain(moved).collect()
}

/// One record for each reason for which deletions wait for a person that did not `before`.
pub(crate) fn holds(before: &[Pending], after: &[Pending], now: Timestamp) -> Vec<Record> {
    let is_held = |it: &&Pending| it.needs_a_person();
    let was_held = |entry: &Pending| {
        let mut held = before.iter().filter(is_held);
        held.any(|it| it.resource.identity() == entry.resource.identity())
    };
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for entry in after.iter().filter(is_held).filter(|it| !was_held(it)) {
        let group = names.entry(&entry.reason).or_default();
        group.push(entry.resource_name.as_str());
    }
    let record = |(reason, names)| {
        let message = format!("the deletion of {}, since {reason}", enumerate(names));
        Record::new(now, Change::Held, &message)
    };
    names.into_iter().map(record).collect()
}
