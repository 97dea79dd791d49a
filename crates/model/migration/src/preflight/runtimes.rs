//! Checks of the Deployments of providers and functions. We keep each as we find it, and upstream does not.

use crossplane_api::names::labels;
use crossplane_object::Unstructured;
use crossplane_packages::reference::Reference;
use crossplane_packages::runtime::{SERVICE_PORT, selected_revision};
use serde_json::Value;

use super::Inventory;
use super::report::{Findings, detailed, listed, those};
use crate::Release;

const METRICS_PORT: u16 = 8080;

pub(super) fn check(cluster: &Inventory, to: Release, findings: &mut Findings) {
    if to == Release::Ours || cluster.release() == Some(to) {
        return;
    }
    let deployments = cluster.all("Deployment").iter();
    let runtimes: Vec<_> = deployments
        .filter(|it| selected_revision(it).is_some())
        .collect();
    let runtimes = || runtimes.iter().copied();
    if to == Release::V1_20 {
        findings.breaks(
            "provider-selector",
            detailed(runtimes().filter(|it| is_of_v2(it)), |it| {
                let (selected, revision) = selection(cluster, it)?;
                // The name is inside the package. By convention it is that of the repository.
                let image = Reference::parse(revision.text(&["spec", "image"])?, "").ok()?;
                let own = image.repository.rsplit('/').next()?;
                (selected != own).then(|| format!("selects {selected}, and its package is probably named {own}"))
            }),
            "Upstream v1.20 selects a provider's pods by the name inside its package, and cannot change a selector. These providers would turn unhealthy, and their webhooks unreachable.",
            "Nothing mends this beforehand. Delete each Deployment as soon as v1.20 leads, and it is made anew.",
        );
    } else {
        findings.changes(
            "provider-selector",
            those(runtimes(), |it| {
                selection(cluster, it).is_some_and(|(selected, revision)| {
                    revision.label(labels::PACKAGE) != Some(selected)
                })
            }),
            "Upstream v2 deletes these Deployments and creates them with another selector, so each provider is away for a moment.",
            None,
        );
    }
    findings.changes(
        "package-restart",
        those(runtimes(), |it| match to {
            _ if has_variable(it, "ENABLED_APIS_FILE") => true,
            Release::V1_20 => is_of_v2(it),
            _ => !is_of_v2(it) || has_variable(it, "ESS_TLS_CERTS_DIR"),
        }),
        &format!("These pods restart, since {to} gives them other variables."),
        None,
    );
    if cluster.release() == Some(Release::Ours) {
        findings.changes(
            "moved-ports",
            detailed(runtimes(), moved_ports),
            "Upstream does not tell a package's process that its ports have moved, and calls every function at port 9443.",
            Some("Pass the ports as arguments or variables in the runtime config, and move functions back to 9443."),
        );
    }
}

fn container(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

fn has_variable(deployment: &Value, name: &str) -> bool {
    let mut variables = container(deployment).items(&["env"]).iter();
    variables.any(|it| it["name"] == name)
}

fn is_of_v2(deployment: &Value) -> bool {
    has_variable(deployment, "REVISION_UID")
}

/// The name by which a provider's Deployment selects its pods, and the revision that it runs.
fn selection<'a>(cluster: &'a Inventory, deployment: &'a Value) -> Option<(&'a str, &'a Value)> {
    let selector = &deployment["spec"]["selector"]["matchLabels"];
    let name = selected_revision(deployment)?;
    let mut revisions = cluster.all("ProviderRevision").iter();
    let provider = selector.text(&["pkg.crossplane.io/provider"]);
    provider.zip(revisions.find(|it| it.name() == name))
}

fn moved_ports(deployment: &Value) -> Option<String> {
    let ports = container(deployment).items(&["ports"]).iter();
    listed(ports.filter_map(|port| {
        let (name, number) = (port.text(&["name"])?, &port["containerPort"]);
        let usual = match name {
            "webhook" | "grpc" => SERVICE_PORT,
            "metrics" => METRICS_PORT,
            _ => return None,
        };
        (*number != usual).then(|| format!("{name} at {number}"))
    }))
}
