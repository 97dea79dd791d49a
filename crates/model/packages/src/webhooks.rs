//! Points the admission and conversion webhooks of a provider's objects at its Service.

use crossplane_object::Unstructured;
use serde_json::{Value, json};

/// Where a provider's Service listens, and where a package's process does unless it is moved.
pub const SERVICE_PORT: u16 = 9443;

/// How the API server reaches a provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WebhookService {
    pub namespace: String,
    pub service: String,
    /// The certificates that the API server must trust, in base64.
    pub ca_bundle: String,
}

impl WebhookService {
    /// Points an object's admission or conversion webhooks at the provider. Paths are kept.
    pub fn apply(&self, object: &mut Value) {
        let point = |webhook: &mut Value| {
            webhook.unset(&["clientConfig", "url"]);
            webhook.put(&["clientConfig", "caBundle"], &*self.ca_bundle);
            let service =
                json!({"namespace": self.namespace, "name": self.service, "port": SERVICE_PORT});
            webhook.overlay(&["clientConfig", "service"], &service);
        };
        if converts_by_webhook(object) {
            point(&mut object["spec"]["conversion"]["webhook"]);
        }
        webhooks_of(object).for_each(point);
    }
}

/// Whether the API server calls the provider on this object's account.
pub fn calls_provider(object: &Value) -> bool {
    converts_by_webhook(object) || !object.items(&["webhooks"]).is_empty()
}

fn converts_by_webhook(object: &Value) -> bool {
    // An XRD's conversion webhook is its author's own.
    object.kind() != "CompositeResourceDefinition"
        && object.text(&["spec", "conversion", "strategy"]) == Some("Webhook")
}

pub(crate) fn webhooks_of(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object
        .get_mut("webhooks")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}
