//! The parts from which the entries of a webhook configuration are built.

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
