//! How the API server is told to call the guards.

use std::collections::BTreeSet;

use crossplane_api::names::annotations;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingWebhook, ValidatingWebhookConfiguration,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::json;

use super::endpoint::Endpoint;
use super::entry::{
    self, GROUP, PACKAGES_GROUP, SHORT_TIMEOUT_SECONDS, conditions, failure_policy, named, plain,
    requiring,
};
use super::names::{DELETION_PATH, GUARDS_NAME, LABELS_PATH};
use crate::deletion::{CORE_CRDS, PROVIDER_CRD_OWNERS, XRD_CRD_OWNERS};
use crate::{Rule, rule};

const LABELS_CHANGED: &str = "has(object.metadata.labels) && (oldObject == null || !has(oldObject.metadata.labels) || object.metadata.labels != oldObject.metadata.labels)";

/// The label that the API server gives every namespace.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// What the guards refuse while no replica answers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Closed {
    /// The rules that are enforced for every object.
    pub rules: Vec<Rule>,
    /// The namespaces that have a protected object. No other may depend on a replica being up.
    pub namespaces: BTreeSet<String>,
}

impl Closed {
    /// The namespaces that stored entries are closed for.
    pub fn namespaces_of(entries: &[ValidatingWebhook]) -> BTreeSet<String> {
        let selectors = entries.iter().flat_map(|it| &it.object_selector);
        let requirements = selectors.flat_map(|it| it.match_expressions.iter().flatten());
        let of_name = requirements.filter(|it| it.key == NAMESPACE_NAME);
        of_name
            .flat_map(|it| it.values.iter().flatten().cloned())
            .collect()
    }

    /// Selects the namespaces that have a protected object, and all others.
    fn selectors(&self) -> [LabelSelector; 2] {
        if self.namespaces.is_empty() {
            let none = requiring(NAMESPACE_NAME, "DoesNotExist", Vec::new());
            return [none, LabelSelector::default()];
        }
        let names = || self.namespaces.iter().cloned().collect();
        ["In", "NotIn"].map(|operator| requiring(NAMESPACE_NAME, operator, names()))
    }
}

/// The configuration that sends what the guards review to `endpoint`, with an entry for each.
pub fn guarding(
    endpoint: &Endpoint,
    ca_bundle: &[u8],
    closed: &Closed,
) -> ValidatingWebhookConfiguration {
    let entry = |guard, path, rules, all: &[(&str, &str)]| ValidatingWebhook {
        name: format!("{}.guards.crossplane.io", rule::name(guard).to_lowercase()),
        failure_policy: Some(failure_policy(closed.rules.contains(&guard))),
        rules: Some(rules),
        match_conditions: Some(conditions(all)),
        ..plain(endpoint.client_config(path, ca_bundle))
    };
    // The API server checks the annotation itself, so that the override works while no replica is up.
    let held = format!(
        "!has(oldObject.metadata.deletionTimestamp) && oldObject.metadata.?annotations[?'{}'].orValue('') != 'true'",
        annotations::ALLOW_DELETION
    );
    let held = ("not-let-go", held.as_str());
    let of = |group, version, resource| entry::rule(group, version, resource, &["DELETE"]);
    let crds = || of("apiextensions.k8s.io", "v1", "customresourcedefinitions");
    let deleting = |guard, group, resource| {
        entry(
            guard,
            DELETION_PATH,
            vec![of(group, "v1", resource)],
            &[held],
        )
    };
    // No CRD of anybody else depends on us.
    let deleting_with_crds = |guard, version, resource, owners: &[&str]| {
        let owned = format!(
            "oldObject.kind != 'CustomResourceDefinition' || oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind in {})",
            json!(owners)
        );
        let rules = vec![of(GROUP, version, resource), crds()];
        entry(guard, DELETION_PATH, rules, &[held, ("owned", &owned)])
    };
    let is_core = format!(
        "oldObject.metadata.name in {}",
        json!(CORE_CRDS.map(|(name, _)| name))
    );
    let namespaces = deleting(Rule::NamespaceDeletion, "", "namespaces");
    let [protected, others] = closed.selectors();
    let webhooks = vec![
        deleting_with_crds(
            Rule::XrdDeletion,
            "v1",
            "compositeresourcedefinitions",
            &XRD_CRD_OWNERS,
        ),
        deleting(Rule::CompositionDeletion, GROUP, "compositions"),
        deleting(
            Rule::ConfigurationDeletion,
            PACKAGES_GROUP,
            "configurations",
        ),
        deleting(Rule::ProviderDeletion, PACKAGES_GROUP, "providers"),
        deleting_with_crds(
            Rule::ProviderKindDeletion,
            "v1alpha1",
            "managedresourcedefinitions",
            &PROVIDER_CRD_OWNERS,
        ),
        deleting(
            Rule::CompositionRevisionDeletion,
            GROUP,
            "compositionrevisions",
        ),
        entry(
            Rule::CoreKindDeletion,
            DELETION_PATH,
            vec![crds()],
            &[held, ("core", &is_core)],
        ),
        ValidatingWebhook {
            object_selector: Some(protected),
            ..namespaces.clone()
        },
        // A Usage holds its namespace at once, and not only when the leader has listed it above.
        ValidatingWebhook {
            name: format!("other.{}", namespaces.name),
            object_selector: Some(others),
            failure_policy: Some(failure_policy(false)),
            timeout_seconds: Some(SHORT_TIMEOUT_SECONDS.into()),
            ..namespaces
        },
        entry(
            Rule::AmbiguousSelector,
            LABELS_PATH,
            vec![entry::rule(
                GROUP,
                "v1",
                "compositions",
                &["CREATE", "UPDATE"],
            )],
            &[("labels-changed", LABELS_CHANGED)],
        ),
    ];
    named(GUARDS_NAME, webhooks)
}
