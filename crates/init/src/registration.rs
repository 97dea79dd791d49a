//! How the API server reaches the webhooks: the names on their certificate, and their
//! configuration.

use crossplane_pki::Profile;
use crossplane_webhooks::configuration::{Backends, Endpoint, validating};
use http::Uri;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingWebhook, ValidatingWebhookConfiguration,
};

use crate::secrets::Wanted;

/// The Service that both Helm charts put in front of the replicas.
const CHART_SERVICE: &str = "crossplane-webhooks";

/// Whether and where the API server calls the webhooks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Webhooks {
    /// They are not served.
    Off,
    /// They are served, but the API server has no way to them.
    Unregistered,
    /// Through a Service. Upstream's pods may still back it, so a failed call allows the write.
    Service {
        /// The Service's namespace.
        namespace: String,
        /// The Service's name.
        name: String,
        /// The Service's port.
        port: u16,
    },
    /// At a URL. A failed call refuses the write.
    Url(Uri),
}

impl Webhooks {
    /// What is asked of the server's certificate, if one is needed.
    ///
    /// No more is required than the API server will check, so that the certificate of pods that
    /// run in the same cluster stays. A new one covers their Service for the same reason.
    pub(crate) fn certificate(&self, own_namespace: &str) -> Option<Wanted> {
        let outside_cluster = |required: Option<&str>| {
            let mut names = service_names(CHART_SERVICE, own_namespace).to_vec();
            names.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
            let further = required.filter(|host| !names.iter().any(|name| name == host));
            names.extend(further.map(String::from));
            Wanted {
                required: Profile::server(required),
                issued: Profile::server(names),
            }
        };
        match self {
            Self::Off => None,
            Self::Unregistered => Some(outside_cluster(None)),
            Self::Url(url) => Some(outside_cluster(
                url.host().map(|host| host.trim_matches(['[', ']'])),
            )),
            Self::Service {
                namespace, name, ..
            } => {
                let profile = Profile::server(service_names(name, namespace));
                Some(Wanted {
                    required: profile.clone(),
                    issued: profile,
                })
            }
        }
    }

    /// The configuration to store, or nothing if `present` can stay. Others' entries are kept.
    pub(crate) fn configuration(
        &self,
        present: &ValidatingWebhookConfiguration,
        ca_bundle: &[u8],
    ) -> Option<ValidatingWebhookConfiguration> {
        let entries = |endpoint, backends| {
            validating(&endpoint, ca_bundle, backends)
                .webhooks
                .unwrap_or_default()
        };
        let before = present.webhooks.clone().unwrap_or_default();
        let after = match self.clone() {
            Self::Url(url) => merged(
                &before,
                entries(Endpoint::Url(url.to_string()), Backends::OnlyOurs),
            ),
            Self::Service {
                namespace,
                name,
                port,
            } => {
                let service = Endpoint::Service {
                    namespace,
                    name,
                    port,
                };
                merged(&before, entries(service, Backends::MaybeUpstream))
            }
            // The URL of an earlier run leads nowhere now, and would block every XRD and
            // Composition. A Service may still have pods behind it.
            Self::Off | Self::Unregistered => {
                let ours = entries(Endpoint::Url(String::new()), Backends::OnlyOurs);
                let is_stale = |entry: &&ValidatingWebhook| {
                    entry.client_config.url.is_some() && has_entry(&ours, entry)
                };
                before
                    .iter()
                    .filter(|entry| !is_stale(entry))
                    .cloned()
                    .collect()
            }
        };
        (after != before).then(|| ValidatingWebhookConfiguration {
            webhooks: Some(after),
            ..present.clone()
        })
    }
}

fn service_names(name: &str, namespace: &str) -> [String; 3] {
    [
        name.to_owned(),
        format!("{name}.{namespace}"),
        format!("{name}.{namespace}.svc"),
    ]
}

fn merged(
    present: &[ValidatingWebhook],
    mut ours: Vec<ValidatingWebhook>,
) -> Vec<ValidatingWebhook> {
    let others: Vec<_> = present
        .iter()
        .filter(|entry| !has_entry(&ours, entry))
        .cloned()
        .collect();
    ours.extend(others);
    ours
}

fn has_entry(entries: &[ValidatingWebhook], entry: &ValidatingWebhook) -> bool {
    entries.iter().any(|other| other.name == entry.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn service() -> Webhooks {
        Webhooks::Service {
            namespace: "ns".into(),
            name: "svc".into(),
            port: 9443,
        }
    }

    fn url() -> Webhooks {
        Webhooks::Url(Uri::from_static("https://[fd00::1]:9443"))
    }

    fn with_foreign_entry() -> ValidatingWebhookConfiguration {
        let mut foreign = ValidatingWebhook {
            name: "foreign".into(),
            ..Default::default()
        };
        foreign.client_config.url = Some("https://example.org".into());
        ValidatingWebhookConfiguration {
            webhooks: Some(vec![foreign]),
            ..Default::default()
        }
    }

    #[test]
    fn a_certificate_need_cover_only_what_the_api_server_checks() {
        let required = |webhooks: Webhooks| webhooks.certificate("ns").map(|it| it.required);
        assert_eq!(required(Webhooks::Off), None);
        assert_eq!(
            required(Webhooks::Unregistered),
            Some(Profile::server([""; 0]))
        );
        assert_eq!(required(url()), Some(Profile::server(["fd00::1"])));
        assert_eq!(
            required(service()),
            Some(Profile::server(["svc", "svc.ns", "svc.ns.svc"]))
        );
    }

    #[test]
    fn registering_keeps_foreign_entries_and_settles() {
        for (webhooks, policy) in [(service(), "Ignore"), (url(), "Fail")] {
            let stored = webhooks
                .configuration(&with_foreign_entry(), b"ca")
                .unwrap();
            let entries = stored.webhooks.iter().flatten();
            let policies: Vec<_> = entries
                .map(|entry| entry.failure_policy.as_deref())
                .collect();
            assert_eq!(policies, [Some(policy), Some(policy), None]);
            assert_eq!(webhooks.configuration(&stored, b"ca"), None);
            assert!(webhooks.configuration(&stored, b"another ca").is_some());
        }
    }

    #[test]
    fn only_our_own_url_is_withdrawn() {
        let at_url = url().configuration(&with_foreign_entry(), b"ca").unwrap();
        let at_service = service()
            .configuration(&with_foreign_entry(), b"ca")
            .unwrap();
        for webhooks in [Webhooks::Off, Webhooks::Unregistered] {
            assert_eq!(
                webhooks.configuration(&at_url, b""),
                Some(with_foreign_entry())
            );
            assert_eq!(webhooks.configuration(&at_service, b""), None);
            assert_eq!(
                webhooks.configuration(&ValidatingWebhookConfiguration::default(), b""),
                None
            );
        }
    }
}
