//! How the API server is told to call the guards.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::{
    ValidatingWebhook, ValidatingWebhookConfiguration,
};
use serde_json::json;

use super::endpoint::Endpoint;
use super::entry::{
    self, GROUP, NAMESPACE_NAME, PACKAGES_GROUP, conditions, failure_policy, named,
    namespace_selectors, not_let_go, optional, plain,
};
use super::lifecycle;
use super::names::{DELETION_PATH, GUARDS_NAME, LABELS_PATH, MARKED_NAMESPACE_WEBHOOK};
use crate::deletion::{CORE_CRDS, PROVIDER_CRD_OWNERS, XRD_CRD_OWNERS};
use crate::{Rule, rule};

const LABELS_CHANGED: &str = "has(object.metadata.labels) && (oldObject == null || !has(oldObject.metadata.labels) || object.metadata.labels != oldObject.metadata.labels)";

/// What the guards refuse while no replica answers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Closed {
    /// The rules that are enforced for every object.
    pub rules: Vec<Rule>,
    /// The namespaces that a Usage holds. No other may depend on a replica being up.
    pub namespaces: BTreeSet<String>,
    /// The namespaces that an object marked `prevent-destroy` holds.
    pub marked_namespaces: BTreeSet<String>,
    /// Whether the deletions of those, and of resources that others depend on, are refused.
    pub lifecycle: bool,
}

impl Closed {
    /// The namespaces that stored entries list, and nothing else.
    pub fn namespaces_of(entries: &[ValidatingWebhook]) -> Self {
        let listed_by = |name: &str| {
            let entry = entries.iter().filter(|it| it.name == name);
            let selectors = entry.flat_map(|it| &it.object_selector);
            let requirements = selectors.flat_map(|it| it.match_expressions.iter().flatten());
            let of_name = requirements.filter(|it| it.key == NAMESPACE_NAME);
            of_name
                .flat_map(|it| it.values.iter().flatten().cloned())
                .collect()
        };
        Self {
            namespaces: listed_by(&entry_name(Rule::NamespaceDeletion)),
            marked_namespaces: listed_by(MARKED_NAMESPACE_WEBHOOK),
            ..Self::default()
        }
    }
}

fn entry_name(guard: Rule) -> String {
    format!("{}.guards.crossplane.io", rule::name(guard).to_lowercase())
}

/// The configuration that sends what the guards review to `endpoint`, with an entry for each.
pub fn guarding(
    endpoint: &Endpoint,
    ca_bundle: &[u8],
    closed: &Closed,
) -> ValidatingWebhookConfiguration {
    let entry = |guard, path, rules, all: &[(&str, &str)]| ValidatingWebhook {
        name: entry_name(guard),
        failure_policy: Some(failure_policy(closed.rules.contains(&guard))),
        rules: Some(rules),
        match_conditions: Some(conditions(all)),
        ..plain(endpoint.client_config(path, ca_bundle))
    };
    let held = not_let_go();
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
    let [protected, others] = namespace_selectors(&closed.namespaces);
    let mut webhooks = vec![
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
            Rule::CompositionRolloutDeletion,
            DELETION_PATH,
            vec![of(GROUP, "v1alpha1", "compositionrollouts")],
            &[held],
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
        optional(ValidatingWebhook {
            name: format!("other.{}", namespaces.name),
            object_selector: Some(others),
            ..namespaces
        }),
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
    webhooks.extend(lifecycle::entries(
        endpoint,
        ca_bundle,
        closed.lifecycle,
        &closed.marked_namespaces,
    ));
    named(GUARDS_NAME, webhooks)
}
