//! The composed resources that a cascading deletion must leave to their XR.
//!
//! In the foreground the garbage collector deletes all of an XR's resources at once, whatever the
//! XR's finalizers, and so does the namespace controller. Neither knows of an order or of `Keep`.

use crossplane_api::names::annotations::{ALLOW_DELETION, DEPENDED_ON, ON_REMOVAL, RELEASED_BY};
use crossplane_api::names::{finalizers, labels};
use crossplane_composition::lifecycle::is_kept;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

/// An object's controller, as the API server has it now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Controller {
    /// The object has no controller reference.
    None,
    /// The controller's kind is not that of an XR, so the object has only inherited its annotations.
    Foreign,
    /// No object has the reference's UID.
    Absent,
    Composite(Value),
}

/// Whether a resource that others depend on may be deleted now.
#[derive(Debug, PartialEq, Eq)]
pub enum Turn<'a> {
    /// No XR is going to delete it in order.
    Free,
    /// Its XR is being deleted. The text is for the client.
    Later(String),
    /// Its XR is about to be deleted if this namespace is terminating.
    LaterIfTerminating(&'a str, String),
}

/// Decides about an object that may be annotated `depended-on`.
pub fn turn<'a>(object: &'a Value, controller: &Controller) -> Turn<'a> {
    let is_set = |key| object.annotation(key) == Some("true");
    let is_ordered = is_set(DEPENDED_ON) && !is_set(ALLOW_DELETION) && !object.is_deleting();
    let xr = match controller {
        Controller::Composite(xr) if is_ordered && xr.has_finalizer(finalizers::COMPOSITE) => xr,
        _ => return Turn::Free,
    };
    let in_namespace = xr.namespace().map(|it| format!(" --namespace {it}"));
    let message = format!(
        "other resources depend on {}, and {} deletes it once they have gone. To see what it waits for, run: crossplane core explain {}/{}{}",
        Reference::to(object),
        Reference::to(xr),
        xr.kind().to_lowercase(),
        xr.name(),
        in_namespace.unwrap_or_default()
    );
    // An XR that outlives the namespace would never delete the object, and the namespace never end.
    let home = xr.namespace().or(xr.label(labels::CLAIM_NAMESPACE));
    match object.namespace() {
        _ if xr.is_deleting() => Turn::Later(message),
        Some(namespace) if home == Some(namespace) => Turn::LaterIfTerminating(namespace, message),
        _ => Turn::Free,
    }
}

/// Why a kept object may not be deleted with these `DeleteOptions`, if it may not.
///
/// The garbage collector's user name varies, but it always names the UID, which kubectl never does.
pub fn keeping(object: &Value, options: &Value, controller: &Controller) -> Option<String> {
    let may_be_collector = options.text(&["preconditions", "uid"]).is_some();
    let is_garbage = match controller {
        // The collector may have read the object just before core released it.
        Controller::None => object.annotation(RELEASED_BY).is_some(),
        Controller::Foreign => false,
        Controller::Absent => true,
        Controller::Composite(xr) => xr.is_deleting(),
    };
    (is_kept(object) && !object.is_deleting() && may_be_collector && is_garbage).then(|| {
        format!(
            "{} is to outlive its composite resource, as its annotation {ON_REMOVAL} says. To delete it, use kubectl delete, or first remove that annotation",
            Reference::to(object)
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const NOW: &str = "2025-01-01T00:00:00Z";

    fn resource(annotations: &Value) -> Value {
        json!({"kind": "Net", "metadata": {"namespace": "own", "name": "a", "annotations": annotations}})
    }

    fn xr(metadata: &Value) -> Controller {
        let mut xr = json!({"kind": "XApp", "metadata": {"name": "shop"}});
        xr.add_finalizer(finalizers::COMPOSITE);
        xr.overlay(&["metadata"], metadata);
        Controller::Composite(xr)
    }

    fn going() -> Controller {
        xr(&json!({"deletionTimestamp": NOW}))
    }

    #[test]
    fn a_resource_waits_only_for_an_xr_that_will_delete_it() {
        let ordered = resource(&json!({DEPENDED_ON: "true"}));
        let let_go = resource(&json!({DEPENDED_ON: "true", ALLOW_DELETION: "true"}));
        let mut deleting = ordered.clone();
        deleting.put(&["metadata", "deletionTimestamp"], NOW);
        let claimed_in = |it| xr(&json!({"labels": {labels::CLAIM_NAMESPACE: it}}));
        let finished = xr(&json!({"deletionTimestamp": NOW, "finalizers": ["foregroundDeletion"]}));
        for (object, controller, expected) in [
            (&ordered, going(), "later"),
            (&ordered, xr(&json!({"namespace": "own"})), "own"),
            (&ordered, claimed_in("own"), "own"),
            (&ordered, claimed_in("other"), "free"),
            (&ordered, xr(&json!({})), "free"),
            (&ordered, finished, "free"),
            (&ordered, Controller::Absent, "free"),
            (&ordered, Controller::Foreign, "free"),
            (&ordered, Controller::None, "free"),
            (&let_go, going(), "free"),
            (&deleting, going(), "free"),
            (&resource(&json!({})), going(), "free"),
        ] {
            let found = match turn(object, &controller) {
                Turn::Free => "free",
                Turn::Later(_) => "later",
                Turn::LaterIfTerminating(namespace, _) => namespace,
            };
            assert_eq!(found, expected, "{object} {controller:?}");
        }
    }

    #[test]
    fn only_the_collector_is_kept_from_a_kept_resource() {
        let kept = resource(&json!({ON_REMOVAL: "Keep"}));
        let misspelt = resource(&json!({ON_REMOVAL: "keep"}));
        let released = resource(&json!({ON_REMOVAL: "Keep", RELEASED_BY: "1"}));
        let unkept = resource(&json!({ON_REMOVAL: "Delete", RELEASED_BY: "1"}));
        for (object, controller, is_refused) in [
            (&kept, going(), true),
            (&misspelt, going(), true),
            (&kept, Controller::Absent, true),
            (&kept, xr(&json!({})), false),
            (&kept, Controller::Foreign, false),
            (&kept, Controller::None, false),
            (&released, Controller::None, true),
            (&released, Controller::Foreign, false),
            (&unkept, going(), false),
            (&unkept, Controller::None, false),
        ] {
            let collected = keeping(object, &json!({"preconditions": {"uid": "2"}}), &controller);
            assert_eq!(collected.is_some(), is_refused, "{object} {controller:?}");
            assert_eq!(keeping(object, &json!({}), &controller), None);
        }
    }
}
