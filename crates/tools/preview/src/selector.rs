//! Which objects a function's requirement selects.

use crossplane_api::protocol::function::ResourceSelector;
use crossplane_api::protocol::function::resource_selector::Match;
use crossplane_object::Unstructured;
use serde_json::Value;

/// Whether a selector selects an object of its kind.
pub fn selects(selector: &ResourceSelector, object: &Value) -> bool {
    let namespace = selector.namespace.as_deref().filter(|it| !it.is_empty());
    let in_scope = namespace.is_none() || object.namespace() == namespace;
    match &selector.r#match {
        Some(Match::MatchName(name)) => object.name() == name && object.namespace() == namespace,
        Some(Match::MatchLabels(wanted)) => {
            let label = |key| object.at(&["metadata", "labels", key]);
            in_scope && wanted.labels.iter().all(|(key, value)| label(key) == value)
        }
        None => in_scope,
    }
}
