//! What an object's marks say. One that protects is read generously, so that a misspelt value never
//! leads to a deletion.

use std::collections::HashSet;

use crossplane_api::apiextensions::composition::DeletionPolicy;
use crossplane_api::names::annotations::{ON_REMOVAL, PREVENT_DESTROY};
use crossplane_api::names::finalizers;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use crate::composed::is_nested;
use crate::composite::Composite;
use crate::state::State;

/// How many marked objects each list in an XR's status has.
const MOST_MARKED: usize = 100;

/// Whether the object itself is marked `prevent-destroy`. An empty value is a mark too.
pub fn is_protected(object: &Value) -> bool {
    let mark = object.at(&annotation_path(PREVENT_DESTROY)).as_str();
    mark.is_some_and(|it| it != "false")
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

/// Whether an XR outlasts its resources even if it is deleted in the background, since core deletes them.
pub fn waits_for_its_resources(xr: &Value) -> bool {
    let policy = || State::of(&xr["status"]).deletion_policy;
    xr.has_finalizer(finalizers::COMPOSITE)
        && (policy().is_some_and(|it| it != DeletionPolicy::Background)
            || Composite::as_stored(xr.clone()).has_order())
}

/// The names in an annotation that lists them between commas.
pub fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|it| !it.is_empty())
}

/// The path of one annotation.
pub fn annotation_path(key: &str) -> [&str; 3] {
    ["metadata", "annotations", key]
}

/// The marked objects below an XR, as its [`State`] lists them.
#[derive(Debug)]
pub struct Marked {
    /// The protected ones that would go with the XR.
    pub protected: Vec<Reference>,
    /// The protected ones that would be released, and go only with their namespace.
    pub protected_kept: Vec<Reference>,
    pub kept: Vec<Reference>,
}

/// What is marked among and below the `resources` of an XR.
pub fn marked_below<'a>(xr: &Value, resources: impl IntoIterator<Item = &'a Value>) -> Marked {
    let own = resources
        .into_iter()
        .filter(|it| it.is_controlled_by(xr) && !it.is_deleting());
    let (kept, going): (Vec<_>, Vec<_>) = own.partition(|it| is_kept(it));
    let in_namespaces = kept
        .iter()
        .filter(|it| is_protected(it) && it.namespace().is_some());
    Marked {
        protected: one_for_each_namespace(going.into_iter().flat_map(protected_within).collect()),
        protected_kept: one_for_each_namespace(in_namespaces.map(|it| Reference::to(it)).collect()),
        kept: sorted(kept.into_iter().map(Reference::to).collect())
            .into_iter()
            .take(MOST_MARKED)
            .collect(),
    }
}

fn sorted(mut all: Vec<Reference>) -> Vec<Reference> {
    all.sort_by_cached_key(Reference::id);
    all.dedup();
    all
}

fn one_for_each_namespace(all: Vec<Reference>) -> Vec<Reference> {
    let (mut all, mut namespaces) = (sorted(all), HashSet::new());
    all.retain(|it| namespaces.insert(it.namespace.clone()));
    all.truncate(MOST_MARKED);
    all
}
