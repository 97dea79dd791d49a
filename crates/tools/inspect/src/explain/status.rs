//! The health of a control plane.

mod holds;
mod installation;
mod replicas;
mod webhooks;

use std::collections::BTreeMap;

use crossplane_api::condition::types;
use crossplane_composition::cause;
use crossplane_object::{Reference, Unstructured};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

pub(crate) use self::holds::of as held_deletions;
pub use self::holds::{HeldDeletions, Holder};
pub use self::installation::Installation;
pub use self::replicas::{Leader, Replica, Workload};
pub use self::webhooks::{Certificate, Registration};
use crate::explain::facts::{Facts, KnownKind, PACKAGES, Role};
use crate::explain::tree::{State, complaint, condition, package_warnings};

/// How many of a kind's unhealthy objects are named.
const NAMED: usize = 3;

/// A control plane. A part that cannot be seen is `None`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Where Crossplane is installed.
    pub namespace: String,
    /// What is wrong with Crossplane or its packages. Users' resources do not count.
    pub problems: Vec<String>,
    /// The Deployments. There are none where a supervisor runs the replicas.
    pub workloads: Option<Vec<Workload>>,
    pub leaders: Option<Vec<Leader>>,
    /// The webhook configurations that are registered.
    pub webhooks: Option<Vec<Registration>>,
    /// The certificates in Crossplane's Secrets.
    pub certificates: Option<Vec<Certificate>>,
    /// Providers, Functions and Configurations.
    pub packages: Option<Vec<Package>>,
    /// The kinds of XR and claim that can be seen.
    pub composites: Vec<KindSummary>,
    /// The deletions that wait for a person, among the XRs that can be seen.
    pub held_deletions: Vec<HeldDeletions>,
}

/// A Provider, Function or Configuration.
#[derive(Debug, Serialize)]
pub struct Package {
    /// `Provider`, `Function` or `Configuration`.
    pub kind: String,
    pub name: String,
    /// The image, as `spec.package` names it.
    pub package: String,
    /// Why the package is not installed, healthy and rolled out.
    pub problem: Option<String>,
}

/// The objects of one kind, each counted once.
#[derive(Debug, Serialize)]
pub struct KindSummary {
    /// `PLURAL.GROUP`.
    pub kind: String,
    /// How many there are in each state that any is in.
    pub counts: BTreeMap<State, usize>,
    /// The first few that are not ready, failing ones first.
    pub examples: Vec<Reference>,
}

/// What is wrong with Crossplane itself. No package, claim or XR is read.
pub(crate) fn installation_problems(
    facts: &Facts,
    installation: &Installation,
    now: Timestamp,
) -> Vec<String> {
    Status::of_installation(facts, installation, now).problems
}

impl Status {
    /// `now` is the reader's clock.
    pub fn of(facts: &Facts, installation: &Installation, now: Timestamp) -> Self {
        let mut kinds: Vec<_> = facts
            .kinds()
            .filter(|it| it.role() != Role::Other)
            .collect();
        kinds.sort_by_key(|it| &it.full_name);

        let composites = kinds.iter().filter(|it| it.role() == Role::Composite);
        let composites = composites.filter_map(|it| facts.list(&it.api_version, &it.kind, "", &[]));
        let mut status = Self {
            packages: packages(facts),
            held_deletions: holds::of(composites.flatten()),
            composites: kinds
                .into_iter()
                .filter_map(|it| summarise(facts, it))
                .collect(),
            ..Self::of_installation(facts, installation, now)
        };
        let of_package =
            |it: &Package| Some(format!("{} {}: {}", it.kind, it.name, it.problem.as_ref()?));
        let packages = status.packages.iter().flatten();
        status.problems.extend(packages.filter_map(of_package));
        status
    }

