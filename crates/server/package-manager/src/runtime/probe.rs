//! Whether a provider answers where the API server will call it.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::condition::{Condition, types};
use crossplane_object::{Unstructured, status};
use crossplane_packages::runtime::{SERVICE_PORT, certificates};
use jiff::{SignedDuration, Timestamp};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

const PATIENCE: Duration = Duration::from_secs(3);

/// A pod with no readiness probe is available before its process listens.
const TIME_TO_START: SignedDuration = SignedDuration::from_secs(15);

/// Shakes hands through the Service. On a node's own network something else may hold the port, so
/// the certificate must be the provider's.
pub async fn webhook(service: &Value, secret: &Value) -> Result<(), String> {
    let name = format!(
        "{}.{}.svc",
        service.name(),
        service.namespace().unwrap_or_default()
    );
    let handshake = async {
        let (mut roots, authorities) = (RootCertStore::empty(), certificates::authorities(secret));
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(authorities.as_bytes()).flatten(),
        );
        let config = ClientConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let address = service.text(&["spec", "clusterIP"]).unwrap_or(&name);
        let stream = TcpStream::connect((address, SERVICE_PORT)).await?;
        TlsConnector::from(Arc::new(config))
            .connect(ServerName::try_from(name.clone())?, stream)
            .await?;
        Ok::<_, Box<dyn Error + Send + Sync>>(())
    };
    let outcome = tokio::time::timeout(PATIENCE, handshake).await;
    let outcome = outcome.unwrap_or_else(|_| Err(format!("no answer within {PATIENCE:?}").into()));
    outcome.map_err(|error| format!("{name}:{SERVICE_PORT} ({error})"))
}

/// The condition for a webhook that did not answer, once its pods have had time to start.
pub fn warning(deployment: &Value, failure: &str) -> Option<Condition> {
    let since = status::find(&deployment["status"], "Available")?
        .last_transition_time?
        .0;
    (Timestamp::now().duration_since(since) > TIME_TO_START).then(|| {
        Condition::new(types::WEBHOOK_REACHABLE, false, "WebhookNotAnswering").with_message(format!(
            "The provider does not answer at {failure}. Its process must listen on its container's port named webhook, and not all can be moved"
        ))
    })
}
