//! What the one-node cluster's API server has recorded.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use crate::ObjectExt;

/// A request for a change, other than a dry run.
#[derive(Clone, Debug, Default)]
pub struct Write {
    /// When the request arrived.
    pub received: Timestamp,
    /// When the request was answered.
    pub answered: Timestamp,
    /// The pod that sent it, if that is one of core's.
    pub pod: Option<String>,
    /// `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// The plural name of the object's kind.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    /// Whether the API server carried the write out.
    pub succeeded: bool,
    /// The Lease as it was stored, or the ConfigMap as it was sent.
    pub object: Value,
}

/// All writes so far, in the order of their arrival.
pub fn writes() -> Result<Vec<Write>> {
    let log = File::open(crate::node::state()?.join("k8s-logs/audit.log"))?;
    let mut writes = Vec::new();
    for line in BufReader::new(log).lines() {
        // The last line may be unfinished, and so may the last of an API server that was killed.
        let Ok(event) = serde_json::from_str::<Value>(&line?) else {
            continue;
        };
        if event.text("/requestURI").contains("dryRun") {
            continue;
        }
        let is_core = event.text("/user/username").ends_with(":crossplane");
        let text = |pointer| event.text(pointer).to_owned();
        writes.push(Write {
            received: event.text("/requestReceivedTimestamp").parse()?,
            answered: event.text("/stageTimestamp").parse()?,
            pod: is_core.then(|| text("/user/extra/authentication.kubernetes.io~1pod-name/0")),
            verb: text("/verb"),
            resource: text("/objectRef/resource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            succeeded: event["responseStatus"]["code"]
                .as_u64()
                .is_some_and(|code| code < 300),
            object: event
                .get("responseObject")
                .unwrap_or(&event["requestObject"])
                .clone(),
        });
    }
    writes.sort_by_key(|write| write.received);
    Ok(writes)
}

/// How leadership went.
#[derive(Debug, Default)]
pub struct Succession<'a> {
    /// How often the Lease went to another pod.
    pub handovers: usize,
    /// The writes by a deposed leader to an object that a successor had written.
    pub trespasses: Vec<&'a Write>,
}

impl<'a> Succession<'a> {
    /// Follows the Lease and all that core wrote.
    pub fn of(writes: &'a [Write]) -> Self {
        let (mut succession, mut leader) = (Self::default(), "");
        let mut deposed = HashMap::new();
        let mut latest = HashMap::<_, &Write>::new();
        for write in writes.iter().filter(|write| write.succeeded) {
            let Some(pod) = write.pod.as_deref() else {
                continue;
            };
            if write.resource == "leases" {
                if pod != leader && write.object.text("/spec/holderIdentity").starts_with(pod) {
                    succession.handovers += usize::from(!leader.is_empty());
                    deposed.insert(std::mem::replace(&mut leader, pod), write.received);
                    deposed.remove(pod);
                }
                continue;
            }
            let before = latest.insert((&write.resource, &write.namespace, &write.name), write);
            let is_open_to_all =
                write.verb == "create" && write.name.starts_with("deletion-attempt-");
            if let Some((before, since)) = before.zip(deposed.get(pod))
                && before.pod != write.pod
                && before.received > *since
                && before.answered < write.received
                && !is_open_to_all
            {
                succession.trespasses.push(write);
            }
        }
        succession
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each step is a pod and what it writes, which is the Lease if that is `L`.
    fn trespasses(steps: &str) -> usize {
        let write = |(step, second): (&str, i64)| {
            let ((pod, name), at) = (step.split_at(1), Timestamp::from_second(second).unwrap());
            Write {
                received: at,
                answered: at,
                pod: Some(pod.to_owned()),
                resource: if name == "L" { "leases" } else { "things" }.to_owned(),
                name: name.to_owned(),
                succeeded: true,
                object: json!({"spec": {"holderIdentity": format!("{pod}_1")}}),
                ..Write::default()
            }
        };
        let writes: Vec<_> = steps.split(' ').zip(0..).map(write).collect();
        Succession::of(&writes).trespasses.len()
    }

    #[test]
    fn only_a_deposed_leaders_write_over_a_successors_is_a_trespass() {
        assert_eq!(trespasses("aL ax bL bx ax"), 1);
        assert_eq!(trespasses("aL ax bL by ax bx"), 0);
        assert_eq!(trespasses("aL ax bL bx aL ax"), 0);
    }
}
