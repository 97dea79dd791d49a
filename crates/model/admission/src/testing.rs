//! Objects for tests.

use serde_json::{Value, json};

use crate::plan::Plan;

pub fn plan(entry: Value) -> Plan {
    Plan::read(&serde_json::from_value(entry).unwrap()).unwrap()
}

pub fn composition(name: &str, labels: &Value) -> Value {
    json!({"kind": "Composition", "metadata": {"name": name, "labels": labels}})
}
