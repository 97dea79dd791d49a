//! The Operations that a CronOperation or a WatchOperation has made.

use std::cmp::Reverse;

use crossplane_api::condition::types;
use crossplane_api::names::{label_value, with_suffix};
use crossplane_api::ops::{Operation, Runs};
use crossplane_object::{ANNOTATIONS, LABELS, Unstructured, owner_reference, status};
use jiff::Timestamp;
use k8s_openapi::Resource as _;
use serde_json::{Value, json};

use crate::operation::outcome;

pub(crate) const LAST_SCHEDULED: &[&str] = &["lastScheduleTime"];
pub(crate) const CREATED: &[&str] = &["metadata", "creationTimestamp"];
const LAST_SUCCEEDED: &[&str] = &["lastSuccessfulTime"];

/// A parent's Operations, newest first.
#[derive(Debug)]
pub struct Children(Vec<Value>);

impl Children {
    /// The Operations that bear the parent's label, without any left by a deleted parent of the same
    /// name.
    pub fn new(parent: &Value, mut labelled: Vec<Value>) -> Self {
        labelled.retain(|child| child.check_controllable_by(parent).is_ok());
        labelled.sort_by_cached_key(|it| Reverse((time(it, CREATED), it.name().to_owned())));
        Self(labelled)
    }

    /// The Operations that have not finished, including those that have not begun.
    pub fn running(&self) -> impl Iterator<Item = &Value> {
        (self.0.iter()).filter(|it| outcome(&it["status"]).is_none() && !it.is_deleting())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Unstructured::name)
    }

    /// Records the children in their parent's status. The times in that status never go back.
    pub fn record(&self, status: &mut Value) {
        let mut running: Vec<_> = self.running().map(Unstructured::name).collect();
        running.sort_unstable();
        let references = running.iter().map(|name| json!({"name": name}));
        status.put_unless_empty(&["runningOperationRefs"], references.collect::<Vec<_>>());

        let successes = self.0.iter().filter_map(|child| {
            let succeeded = status::find(&child["status"], types::SUCCEEDED)?;
            succeeded
                .is_true()
                .then_some(succeeded.last_transition_time?.0)
        });
        advance(status, LAST_SUCCEEDED, successes.max());
        advance(
            status,
            LAST_SCHEDULED,
            self.0.first().and_then(|it| time(it, CREATED)),
        );
    }

    /// The parent's own finished Operations that are past its history limits.
    pub fn surplus(&self, parent: &Value, runs: &Runs) -> Vec<&Value> {
        let past = |succeeded, limit: i32| {
            let finished = self.0.iter().filter(move |child| {
                outcome(&child["status"]) == Some(succeeded) && !child.is_deleting()
            });
            finished.skip(usize::try_from(limit).unwrap_or_default())
        };
        past(true, runs.successful_history_limit.unwrap_or(3))
            .chain(past(false, runs.failed_history_limit.unwrap_or(1)))
            .filter(|child| child.is_controlled_by(parent))
            .collect()
    }
}

/// An Operation from a parent's template, named after the parent. `label` is the one that names that.
pub(crate) fn from_template(parent: &Value, label: &str, suffix: &str) -> Value {
    let template = &parent["spec"]["operationTemplate"];
    let mut child = json!({
        "apiVersion": Operation::API_VERSION,
        "kind": Operation::KIND,
        "metadata": {"name": with_suffix(parent.name(), suffix)},
        "spec": template["spec"],
    });
    for path in [LABELS, ANNOTATIONS, &["metadata", "finalizers"]] {
        child.copy_from(template, path);
    }
    child.put(&["metadata", "labels", label], label_value(parent.name()));
    child.add_owner(owner_reference(parent, true));
    child
}

pub(crate) fn time(object: &Value, path: &[&str]) -> Option<Timestamp> {
    object.text(path)?.parse().ok()
}

pub(crate) fn advance(status: &mut Value, path: &[&str], seen: Option<Timestamp>) {
    if let Some(latest) = seen.max(time(status, path)) {
        status.put(path, format!("{latest:.0}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{at, child, parent};

    #[test]
    fn only_the_parents_own_finished_children_are_surplus() {
        let parent = parent("CronOperation", json!({}));
        let mut namesake = parent.clone();
        namesake["metadata"]["uid"] = "earlier".into();
        let mut orphan = child(&parent, "orphan", 1, Some(true));
        orphan.unset(&["metadata", "ownerReferences"]);
        let children = Children::new(
            &parent,
            vec![
                orphan,
                child(&namesake, "foreign", 2, Some(true)),
                child(&parent, "running", 3, None),
                child(&parent, "good-1", 10, Some(true)),
                child(&parent, "bad-1", 20, Some(false)),
                child(&parent, "good-2", 30, Some(true)),
                child(&parent, "bad-2", 40, Some(false)),
            ],
        );
        for (limits, expected) in [
            ((None, None), "bad-1"),
            ((Some(1), Some(2)), "good-1"),
            ((Some(0), Some(-1)), "good-2 good-1 bad-2 bad-1"),
        ] {
            let runs = Runs {
                successful_history_limit: limits.0,
                failed_history_limit: limits.1,
                ..Runs::default()
            };
            let surplus = children.surplus(&parent, &runs);
            assert_eq!(
                surplus
                    .iter()
                    .map(|it| it.name())
                    .collect::<Vec<_>>()
                    .join(" "),
                expected
            );
        }

        let mut status = Value::Null;
        children.record(&mut status);
        let times = json!({"lastScheduleTime": at(40), "lastSuccessfulTime": at(31)});
        assert_eq!(status["runningOperationRefs"], json!([{"name": "running"}]));
        Children::new(&parent, Vec::new()).record(&mut status);
        assert_eq!(status, times);
    }
}
