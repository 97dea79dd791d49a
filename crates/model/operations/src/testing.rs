//! Objects for this crate's tests.

use crossplane_object::Unstructured;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::operation;

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// A parent that was created at second 0.
pub fn parent(kind: &str, mut spec: Value) -> Value {
    let step = json!({"step": "one", "functionRef": {"name": "f"}});
    spec["operationTemplate"]["spec"] = json!({"mode": "Pipeline", "pipeline": [step]});
    json!({
        "apiVersion": "ops.crossplane.io/v1alpha1",
        "kind": kind,
        "metadata": {"name": "p", "uid": "parent", "creationTimestamp": at(0)},
        "spec": spec,
    })
}

/// A child that has `succeeded` or failed a second after it was `created`, or is running.
pub fn child(parent: &Value, name: &str, created: i64, succeeded: Option<bool>) -> Value {
    let mut child = json!({"metadata": {"name": name, "creationTimestamp": at(created)}, "spec": {"retryLimit": 1}});
    child.set_controller(parent).unwrap();
    let mut status = Value::Null;
    match succeeded {
        Some(true) => operation::succeed(&child, &mut status, at(created + 1)),
        Some(false) => operation::fail(&child, &mut status, "no", at(created + 1)),
        None => {}
    }
    child["status"] = status;
    child
}
