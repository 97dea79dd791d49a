//! The annotation that opens an object to the Usages of other namespaces.

use crossplane_api::names::annotations::ALLOW_USAGES_FROM;
use crossplane_object::Unstructured;
use serde_json::Value;

pub(super) const CONSENT: &[&str] = &["metadata", "annotations", ALLOW_USAGES_FROM];

/// Whether the Usages of `namespace` may name an object. Those of no namespace are the platform's.
pub(super) fn is_open_to(object: &Value, namespace: Option<&str>) -> bool {
    let Some(namespace) = namespace else {
        return true;
    };
    let mut allowed = object.text(CONSENT).unwrap_or_default().split(',');
    object.namespace() == Some(namespace)
        || allowed.any(|entry| entry.trim() == namespace || entry.trim() == "*")
}
