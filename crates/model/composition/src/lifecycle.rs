//! The annotations that say how a composed resource ends. See `docs/lifecycle.md`.
//!
//! A mark that protects is read generously, so that a misspelt value never leads to a deletion.

use crossplane_api::names::annotations::{ON_REMOVAL, PREVENT_DESTROY};
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use crate::composed::is_nested;
use crate::state::State;

/// Whether the object itself is marked `prevent-destroy`.
pub fn is_protected(object: &Value) -> bool {
    object
        .annotation(PREVENT_DESTROY)
        .is_some_and(|it| it != "false")
}

/// Whether the object is released where it would otherwise be deleted.
pub fn is_kept(object: &Value) -> bool {
    object
        .annotation(ON_REMOVAL)
        .is_some_and(|it| it != "Delete")
}

/// The marked objects that would go with this one: itself, and those that an XR or a claim reports below it.
pub fn protected_within(object: &Value) -> Vec<Reference> {
    let mut all = Vec::from_iter(is_protected(object).then(|| Reference::to(object)));
    if is_nested(object) {
        all.append(&mut State::of(&object["status"]).protected_resources);
    }
    all
}

/// The names in an annotation that lists them between commas.
pub fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|it| !it.is_empty())
}
