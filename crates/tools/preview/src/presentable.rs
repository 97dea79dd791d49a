//! An object as it is printed, and kept in a golden file.

use crossplane_api::condition::types;
use crossplane_api::pkg::package::UNOBSERVED;
use crossplane_composition::state;
use crossplane_engine::StatusSchema;
use crossplane_gocompat::yaml;
use crossplane_object::text::is_command;
use crossplane_object::{Unstructured, generation, status};
use serde_json::{Map, Value};

use crate::stage::BOOKKEEPING;

const REVISION: &str = "compositionRevisionRef";

/// JSON is YAML too, and can escape any character.
pub fn document(object: &Value) -> String {
    let is_safe = |text: &String| !text.contains(|it| it != '\n' && is_command(it));
    let text = yaml::marshal(object).ok().filter(is_safe);
    format!(
        "---\n{}",
        text.unwrap_or_else(|| crossplane_object::text::json(object))
    )
}

/// An object without what a preview can only make up, and without what its findings say better.
/// An XR comes with the `schema` of its status.
pub fn presentable(object: &Value, schema: Option<StatusSchema>) -> Value {
    let mut object = object.clone();
    for path in BOOKKEEPING.into_iter().chain([&["metadata", "uid"][..]]) {
        object.unset(path);
    }
    // The name of a revision has its hash, and would change a golden file with each edit of the Composition.
    for path in [&["spec", "crossplane", REVISION][..], &["spec", REVISION]]
        .into_iter()
        .filter(|_| schema.is_some())
    {
        object.unset(path);
    }
    if let Some((status, schema)) = object.get_mut("status").zip(schema) {
        let own = [
            (generation::FIELD, schema.has_generation),
            (state::FIELD, schema.has_state),
            ("connectionDetails", true),
        ];
        for (field, _) in own.into_iter().filter(|(_, is_own)| *is_own) {
            status.unset(&[field]);
        }
        for r#type in [types::SYNCED, types::RESPONSIVE] {
            status::remove(status, r#type);
        }
    }
    if object["status"][generation::FIELD] == UNOBSERVED {
        object.unset(&["status", generation::FIELD]);
    }
    if object["status"].as_object().is_some_and(Map::is_empty) {
        object.unset(&["status"]);
    }
    let conditions = object
        .pointer_mut("/status/conditions")
        .and_then(Value::as_array_mut);
    for condition in conditions.into_iter().flatten() {
        condition.unset(&["lastTransitionTime"]);
        if schema.is_some() {
            condition.unset(&["observedGeneration"]);
        }
    }
    object
}
