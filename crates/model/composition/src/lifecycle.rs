//! The annotations that say how a composed resource ends. See `docs/lifecycle.md`.
//!
//! A mark that protects is read generously, so that a misspelt value never leads to a deletion.

use std::collections::HashSet;

use crossplane_api::apiextensions::composition::DeletionPolicy;
use crossplane_api::names::annotations::{
    ALLOW_REMOVAL, DEPENDED_ON, DEPENDS_ON, ON_REMOVAL, PREVENT_DESTROY, RELEASED_BY, RENAMED_FROM,
    UNREQUESTED_CHANGE,
};
use crossplane_api::names::field_managers::{COMPOSED_PREFIX, CROSSPLANE};
use crossplane_api::names::finalizers;
use crossplane_object::problem::nearest;
use crossplane_object::{ANNOTATIONS, OWNERS, Reference, Unstructured, managers};
use serde_json::{Value, json};

use crate::composed::{INHERITED_LABELS, is_nested};
use crate::composite::Composite;
use crate::state::State;

/// How many marked objects each list in an XR's status has.
const MOST_MARKED: usize = 100;

/// A Composition gives `on-removal` a value that it does not have.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{ON_REMOVAL} must be Keep or Delete")]
pub struct UnknownOnRemoval;

/// Fails if a desired resource's marks are misspelt.
pub fn check(object: &Value) -> Result<(), UnknownOnRemoval> {
    match object.annotation(ON_REMOVAL) {
        None | Some("Keep" | "Delete") => Ok(()),
        Some(_) => Err(UnknownOnRemoval),
    }
}

/// Makes a desired resource's marks what their author has meant, and returns a warning for each that
/// is misspelt. The resource is written all the same, or it would go without its other marks.
pub fn proofread(object: &mut Value) -> Vec<String> {
    let path = annotation_path(PREVENT_DESTROY);
    if let Some(unquoted) = object.at(&path).as_bool() {
        object.put(&path, unquoted.to_string());
    }
    let annotations = object.at(ANNOTATIONS).as_object().into_iter().flatten();
    let mut warnings: Vec<_> = annotations
        .filter_map(|(key, _)| misspelling(key))
        .collect();
    warnings.extend(
        check(object)
            .err()
            .map(|it| format!("{it}; until it is, the resource is kept")),
    );
    warnings
}

fn misspelling(key: &str) -> Option<String> {
    const PREFIX: &str = "crossplane.io/";
    let known = [
        PREVENT_DESTROY,
        ON_REMOVAL,
        RENAMED_FROM,
        DEPENDS_ON,
        DEPENDED_ON,
        ALLOW_REMOVAL,
    ];
    let typed = key.strip_prefix(PREFIX).filter(|_| !known.contains(&key))?;
    let meant = nearest(typed, known.iter().filter_map(|it| it.strip_prefix(PREFIX)))?;
    Some(format!(
        "the annotation {PREFIX}{typed} has no effect (did you mean {PREFIX}{meant}?)"
    ))
}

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
            || !Composite::as_stored(xr.clone()).order().is_empty())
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

/// Gives a `desired` object the annotations that must outlast their Composition's say. `manager`
/// applies the object. Without one it is merged.
pub fn carry_over(desired: &mut Value, live: Option<&Value>, xr: &Value, manager: Option<&str>) {
    // A Composition that copies its XR's annotations must not pass core's own on.
    for key in [RELEASED_BY, UNREQUESTED_CHANGE] {
        desired.unset(&annotation_path(key));
    }
    let Some(live) = live else { return };
    let marks = [
        (PREVENT_DESTROY, is_protected(live)),
        (ON_REMOVAL, is_kept(live)),
        (
            UNREQUESTED_CHANGE,
            live.annotation(UNREQUESTED_CHANGE).is_some(),
        ),
    ];
    for (key, is_set) in marks {
        let path = annotation_path(key);
        // A tenant writes the XR's annotations, and a copy of one must not undo a person's mark.
        let is_by_hand = |entry: &Value| {
            entry
                .text(&["manager"])
                .is_some_and(|it| it != CROSSPLANE && !it.starts_with(COMPOSED_PREFIX))
        };
        if is_set
            && desired.annotation(key) == xr.annotation(key)
            && managers::entries_with(live, &path).any(is_by_hand)
        {
            desired.unset(&path);
        }
        // An apply removes only what its own manager wrote.
        if is_set
            && desired.annotation(key).is_none()
            && manager.is_none_or(|it| managers::has(live, it, &path))
        {
            desired.copy_from(live, &path);
        }
    }
}

