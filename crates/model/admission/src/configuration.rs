//! How the API server is told to call the webhooks.
//!
//! The names and paths are upstream's, so its pods can answer during a takeover. Those for XRDs and
//! Compositions are v1.20's; v2, which serves neither, removes both entries on a rollback.

mod endpoint;
mod enforcer;
mod entry;
mod guards;
mod lifecycle;
mod names;
mod owners;

use crossplane_api::names::{annotations, labels};
use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, ValidatingWebhook, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::json;

pub use self::endpoint::Endpoint;
pub use self::enforcer::with_entries;
pub use self::entry::TIMEOUT_SECONDS;
use self::entry::{GROUP, PACKAGES_GROUP, failure_policy, named, plain, rule};
pub use self::guards::{Closed, guarding};
pub use self::names::*;
pub use self::owners::disowning;
use crate::Rule;

/// Lets the API server pass label and finalizer edits itself, even while no replica is up.
const SPEC_CHANGED: &str = "oldObject == null || !has(oldObject.spec) || !has(object.spec) || object.spec != oldObject.spec";

/// Spares the API server a call for a Provider that has no lists, or keeps those that it had.
const LISTS_CHANGED: &str = "['includedAPIs', 'excludedAPIs'].exists(list, object.?spec[?list] != (oldObject == null ? optional.none() : oldObject.?spec[?list]))";

/// Who may answer at an [`Endpoint`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Backends {
    /// Only our replicas. A write that cannot be reviewed is refused.
    OnlyOurs,
    /// Perhaps upstream v2 pods too, which answer 404. A write that cannot be reviewed is allowed.
    MaybeUpstream,
}

/// The configuration that sends XRD and Composition writes to `endpoint`.
///
/// Every default is spelled out, so the result equals what the API server stores.
pub fn validating(
    endpoint: &Endpoint,
    ca_bundle: &[u8],
    backends: Backends,
) -> ValidatingWebhookConfiguration {
    let consent = |object| {
        format!(
            "{object}.metadata.?annotations[?'{}'].orValue('')",
            annotations::ALLOW_REMOVAL
        )
    };
    let or_consent = format!(
        "{SPEC_CHANGED} || !({} in ['', {}])",
        consent("object"),
        consent("oldObject")
    );
    let webhooks = [
        ("compositeresourcedefinitions", XRD_PATH, SPEC_CHANGED),
        ("compositions", COMPOSITION_PATH, &or_consent),
    ]
    .map(|(resource, path, condition)| {
        webhook(
            resource,
            condition,
            endpoint.client_config(path, ca_bundle),
            backends,
        )
    });
    named(NAME, webhooks.into())
}

/// The configuration that sends the deletions of objects in use to `endpoint`, which fails closed,
/// and the removal of their label. That fails open, since it is the way out while no replica is up.
pub fn protecting(endpoint: &Endpoint, ca_bundle: &[u8]) -> ValidatingWebhookConfiguration {
    let webhook = ValidatingWebhook {
        name: "nousages.protection.crossplane.io".into(),
        side_effects: "NoneOnDryRun".into(),
        rules: Some(vec![rule("*", "*", "*", &["DELETE"])]),
        object_selector: Some(LabelSelector {
            match_labels: Some([(labels::IN_USE.into(), "true".into())].into()),
            ..LabelSelector::default()
        }),
        ..plain(endpoint.client_config(USAGE_PATH, ca_bundle))
    };
    let label = ValidatingWebhook {
        name: IN_USE_LABEL_WEBHOOK.into(),
        failure_policy: Some("Ignore".into()),
        rules: Some(vec![rule("*", "*", "*", &["UPDATE"])]),
        // The selector matches if either the old or the new object has the label.
        object_selector: webhook.object_selector.clone(),
        match_conditions: Some(vec![MatchCondition {
            name: "label-removed".into(),
            expression: format!(
                "!has(oldObject.metadata.deletionTimestamp) && object.metadata.?labels[?'{}'].orValue('') != 'true'",
                labels::IN_USE
            ),
        }]),
        ..plain(endpoint.client_config(IN_USE_LABEL_PATH, ca_bundle))
    };
    named(USAGE_NAME, vec![webhook, label])
}

