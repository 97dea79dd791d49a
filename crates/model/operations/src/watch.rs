//! Which changes a WatchOperation starts Operations for.

mod ledger;

use std::collections::HashSet;

use crossplane_api::condition::{Condition, types};
use crossplane_api::names::annotations::WATCHED_RESOURCE_PREFIX;
use crossplane_api::names::labels::WATCH_OPERATION;
use crossplane_api::ops::ConcurrencyPolicy;
use crossplane_object::{Reference, Unstructured};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub use self::ledger::{Ledger, Version, is_page};
use crate::Children;
use crate::children::from_template;

/// The name under which each step finds the object that changed.
const REQUIREMENT: &str = "ops.crossplane.io/watched-resource";
/// The version that a function sees of an object that has gone.
const GONE: &str = "ops.crossplane.io/synthetic-deleted";
const HASH_LENGTH: usize = 7;

/// How many of one parent's Operations may be unfinished. Its status lists them all.
const MOST_RUNNING: usize = 500;
/// How many changes one reconcile takes up.
const BATCH: usize = 100;

/// A state of a watched object, or its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    object: Reference,
    version: Version,
    deletion: Option<String>,
    is_gone: bool,
    is_watched: bool,
}

impl Change {
    /// An object has come to be like this.
    pub fn to(object: &Value) -> Self {
        Self {
            object: Reference::to(object),
            version: Version::of(object),
            deletion: (object.text(&["metadata", "deletionTimestamp"])).map(str::to_owned),
            is_gone: false,
            is_watched: true,
        }
    }

    /// An object has come to be like this, and is thereby no longer watched.
    pub fn out_to(object: &Value) -> Self {
        Self {
            is_watched: false,
            ..Self::to(object)
        }
    }

    /// An object that was `last` seen in this version has gone.
    pub fn end_of(object: Reference, last: Version) -> Self {
        Self {
            object,
            version: last,
            deletion: None,
            is_gone: true,
            is_watched: false,
        }
    }

    /// The Operation for this change. Its name keeps it from being made twice.
    pub fn child(&self, parent: &Value) -> Value {
        let Reference {
            api_version,
            kind,
            name,
            namespace,
        } = &self.object;
        let version = if self.is_gone {
            GONE
        } else {
            &self.version.number
        };
        let group = if api_version.contains('/') { "" } else { "/" };
        let r#type = format!("{group}{api_version}, Kind={kind}");
        let mut parts = vec![&*r#type, namespace, name, &self.version.uid, version];
        parts.extend(self.deletion.as_deref());
        let hash = hex::encode(Sha256::digest(parts.join("/")));

        let mut child = from_template(parent, WATCH_OPERATION, &hash[..HASH_LENGTH]);
        let facts = [
            ("apiversion", &**api_version),
            ("kind", kind),
            ("name", name),
            ("namespace", namespace),
            ("resourceversion", version),
            ("uid", if self.is_gone { &self.version.uid } else { "" }),
        ];
        for (fact, value) in facts.into_iter().filter(|(_, value)| !value.is_empty()) {
            let key = format!("{WATCHED_RESOURCE_PREFIX}{fact}");
            child.put(&["metadata", "annotations", &key], value);
        }
        let mut selector = json!(self.object);
        selector["requirementName"] = REQUIREMENT.into();
        let steps = child
            .pointer_mut("/spec/pipeline")
            .and_then(Value::as_array_mut);
        for step in steps.into_iter().flatten() {
            step.append(&["requirements", "requiredResources"], &[selector.clone()]);
        }
        child
    }
}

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

/// The `Watching` condition of one that works.
pub fn active() -> Condition {
    Condition::new(types::WATCHING, true, "WatchActive")
}

/// That of one that is paused.
pub fn paused() -> Condition {
    Condition::new(types::WATCHING, false, "WatchPaused")
}

/// That of one that cannot watch its kind.
pub fn failed(message: &str) -> Condition {
    Condition::new(types::WATCHING, false, "WatchFailed").with_message(message)
}

#[cfg(test)]
mod tests {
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
