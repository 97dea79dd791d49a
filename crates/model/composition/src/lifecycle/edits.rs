//! What core writes to a resource's annotations, as it composes, releases or deletes the resource.

use crossplane_api::names::annotations::{
    DEPENDED_ON, ON_REMOVAL, PREVENT_DESTROY, RELEASED_BY, UNREQUESTED_CHANGE,
};
use crossplane_api::names::field_managers::{COMPOSED_PREFIX, CROSSPLANE};
use crossplane_api::names::finalizers;
use crossplane_object::{OWNERS, Unstructured, managers};
use serde_json::{Value, json};

use super::marks::{annotation_path, is_kept, is_protected};
use crate::composed::INHERITED_LABELS;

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
    fn each_half_of_an_unrequested_change_has_its_own_stamp() {
        let stamped = |value| json!({"metadata": {"annotations": {UNREQUESTED_CHANGE: value}}});
        assert_eq!(stamp_for_first_half(&stamped("7"), &stamped("7")), None);
        assert_eq!(
            stamp_for_first_half(&stamped("8"), &stamped("7")),
            Some(stamped("8-begun"))
        );
    }
}