/// The merge patch for the first of two writes that make up an unrequested change. The nested XR may
/// be reconciled in between, so each write needs a value of its own.
pub fn stamp_for_first_half(desired: &Value, live: &Value) -> Option<Value> {
    let stamp = desired
        .annotation(UNREQUESTED_CHANGE)
        .filter(|it| live.annotation(UNREQUESTED_CHANGE) != Some(it))?;
    Some(json!({"metadata": {"annotations": {UNREQUESTED_CHANGE: format!("{stamp}-begun")}}}))
}

/// A kept resource once `xr` has let go of it. Without the XR's labels and with `released-by`, no
/// other XR takes it for its own, not even a later one of the same name.
pub fn released(resource: &Value, xr: &Value) -> Value {
    let mut released = resource.clone();
    let owners = resource
        .items(OWNERS)
        .iter()
        .filter(|it| it["uid"] != xr.uid());
    released.put_unless_empty(OWNERS, owners.cloned().collect::<Vec<_>>());
    remove_inherited_labels(&mut released);
    released.unset(&annotation_path(DEPENDED_ON));
    released.put(&annotation_path(RELEASED_BY), xr.uid());
    released
}

/// What a resource of `xr` must become before it is deleted, if anything.
///
/// The webhook refuses to delete one that has `depended-on`. A dropped Usage loses the labels that
/// tie it to its XR, so that it does not wait for a user that is staying.
pub fn cleared_for_deletion(resource: &Value, xr: &Value) -> Option<Value> {
    let is_dropped_usage = resource.has_finalizer(finalizers::USAGE) && !xr.is_deleting();
    (is_dropped_usage || resource.annotation(DEPENDED_ON).is_some()).then(|| {
        let mut cleared = resource.clone();
        cleared.unset(&annotation_path(DEPENDED_ON));
        if is_dropped_usage {
            remove_inherited_labels(&mut cleared);
        }
        cleared
    })
}

fn remove_inherited_labels(resource: &mut Value) {
    for key in INHERITED_LABELS {
        resource.unset(&["metadata", "labels", key]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(value: Option<&str>) -> Value {
        json!({"metadata": {"annotations": value.map(|it| json!({PREVENT_DESTROY: it}))}})
    }

    #[test]
    fn a_copy_of_the_composites_annotation_lifts_no_mark_that_a_person_has_set() {
        for (author, on_xr, expected) in [
            ("kubectl-annotate", Some("false"), Some("true")),
            ("kubectl-annotate", None, Some("false")),
            (CROSSPLANE, Some("false"), Some("false")),
        ] {
            let mut live = marked(Some("true"));
            let fields =
                json!({"f:metadata": {"f:annotations": {format!("f:{PREVENT_DESTROY}"): {}}}});
            live["metadata"]["managedFields"] = json!([{"manager": author, "fieldsV1": fields}]);
            let mut desired = marked(Some("false"));
            carry_over(&mut desired, Some(&live), &marked(on_xr), None);
            assert_eq!(
                desired.annotation(PREVENT_DESTROY),
                expected,
                "{author} {on_xr:?}"
            );
        }
    }

    #[test]
    fn a_slip_is_mended_or_pointed_out() {
        for (key, value, stored, warning) in [
            (PREVENT_DESTROY, json!(true), "true", None),
            (PREVENT_DESTROY, json!(false), "false", None),
            (
                ON_REMOVAL,
                json!("keep"),
                "keep",
                Some("must be Keep or Delete"),
            ),
            (
                "crossplane.io/prevent-destory",
                json!("true"),
                "true",
                Some("mean crossplane.io/prevent-destroy?"),
            ),
            (
                "crossplane.io/dependsOn",
                json!("a"),
                "a",
                Some("mean crossplane.io/depends-on?"),
            ),
            ("crossplane.io/external-name", json!("a"), "a", None),
            (RELEASED_BY, json!("a"), "a", None),
        ] {
            let mut object = json!({"metadata": {"annotations": {key: value}}});
            let warnings = proofread(&mut object);
            assert_eq!(object.annotation(key), Some(stored));
            assert_eq!(
                warnings.len(),
                usize::from(warning.is_some()),
                "{warnings:?}"
            );
            assert!(
                warnings.concat().contains(warning.unwrap_or_default()),
                "{warnings:?}"
            );
        }
    }

    #[test]
    fn each_half_of_an_unrequested_change_has_its_own_stamp() {
        let stamped = |value| json!({"metadata": {"annotations": {UNREQUESTED_CHANGE: value}}});
        assert_eq!(stamp_for_first_half(&stamped("7"), &stamped("7")), None);
        assert_eq!(
            stamp_for_first_half(&stamped("8"), &stamped("7")),
            Some(stamped("8-begun"))
        );
    }
}