/// The configuration that sends changes of a Provider's lists to `endpoint`. It fails open, since the
/// controller does no harm without it.
pub fn packaging(endpoint: &Endpoint, ca_bundle: &[u8]) -> ValidatingWebhookConfiguration {
    let webhook = ValidatingWebhook {
        name: "providers.pkg.crossplane.io".into(),
        failure_policy: Some("Ignore".into()),
        rules: Some(vec![rule(
            PACKAGES_GROUP,
            "v1",
            "providers",
            &["CREATE", "UPDATE"],
        )]),
        match_conditions: Some(vec![MatchCondition {
            name: "lists-changed".into(),
            expression: LISTS_CHANGED.into(),
        }]),
        ..plain(endpoint.client_config(PROVIDER_PATH, ca_bundle))
    };
    named(PACKAGES_NAME, vec![webhook])
}

/// An entry that refuses the updates of CRDs that meet all `conditions`, and needs no replica to say why.
///
/// When no condition is false and one cannot be evaluated, the API server refuses the write and quotes
/// that condition. So the last one holds `why` and always fails, and the Service, which does not exist,
/// is never called.
pub fn refusing_crd_updates(
    name: String,
    namespace: &str,
    conditions: &[(&str, String)],
    why: &str,
) -> ValidatingWebhook {
    let nowhere = Endpoint::Service {
        namespace: namespace.into(),
        name: "crossplane-never-called".into(),
        port: 443,
    };
    let refusal = ("says-why", format!("{}['permission']", json!({why: true})));
    let conditions = conditions.iter().cloned().chain([refusal]);
    let conditions = conditions.map(|(name, expression)| MatchCondition {
        name: name.into(),
        expression,
    });
    ValidatingWebhook {
        name,
        rules: Some(vec![rule(
            "apiextensions.k8s.io",
            "v1",
            "customresourcedefinitions",
            &["UPDATE"],
        )]),
        match_conditions: Some(conditions.collect()),
        ..plain(WebhookClientConfig {
            ca_bundle: None,
            ..nowhere.client_config("/", &[])
        })
    }
}

/// The name of the configuration without which a rule is not applied.
pub fn registering(rule: Rule) -> &'static str {
    match rule {
        Rule::XrdValidation | Rule::CompositionStructure | Rule::CompositionSchemas => NAME,
        _ => GUARDS_NAME,
    }
}

/// Every validating configuration, for an `endpoint` at which only our replicas answer.
pub fn all(endpoint: &Endpoint, ca_bundle: &[u8]) -> Vec<ValidatingWebhookConfiguration> {
    vec![
        protecting(endpoint, ca_bundle),
        validating(endpoint, ca_bundle, Backends::OnlyOurs),
        packaging(endpoint, ca_bundle),
        guarding(endpoint, ca_bundle, &Closed::default()),
    ]
}

fn webhook(
    resource: &str,
    condition: &str,
    client_config: WebhookClientConfig,
    backends: Backends,
) -> ValidatingWebhook {
    ValidatingWebhook {
        name: format!("{resource}.{GROUP}"),
        failure_policy: Some(failure_policy(backends == Backends::OnlyOurs)),
        rules: Some(vec![rule(GROUP, "v1", resource, &["CREATE", "UPDATE"])]),
        match_conditions: Some(vec![MatchCondition {
            name: "spec-changed".into(),
            expression: condition.into(),
        }]),
        ..plain(client_config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_called_under_upstreams_names_and_paths() {
        let endpoint = Endpoint::Service {
            namespace: "ns".into(),
            name: "svc".into(),
            port: 9443,
        };
        let configuration = json!(validating(&endpoint, b"ca", Backends::MaybeUpstream));
        assert_eq!(configuration["metadata"]["name"], "crossplane");
        for (index, kind) in ["compositeresourcedefinition", "composition"]
            .iter()
            .enumerate()
        {
            let webhook = &configuration["webhooks"][index];
            let path = format!("/validate-apiextensions-crossplane-io-v1-{kind}");
            let service = json!({"namespace": "ns", "name": "svc", "port": 9443, "path": path});
            assert_eq!(
                webhook["name"],
                format!("{kind}s.apiextensions.crossplane.io")
            );
            assert_eq!(
                webhook["clientConfig"],
                json!({"caBundle": "Y2E=", "service": service})
            );
            assert_eq!(webhook["failurePolicy"], "Ignore");
        }
    }

    #[test]
    fn a_url_keeps_its_prefix() {
        let endpoint = Endpoint::Url("https://example.org/hooks/".into());
        let webhook = &json!(validating(&endpoint, b"ca", Backends::OnlyOurs))["webhooks"][1];
        let url = format!("https://example.org/hooks{COMPOSITION_PATH}");
        assert_eq!(
            webhook["clientConfig"],
            json!({"caBundle": "Y2E=", "url": url})
        );
        assert_eq!(webhook["failurePolicy"], "Fail");
    }
}
