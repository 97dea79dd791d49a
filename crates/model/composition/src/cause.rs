//! Which descendant of a claim or an XR is failing, and why, as the end of its `Ready` message.
//!
//! Each level copies that end from the one below, so none reads further than its own resources.

use crossplane_api::condition::{Condition, ConditionStatus, reasons, types};
use crossplane_object::generation::is_outdated;
use crossplane_object::{Reference, Unstructured, status};
use serde_json::Value;

use crate::composed::UNSYNCED;

/// Comes between a `Ready` message and its cause, which reads `KIND NAME: WHY`.
const MARK: &str = "Failing: ";

/// In bytes, however deep the cause comes from.
const LONGEST_CAUSE: usize = 1024;
const CUT: char = '…';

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
pub fn of(resource: &Value, is_ready: bool) -> Option<String> {
    if resource.is_deleting() && alarm(resource, is_ready).is_none() {
        return Some(bounded(&format!(
            "{}: it is being deleted",
            Reference::to(resource)
        )));
    }
    inherited(resource, is_ready).or_else(|| {
        let said = alarm(resource, is_ready).or_else(|| stuck(resource).filter(|_| !is_ready))?;
        let why = [&said.message, &said.reason, &said.r#type]
            .into_iter()
            .find(|it| !it.trim().is_empty())?;
        Some(bounded(&format!("{}: {why}", Reference::to(resource))))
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

/// Its `Ready` condition, if that is false for another reason than being on its way.
pub fn stuck(resource: &Value) -> Option<Condition> {
    current(resource, types::READY).filter(|it| {
        it.status == ConditionStatus::False
            && ![reasons::CREATING, reasons::WAITING].contains(&it.reason.as_str())
    })
}

/// The cause that its `Ready` message has from below, unless a failure of its own comes first.
pub fn inherited(resource: &Value, is_ready: bool) -> Option<String> {
    let ready = current(resource, types::READY)?;
    let (_, cause) = ready.message.split_once(MARK)?;
    // An XR's unsynced resources are often only waiting for the one that fails.
    let comes_first = alarm(resource, is_ready).is_none_or(|it| it.message.starts_with(UNSYNCED));
    comes_first.then(|| bounded(cause))
}

fn current(resource: &Value, r#type: &str) -> Option<Condition> {
    status::find(&resource["status"], r#type)
        .filter(|it| !is_outdated(it.observed_generation, resource))
}

/// On one line, and not too long.
fn bounded(text: &str) -> String {
    let words = text.split(|it: char| it.is_whitespace() || it.is_control());
    let words: Vec<_> = words.filter(|it| !it.is_empty()).collect();
    let mut line = words.join(" ");
    if line.len() > LONGEST_CAUSE {
        line.truncate(line.floor_char_boundary(LONGEST_CAUSE - CUT.len_utf8()));
        line.push(CUT);
    }
    line
}

/// Ends a `Ready` condition's message with a cause.
pub(crate) fn append(ready: &mut Condition, cause: &str) {
    if !ready.message.is_empty() {
        ready.message += ". ";
    }
    ready.message.extend([MARK, cause]);
}

/// A `Ready` message without its cause.
pub fn strip(message: &str) -> &str {
    message
        .split_once(MARK)
        .map_or(message, |(own, _)| own.trim_end_matches(". "))
}

/// Keeps the message that `status` has, if the new one differs only as one try does from the next.
pub fn steady(mut ready: Condition, status: &Value) -> Condition {
    if let Some(held) = status::find(status, types::READY)
        && let Some(((who, why), (held_who, held_why))) =
            split(&ready.message).zip(split(&held.message))
        && who == held_who
        && is_retry(why, held_why)
    {
        ready.message = held.message;
    }
    ready
}

/// Parts a message after the name of what is failing.
fn split(message: &str) -> Option<(&str, &str)> {
    let cause = message.find(MARK)? + MARK.len();
    Some(message.split_at(cause + message[cause..].find(": ")?))
}

fn is_retry(one: &str, other: &str) -> bool {
    let is_cut = one.ends_with(CUT) || other.ends_with(CUT);
    let [mut one, mut other] = [one, other].map(lasting_words);
    if is_cut {
        // Identifiers differ in length, so the cut moves.
        let shared = one.len().min(other.len()).saturating_sub(1);
        one.truncate(shared);
        other.truncate(shared);
    }
    one == other
}

/// The words of a message, with a blank for each request ID, time, duration, port or count of tries.
fn lasting_words(message: &str) -> Vec<&str> {
    const LABELS: [&str; 6] = ["id", "requestid", "hostid", "attempt", "retry", "try"];
    let words = message.split(|it: char| " \"'=,;()[]{}<>".contains(it));
    let words = words.map(|it| it.trim_matches([':', '.', '\\']));
    let mut is_labelled = false;
    let lasting = |word| {
        let is_blank = !is_name(word) && (is_labelled || is_fleeting(word));
        let tail = word.rsplit(['-', '_']).next().unwrap_or(word);
        is_labelled = LABELS.iter().any(|it| it.eq_ignore_ascii_case(tail));
        if is_blank { "" } else { word }
    };
    words.filter(|it| !it.is_empty()).map(lasting).collect()
}

/// Whether a word names a thing, as `subnet-0a1b2c3d` does. A user who mends one such must not go on
/// being told of the old.
fn is_name(word: &str) -> bool {
    const TRIES: [&str; 5] = ["op", "operation", "operations", "req", "request"];
    word.starts_with("arn:")
        || word.split_once(['-', '/']).is_some_and(|(prefix, _)| {
            let begins_uuid = prefix.len() == 8 && prefix.bytes().all(|it| it.is_ascii_hexdigit());
            let is_word = !prefix.is_empty() && prefix.bytes().all(|it| it.is_ascii_lowercase());
            is_word && !begins_uuid && !TRIES.contains(&prefix)
        })
}

fn is_fleeting(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_duration = word.starts_with(|it: char| it.is_ascii_digit()) && word.ends_with('s');
    let is_hex = word.bytes().all(|it| it.is_ascii_hexdigit());
    is_duration || (word.len() >= 8 && (digits >= 4 || is_hex)) || (word.len() >= 16 && digits > 0)
}

#[cfg(test)]
mod tests;
