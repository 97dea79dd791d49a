//! How the API server is told to send the writes that may bring back a stale owner reference.
//!
//! An entry fails closed only for objects that are surely Crossplane's, and whose deletion would
//! take something along. Selectors and rules come first, so that the API server evaluates no
//! condition for other writes.

use crossplane_api::names::{CONNECTION_SECRET_TYPE, annotations, field_managers, labels};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhook, MutatingWebhookConfiguration, RuleWithOperations,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};

use super::endpoint::Endpoint;
use super::entry::{
    GROUP, IS_CUSTOM_OWNER, PACKAGES_GROUP, SHORT_TIMEOUT_SECONDS, conditions, failure_policy,
    plain, requiring, rule,
};
use super::names::{LABELLED_OWNERS_PATH, OWNERS_NAME, OWNERS_PATH};

/// An update counts too: a backup may be applied over an object that has been made again.
const GAINS_OWNER: &str = "object.metadata.?ownerReferences.orValue([]).exists(owner, oldObject == null || !oldObject.metadata.?ownerReferences.orValue([]).exists(old, old.uid == owner.uid))";

const OWNED_BY_CORE: &str = "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.apiVersion.matches('^(apiextensions|ops|pkg)[.]crossplane[.]io/'))";

/// The configuration that sends these writes to `endpoint`. Unless it `may_close`, every entry fails open.
pub fn disowning(
    endpoint: &Endpoint,
    ca_bundle: &[u8],
    may_close: bool,
) -> MutatingWebhookConfiguration {
    // Core's writes cost no call, and what it creates as the owner goes must still be collected.
    let not_by_core = format!(
        "!request.?options.?fieldManager.orValue('').matches('^({}$|(apiextensions|ops)[.]crossplane[.]io/)')",
        field_managers::CROSSPLANE
    );
    let entry = |name, path, rules, selector, condition: &str| {
        let plain = plain(endpoint.client_config(path, ca_bundle));
        MutatingWebhook {
            name: format!("{name}.owners.crossplane.io"),
            rules: Some(rules),
            object_selector: Some(selector),
            // The API server evaluates every condition of a list, but stops at the first false term of one.
            match_conditions: Some(conditions(&[(
                "gains-an-owner",
                &format!("{not_by_core} && {GAINS_OWNER} && ({condition})"),
            )])),
            failure_policy: Some(failure_policy(may_close)),
            reinvocation_policy: Some("Never".into()),
            admission_review_versions: plain.admission_review_versions,
            client_config: plain.client_config,
            match_policy: plain.match_policy,
            namespace_selector: plain.namespace_selector,
            side_effects: plain.side_effects,
            timeout_seconds: plain.timeout_seconds,
        }
    };
    let open = |entry| MutatingWebhook {
        failure_policy: Some(failure_policy(false)),
        timeout_seconds: Some(SHORT_TIMEOUT_SECONDS.into()),
        ..entry
    };
    let labelled = || requiring(labels::COMPOSITE, "Exists", Vec::new());
    let is_managed = format!(
        "object.metadata.?finalizers.orValue([]).exists(it, it.endsWith('.crossplane.io')) || '{}' in object.metadata.?annotations.orValue({{}})",
        annotations::EXTERNAL_NAME
    );
    // Pods often have a composite resource's label by way of a template.
    let owned_by_custom_kind =
        format!("object.metadata.?ownerReferences.orValue([]).exists(owner, {IS_CUSTOM_OWNER})");
    let webhooks = vec![
        entry(
            "managed",
            OWNERS_PATH,
            writes(&[("*", "*")]),
            labelled(),
            &is_managed,
        ),
        open(entry(
            "composed",
            LABELLED_OWNERS_PATH,
            writes(&[("*", "*")]),
            labelled(),
            &format!("!({is_managed}) && {owned_by_custom_kind}"),
        )),
        entry(
            "definitions",
            OWNERS_PATH,
            writes(&[
                (GROUP, "*"),
                (PACKAGES_GROUP, "*"),
                ("ops.crossplane.io", "*"),
                ("protection.crossplane.io", "*"),
                ("apiextensions.k8s.io", "customresourcedefinitions"),
            ]),
            LabelSelector::default(),
            &format!("request.kind.kind.endsWith('Usage') || {OWNED_BY_CORE}"),
        ),
        open(entry(
            "secrets-and-runtimes",
            OWNERS_PATH,
            writes(&[
                ("", "secrets"),
                ("", "services"),
                ("", "serviceaccounts"),
                ("apps", "deployments"),
            ]),
            LabelSelector::default(),
            &format!("object.?type.orValue('') == '{CONNECTION_SECRET_TYPE}' || {OWNED_BY_CORE}"),
        )),
    ];
    MutatingWebhookConfiguration {
        metadata: ObjectMeta {
            name: Some(OWNERS_NAME.into()),
            ..ObjectMeta::default()
        },
        webhooks: Some(webhooks),
    }
}

/// The creations and updates of these groups' resources.
fn writes(resources: &[(&str, &str)]) -> Vec<RuleWithOperations> {
    let of = |&(group, resource): &(&str, &str)| rule(group, "*", resource, &["CREATE", "UPDATE"]);
    resources.iter().map(of).collect()
}
