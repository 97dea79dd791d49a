//! How the API server reaches the webhooks, and the names on their certificate.

use crossplane_admission::configuration::Endpoint;
use crossplane_pki::{Profile, service_names};
use http::Uri;
use k8s_openapi::api::admissionregistration::v1::WebhookClientConfig;

use crate::init::secrets::LeafProfiles;

/// The Service that both Helm charts put in front of the replicas.
const CHART_SERVICE: &str = "crossplane-webhooks";

/// Whether and where the API server calls the webhooks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Webhooks {
    /// The webhooks are not served.
    Off,
    /// The webhooks are served, but their address is not known.
    Unregistered,
    /// Through a Service, which upstream's pods may still back.
    Service {
        namespace: String,
        name: String,
        port: u16,
    },
    Url(Uri),
}

impl Webhooks {
    /// Where a registered webhook is called.
    pub(crate) fn called_by(config: &WebhookClientConfig) -> Option<Self> {
        if let Some(service) = &config.service {
            return Some(Self::Service {
                namespace: service.namespace.clone(),
                name: service.name.clone(),
                port: service.port?.try_into().ok()?,
            });
        }
        let (base, _path) = config.url.as_ref()?.rsplit_once('/')?;
        base.parse().ok().map(Self::Url)
    }

    pub(crate) fn endpoint(&self) -> Option<Endpoint> {
        match self.clone() {
            Self::Off | Self::Unregistered => None,
            Self::Service {
                namespace,
                name,
                port,
            } => Some(Endpoint::Service {
                namespace,
                name,
                port,
            }),
            Self::Url(url) => Some(Endpoint::Url(url.to_string())),
        }
    }

    /// The name that the API server looks for on the certificate.
    pub(crate) fn host(&self) -> Option<String> {
        match self {
            Self::Off | Self::Unregistered => None,
            Self::Service {
                namespace, name, ..
            } => Some(format!("{name}.{namespace}.svc")),
            Self::Url(url) => Some(url.host()?.trim_matches(['[', ']']).to_owned()),
        }
    }

    /// What is asked of the server's certificate, if one is needed.
    ///
    /// No more is required than the API server will check, so that the certificate of pods that
    /// run in the same cluster stays. A new one covers their Service for the same reason.
    pub(crate) fn certificate(
        &self,
        own_namespace: &str,
        more_hosts: &[String],
    ) -> Option<LeafProfiles> {
        let mut names = match self {
            Self::Off => return None,
            Self::Service {
                namespace, name, ..
            } => service_names(name, namespace),
            Self::Unregistered | Self::Url(_) => {
                let loopback = ["localhost", "127.0.0.1", "::1"].map(String::from);
                [service_names(CHART_SERVICE, own_namespace), loopback.into()].concat()
            }
        };
        let checked = [&Vec::from_iter(self.host()), more_hosts].concat();
        for host in &checked {
            if !names.contains(host) {
                names.push(host.clone());
            }
        }
        Some(LeafProfiles {
            required: Profile::server(checked),
            issued: Profile::server(names),
        })
    }
}

#[cfg(test)]
mod tests {
    use crossplane_admission::configuration::protecting;

    use super::*;

    #[test]
    fn a_certificate_need_cover_only_what_is_checked_and_a_registration_tells_its_way() {
        let service = Webhooks::Service {
            namespace: "ns".into(),
            name: "svc".into(),
            port: 9443,
        };
        let url = Webhooks::Url(Uri::from_static("https://[fd00::1]:9443"));
        assert!(Webhooks::Off.certificate("ns", &[]).is_none());
        for (webhooks, host) in [(service, "svc.ns.svc"), (url, "fd00::1")] {
            assert_eq!(
                webhooks
                    .certificate("ns", &["more".into()])
                    .unwrap()
                    .required,
                Profile::server([host, "more"])
            );
            let entries = protecting(&webhooks.endpoint().unwrap(), b"")
                .webhooks
                .unwrap();
            assert_eq!(
                Webhooks::called_by(&entries[0].client_config),
                Some(webhooks)
            );
        }
    }
}
