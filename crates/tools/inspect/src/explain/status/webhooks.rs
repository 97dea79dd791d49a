//! The webhooks' registration, and the certificates.

use std::collections::BTreeSet;

use crossplane_composition::secret;
use crossplane_composition::secret::Address;
use crossplane_object::Unstructured;
use crossplane_pki::Bundle;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};

use super::installation::Installation;
use super::replicas::POD;
use crate::explain::facts::{Facts, existing, reference};

const SECRETS: [&str; 3] = [
    "crossplane-root-ca",
    "crossplane-tls-server",
    "crossplane-tls-client",
];
/// Certificates are renewed with at least two weeks left, so by now that has failed.
const ALARMINGLY_SOON: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A webhook configuration.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    pub name: String,
    pub hooks: usize,
    /// How many of them refuse a request that they cannot answer.
    pub failing_closed: usize,
    /// The Service or URL that they call, if they call any.
    pub endpoint: Option<String>,
    /// When the first of the authorities that it trusts expires.
    pub authority_expires: Option<Timestamp>,
}

/// The certificate in a Secret.
#[derive(Debug, Serialize)]
pub struct Certificate {
    pub secret: String,
    /// `None` if the certificate cannot be read.
    pub expires: Option<Timestamp>,
}

/// A reader who may not see the mutating ones is still shown the others.
pub(super) fn configurations<'a>(
    facts: &'a Facts,
    installation: &Installation,
) -> Option<Vec<&'a Value>> {
    let get = |kind, names: &[&str]| {
        let get = |name: &&str| {
            facts.get(&reference(
                "admissionregistration.k8s.io/v1",
                kind,
                "",
                name,
            ))
        };
        existing(names.iter().map(get).collect())
    };
    let mut all = get("ValidatingWebhookConfiguration", installation.webhooks)?;
    all.extend(get("MutatingWebhookConfiguration", installation.mutating).unwrap_or_default());
    Some(all)
}

/// Where the API server is told to find the replicas.
pub(super) fn service_namespace<'a>(configurations: &[&'a Value]) -> Option<&'a str> {
    let mut hooks = configurations.iter().flat_map(|it| it.items(&["webhooks"]));
    hooks.find_map(|it| it.text(&["clientConfig", "service", "namespace"]))
}

/// When the first of the certificates in a field of base64 expires.
fn expiry(encoded: &Value) -> Option<Timestamp> {
    let pem = secret::details(&json!({"data": {"pem": encoded}})).remove("pem")?;
    Bundle::parse(pem).expires()?.try_into().ok()
}

fn running_out(what: &str, expires: Timestamp, now: Timestamp) -> Option<String> {
    let tense = if expires < now { "expired" } else { "expires" };
    (expires.duration_since(now) < ALARMINGLY_SOON).then(|| format!("{what} {tense} at {expires}"))
}

impl Registration {
    pub(super) fn of(configuration: &Value, is_called: bool) -> Self {
        let hooks = configuration.items(&["webhooks"]);
        let endpoint = |client: &Value| match client.text(&["url"]) {
            Some(url) => Some(url.split('/').take(3).collect::<Vec<_>>().join("/")),
            None => Some(format!(
                "Service {}/{}",
                client.text(&["service", "namespace"])?,
                client.text(&["service", "name"])?
            )),
        };
        Self {
            name: configuration.name().to_owned(),
            hooks: hooks.len(),
            failing_closed: hooks
                .iter()
                .filter(|it| it["failurePolicy"] != "Ignore")
                .count(),
            endpoint: (hooks.iter().filter(|_| is_called))
                .find_map(|it| endpoint(&it["clientConfig"])),
            authority_expires: hooks
                .iter()
                .filter_map(|it| expiry(&it["clientConfig"]["caBundle"]))
                .min(),
        }
    }

    pub(super) fn problem(&self, now: Timestamp) -> Option<String> {
        let name = &self.name;
        match self.authority_expires {
            Some(expires) => running_out(
                &format!("An authority that the webhooks of {name} trust"),
                expires,
                now,
            ),
            None => (self.endpoint.is_some())
                .then(|| format!("The webhooks of {name} have no authority in their caBundle")),
        }
    }
}

/// The Secrets that init makes, and any other with a certificate that the pods mount.
pub(super) fn certificates(
    facts: &Facts,
    namespace: &str,
    deployments: &[&Value],
) -> Option<Vec<Certificate>> {
    let volumes = deployments
        .iter()
        .flat_map(|it| it.at(POD).items(&["volumes"]));
    let names: BTreeSet<_> = volumes
        .filter_map(|it| it.text(&["secret", "secretName"]))
        .chain(SECRETS)
        .collect();
    let secrets = existing(
        names
            .into_iter()
            .map(|name| facts.secret(Address { namespace, name }))
            .collect(),
    )?;
    let read = |secret: &Value| {
        let certificate = secret["data"].get("tls.crt")?;
        Some(Certificate {
            secret: secret.name().to_owned(),
            expires: expiry(certificate),
        })
    };
    Some(secrets.into_iter().filter_map(read).collect())
}

impl Certificate {
    pub(super) fn problem(&self, now: Timestamp) -> Option<String> {
        let what = format!("The certificate in Secret {}", self.secret);
        self.expires.map_or_else(
            || Some(format!("{what} cannot be read")),
            |it| running_out(&what, it, now),
        )
    }
}
