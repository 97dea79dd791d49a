//! A package's listeners. A runtime config moves one by declaring a port of its name.

use std::collections::BTreeSet;

use crossplane_api::condition::{Condition, types};
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::Unstructured;
use serde_json::{Value, json};

use super::paths::{POD, SELECTOR};

pub(super) const WEBHOOK: &str = "webhook";
pub(super) const METRICS: &str = "metrics";
pub(super) const GRPC: &str = "grpc";

/// A port's name and usual number, the variable that moves it, and what precedes the number in that.
/// These are variables and not flags, since a flag that it does not know would stop a package.
const LISTENERS: [(&str, u64, &str, &str); 4] = [
    (METRICS, 8080, "METRICS_BIND_ADDRESS", ":"),
    (WEBHOOK, 9443, "WEBHOOK_PORT", ""),
    (GRPC, 9443, "GRPC_PORT", ""),
    ("health", 8081, "HEALTH_PROBE_BIND_ADDRESS", ":"),
];

pub(super) fn named(container: &Value, name: &str) -> Option<u64> {
    container
        .items(&["ports"])
        .iter()
        .find(|it| it["name"] == name)?["containerPort"]
        .as_u64()
}

pub(super) fn add_defaults(container: &mut Value, package_type: PackageType) {
    let served = if package_type == PackageType::Function {
        GRPC
    } else {
        WEBHOOK
    };
    for (name, usual, ..) in LISTENERS {
        if [METRICS, served].contains(&name) && named(container, name).is_none() {
            container.append(&["ports"], &[json!({"name": name, "containerPort": usual})]);
        }
    }
}

/// Tells the process about each port that has moved, unless its user has. A `live` container that
/// upstream moved without telling it is not restarted for this.
pub(super) fn announce(container: &mut Value, live: Option<&Value>) {
    for (name, usual, variable, prefix) in LISTENERS {
        if let Some(port) = named(container, name).filter(|port| *port != usual)
            && !has_variable(container, variable)
            && live
                .is_none_or(|live| has_variable(live, variable) || named(live, name) != Some(port))
        {
            container.append(
                &["env"],
                &[json!({"name": variable, "value": format!("{prefix}{port}")})],
            );
        }
    }
}

pub(super) fn has_variable(container: &Value, name: &str) -> bool {
    container
        .items(&["env"])
        .iter()
        .any(|it| it["name"] == name)
}

/// The host ports that each pod of a Deployment takes, as `9443/TCP`.
pub fn claimed_host_ports(deployment: &Value) -> BTreeSet<String> {
    let pod = deployment.at(POD);
    let field = if pod["hostNetwork"] == true {
        "containerPort"
    } else {
        "hostPort"
    };
    let ports = pod
        .items(&["containers"])
        .iter()
        .flat_map(|it| it.items(&["ports"]));
    let claim = |port: &Value| {
        Some(format!(
            "{}/{}",
            port[field].as_u64()?,
            port.text(&["protocol"]).unwrap_or("TCP")
        ))
    };
    ports.filter_map(claim).collect()
}

/// A warning, if the Deployments of other packages want some of the same ports.
pub fn port_conflict(own: &Value, deployments: &[Value]) -> Option<Condition> {
    let (ours, mut conflicts) = (claimed_host_ports(own), BTreeSet::new());
    for other in deployments.iter().filter(|it| it["spec"]["replicas"] != 0) {
        let shared: Vec<_> = claimed_host_ports(other)
            .intersection(&ours)
            .cloned()
            .collect();
        if !shared.is_empty() && package(other).is_some_and(|it| Some(it) != package(own)) {
            conflicts.insert(format!(
                "Deployment {} also wants {}",
                other.name(),
                shared.join(" and ")
            ));
        }
    }
    let conflicts: Vec<_> = conflicts.into_iter().collect();
    (!conflicts.is_empty()).then(|| {
        Condition::new(types::PORTS_AVAILABLE, false, "HostPortConflict").with_message(format!(
            "{} of its node. Such pods need a node each, or ports of their own in a DeploymentRuntimeConfig",
            conflicts.join("; ")
        ))
    })
}

fn package(deployment: &Value) -> Option<&str> {
    let selector = deployment.at(SELECTOR);
    selector
        .text(&["pkg.crossplane.io/provider"])
        .or(selector.text(&["pkg.crossplane.io/function"]))
}
