//! Which descendant of a claim or an XR is failing, and why. Its `Ready` message ends with that.
//!
//! Each level copies the [`Failing`] from the status of the level below, so none reads further than
//! its own resources.

mod retry;

use crossplane_api::condition::{Condition, ConditionStatus, reasons, types};
use crossplane_object::generation::is_outdated;
use crossplane_object::{Reference, Unstructured, status};
use serde_json::Value;

use self::retry::CUT;
pub use self::retry::{is_retry, lasting_words};
use crate::state::{Failing, Operation, State};

/// In bytes, with the resource's name, however deep the cause comes from.
const LONGEST_CAUSE: usize = 1024;

/// The conditions by which managed resources, packages, workloads and kstatus report a failure.
const ALARMS: [(&str, ConditionStatus); 7] = [
    (types::SYNCED, ConditionStatus::False),
    ("LastAsyncOperation", ConditionStatus::False),
    (types::HEALTHY, ConditionStatus::False),
    ("Stalled", ConditionStatus::True),
    ("Failed", ConditionStatus::True),
    ("ReplicaFailure", ConditionStatus::True),
    ("Progressing", ConditionStatus::False),
];

/// What is failing at or below a resource. Being on its way is no failure, and one that
/// `is_ready` may be paused, or have a `Ready` condition that its Composition disregards.
pub fn of(resource: &Value, is_ready: bool) -> Option<Failing> {
    let own = |why: &str| bounded(Reference::to(resource), why);
    if resource.is_deleting() && alarm(resource, is_ready).is_none() {
        return Some(own("it is being deleted"));
    }
    inherited(resource, is_ready).or_else(|| {
        let said = alarm(resource, is_ready).or_else(|| stuck(resource).filter(|_| !is_ready))?;
        let mut texts = [&said.message, &said.reason, &said.r#type].into_iter();
        Some(own(texts.find(|it| !it.trim().is_empty())?))
    })
}

/// The condition by which a resource reports a failure of its own.
pub fn alarm(resource: &Value, is_ready: bool) -> Option<Condition> {
    ALARMS.iter().find_map(|&(r#type, status)| {
        // Some controllers say `Progressing=False` when they have finished.
        current(resource, r#type).filter(|it| {
            it.status == status
                && !(is_ready
                    && (it.reason == reasons::RECONCILE_PAUSED || r#type == "Progressing"))
        })
    })
}

/// A resource's `Ready` condition, if that is false for another reason than being on its way.
pub fn stuck(resource: &Value) -> Option<Condition> {
    current(resource, types::READY).filter(|it| {
        it.status == ConditionStatus::False
            && ![reasons::CREATING, reasons::WAITING].contains(&it.reason.as_str())
    })
}

/// The cause that a nested XR or claim has from below, unless a failure of its own comes first.
pub fn inherited(resource: &Value, is_ready: bool) -> Option<Failing> {
    let state = State::of(&resource["status"]);
    let failing = state
        .failing
        .filter(|_| current(resource, types::READY).is_some())?;
    // An XR's unwritten resources are often only waiting for the one that fails.
    let mut pending = state.pending_resources.iter();
    let has_unwritten = pending.any(|it| it.operation != Operation::Delete);
    let comes_first = alarm(resource, is_ready)
        .is_none_or(|it| has_unwritten && it.reason == reasons::RECONCILE_ERROR);
    comes_first.then(|| bounded(failing.resource, &failing.message))
}

fn current(resource: &Value, r#type: &str) -> Option<Condition> {
    status::find(&resource["status"], r#type)
        .filter(|it| !is_outdated(it.observed_generation, resource))
}

/// Puts a message on one line, and cuts it to fit.
fn bounded(resource: Reference, why: &str) -> Failing {
    let words = why.split(|it: char| it.is_whitespace() || it.is_control());
    let words: Vec<_> = words.filter(|it| !it.is_empty()).collect();
    let mut message = words.join(" ");
    let room = LONGEST_CAUSE.saturating_sub(format!("{resource}: ").len());
    if message.len() > room {
        message.truncate(message.floor_char_boundary(room.saturating_sub(CUT.len_utf8())));
        message.push(CUT);
    }
    Failing { resource, message }
}

/// The `Ready` condition of an XR or a claim, and the cause that its message is to end with.
#[derive(Clone, Debug, PartialEq)]
pub struct Readiness {
    /// The condition without the cause.
    pub own: Condition,
    pub failing: Option<Failing>,
}

impl Readiness {
    /// Reads both from a status.
    pub fn of(status: &Value) -> Option<Self> {
        let mut own = status::find(status, types::READY)?;
        let failing = State::of(status).failing;
        if let Some(rest) = failing
            .as_ref()
            .and_then(|it| own.message.strip_suffix(&sentence(it)))
        {
            own.message = rest.trim_end_matches(". ").to_owned();
        }
        Some(Self { own, failing })
    }

    /// The condition as it is stored.
    pub fn condition(&self) -> Condition {
        let mut ready = self.own.clone();
        if let Some(failing) = &self.failing {
            if !ready.message.is_empty() {
                ready.message += ". ";
            }
            ready.message += &sentence(failing);
        }
        ready
    }

    /// Keeps the cause that `status` has, if the new one differs only as one try does from the next.
    /// Otherwise each retry of a provider would cost a write at every level above it.
    #[must_use]
    pub fn steadied(mut self, status: &Value) -> Self {
        if let Some(new) = &mut self.failing
            && let Some(Self {
                own,
                failing: Some(held),
            }) = Self::of(status)
            && own.message == self.own.message
            && held.resource == new.resource
            && is_retry(&new.message, &held.message)
        {
            *new = held;
        }
        self
    }
}

fn sentence(failing: &Failing) -> String {
    format!("Failing: {failing}")
}

#[cfg(test)]
mod tests;
