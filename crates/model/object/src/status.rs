//! The conditions that composite resources, claims and XRDs report.

use crossplane_api::condition;
use crossplane_api::condition::{Condition, reasons, types};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Unstructured;

/// The fields of an XR's or a claim's status that are Crossplane's, and not its user's schema's.
pub const OWN_FIELDS: [&str; 3] = ["conditions", "connectionDetails", "claimConditionTypes"];

/// How many resources a message names before it counts the rest.
const NAMED_IN_MESSAGE: usize = 3;

/// Whether a CRD's status has a field with this description. Crossplane tells its own fields from
/// a user's by that.
pub fn has_described_field(crd: &Value, field: &str, description: &str) -> bool {
    crd.items(&["spec", "versions"]).iter().any(|version| {
        let status = &version["schema"]["openAPIV3Schema"]["properties"]["status"];
        status["properties"][field]["description"] == description
    })
}

/// The condition of a type in a status.
pub fn find(status: &Value, r#type: &str) -> Option<Condition> {
    let entry = status
        .items(&["conditions"])
        .iter()
        .find(|entry| entry["type"] == r#type)?;
    Condition::deserialize(entry).ok()
}

/// Sets a condition in a status, unless it says so already. Other conditions stay as they are.
pub fn set(status: &mut Value, condition: Condition, now: Timestamp) {
    let r#type = condition.r#type.clone();
    let mut own = Vec::from_iter(find(status, &r#type));
    if condition::set(&mut own, condition, now) {
        let mut all = status.items(&["conditions"]).to_vec();
        let entry = json!(own.first());
        match all.iter_mut().find(|entry| entry["type"] == *r#type) {
            Some(stale) => *stale = entry,
            None => all.push(entry),
        }
        status.put(&["conditions"], all);
    }
}

/// Reports an object as paused. Returns what to tell its user, if its status did not say so already.
pub fn set_paused(status: &mut Value, paused: Condition, now: Timestamp) -> Option<String> {
    let is_news = find(status, &paused.r#type).is_none_or(|before| before.reason != paused.reason);
    let message = is_news.then(|| paused.message.clone());
    set(status, paused, now);
    message
}

/// Takes the condition of a type out of a status.
pub fn remove(status: &mut Value, r#type: &str) {
    let mut others = status.items(&["conditions"]).to_vec();
    others.retain(|entry| entry["type"] != r#type);
    status.put_unless_empty(&["conditions"], others);
}

/// The last reconcile did all that was asked.
pub fn synced() -> Condition {
    Condition::new(types::SYNCED, true, reasons::RECONCILE_SUCCESS)
}

/// The last reconcile failed, or waits for something.
pub fn unsynced(message: &str) -> Condition {
    Condition::new(types::SYNCED, false, reasons::RECONCILE_ERROR).with_message(message)
}

/// Nothing is done for a paused object, not even its deletion.
pub fn paused(object: &Value) -> Condition {
    Condition::new(types::SYNCED, false, reasons::RECONCILE_PAUSED)
        .with_message(format!("The {}", pause_effect(object)))
        .with_observed_generation(object.generation())
}

/// What a pause does to an object, as a sentence without its article.
pub fn pause_effect(object: &Value) -> &'static str {
    if object.is_deleting() {
        "annotation crossplane.io/paused holds up its deletion"
    } else {
        "annotation crossplane.io/paused stops its reconciles"
    }
}

/// The object is ready for use.
pub fn available() -> Condition {
    Condition::new(types::READY, true, reasons::AVAILABLE)
}

/// The object is being deleted.
pub fn deleting() -> Condition {
    Condition::new(types::READY, false, reasons::DELETING)
}

/// Whether changes are taken up at once, given what keeps the object too busy for that.
pub fn responsive(slowed_by: Option<&str>) -> Condition {
    match slowed_by {
        None => Condition::new(types::RESPONSIVE, true, reasons::WATCH_CIRCUIT_CLOSED),
        Some(culprit) => Condition::new(types::RESPONSIVE, false, reasons::WATCH_CIRCUIT_OPEN)
            .with_message(format!("Changes are taken up slowly, because {culprit}")),
    }
}

/// Sorted names as `a, b`, `a, b, and c` or `a, b, c, and 2 more`.
pub fn enumerate(mut names: Vec<&str>) -> String {
    names.sort_unstable();
    match names.as_slice() {
        [] | [_] | [_, _] => names.join(", "),
        [first, second, third] => format!("{first}, {second}, and {third}"),
        _ => format!(
            "{}, and {} more",
            names[..NAMED_IN_MESSAGE].join(", "),
            names.len() - NAMED_IN_MESSAGE
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_sorted_and_counted() {
        for (names, expected) in [
            ("a", "a"),
            ("b a", "a, b"),
            ("c a b", "a, b, and c"),
            ("e d c b a", "a, b, c, and 2 more"),
        ] {
            assert_eq!(enumerate(names.split(' ').collect()), expected);
        }
    }

    #[test]
    fn a_condition_changes_only_when_it_says_something_new() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let foreign = json!({"type": "Custom", "status": "Maybe", "reason": "Theirs"});
        let mut status = json!({"conditions": [foreign]});
        set(&mut status, synced(), at(1));
        let first = status.clone();
        set(&mut status, synced(), at(2));
        assert_eq!(status, first);

        set(&mut status, unsynced("broken"), at(3));
        assert_eq!(status["conditions"][0], foreign);
        assert_eq!(
            status["conditions"][1]["lastTransitionTime"],
            "1970-01-01T00:00:03Z"
        );
        assert_eq!(status.items(&["conditions"]).len(), 2);
    }
}
