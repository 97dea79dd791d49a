//! The parts from which the entries of a webhook configuration are built.

use std::collections::BTreeSet;

use crossplane_api::names::annotations;
use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, RuleWithOperations, ValidatingWebhook, ValidatingWebhookConfiguration,
    WebhookClientConfig,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    LabelSelector, LabelSelectorRequirement, ObjectMeta,
};

pub(super) const GROUP: &str = "apiextensions.crossplane.io";
pub(super) const PACKAGES_GROUP: &str = "pkg.crossplane.io";
/// How long the API server waits for a webhook.
pub const TIMEOUT_SECONDS: u8 = 10;

/// For entries that see objects which are not Crossplane's, and hold them up while a replica hangs.
pub(super) const SHORT_TIMEOUT_SECONDS: u8 = 3;

/// The label that the API server gives every namespace.
pub(super) const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

pub(super) const NOT_DELETING: &str = "!has(oldObject.metadata.deletionTimestamp)";

/// No composite resource is of a built-in kind.
pub(super) const IS_CUSTOM_OWNER: &str =
    "owner.apiVersion.contains('.') && !owner.apiVersion.contains('.k8s.io/')";

/// The API server checks the annotation itself, so that the override works while no replica is up.
pub(super) fn not_let_go() -> String {
    format!(
        "{NOT_DELETING} && oldObject.metadata.?annotations[?'{}'].orValue('') != 'true'",
        annotations::ALLOW_DELETION
    )
}

pub(super) fn named(
    name: &str,
    webhooks: Vec<ValidatingWebhook>,
) -> ValidatingWebhookConfiguration {
    ValidatingWebhookConfiguration {
        metadata: ObjectMeta {
            name: Some(name.into()),
            ..ObjectMeta::default()
        },
        webhooks: Some(webhooks),
    }
}

pub(super) fn failure_policy(is_closed: bool) -> String {
    if is_closed { "Fail" } else { "Ignore" }.into()
}

pub(super) fn conditions(all: &[(&str, &str)]) -> Vec<MatchCondition> {
    let condition = |&(name, expression): &(&str, &str)| MatchCondition {
        name: name.into(),
        expression: expression.into(),
    };
    all.iter().map(condition).collect()
}

/// Selects by one requirement on a label.
pub(super) fn requiring(key: &str, operator: &str, values: Vec<String>) -> LabelSelector {
    let requirement = LabelSelectorRequirement {
        key: key.into(),
        operator: operator.into(),
        values: Some(values).filter(|it| !it.is_empty()),
    };
    LabelSelector {
        match_expressions: Some(vec![requirement]),
        match_labels: None,
    }
}

/// Selects these namespaces, and all others.
pub(super) fn namespace_selectors(names: &BTreeSet<String>) -> [LabelSelector; 2] {
    if names.is_empty() {
        let none = requiring(NAMESPACE_NAME, "DoesNotExist", Vec::new());
        return [none, LabelSelector::default()];
    }
    let names = || names.iter().cloned().collect();
    ["In", "NotIn"].map(|operator| requiring(NAMESPACE_NAME, operator, names()))
}

/// `entry`, failing open and soon.
pub(super) fn optional(entry: ValidatingWebhook) -> ValidatingWebhook {
    ValidatingWebhook {
        failure_policy: Some(failure_policy(false)),
        timeout_seconds: Some(SHORT_TIMEOUT_SECONDS.into()),
        ..entry
    }
}

/// An entry that fails closed, with every default spelled out.
pub(super) fn plain(client_config: WebhookClientConfig) -> ValidatingWebhook {
    ValidatingWebhook {
        client_config,
        admission_review_versions: vec!["v1".into()],
        failure_policy: Some("Fail".into()),
        side_effects: "None".into(),
        timeout_seconds: Some(TIMEOUT_SECONDS.into()),
        // An XRD that is written as v2 is reviewed too, as v1.
        match_policy: Some("Equivalent".into()),
        namespace_selector: Some(LabelSelector::default()),
        object_selector: Some(LabelSelector::default()),
        ..ValidatingWebhook::default()
    }
}

pub(super) fn rule(
    group: &str,
    version: &str,
    resource: &str,
    operations: &[&str],
) -> RuleWithOperations {
    RuleWithOperations {
        api_groups: Some(vec![group.into()]),
        api_versions: Some(vec![version.into()]),
        operations: Some(operations.iter().map(ToString::to_string).collect()),
        resources: Some(vec![resource.into()]),
        scope: Some("*".into()),
    }
}
