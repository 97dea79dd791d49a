//! Checks of what came with upstream v2.5. The older releases lack it, and v2.5 has it behind flags.

use crossplane_object::Unstructured;
use serde_json::Value;

use super::composing::{compositions_in_use, steps_that};
use super::concern::Concern;
use super::definitions::{OPERATIONS, is_unfinished};
use super::report::{Findings, detailed, listed, those};
use super::{Inventory, Subject};
use crate::Release;
use crate::guard::Field;
use crate::uses::{Definition, is_pinned};

const PINNING: &str = "enable-pipeline-oci-references";
const PRUNING: &str = "enable-composition-revision-gc";

pub(super) fn check(cluster: &Inventory, to: Release, findings: &mut Findings) {
    match to {
        Release::Ours => {}
        Release::V2_5 => for_v2_5(cluster, findings),
        Release::V2_4 | Release::V2_3 | Release::V1_20 => for_older(cluster, to, findings),
    }
}

/// All that has yet to run a step with `function`.
fn pinning(cluster: &Inventory) -> Vec<Subject> {
    let operations = cluster.of_kinds(OPERATIONS).filter(|it| is_unfinished(it));
    detailed(compositions_in_use(cluster).chain(operations), |object| {
        let template = Some(&object["spec"]["operationTemplate"]).filter(|it| it.is_object());
        steps_that(template.unwrap_or(object), is_pinned)
    })
}

/// Without its flag a `deletionPolicy` has no effect here either, so the move changes nothing for one.
fn for_v2_5(cluster: &Inventory, findings: &mut Findings) {
    let cores = cluster.cores();
    if cores.iter().any(|it| !it.enables(PINNING)) {
        findings.breaks(
            "pinned-functions",
            pinning(cluster),
            &format!("Upstream v2.5 runs a step with `function` only under --{PINNING}, so these would fail."),
            "Add the flag to the chart's `args`.",
        );
    }
    if cluster.release() == Some(Release::V2_5) {
        return;
    }
    let pruning = cores.iter().filter(|it| it.enables(PRUNING));
    findings.changes(
        "revision-pruning",
        pruning.map(|it| it.subject()).collect(),
        "Upstream v2.5 also prunes a CompositionRevision that only a claim or a rollout names.",
        Some("Set `unusedRevisionHistoryLimit: 0` on the Compositions that need such a revision."),
    );
    findings.breaks(
        "reserved-status",
        those(cluster.xrds(), |xrd| {
            let path = ["schema", "openAPIV3Schema", "properties", "status", "properties"];
            let mut versions = xrd.items(&["spec", "versions"]).iter();
            Definition::of(xrd).fields.contains(&Field::Scope)
                && versions.any(|it| it.at(&path)["crossplane"].is_object())
        }),
        "Upstream v2.5 takes `status.crossplane` of these composite resources for itself, so they would lose what their XRDs declare there.",
        "Give the field another name.",
    );
}

fn for_older(cluster: &Inventory, to: Release, findings: &mut Findings) {
    findings.breaks(
        "pinned-functions",
        pinning(cluster),
        &format!("There is no `function` of a step in {to}. These pipelines would fail, and the next write of each object would erase its digests."),
        "Install each function as a Function, and name it by `functionRef`. Then move each composite resource to a revision without `function`, and let the Operations end.",
    );
    findings.breaks(
        "external-revisions",
        detailed(cluster.all("Function"), |function| {
            let revisions = function.items(&["status", "externalRevisionRefs"]).iter();
            let has_no_package = function.text(&["spec", "package"]).is_none_or(str::is_empty);
            listed(revisions.filter_map(|it| it.text(&["name"])))
                .or_else(|| has_no_package.then(|| "has no spec.package".to_owned()))
        }),
        &format!("The revisions that steps have pinned are a Function's own to {to}. A `functionRef` may reach one of them, and so compose with another version. A Function without `spec.package` turns unhealthy."),
        "Delete the CompositionRevisions and Operations that own these revisions, and any such Function that is left.",
    );
    let compositions = cluster.all("Composition");
    findings.breaks(
        "deletion-policy",
        [detailed(compositions, policy), cluster.concerned(Concern::Policy, &[])].concat(),
        &format!("There is no `deletionPolicy` in {to}. A deleted composite resource would go at once, and no function would run before its resources are deleted."),
        "Remove the field, and move each composite resource to a revision without it.",
    );
    findings.changes(
        "revision-limit",
        detailed(compositions, |it| {
            let limit = it["spec"]["unusedRevisionHistoryLimit"].as_i64()?;
            (limit != 1).then(|| limit.to_string())
        }),
        &format!("There is no `unusedRevisionHistoryLimit` in {to}, which keeps every revision. The value is lost, so after a later move the default of 1 applies."),
        Some(&format!("Apply these Compositions again before you next use --{PRUNING}.")),
    );
}

/// `Background` is what happens without a policy.
fn policy(composition: &Value) -> Option<String> {
    let policy = composition.text(&["spec", "deletionPolicy"])?;
    (policy != "Background").then(|| policy.to_owned())
}
