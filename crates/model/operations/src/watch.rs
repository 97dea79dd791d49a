//! Which changes a WatchOperation starts Operations for.

mod change;
mod ledger;

use std::collections::HashSet;

use crossplane_api::condition::{Condition, types};
use crossplane_api::ops::ConcurrencyPolicy;
use crossplane_object::Unstructured;
use serde_json::Value;

pub use self::change::{Change, Version};
pub use self::ledger::{Ledger, is_page};
use crate::Children;

/// How many of one parent's Operations may be unfinished. Its status lists them all.
const MOST_RUNNING: usize = 500;
/// How many changes one reconcile takes up.
const BATCH: usize = 100;

/// How many changes can be taken up now. The others stay due.
pub fn room(policy: ConcurrencyPolicy, children: &Children) -> usize {
    let running = children.running().count();
    match policy {
        ConcurrencyPolicy::Allow => MOST_RUNNING.saturating_sub(running).min(BATCH),
        ConcurrencyPolicy::Forbid => usize::from(running == 0),
        ConcurrencyPolicy::Replace => BATCH,
    }
}

/// The Operations to create for changes that come oldest first.
pub fn to_start(
    parent: &Value,
    policy: ConcurrencyPolicy,
    children: &Children,
    changes: &[Change],
) -> Vec<Value> {
    // Each would replace the one before it.
    let skipped = match policy {
        ConcurrencyPolicy::Replace => changes.len().saturating_sub(1),
        ConcurrencyPolicy::Allow | ConcurrencyPolicy::Forbid => 0,
    };
    let existing: HashSet<_> = children.names().collect();
    let wanted = changes.iter().skip(skipped).map(|it| it.child(parent));
    wanted.filter(|it| !existing.contains(it.name())).collect()
}

/// The `Watching` condition of a WatchOperation that works.
pub fn active() -> Condition {
    Condition::new(types::WATCHING, true, "WatchActive")
}

/// The `Watching` condition of a WatchOperation that is paused.
pub fn paused() -> Condition {
    Condition::new(types::WATCHING, false, "WatchPaused")
}

/// The `Watching` condition of a WatchOperation that cannot watch its kind.
pub fn failed(message: &str) -> Condition {
    Condition::new(types::WATCHING, false, "WatchFailed").with_message(message)
}

#[cfg(test)]
mod tests {
    use crossplane_api::names::labels::WATCH_OPERATION;
    use serde_json::json;

    use super::change::{GONE, REQUIREMENT};
    use super::*;
    use crate::testing::{child, parent};

    fn change(name: &str, version: &str) -> Change {
        let metadata =
            json!({"namespace": "n", "name": name, "uid": "u", "resourceVersion": version});
        Change::to(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
    }

    #[test]
    fn a_child_has_upstreams_name_and_tells_each_step_of_the_object() {
        let parent = parent("WatchOperation", json!({}));
        let changed = change("a", "7");
        let child = changed.child(&parent);
        // The SHA-256 of "/v1, Kind=ConfigMap/n/a/u/7".
        assert_eq!(child.name(), "p-2439ec4");
        assert!(child.is_controlled_by(&parent));
        assert_eq!(child.label(WATCH_OPERATION), Some("p"));
        assert_eq!(
            child["spec"]["pipeline"][0]["requirements"]["requiredResources"],
            json!([{"requirementName": REQUIREMENT, "apiVersion": "v1", "kind": "ConfigMap", "namespace": "n", "name": "a"}])
        );

        let last = Change::end_of(changed.object, changed.version).child(&parent);
        let version = "ops.crossplane.io/watched-resource-resourceversion";
        assert_eq!(
            [&child, &last].map(|it| it.annotation(version)),
            [Some("7"), Some(GONE)]
        );
        assert_ne!(child.name(), last.name());
    }

    #[test]
    fn the_policy_says_which_changes_start_a_run() {
        let parent = parent("WatchOperation", json!({}));
        let changes = [change("a", "1"), change("b", "2"), change("c", "3")];
        let [a, b, c] = changes.each_ref().map(|it| it.child(&parent));
        let children = Children::new(&parent, vec![child(&parent, a.name(), 1, None)]);
        let started = |policy| {
            let taken = changes.len().min(room(policy, &children));
            to_start(&parent, policy, &children, &changes[..taken])
        };
        assert_eq!(started(ConcurrencyPolicy::Allow), [b, c.clone()]);
        assert_eq!(started(ConcurrencyPolicy::Replace), [c]);
        assert!(started(ConcurrencyPolicy::Forbid).is_empty());
    }
}
