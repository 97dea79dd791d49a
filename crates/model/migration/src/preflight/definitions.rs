//! Checks of XRDs, and of the core kinds that a release lacks.

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::condition::{ConditionStatus, types};
use crossplane_api::names::annotations;
use crossplane_object::{Unstructured, status};
use crossplane_schema::conversion::crd::MAPPINGS;
use crossplane_schema::validation::definitions;
use serde::Deserialize;
use serde_json::Value;

use super::report::{Findings, detailed, listed, those};
use super::{Inventory, Subject};
use crate::Release;
use crate::guard::Field;
use crate::uses::Definition;

pub(super) const OPERATIONS: &[&str] = &["CronOperation", "WatchOperation", "Operation"];

pub(super) fn check(cluster: &Inventory, to: Release, findings: &mut Findings) {
    match to {
        Release::Ours => {
            return findings.changes(
                "faulty-xrd",
                detailed(cluster.xrds(), |it| match Xrd::deserialize(it) {
                    Ok(typed) => definitions(&typed).err().map(|it| it.to_string()),
                    Err(error) => Some(error.to_string()),
                }),
                "These XRDs stand for no valid CRD. They will say so in `Established`, and their CRDs stay as they are.",
                Some("Mend them."),
            );
        }
        Release::V2_3 | Release::V2_4 | Release::V2_5 => for_v2(cluster, findings),
        Release::V1_20 => for_v1(cluster, findings),
    }
    let converted = those(cluster.all("CustomResourceDefinition"), |it| {
        it.annotation(MAPPINGS).is_some()
    });
    findings.breaks(
        "version-mappings",
        [those(cluster.xrds(), |it| uses(it, Field::VersionMappings)), converted].concat(),
        "Upstream drops `versionMappings` and turns conversion off. Objects that are stored in another version lose the fields that moved.",
        "Follow \"Going back to upstream\" in docs/tasks/conversion.md.",
    );
    findings.changes(
        "admission-rollouts",
        those(cluster.all("AdmissionRollout"), |_| true),
        "Upstream ignores AdmissionRollouts, and has none of the guards against deletions.",
        None,
    );
}

/// A CronOperation or a WatchOperation never finishes.
pub(super) fn is_unfinished(operation: &Value) -> bool {
    let outcome = status::find(&operation["status"], types::SUCCEEDED);
    outcome.is_none_or(|it| it.status == ConditionStatus::Unknown)
}

fn uses(xrd: &Value, field: Field) -> bool {
    Definition::of(xrd).fields.contains(&field)
}

fn for_v2(cluster: &Inventory, findings: &mut Findings) {
    findings.changes(
        "conversion-strategy",
        those(cluster.xrds(), |it| it["spec"]["conversion"]["strategy"] == "None"),
        "Upstream v2 refuses `conversion.strategy: None` in an XRD that is written as v1, so these could not be created again.",
        Some("Remove `spec.conversion`, which means the same."),
    );
    findings.changes(
        "operation-metadata",
        those(cluster.of_kinds(&["CronOperation", "WatchOperation"]), |it| {
            let metadata = it["spec"]["operationTemplate"]["metadata"].as_object();
            metadata.is_some_and(|it| !it.is_empty())
        }),
        "Upstream drops `operationTemplate.metadata`, so new Operations lack those labels and annotations.",
        None,
    );
}

fn for_v1(cluster: &Inventory, findings: &mut Findings) {
    let modern = || cluster.xrds().iter().filter(|it| uses(it, Field::Scope));
    let composites = modern().filter_map(|it| cluster.composites.get(it.name()));
    let composites = composites.flatten().map(|it| it.subject.clone());
    findings.breaks(
        "v2-composites",
        modern().map(Subject::of).chain(composites).collect(),
        "Upstream v1.20 takes every XRD for a legacy one. It cannot see the references of these composite resources, and composes everything again.",
        "Delete these composite resources and then their XRDs, or move to v2 instead.",
    );
    findings.breaks(
        "v2-xrd-fields",
        detailed(cluster.xrds(), |xrd| {
            let (spec, selector) = (&xrd["spec"], "defaultCompositionRevisionSelector");
            let mut versions = spec.items(&["versions"]).iter();
            let scales = versions.any(|it| it["subresources"]["scale"].is_object());
            let fields = [(selector, spec[selector].is_object()), ("subresources.scale", scales)];
            listed(fields.iter().filter(|it| it.1).map(|it| it.0))
        }),
        "Upstream v1.20 drops these fields. New composite resources would take the latest revision, and none could be scaled.",
        "Remove the fields, and what relies on them.",
    );
    findings.breaks(
        "v2-usages",
        those(cluster.of_kinds(&["ClusterUsage", "Usage"]), |_| true),
        "Upstream v1.20 does not know the Usages of protection.crossplane.io. What they protect could be deleted, and they could not.",
        "Replace them with Usages of apiextensions.crossplane.io.",
    );
    findings.breaks(
        "operations",
        those(cluster.of_kinds(OPERATIONS), is_unfinished),
        "Upstream v1.20 runs no Operations.",
        "Delete the CronOperations and WatchOperations, and let the Operations end.",
    );
    let polled = cluster.every_composite().filter(|it| it.has_poll_interval);
    findings.changes(
        "poll-interval",
        polled.map(|it| it.subject.clone()).collect(),
        &format!(
            "Upstream v1.20 ignores the annotation {}.",
            annotations::POLL_INTERVAL
        ),
        None,
    );
}
