//! What an earlier merge has left on a runtime object, and no config asks for any more.
//!
//! The API server's record of who wrote each field tells ours from those of others. Upstream writes
//! under the same manager, or from v2.4 on under one of its own, so no record of ours is needed.

use crossplane_api::names::{annotations, field_managers, labels};
use crossplane_object::{ANNOTATIONS, LABELS, OWNERS, Unstructured, managers};
use serde_json::{Map, Value};

const MANAGERS: [&str; 2] = [field_managers::CROSSPLANE, field_managers::RUNTIME];

/// What we write for other reasons than a config. Taking the first off would restart the pods.
const NOT_FROM_CONFIGS: [&str; 4] = [
    annotations::CERTIFICATES,
    annotations::DELETION_ATTEMPT,
    annotations::DELETION_ATTEMPT_OF,
    labels::IN_USE,
];

/// Adds to a merge `patch` the removal of the labels and annotations that are left over on `live`.
pub fn remove_metadata(patch: &mut Value, live: &Value) {
    for map in [LABELS, ANNOTATIONS] {
        remove(patch, live, map);
    }
}

/// As [`remove_metadata`], for the fields below a path.
pub(super) fn remove(patch: &mut Value, live: &Value, place: &[&str]) {
    let nulls = leftovers(live, place, patch.at(place));
    if !nulls.is_empty() {
        let mut fields = patch.at(place).clone();
        insert(&mut fields, nulls);
        patch.put(place, fields);
    }
}

/// Whether we made this object for a revision. A provider may make others that its revision controls.
pub fn is_made_for(object: &Value, revision: &Value) -> bool {
    object.is_controlled_by(revision) && !object.is_deleting() && is_ours_alone(object, OWNERS)
}

fn is_ours_alone(object: &Value, path: &[&str]) -> bool {
    let is_ours = |entry: &Value| MANAGERS.iter().any(|it| entry["manager"] == *it);
    let mut entries = managers::entries_with(object, path).peekable();
    entries.peek().is_some() && entries.all(is_ours)
}

/// The merge patch that removes each field below `place` that we alone wrote, and that `wanted` lacks.
fn leftovers(live: &Value, place: &[&str], wanted: &Value) -> Map<String, Value> {
    let (parent, mut nulls) = (live.at(place), Map::new());
    for (name, value) in parent.as_object().into_iter().flatten() {
        let (path, wanted) = ([place, &[name]].concat(), wanted.get(name));
        let removal = match value {
            _ if wanted.is_some_and(|it| !it.is_object()) => None,
            Value::Object(fields) => {
                let below = if name == "nodeSelector" && is_ours_alone(live, &path) {
                    // This map is recorded as one value.
                    let lost = |key: &&String| wanted.is_none_or(|it| it.get(key).is_none());
                    let lost = fields.keys().filter(lost);
                    lost.map(|key| (key.clone(), Value::Null)).collect()
                } else {
                    leftovers(live, &path, wanted.unwrap_or(&Value::Null))
                };
                // An empty `seccompProfile`, say, would be refused.
                let goes = |key| below.get(key).is_some_and(Value::is_null);
                match wanted {
                    _ if below.is_empty() => None,
                    None if fields.keys().all(goes) => Some(Value::Null),
                    _ => Some(below.into()),
                }
            }
            _ if NOT_FROM_CONFIGS.contains(&&**name) || is_default(name, value, parent) => None,
            _ => is_ours_alone(live, &path).then_some(Value::Null),
        };
        nulls.extend(removal.map(|it| (name.clone(), it)));
    }
    nulls
}

/// The API server records its defaults as written by whoever created the object.
fn is_default(name: &str, value: &Value, parent: &Value) -> bool {
    match name {
        "dnsPolicy" => value == "ClusterFirst",
        "maxSurge" | "maxUnavailable" => value == "25%",
        "progressDeadlineSeconds" => value == 600,
        "restartPolicy" => value == "Always",
        "revisionHistoryLimit" => value == 10,
        "schedulerName" => value == "default-scheduler",
        "serviceAccount" => *value == parent["serviceAccountName"],
        "terminationGracePeriodSeconds" => value == 30,
        "type" => value == "RollingUpdate",
        _ => value.is_null(),
    }
}

fn insert(patch: &mut Value, nulls: Map<String, Value>) {
    for (name, removal) in nulls {
        match (patch.get_mut(&name), removal) {
            (Some(fields), Value::Object(below)) => insert(fields, below),
            (_, removal) => patch.put(&[&name], removal),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The record of a manager that has written all of a value.
    fn record(value: &Value) -> Value {
        let fields = value.as_object().into_iter().flatten();
        let entry = |(name, value): (&String, &Value)| match &**name {
            "nodeSelector" => (format!("f:{name}"), json!({})),
            _ => (format!("f:{name}"), record(value)),
        };
        fields.map(entry).collect()
    }

    #[test]
    fn only_what_we_wrote_and_no_longer_want_is_removed() {
        let ours = json!({"spec": {
            "dnsPolicy": "ClusterFirst", "hostNetwork": true, "tolerations": [{}], "priority": 1,
            "nodeSelector": {"kept": "1", "lost": "1"},
            "securityContext": {"runAsUser": 1, "seccompProfile": {"type": "Unconfined"}},
            "annotations": {"lost": "1", annotations::CERTIFICATES: "1"},
        }});
        let theirs = json!({"spec": {"priority": 1, "annotations": {"restartedAt": "1"}}});
        let mut live = ours.clone();
        live.put(&["spec", "annotations", "restartedAt"], "1");
        live.put(&["spec", "injected"], true);
        let entry = |manager, fields| json!({"manager": manager, "fieldsV1": record(fields)});
        let applied = json!({"spec": {"hostNetwork": true, "hostPID": true}});
        live.put(&["spec", "hostPID"], true);
        let managers = vec![
            entry("crossplane", &ours),
            entry("pkg.crossplane.io/runtime", &applied),
            entry("kubectl", &theirs),
        ];
        live.put(&["metadata", "managedFields"], managers);

        let mut patch =
            json!({"spec": {"nodeSelector": {"kept": "1"}, "securityContext": {"runAsUser": 2}}});
        remove(&mut patch, &live, &["spec"]);
        let expected = json!({"spec": {
            "hostNetwork": null, "hostPID": null, "tolerations": null, "nodeSelector": {"kept": "1", "lost": null},
            "securityContext": {"runAsUser": 2, "seccompProfile": null}, "annotations": {"lost": null},
        }});
        assert_eq!(patch, expected);
    }
}
