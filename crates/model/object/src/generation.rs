//! `status.observedGeneration`, by which kstatus tells whether an object has caught up with its spec.
//!
//! It moves only once a spec has taken effect. A condition could say the same, but would stay behind
//! when upstream takes the object back, whereas a field that its schema lacks is pruned.

use crossplane_api::condition::{reasons, types};
use crossplane_api::pkg::package::UNOBSERVED;
use serde_json::Value;

use crate::{Unstructured, status};

/// The field's name in a status.
pub const FIELD: &str = "observedGeneration";

/// The field's description in a generated CRD, which tells it from a field of that name in the user's schema.
pub const DESCRIPTION: &str = "The latest `metadata.generation` that has taken effect, or -1. Crossplane maintains this field.";

/// Whether the objects of a generated CRD have the field, and it is Crossplane's to write.
pub fn is_kept_in(crd: &Value) -> bool {
    status::has_described_field(crd, FIELD, DESCRIPTION)
}

/// Gives the field to a status that was written without it, before its `Ready` condition is renewed.
/// Crossplane 1 records no generation there, and then the field waits for [`reach`].
pub fn begin(status: &mut Value) {
    let ready = status::find(status, types::READY);
    if let Some(known) = ready.map_or(Some(UNOBSERVED), |it| it.observed_generation) {
        status.put_default(&[FIELD], known);
    }
}

/// Records that the object's present spec has taken effect.
pub fn reach(status: &mut Value, object: &Value) {
    reach_at(status, object.generation());
}

/// The same for an object that is at this `generation`.
pub fn reach_at(status: &mut Value, generation: Option<i64>) {
    status.put(&[FIELD], generation.unwrap_or(UNOBSERVED));
}

/// Takes that back, for a kind that has no `Ready` condition to say that it has stopped working.
pub fn retract(status: &mut Value, object: &Value) {
    if status[FIELD]
        .as_i64()
        .is_none_or(|it| Some(it) == object.generation())
    {
        status.put(&[FIELD], UNOBSERVED);
    }
}

/// Whether the field says that the object's present spec has yet to take effect.
pub fn is_pending(status: &Value, object: &Value) -> bool {
    is_outdated(status[FIELD].as_i64(), object)
}

/// Whether something that records the generation it has `seen` describes another than the object's.
pub fn is_outdated(seen: Option<i64>, object: &Value) -> bool {
    seen.zip(object.generation())
        .is_some_and(|(seen, present)| seen != 0 && seen != present)
}

/// Whether a composed resource says that its controller has yet to carry out its spec. One that
/// says nothing is taken at its readiness, and a paused one is not waited for.
pub fn is_behind(resource: &Value) -> bool {
    let synced = status::find(&resource["status"], types::SYNCED);
    let is_unsynced = synced.is_some_and(|it| {
        it.reason == reasons::RECONCILE_ERROR || is_outdated(it.observed_generation, resource)
    });
    !resource.is_paused() && (is_unsynced || is_pending(&resource["status"], resource))
}

/// Whether an XR's `Ready` condition describes its present spec, so that its claim can rely on it.
pub fn has_caught_up(xr: &Value) -> bool {
    match xr["status"][FIELD].as_i64() {
        Some(seen) => Some(seen) == xr.generation(),
        None => status::find(&xr["status"], types::READY)
            .is_some_and(|it| !is_outdated(it.observed_generation, xr)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(status: &Value) -> Value {
        json!({"metadata": {"generation": 3}, "status": status})
    }

    fn saying(r#type: &str, reason: &str, generation: Option<i64>) -> Value {
        json!({"conditions": [{"type": r#type, "status": "True", "reason": reason, FIELD: generation}]})
    }

    #[test]
    fn a_status_from_elsewhere_begins_with_what_its_ready_condition_knows() {
        for (mut status, expected) in [
            (json!(null), json!(-1)),
            (json!({FIELD: 1}), json!(1)),
            (saying("Ready", "Available", Some(2)), json!(2)),
            (saying("Ready", "Available", None), json!(null)),
        ] {
            begin(&mut status);
            assert_eq!(status[FIELD], expected, "{status}");
        }
    }

    #[test]
    fn only_the_present_generation_is_retracted() {
        for (before, after) in [(None, -1), (Some(3), -1), (Some(2), 2)] {
            let mut status = json!({FIELD: before});
            retract(&mut status, &edited(&Value::Null));
            assert_eq!(status[FIELD], after);
        }
    }

    #[test]
    fn a_resource_is_behind_only_if_it_says_so() {
        for (status, expected) in [
            (json!(null), false),
            (json!({FIELD: 3}), false),
            (json!({FIELD: 0}), false),
            (json!({FIELD: "a-hash"}), false),
            (json!({FIELD: 2}), true),
            (json!({FIELD: -1}), true),
            (saying("Synced", "ReconcileSuccess", None), false),
            (saying("Synced", "ReconcileSuccess", Some(3)), false),
            (saying("Synced", "ReconcileSuccess", Some(2)), true),
            (saying("Synced", "ReconcileError", Some(3)), true),
        ] {
            let mut resource = edited(&status);
            assert_eq!(is_behind(&resource), expected, "{status}");
            resource.put(&["metadata", "annotations", "crossplane.io/paused"], "true");
            assert!(!is_behind(&resource));
        }
    }

    #[test]
    fn a_composite_has_caught_up_only_if_it_says_so() {
        for (status, expected) in [
            (json!(null), false),
            (json!({FIELD: 2}), false),
            (json!({FIELD: 3}), true),
            (saying("Ready", "Available", Some(2)), false),
            (saying("Ready", "Available", Some(3)), true),
            (saying("Ready", "Available", None), true),
        ] {
            assert_eq!(has_caught_up(&edited(&status)), expected, "{status}");
        }
    }
}
