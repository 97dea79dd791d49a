//! Crossplane's own objects: Deployments, Leases, webhook configurations and certificates.

use std::collections::BTreeSet;

use crossplane_composition::object::Unstructured;
use crossplane_composition::secret::{self, Address};
use crossplane_pki::Bundle;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};

use crate::facts::{Facts, Lookup, reference};
use crate::tree::complaint;

const SECRETS: [&str; 3] = [
    "crossplane-root-ca",
    "crossplane-tls-server",
    "crossplane-tls-client",
];
/// Certificates are renewed with a month left, so by now that has failed.
const ALARMINGLY_SOON: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A Lease has its holder's time, and is judged here by the reader's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(10);
const POD: &[&str] = &["spec", "template", "spec"];

/// A Deployment of core, its webhooks or the RBAC manager.
#[derive(Debug, Serialize)]
pub struct Workload {
    /// Its name.
    pub name: String,
    /// How many replicas it asks for.
    pub wanted: u64,
    /// How many are ready.
    pub ready: u64,
    /// Its pods, as far as they can be seen.
    pub replicas: Vec<Replica>,
    #[serde(skip)]
    pub(super) elects: bool,
    #[serde(skip)]
    pub(super) is_rbac_manager: bool,
}

/// A pod.
#[derive(Debug, Serialize)]
pub struct Replica {
    /// Its name.
    pub name: String,
    /// Its node.
    pub node: Option<String>,
    /// How often its containers have been restarted.
    pub restarts: u64,
    /// Why it is not ready.
    pub problem: Option<String>,
}

/// A Lease.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leader {
    /// Its name.
    pub lease: String,
    /// Its holder, unless it has been released.
    pub holder: Option<String>,
    /// When that took it.
    pub since: Option<Timestamp>,
    /// When it was last renewed.
    pub renewed: Option<Timestamp>,
    /// Whether that was too long ago.
    pub expired: bool,
}

/// A ValidatingWebhookConfiguration.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    /// Its name.
    pub name: String,
    /// How many webhooks it has.
    pub hooks: usize,
    /// How many of them refuse a request that they cannot answer.
    pub failing_closed: usize,
    /// The Service or URL that they call.
    pub endpoint: Option<String>,
    /// When the first of the authorities that it trusts expires.
    pub authority_expires: Option<Timestamp>,
}

/// The certificate in a Secret.
#[derive(Debug, Serialize)]
pub struct Certificate {
    /// The Secret's name.
    pub secret: String,
    /// When it expires, if it can be read.
    pub expires: Option<Timestamp>,
}

/// The container that runs `crossplane GROUP start`.
fn container<'a>(deployment: &'a Value, group: &str) -> Option<&'a Value> {
    let mut containers = deployment.at(POD).items(&["containers"]).iter();
    containers.find(|it| {
        it.items(&["args"])
            .windows(2)
            .any(|it| it[0] == group && it[1] == "start")
    })
}

pub(super) fn deployments<'a>(facts: &'a Facts, namespace: &str) -> Option<Vec<&'a Value>> {
    let all = facts.list("apps/v1", "Deployment", namespace, &[])?.iter();
    Some(
        all.filter(|it| container(it, "core").or(container(it, "rbac")).is_some())
            .collect(),
    )
}

impl Workload {
    pub(super) fn of(facts: &Facts, deployment: &Value) -> Self {
        let selector = deployment["spec"]["selector"]["matchLabels"]
            .as_object()
            .into_iter()
            .flatten();
        let labels: Vec<_> = selector
            .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
            .collect();
        let pods = facts.list(
            "v1",
            "Pod",
            deployment.namespace().unwrap_or_default(),
            &labels,
        );
        let replica = |pod: &Value| Replica {
            name: pod.name().to_owned(),
            node: pod.text(&["spec", "nodeName"]).map(String::from),
            restarts: (pod.items(&["status", "containerStatuses"]).iter())
                .filter_map(|it| it["restartCount"].as_u64())
                .sum(),
            problem: match crate::tree::condition(pod, "Ready") {
                _ if pod.is_deleting() => Some("it is shutting down".into()),
                Some(_) => complaint(pod),
                None => Some("it has not been started".into()),
            },
        };
        let turns_election_off =
            |it: &Value| it["name"] == "LEADER_ELECTION" && it["value"] == "false";
        Self {
            name: deployment.name().to_owned(),
            wanted: deployment["spec"]["replicas"].as_u64().unwrap_or(1),
            ready: deployment["status"]["readyReplicas"]
                .as_u64()
                .unwrap_or_default(),
            replicas: pods.unwrap_or_default().iter().map(replica).collect(),
            elects: container(deployment, "core")
                .is_none_or(|it| !it.items(&["env"]).iter().any(turns_election_off)),
            is_rbac_manager: container(deployment, "rbac").is_some(),
        }
    }

    pub(super) fn problem(&self) -> Option<String> {
        let Self {
            name,
            wanted,
            ready,
            ..
        } = self;
        (ready < wanted)
            .then(|| format!("Deployment {name} has {ready} of {wanted} replicas ready"))
    }
}

/// Those of the objects that exist, unless any cannot be seen.
fn existing(lookups: Vec<Lookup<'_>>) -> Option<Vec<&Value>> {
    let are_seen = lookups
        .iter()
        .all(|it| matches!(it, Lookup::Found(_) | Lookup::Absent));
    are_seen.then(|| lookups.into_iter().filter_map(Lookup::found).collect())
}

pub(super) fn leaders(
    facts: &Facts,
    namespace: &str,
    names: &[&str],
    now: Timestamp,
) -> Option<Vec<Leader>> {
    let get = |name: &&str| {
        facts.get(&reference(
            "coordination.k8s.io/v1",
            "Lease",
            namespace,
            name,
        ))
    };
    let read = |lease: &Value| {
        let time = |field| lease.text(&["spec", field])?.parse::<Timestamp>().ok();
        let duration = SignedDuration::from_secs(
            lease["spec"]["leaseDurationSeconds"]
                .as_i64()
                .unwrap_or_default(),
        );
        let renewed = time("renewTime");
        Leader {
            lease: lease.name().to_owned(),
            holder: lease.text(&["spec", "holderIdentity"]).map(String::from),
            since: time("acquireTime"),
            renewed,
            expired: renewed
                .is_none_or(|it| now.duration_since(it) > duration.saturating_add(CLOCK_SKEW)),
        }
    };
    Some(
        existing(names.iter().map(get).collect())?
            .into_iter()
            .map(read)
            .collect(),
    )
}

impl Leader {
    pub(super) fn problem(&self) -> Option<String> {
        match &self.holder {
            None => Some(format!("Nothing holds the Lease {}", self.lease)),
            Some(holder) => (self.expired)
                .then(|| format!("{holder} has stopped renewing the Lease {}", self.lease)),
        }
    }
}

pub(super) fn configurations<'a>(facts: &'a Facts, names: &[&str]) -> Option<Vec<&'a Value>> {
    let get = |name: &&str| {
        facts.get(&reference(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "",
            name,
        ))
    };
    existing(names.iter().map(get).collect())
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
    pub(super) fn of(configuration: &Value) -> Self {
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
            endpoint: hooks.iter().find_map(|it| endpoint(&it["clientConfig"])),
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
            None => (self.hooks > 0)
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
