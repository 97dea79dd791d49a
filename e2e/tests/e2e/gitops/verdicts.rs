//! What GitOps tools make of an object.

use crossplane_e2e::ObjectExt;
use serde_json::Value;

/// Whether kstatus calls a custom resource `Current`. Without any sign to the contrary, it does.
pub fn is_current(object: &Value) -> bool {
    let observed = object["status"]["observedGeneration"].as_i64();
    let says = |kind, statuses: &[&str]| statuses.contains(&object.condition(kind).text("/status"));
    !object.is_deleting()
        && observed.is_none_or(|it| object["metadata"]["generation"] == it)
        && !says("Reconciling", &["True"])
        && !says("Stalled", &["True"])
        && !says("Ready", &["False", "Unknown"])
}

/// Argo CD's health, under both of its scripts for Crossplane: the older goes by the first condition
/// that it knows, and the newer lets any failure win.
pub fn health(object: &Value) -> [&'static str; 2] {
    let verdict = |it: &Value| match (it.text("/type"), it.text("/status")) {
        ("Synced" | "LastAsyncOperation", "False") => Some("Degraded"),
        ("Ready" | "Healthy", "True") => Some("Healthy"),
        _ => None,
    };
    let verdicts = || {
        object
            .items("/status/conditions")
            .iter()
            .filter_map(verdict)
    };
    let worst = verdicts().min_by_key(|it| *it != "Degraded");
    [verdicts().next(), worst].map(|it| it.unwrap_or("Progressing"))
}

/// Argo CD's health under its script for providers.
pub fn provider_health(package: &Value) -> &'static str {
    let holds = |kind| package.condition(kind)["status"] == "True";
    match package["status"]["conditions"] {
        Value::Null => "Progressing",
        _ if holds("Installed") && holds("Healthy") => "Healthy",
        _ => "Degraded",
    }
}
