//! How the API server is told to send the deletions that a resource's annotations may forbid.
//!
//! Three of these entries see the deletion of every object in the cluster, and an expression that
//! raises an error would refuse it. So each tests for a field before it reads it.

use std::collections::BTreeSet;

use crossplane_api::names::annotations::{DEPENDED_ON, ON_REMOVAL, PREVENT_DESTROY, RELEASED_BY};
use crossplane_api::names::finalizers;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhook;
use serde_json::json;

use super::endpoint::Endpoint;
use super::entry::{
    IS_CUSTOM_OWNER, NOT_DELETING, conditions, failure_policy, namespace_selectors, not_let_go,
    optional, plain, rule,
};
use super::names::{
    KEEP_PATH, KEEP_WEBHOOK, MARKED_NAMESPACE_PATH, MARKED_NAMESPACE_WEBHOOK, ORDER_PATH,
    OTHER_NAMESPACE_PATH, PREVENT_DESTROY_PATH, PREVENT_DESTROY_WEBHOOK,
};
use crate::prevent_destroy::REVISIONS;

/// The entries for a mark that a user has set fail closed even where an uninstall would leave them
/// behind, since removing the mark needs no replica. The others do only if they `may_close`.
pub(super) fn entries(
    endpoint: &Endpoint,
    ca_bundle: &[u8],
    may_close: bool,
    marked_namespaces: &BTreeSet<String>,
) -> [ValidatingWebhook; 5] {
    let of_any_kind = |name: &str, path, condition: (&str, &str)| ValidatingWebhook {
        name: name.into(),
        rules: Some(vec![rule("*", "*", "*", &["DELETE"])]),
        // An aggregated API server need not send the object.
        match_conditions: Some(conditions(&[(
            condition.0,
            &format!("oldObject != null && {}", condition.1),
        )])),
        ..plain(endpoint.client_config(path, ca_bundle))
    };
    let of_namespaces = |name: String, path, selector| ValidatingWebhook {
        name,
        rules: Some(vec![rule("", "v1", "namespaces", &["DELETE"])]),
        object_selector: Some(selector),
        match_conditions: Some(conditions(&[("not-deleting", NOT_DELETING)])),
        failure_policy: Some(failure_policy(may_close)),
        ..plain(endpoint.client_config(path, ca_bundle))
    };
    let [marked, others] = namespace_selectors(marked_namespaces);
    [
        of_any_kind(
            PREVENT_DESTROY_WEBHOOK,
            PREVENT_DESTROY_PATH,
            ("protected", &protected()),
        ),
        of_any_kind(KEEP_WEBHOOK, KEEP_PATH, ("kept", &kept())),
        ValidatingWebhook {
            failure_policy: Some(failure_policy(may_close)),
            ..of_any_kind(
                "order.lifecycle.crossplane.io",
                ORDER_PATH,
                ("depended-on", &depended_on()),
            )
        },
        of_namespaces(
            MARKED_NAMESPACE_WEBHOOK.into(),
            MARKED_NAMESPACE_PATH,
            marked,
        ),
        // A mark holds its namespace at once, and not only when the leader has listed it above.
        optional(of_namespaces(
            format!("other.{MARKED_NAMESPACE_WEBHOOK}"),
            OTHER_NAMESPACE_PATH,
            others,
        )),
    ]
}

/// The object is marked, or is an XR or a claim that reports a marked object below it.
fn protected() -> String {
    let is_marked = format!("{} != 'false'", annotation(PREVENT_DESTROY, "false"));
    let revisions = REVISIONS.map(|(group, kind)| format!("{group}/{kind}"));
    let is_revision = format!(
        "request.kind.group + '/' + request.kind.kind in {} && {}",
        json!(revisions),
        has_controller("owner.apiVersion.startsWith(request.kind.group + '/')")
    );
    let is_instance = format!(
        "oldObject.?metadata.?finalizers.orValue([]).exists(it, it in {})",
        json!([finalizers::COMPOSITE, finalizers::CLAIM])
    );
    // An XRD may declare a `status.crossplane` of its own, with any shape.
    let entries = "oldObject.status.crossplane.protectedResources";
    let path = [
        ("oldObject.status", "map"),
        ("oldObject.status.crossplane", "map"),
        (entries, "list"),
    ];
    let is_there = path.map(|(field, r#type)| format!("has({field}) && type({field}) == {type}"));
    format!(
        "(({is_marked} && !({is_revision})) || ({is_instance} && {} && size({entries}) > 0))",
        is_there.join(" && ")
    )
}

/// The garbage collector may be deleting an object that is to outlive its XR.
fn kept() -> String {
    format!(
        "!({} in ['', 'Delete']) && {NOT_DELETING} && request.?options.?preconditions.?uid.hasValue() && ({} || (!{} && {} != ''))",
        annotation(ON_REMOVAL, ""),
        has_controller(IS_CUSTOM_OWNER),
        has_controller("true"),
        annotation(RELEASED_BY, "")
    )
}

/// Core removes the annotation before it deletes the object, so its own deletions never match.
fn depended_on() -> String {
    format!(
        "{} == 'true' && {} && {}",
        annotation(DEPENDED_ON, ""),
        not_let_go(),
        has_controller(IS_CUSTOM_OWNER)
    )
}

fn annotation(key: &str, default: &str) -> String {
    format!("oldObject.?metadata.?annotations[?'{key}'].orValue('{default}')")
}

/// The object has a controller reference, `owner`, for which `condition` holds.
fn has_controller(condition: &str) -> String {
    format!(
        "oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) && {condition})"
    )
}
