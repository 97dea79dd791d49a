//! Why a package's pods are not there.

use crossplane_api::condition::{Condition, types};
use crossplane_object::Unstructured;
use serde_json::Value;

/// The states that every container passes through.
const ON_THE_WAY: [&str; 2] = ["ContainerCreating", "PodInitializing"];

/// Whether a Deployment has as many pods available as it needs.
pub fn is_available(deployment: &Value) -> bool {
    condition(deployment, "Available", "True").is_some()
}

/// Whether a Deployment has given up on its newest pods.
pub fn is_stalled(deployment: &Value) -> bool {
    rollout_failure(deployment).is_some()
}

/// Explains a Deployment that is not available, from its pods if they can be read.
pub fn explain(deployment: &Value, pods: &[Value]) -> String {
    let cause = cause(deployment, pods).map_or(" yet".to_owned(), |it| format!(": {it}"));
    format!(
        "Deployment {} has no pod available{cause}",
        deployment.name()
    )
}

/// The warning about one that is available only because its older pods still run.
pub fn stalled(deployment: &Value, pods: &[Value]) -> Condition {
    let cause = cause(deployment, pods).unwrap_or_default();
    Condition::new(types::ROLLED_OUT, false, "RolloutStalled").with_message(format!(
        "Deployment {} still runs older pods: {cause}",
        deployment.name()
    ))
}

fn rollout_failure(deployment: &Value) -> Option<&Value> {
    condition(deployment, "ReplicaFailure", "True").or(condition(
        deployment,
        "Progressing",
        "False",
    ))
}

fn cause(deployment: &Value, pods: &[Value]) -> Option<String> {
    let mut living: Vec<_> = pods.iter().filter(|it| !it.is_deleting()).collect();
    living.sort_by_key(|it| it.name());
    living
        .into_iter()
        .find_map(of_pod)
        .or_else(|| Some(rollout_failure(deployment)?.text(&["message"])?.to_owned()))
}

fn of_pod(pod: &Value) -> Option<String> {
    if let Some(unscheduled) = condition(pod, "PodScheduled", "False") {
        return Some(format!(
            "pod {} cannot be scheduled: {}",
            pod.name(),
            unscheduled.text(&["message"])?
        ));
    }
    let statuses =
        ["initContainerStatuses", "containerStatuses"].map(|it| pod.items(&["status", it]));
    statuses.into_iter().flatten().find_map(|container| {
        let subject = format!(
            "container {} of pod {}",
            container.text(&["name"])?,
            pod.name()
        );
        let exits = ["state", "lastState"].map(|it| &container[it]["terminated"]);
        if let Some(exit) = exits
            .into_iter()
            .find(|it| it["exitCode"].as_i64().is_some_and(|code| code != 0))
        {
            // The termination message is the program's own output, which may hold anything.
            let reason = exit.text(&["reason"]).unwrap_or("Error");
            return Some(format!(
                "{subject} ended with code {} ({reason}); its log may say why",
                exit["exitCode"]
            ));
        }
        let waiting = &container["state"]["waiting"];
        let reason = waiting
            .text(&["reason"])
            .filter(|it| !ON_THE_WAY.contains(it))?;
        Some(format!(
            "{subject} is in {reason}: {}",
            waiting.text(&["message"]).unwrap_or("no more is known")
        ))
    })
}

fn condition<'a>(object: &'a Value, r#type: &str, status: &str) -> Option<&'a Value> {
    object
        .items(&["status", "conditions"])
        .iter()
        .find(|it| it["type"] == r#type && it["status"] == status)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_most_particular_cause_is_named() {
        let quota =
            json!({"type": "ReplicaFailure", "status": "True", "message": "exceeded quota"});
        let deployment = json!({"metadata": {"name": "d"}, "status": {"conditions": [quota]}});
        let container = |state| json!({"containerStatuses": [{"name": "c", "state": state}]});
        for (status, cause) in [
            (
                json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "no free ports"}]}),
                "pod p cannot be scheduled: no free ports",
            ),
            (
                container(json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}})),
                "container c of pod p is in ErrImagePull: not found",
            ),
            (
                container(
                    json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "secret"}}),
                ),
                "container c of pod p ended with code 137 (OOMKilled); its log may say why",
            ),
            (
                container(json!({"waiting": {"reason": "ContainerCreating"}})),
                "exceeded quota",
            ),
        ] {
            let pod = json!({"metadata": {"name": "p"}, "status": status});
            assert_eq!(
                explain(&deployment, &[pod]),
                format!("Deployment d has no pod available: {cause}")
            );
        }
    }
}
