//! How the API server reaches the replicas.

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{ServiceReference, WebhookClientConfig};

/// How the API server reaches the replicas.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Endpoint {
    /// Through a Service in the cluster.
    Service {
        namespace: String,
        name: String,
        /// The Service's port, which need not be the pods'.
        port: u16,
    },
    /// At an `https` URL, to which each webhook's path is appended.
    Url(String),
}

impl Endpoint {
    pub(super) fn client_config(&self, path: &str, ca_bundle: &[u8]) -> WebhookClientConfig {
        let mut config = WebhookClientConfig {
            ca_bundle: Some(ByteString(ca_bundle.to_vec())),
            ..WebhookClientConfig::default()
        };
        match self {
            Self::Url(base) => config.url = Some(format!("{}{path}", base.trim_end_matches('/'))),
            Self::Service {
                namespace,
                name,
                port,
            } => {
                config.service = Some(ServiceReference {
                    namespace: namespace.clone(),
                    name: name.clone(),
                    path: Some(path.into()),
                    port: Some((*port).into()),
                });
            }
        }
        config
    }
}
