//! Whether a provider answers where the API server will call it.

use std::time::Duration;

use crossplane_api::condition::{Condition, types};
use crossplane_net::tls;
use crossplane_object::{Unstructured, status};
use crossplane_packages::runtime::{SERVICE_PORT, certificates};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::net::TcpStream;

const TIMEOUT: Duration = Duration::from_secs(3);

/// A pod with no readiness probe is available before its process listens.
const TIME_TO_START: SignedDuration = SignedDuration::from_secs(15);

#[derive(Debug, thiserror::Error)]
#[error("{name}:{SERVICE_PORT} ({cause})")]
pub struct Unreachable {
    /// The Service's DNS name.
    name: String,
    cause: std::io::Error,
}

/// Shakes hands through the Service. On a node's own network something else may hold the port, so
/// the certificate must be the provider's.
pub async fn webhook(service: &Value, secret: &Value) -> Result<(), Unreachable> {
    let name = format!(
        "{}.{}.svc",
        service.name(),
        service.namespace().unwrap_or_default()
    );
    let handshake = async {
        let config = tls::trusting_only(certificates::authorities(secret).as_bytes());
        let address = service.text(&["spec", "clusterIP"]).unwrap_or(&name);
        let stream = TcpStream::connect((address, SERVICE_PORT)).await?;
        tls::handshake(stream, &name, config).await.map(drop)
    };
    let outcome = tokio::time::timeout(TIMEOUT, handshake).await;
    let outcome = outcome.unwrap_or_else(|_| {
        Err(std::io::Error::other(format!(
            "no answer within {TIMEOUT:?}"
        )))
    });
    outcome.map_err(|cause| Unreachable { name, cause })
}

/// The condition for a webhook that did not answer, once its pods have had time to start.
pub fn warning(deployment: &Value, failure: &Unreachable) -> Option<Condition> {
    let since = status::find(&deployment["status"], "Available")?
        .last_transition_time?
        .0;
    (Timestamp::now().duration_since(since) > TIME_TO_START).then(|| {
        Condition::new(types::WEBHOOK_REACHABLE, false, "WebhookNotAnswering").with_message(format!(
            "The provider does not answer at {failure}. Its process must listen on its container's port named webhook, and not all can be moved"
        ))
    })
}
