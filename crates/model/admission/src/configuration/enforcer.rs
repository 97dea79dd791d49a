//! Living with the admissions enforcer of AKS, which adds to the namespace selector of every webhook.

use crossplane_object::Unstructured;
use serde_json::{Value, json};

/// The annotation that asks the enforcer to leave a configuration alone.
const EXEMPTION: &str = "admissions.enforcer/disabled";

/// The labels of the namespaces that the enforcer excludes.
const EXCLUDED: [(&str, &str); 2] = [
    ("control-plane", "true"),
    ("kubernetes.azure.com/managedby", "aks"),
];

const ENTRIES: &[&str] = &["webhooks"];
const EXPRESSIONS: &[&str] = &["namespaceSelector", "matchExpressions"];

/// The configuration `present` with these entries, and exempt from the enforcer.
///
/// The write that exempts a configuration also takes the enforcer's expressions out. Those that come
/// back stay, since the enforcer would add them again for ever. Any other expression goes, even on the
/// same label: it could switch a webhook off.
pub fn with_entries(present: &Value, mut entries: Vec<Value>) -> Value {
    if present.annotation(EXEMPTION) == Some("true") {
        for entry in &mut entries {
            let mut enforced = enforced_on(present, &entry["name"]);
            enforced.retain(|it| !entry.items(EXPRESSIONS).contains(it));
            entry.append(EXPRESSIONS, &enforced);
        }
    }
    let mut wanted = present.clone();
    wanted.put(&["metadata", "annotations", EXEMPTION], "true");
    wanted.put_unless_empty(ENTRIES, entries);
    wanted
}

/// The enforcer's expressions in the stored entry of this name.
fn enforced_on(present: &Value, name: &Value) -> Vec<Value> {
    let known =
        EXCLUDED.map(|(key, value)| json!({"key": key, "operator": "NotIn", "values": [value]}));
    let stored = present.items(ENTRIES).iter();
    stored
        .filter(|entry| entry["name"] == *name)
        .flat_map(|entry| entry.items(EXPRESSIONS))
        .filter(|it| known.contains(it))
        .cloned()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(expressions: &[&Value]) -> Value {
        let mut entry = json!({"name": "guard", "namespaceSelector": {}});
        entry.put_unless_empty(EXPRESSIONS, json!(expressions));
        entry
    }

    #[test]
    fn only_the_enforcers_own_expressions_stay_and_only_once_it_has_ignored_the_exemption() {
        let not_in = |key, values| json!({"key": key, "operator": "NotIn", "values": values});
        let plane = not_in("control-plane", json!(["true"]));
        let managed = not_in("kubernetes.azure.com/managedby", json!(["aks"]));
        let wider = not_in("control-plane", json!(["true", "team"]));
        let named = not_in("kubernetes.io/metadata.name", json!(["team"]));
        let inverted = json!({"key": "control-plane", "operator": "In", "values": ["true"]});
        for (exemption, stored, kept) in [
            (None, &[&plane, &managed][..], &[][..]),
            (Some("false"), &[&plane, &managed], &[]),
            (Some("true"), &[&managed, &plane], &[&managed, &plane]),
            (Some("true"), &[&named, &plane], &[&plane]),
            (Some("true"), &[&wider, &inverted], &[]),
        ] {
            let present = json!({"metadata": {"annotations": {EXEMPTION: exemption}}, "webhooks": [entry(stored)]});
            let wanted = with_entries(&present, vec![entry(&[])]);
            assert_eq!(wanted.annotation(EXEMPTION), Some("true"));
            assert_eq!(wanted["webhooks"], json!([entry(kept)]), "{present}");
            // An entry of somebody else's is passed as it is stored.
            for again in [entry(&[]), entry(kept)] {
                assert_eq!(with_entries(&wanted, vec![again]), wanted);
            }
        }
    }
}
