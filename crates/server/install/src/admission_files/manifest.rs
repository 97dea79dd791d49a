//! Our webhook configurations, as an API server takes them from a file.
//!
//! A file is in force before any replica runs and after the last has gone, and the API cannot
//! remove it. So only the hooks for objects that are in use, marked or kept fail closed: they see nothing
//! but the deletions that a label or an annotation forbids, and no hook sees the edit that removes it.

use crossplane_admission::configuration;
use crossplane_admission::configuration::{
    Endpoint, IN_USE_LABEL_WEBHOOK, KEEP_WEBHOOK, PREVENT_DESTROY_WEBHOOK, USAGE_NAME,
};
use crossplane_pki::Bundle;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration as Configuration;

use crate::admission_files::{Error, yaml};

/// An API server requires this of a configuration's name. Entries get it too, since metrics and
/// refusals name nothing else, and must tell the two registrations apart.
const SUFFIX: &str = ".static.k8s.io";

/// The first line of the file, by which it is known as ours to replace.
pub(crate) const HEADER: &str = "# Written by `crossplane core admission-manifests`.";

/// Which webhooks to register from the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hooks {
    All,
    /// Only the webhook that protects objects in use.
    Usages,
}

/// The configurations. They share one file, so that one rename changes them all.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest(Vec<Configuration>);

impl Manifest {
    /// Sends the calls of `hooks` to `url`, to a server that one of `authorities` vouches for.
    pub fn new(url: &str, authorities: &Bundle, hooks: Hooks) -> Self {
        let endpoint = Endpoint::Url(url.to_owned());
        let pem = authorities.to_pem();
        let all = configuration::all(&endpoint, pem.as_bytes());
        let chosen = all
            .into_iter()
            .filter(|it| hooks == Hooks::All || protects_usages(it));
        Self(chosen.map(for_a_file).collect())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|it| it.metadata.name.as_deref())
    }

    pub(crate) fn to_yaml(&self) -> Result<String, Error> {
        let documents: Result<Vec<_>, _> = self.0.iter().map(yaml::to_string).collect();
        Ok(format!("{HEADER}\n{}", documents?.join("---\n")))
    }
}

fn protects_usages(configuration: &Configuration) -> bool {
    configuration.metadata.name.as_deref() == Some(USAGE_NAME)
}

fn for_a_file(mut configuration: Configuration) -> Configuration {
    let fails_open = !protects_usages(&configuration);
    let name = configuration.metadata.name.get_or_insert_default();
    name.push_str(SUFFIX);
    // A file outlives an uninstall, so it has no hook that sees the updates of every kind.
    if let Some(entries) = &mut configuration.webhooks {
        entries.retain(|entry| entry.name != IN_USE_LABEL_WEBHOOK);
    }
    for entry in configuration.webhooks.iter_mut().flatten() {
        if fails_open && ![PREVENT_DESTROY_WEBHOOK, KEEP_WEBHOOK].contains(&entry.name.as_str()) {
            entry.failure_policy = Some("Ignore".into());
        }
        entry.name.push_str(SUFFIX);
    }
    configuration
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crossplane_pki::Authority;
    use k8s_openapi::api::admissionregistration::v1::{RuleWithOperations, ValidatingWebhook};
    use serde_json::json;

    use super::*;

    const URL: &str = "https://hooks.example.org:9443/";

    fn manifest(hooks: Hooks) -> Manifest {
        let authority = Authority::generate("test").unwrap();
        Manifest::new(URL, &Bundle::parse(authority.cert_pem()), hooks)
    }

    fn entries(all: &[Configuration]) -> impl Iterator<Item = &ValidatingWebhook> {
        all.iter().flat_map(|it| it.webhooks.iter().flatten())
    }

    #[test]
    fn the_file_keeps_kubernetes_rules_for_manifests() {
        let manifest = manifest(Hooks::All);
        let read = yaml::documents(manifest.to_yaml().unwrap().as_bytes()).unwrap();
        assert_eq!(json!(read), json!(manifest.0));
        for object in &read {
            assert_eq!(object["apiVersion"], "admissionregistration.k8s.io/v1");
            assert_eq!(object["kind"], "ValidatingWebhookConfiguration");
        }
        let names: BTreeSet<_> = manifest.names().collect();
        assert_eq!(names.len(), read.len());
        assert!(names.iter().all(|name| name.ends_with(".static.k8s.io")));

        let registered = configuration::all(&Endpoint::Url(URL.into()), b"");
        let twins = || entries(&registered).filter(|it| it.name != IN_USE_LABEL_WEBHOOK);
        assert_eq!(entries(&manifest.0).count(), twins().count());
        for (entry, twin) in entries(&manifest.0).zip(twins()) {
            assert!(entries(&registered).all(|other| other.name != entry.name));
            assert_eq!(entry.client_config.service, None);
            assert_eq!(entry.client_config.url, twin.client_config.url);
        }
    }

    #[test]
    fn only_the_deletion_of_a_labelled_or_marked_object_fails_closed() {
        let (all, usages) = (manifest(Hooks::All), manifest(Hooks::Usages));
        let in_use = "nousages.protection.crossplane.io";
        for (manifest, expected) in [
            (&all, &[in_use, PREVENT_DESTROY_WEBHOOK, KEEP_WEBHOOK][..]),
            (&usages, &[in_use]),
        ] {
            let closed: Vec<_> = entries(&manifest.0)
                .filter(|entry| entry.failure_policy.as_deref() != Some("Ignore"))
                .collect();
            let names = closed.iter().map(|it| it.name.trim_end_matches(SUFFIX));
            assert_eq!(names.collect::<Vec<_>>(), expected);
            let labelled = json!({"matchLabels": {"crossplane.io/in-use": "true"}});
            for entry in closed {
                assert_eq!(json!(entry.rules)[0]["operations"], json!(["DELETE"]));
                assert!(
                    json!(entry.object_selector) == labelled || entry.match_conditions.is_some()
                );
            }
        }
        assert_eq!(entries(&usages.0).count(), 1);
    }

    /// Even a hook that fails open holds a write up for its timeout while nobody answers.
    #[test]
    fn no_hook_sees_a_write_that_a_cluster_or_a_replica_needs_to_start() {
        let covers = |rule: &RuleWithOperations, resource: &str, operation: &str| {
            let has = |list: &Option<Vec<String>>, item| {
                let mut list = list.iter().flatten();
                list.any(|it| it == item || it.starts_with('*'))
            };
            has(&rule.resources, resource) && has(&rule.operations, operation)
        };
        let needed = "namespaces nodes pods leases secrets configmaps serviceaccounts services \
            endpointslices deployments replicasets clusterroles clusterrolebindings roles \
            rolebindings customresourcedefinitions validatingwebhookconfigurations locks \
            deploymentruntimeconfigs managedresourceactivationpolicies";
        for entry in entries(&manifest(Hooks::All).0) {
            for rule in entry.rules.iter().flatten() {
                let is_seen = |it: &&str| covers(rule, it, "CREATE") || covers(rule, it, "UPDATE");
                let seen = needed.split_whitespace().find(is_seen);
                assert_eq!(seen, None, "{}", entry.name);
            }
        }
    }
}
