//! Fields that several decisions read from plain objects.

use crossplane_object::{Reference, Unstructured};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

/// The resources of an XR of any scope, or the XR of a claim.
pub(crate) fn resource_refs(object: &Value) -> Vec<Reference> {
    let spec = &object["spec"];
    let own = if spec["crossplane"].is_object() {
        &spec["crossplane"]
    } else {
        spec
    };
    let entries = own
        .items(&["resourceRefs"])
        .iter()
        .chain(own.get("resourceRef"));
    let references = entries.filter_map(|it| Reference::deserialize(it).ok());
    references.filter(|it| !it.name.is_empty()).collect()
}

pub(crate) fn time_at(object: &Value, path: &[&str]) -> Option<Timestamp> {
    object.text(path)?.parse().ok()
}
