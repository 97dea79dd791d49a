//! The label and the annotations that Usages put on the objects that they protect.

use crossplane_api::names::{annotations, labels};
use serde_json::Value;

use crate::Unstructured;

const LABEL: &[&str] = &["metadata", "labels", labels::IN_USE];

/// The annotations that note a refused deletion.
const ATTEMPT: [&[&str]; 2] = [
    &["metadata", "annotations", annotations::DELETION_ATTEMPT],
    &["metadata", "annotations", annotations::DELETION_ATTEMPT_OF],
];

/// Whether an object has the label that makes the API server call our webhook before a deletion.
pub fn is_marked(object: &Value) -> bool {
    object.text(LABEL) == Some("true")
}

/// `object` with or without the in-use label.
///
/// An object that gains the label forgets the deletions that earlier Usages refused, so that a new
/// Usage does not replay them.
pub fn marked(object: &Value, in_use: bool) -> Value {
    let mut object = object.clone();
    if !in_use {
        object.unset(LABEL);
    } else if !is_marked(&object) {
        object.put(LABEL, "true");
        forget_attempt(&mut object);
    }
    object
}

/// Removes the note of a refused deletion.
pub fn forget_attempt(object: &mut Value) {
    for path in ATTEMPT {
        object.unset(path);
    }
}

/// Copies the label and the note from `live` to `wanted`, whose metadata is to replace that of
/// `live`. The webhook refuses a write that drops the label.
pub fn keep_marks(wanted: &mut Value, live: &Value) {
    wanted.copy_from(live, LABEL);
    for path in ATTEMPT {
        wanted.copy_from(live, path);
    }
}
