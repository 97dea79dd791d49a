//! The namespaces that Usages keep from being deleted.
//!
//! A namespace takes its Usages along, and then what they protected. That is right for a Usage
//! that only orders deletions, and defeats one that gives a reason.

use std::collections::BTreeMap;

use crossplane_api::condition::{Condition, types};
use crossplane_api::names::is_dns_label;
use crossplane_object::{Unstructured, status};
use serde_json::Value;

use crate::deletion::Dependents;
use crate::usage::Usage;

/// How much of a reason a refusal quotes, in characters.
const LONGEST_REASON: usize = 200;

/// An object that a Usage protects for a reason.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub namespace: String,
    object: String,
    why: String,
}

impl Hold {
    /// What a Usage holds, if anything.
    ///
    /// `Ready` says that the object exists and that the Usage may reach it. About another namespace,
    /// it must have been said of the present spec. About its own, a Usage is also believed if it
    /// notes that it has labelled the object, as one whose user is missing does, and while it has
    /// no status, as after a restore. A tenant can write that note, so it holds no other namespace.
    pub fn of(usage: &Value) -> Option<Self> {
        let reason = usage
            .text(&["spec", "reason"])
            .filter(|it| !it.is_empty())?;
        let read = Usage::read(usage).ok()?;
        let labelled = read.labelled.as_ref().filter(|_| read.former().is_none());
        let held = &read.of;
        // The name goes into a label selector, which the API server validates.
        let namespace = held.namespace.clone().filter(|it| is_dns_label(it))?;
        if labelled.is_some_and(|object| object.namespace.is_none()) {
            return None;
        }
        let ready = status::find(&usage["status"], types::READY).filter(Condition::is_true);
        let is_in_force = if usage.namespace() == Some(&namespace) {
            ready.is_some()
                || labelled.is_some()
                || usage.items(&["status", "conditions"]).is_empty()
        } else {
            ready.is_some_and(|it| it.observed_generation == usage.generation())
        };
        if usage.is_deleting() || !is_in_force {
            return None;
        }
        let reason: String = reason.chars().take(LONGEST_REASON).collect();
        Some(Self {
            namespace,
            object: format!("{} {}", held.kind, held.name.as_ref()?),
            why: format!("Usage {}: {reason}", usage.name()),
        })
    }
}

/// The objects that are held in one namespace, each with one of its reasons.
pub fn held_in<'a>(namespace: &str, holds: impl IntoIterator<Item = &'a Hold>) -> Dependents {
    let within = holds.into_iter().filter(|it| it.namespace == namespace);
    let objects: BTreeMap<_, _> = within.map(|it| (&it.object, &it.why)).collect();
    let named = objects
        .iter()
        .map(|(object, why)| format!("{object} ({why})"));
    Dependents::all(named.collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::usage::set_labelled;

    fn usage(edits: &[(&[&str], Value)]) -> Value {
        let of = json!({"apiVersion": "v1", "kind": "Secret", "resourceRef": {"name": "key"}});
        let mut usage = json!({
            "kind": "Usage", "metadata": {"namespace": "own", "name": "keep"},
            "spec": {"of": of, "reason": "Production"},
        });
        for (path, value) in edits {
            usage.put(path, value.clone());
        }
        usage
    }

    #[test]
    fn only_a_usage_with_a_reason_that_is_in_force_holds_a_namespace() {
        let condition = |kind, status| -> (&[&str], Value) {
            let entry = json!({"type": kind, "status": status, "reason": "Any"});
            (&["status", "conditions"], json!([entry]))
        };
        let abroad = || -> (&[&str], Value) {
            (&["spec", "of", "resourceRef", "namespace"], json!("other"))
        };
        for (usage, expected) in [
            (usage(&[]), Some("own")),
            (usage(&[condition("Ready", "True")]), Some("own")),
            (usage(&[condition("Synced", "False")]), None),
            (usage(&[(&["spec", "reason"], json!(""))]), None),
            (
                usage(&[(&["spec", "of", "resourceRef"], Value::Null)]),
                None,
            ),
            (
                usage(&[(
                    &["metadata", "deletionTimestamp"],
                    json!("2025-01-01T00:00:00Z"),
                )]),
                None,
            ),
            (usage(&[abroad()]), None),
            (
                usage(&[
                    abroad(),
                    condition("Ready", "True"),
                    (&["metadata", "generation"], json!(2)),
                ]),
                None,
            ),
            (
                usage(&[abroad(), condition("Ready", "True")]),
                Some("other"),
            ),
        ] {
            let held = Hold::of(&usage).map(|it| it.namespace);
            assert_eq!(held.as_deref(), expected, "{usage}");
        }
    }

    #[test]
    fn a_namespace_is_held_only_for_an_object_that_is_in_it() {
        for (named, labelled, is_ready, expected) in [
            ("own", Some(("own", "key")), false, Some("own")),
            ("own", Some(("own", "former")), false, None),
            ("own", Some(("", "key")), true, None),
            ("other", Some(("", "key")), true, None),
            ("other", Some(("other", "key")), false, None),
            ("other", Some(("other", "key")), true, Some("other")),
            ("a b!", None, true, None),
        ] {
            let status = if is_ready { "True" } else { "False" };
            let ready = json!([{"type": "Ready", "status": status, "reason": "Any"}]);
            let mut usage = usage(&[
                (&["spec", "of", "resourceRef", "namespace"], json!(named)),
                (&["status", "conditions"], ready),
            ]);
            let object = labelled.map(|(namespace, name)| {
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": name}})
            });
            set_labelled(&mut usage, object.as_ref());
            let held = Hold::of(&usage).map(|it| it.namespace);
            assert_eq!(held.as_deref(), expected, "{usage}");
        }
    }

    #[test]
    fn an_object_counts_once_and_only_for_its_namespace() {
        let hold = Hold::of(&usage(&[])).unwrap();
        assert_eq!(
            held_in("own", [&hold, &hold]),
            Dependents::all(vec!["Secret key (Usage keep: Production)".into()])
        );
        assert_eq!(held_in("other", [&hold]), Dependents::default());
    }
}
