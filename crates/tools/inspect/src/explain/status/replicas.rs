//! Crossplane's replicas: their Deployments, pods and Leases.

use crossplane_object::Unstructured;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::Value;

use crate::explain::facts::{Facts, existing, reference};
use crate::explain::tree::complaint;

pub(super) const POD: &[&str] = &["spec", "template", "spec"];
/// A Lease has its holder's time, and is judged here by the reader's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(10);

/// A Deployment of core, its webhooks or the RBAC manager.
#[derive(Debug, Serialize)]
pub struct Workload {
    pub name: String,
    pub wanted: u64,
    pub ready: u64,
    /// The pods, as far as they can be seen.
    pub replicas: Vec<Replica>,
    #[serde(skip)]
    pub(super) elects: bool,
    #[serde(skip)]
    pub(super) is_rbac_manager: bool,
}

/// A pod.
#[derive(Debug, Serialize)]
pub struct Replica {
    pub name: String,
    pub node: Option<String>,
    /// The sum over the pod's containers.
    pub restarts: u64,
    /// Why the pod is not ready.
    pub problem: Option<String>,
}

/// A Lease.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leader {
    pub lease: String,
    /// `None` once the Lease has been released.
    pub holder: Option<String>,
    /// When the holder took the Lease.
    pub since: Option<Timestamp>,
    /// When the Lease was last renewed.
    pub renewed: Option<Timestamp>,
    /// Whether that was too long ago.
    pub expired: bool,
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
            problem: match crate::explain::tree::condition(pod, "Ready") {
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
            elects: (container(deployment, "core").or(container(deployment, "rbac")))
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
