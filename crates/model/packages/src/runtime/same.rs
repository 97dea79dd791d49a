//! Whether a merge would leave a runtime object as it is, although the API server has added defaults.

use serde_json::Value;

/// Whether `live` is what merging `patch` into it would give. When unsure, the answer is no.
pub fn is_covered(live: &Value, patch: &Value) -> bool {
    covers(live, patch, false)
}

/// A merge replaces lists whole, so within one nothing but a default may be there unasked.
fn covers(live: &Value, patch: &Value, is_in_list: bool) -> bool {
    match (live, patch) {
        (Value::Object(held), Value::Object(wanted)) => {
            let is_asked = |(name, value): (&String, &Value)| {
                wanted.contains_key(name) || is_default(name, value)
            };
            wanted
                .iter()
                .all(|(name, value)| covers(&live[name], value, is_in_list))
                && (!is_in_list || held.iter().all(is_asked))
        }
        (Value::Array(held), Value::Array(wanted)) => {
            held.len() == wanted.len()
                && held
                    .iter()
                    .zip(wanted)
                    .all(|(held, wanted)| covers(held, wanted, true))
        }
        (Value::Null, Value::Object(wanted)) => wanted.values().all(Value::is_null),
        (Value::Null, Value::Array(wanted)) => wanted.is_empty(),
        (Value::Null, Value::String(wanted)) => wanted.is_empty(),
        _ => live == patch,
    }
}

fn is_default(name: &str, value: &Value) -> bool {
    match name {
        "apiVersion" => value == "v1",
        "defaultMode" => value == 0o644,
        "divisor" => value == "0",
        "failureThreshold" => value == 3,
        "imagePullPolicy" => value == "IfNotPresent",
        "periodSeconds" => value == 10,
        "protocol" => value == "TCP",
        "resources" => value.as_object().is_some_and(serde_json::Map::is_empty),
        "scheme" => value == "HTTP",
        "successThreshold" | "timeoutSeconds" => value == 1,
        "terminationMessagePath" => value == "/dev/termination-log",
        "terminationMessagePolicy" => value == "File",
        _ => false,
    }
}