    fn of_installation(facts: &Facts, installation: &Installation, now: Timestamp) -> Self {
        let configurations = webhooks::configurations(facts, installation);
        let namespace = (installation.namespace)
            .or_else(|| webhooks::service_namespace(configurations.as_deref()?))
            .unwrap_or("crossplane-system");
        let deployments = replicas::deployments(facts, namespace);
        let registration = |it: &Value| Registration::of(it, it.name() != installation.uncalled);
        let mut status = Self {
            namespace: namespace.to_owned(),
            problems: Vec::new(),
            workloads: (deployments.as_ref())
                .map(|all| all.iter().map(|it| Workload::of(facts, it)).collect()),
            leaders: replicas::leaders(facts, namespace, installation.leases, now),
            webhooks: configurations.map(|all| all.into_iter().map(registration).collect()),
            certificates: webhooks::certificates(
                facts,
                namespace,
                &deployments.unwrap_or_default(),
            ),
            packages: None,
            held_deletions: Vec::new(),
            composites: Vec::new(),
        };
        status.problems = if facts.kind(PACKAGES, "Provider").is_some() {
            status.find_problems(installation, now)
        } else {
            vec!["Crossplane is not installed: the cluster has none of its kinds".to_owned()]
        };
        status
    }

    /// Whether every part of the control plane could be seen.
    pub fn is_complete(&self) -> bool {
        self.workloads.is_some()
            && self.leaders.is_some()
            && self.webhooks.is_some()
            && self.certificates.is_some()
            && self.packages.is_some()
    }

    fn find_problems(&self, installation: &Installation, now: Timestamp) -> Vec<String> {
        let mut problems: Vec<_> = self
            .workloads
            .iter()
            .flatten()
            .filter_map(Workload::problem)
            .collect();
        problems.extend(self.leadership_problems(installation));
        problems.extend(
            self.webhooks
                .iter()
                .flatten()
                .filter_map(|it| it.problem(now)),
        );
        problems.extend(
            self.certificates
                .iter()
                .flatten()
                .filter_map(|it| it.problem(now)),
        );
        problems
    }

    fn leadership_problems(&self, installation: &Installation) -> Vec<String> {
        let (Some(leaders), Some(core)) = (&self.leaders, installation.leases.first()) else {
            return Vec::new();
        };
        let workloads = || self.workloads.iter().flatten();
        let core_elects = workloads().all(|it| it.is_rbac_manager || it.elects);
        // A Lease outlives the RBAC manager that held it.
        let manager_elects = workloads().any(|it| it.is_rbac_manager && it.elects);
        let is_due = |it: &&Leader| {
            if it.lease == *core {
                core_elects
            } else {
                manager_elects
            }
        };
        let is_absent = core_elects && leaders.iter().all(|it| it.lease != *core);
        let absence = is_absent.then(|| {
            format!(
                "Nothing leads: namespace {} has no Lease {core}. If Crossplane is in another, name that with --crossplane-namespace. For the objects in a namespace, add --all",
                self.namespace
            )
        });
        let lapses = leaders.iter().filter(is_due).filter_map(Leader::problem);
        absence.into_iter().chain(lapses).collect()
    }
}

fn packages(facts: &Facts) -> Option<Vec<Package>> {
    let lists =
        ["Provider", "Function", "Configuration"].map(|kind| facts.list(PACKAGES, kind, "", &[]));
    let read = |it: &Value| Package {
        kind: it.kind().to_owned(),
        name: it.name().to_owned(),
        package: it.text(&["spec", "package"]).unwrap_or_default().to_owned(),
        problem: complaint(it).or_else(|| package_warnings(it).into_iter().next()),
    };
    let seen = lists.into_iter().flatten().flatten();
    lists
        .iter()
        .any(Option::is_some)
        .then(|| seen.map(read).collect())
}

fn summarise(facts: &Facts, kind: &KnownKind) -> Option<KindSummary> {
    let state = |object: &Value| {
        let is_ready = condition(object, types::READY).is_some_and(|it| it.is_true());
        match is_ready {
            _ if object.is_deleting() => State::Deleting,
            _ if object.is_paused() => State::Paused,
            _ if cause::of(object, is_ready).is_some() => State::Failing,
            true => State::Ready,
            false => State::NotReady,
        }
    };
    let (mut counts, mut unhealthy) = (BTreeMap::new(), Vec::new());
    for object in facts.list(&kind.api_version, &kind.kind, "", &[])? {
        let state = state(object);
        *counts.entry(state).or_default() += 1;
        if state != State::Ready {
            unhealthy.push((state != State::Failing, object));
        }
    }
    unhealthy.sort_by_key(|(is_milder, _)| *is_milder);
    let examples = unhealthy
        .into_iter()
        .take(NAMED)
        .map(|(_, it)| Reference::to(it));
    Some(KindSummary {
        kind: kind.full_name.clone(),
        counts,
        examples: examples.collect(),
    })
}
