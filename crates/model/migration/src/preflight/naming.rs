//! Checks of the names of package revisions. Upstream derives a name from the package, and makes a new
//! revision unless there is one of that name.

use crossplane_api::names::annotations;
use crossplane_object::Unstructured;
use crossplane_packages::names::{Naming, friendly_id};
use crossplane_packages::reference::{Reference, is_digest};
use serde_json::Value;

use super::packages::PACKAGES;
use super::report::Findings;
use super::{Inventory, Subject};
use crate::Release;

pub(super) fn check(cluster: &Inventory, to: Release, findings: &mut Findings) {
    let (mut automatic, mut manual) = (Vec::new(), Vec::new());
    for package in cluster.of_kinds(PACKAGES) {
        let Some(current) = package.text(&["status", "currentRevision"]) else {
            continue;
        };
        if is_kept(cluster, package, current, to) {
            continue;
        }
        let is_manual = package["spec"]["revisionActivationPolicy"] == "Manual";
        let list = if is_manual {
            &mut manual
        } else {
            &mut automatic
        };
        list.push(Subject::of(package).with(format!("{current} is replaced")));
    }
    let cause = format!("These packages get a revision of another name from {to}.");
    findings.changes(
        "new-package-revision",
        automatic,
        &format!("{cause} The pods of providers and functions are replaced, and so are ServiceAccounts that are named after a revision."),
        Some("Check that no trust policy names such a ServiceAccount."),
    );
    findings.breaks(
        "new-package-revision",
        manual,
        &format!("{cause} The present one is deactivated, and under the Manual policy nothing takes its place."),
        "Set `revisionActivationPolicy: Automatic` for the move.",
    );
}

fn naming(release: Release) -> Option<Naming> {
    match release {
        Release::V1_20 | Release::V2_3 => Some(Naming::Digest),
        Release::V2_4 | Release::V2_5 => Some(Naming::DigestAndGeneration),
        // Either form stands here.
        Release::Ours => None,
    }
}

fn is_kept(cluster: &Inventory, package: &Value, current: &str, to: Release) -> bool {
    let Some(wanted) = naming(to) else {
        return true;
    };
    let reference = package.text(&["spec", "package"]).unwrap_or_default();
    // Under these policies v1.20 asks no registry for a digest.
    match (to, package.text(&["spec", "packagePullPolicy"])) {
        (Release::V1_20, Some("Never")) => {
            return friendly_id(package.name(), reference) == current;
        }
        (Release::V1_20, Some("IfNotPresent"))
            if package["status"]["currentIdentifier"] == reference =>
        {
            return true;
        }
        _ => {}
    }
    if let Some(digest) = digest(cluster, package, current) {
        let (hex, generation) = (digest.trim_start_matches("sha256:"), package.generation());
        return wanted.revision_name(package.name(), hex, generation.unwrap_or_default())
            == current;
    }
    // Upstream has named the revision in its own way. We record a digest unless the name shows it.
    cluster.release().and_then(naming).unwrap_or(Naming::Digest) == wanted
}

/// The digest of a package's content, if its reference or its revision has it.
fn digest(cluster: &Inventory, package: &Value, current: &str) -> Option<String> {
    let reference = Reference::parse(package.text(&["spec", "package"])?, "").ok()?;
    if is_digest(&reference.identifier) {
        return Some(reference.identifier);
    }
    let revisions = cluster.all(&format!("{}Revision", package.kind()));
    let revision = revisions.iter().find(|it| it.name() == current)?;
    revision.annotation(annotations::DIGEST).map(str::to_owned)
}
