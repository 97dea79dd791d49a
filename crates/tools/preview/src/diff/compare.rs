//! What the files do to one tree.

use std::collections::BTreeMap;

use crossplane_engine::StoreError;
use crossplane_object::Reference;
use serde::{Deserialize, Serialize};

use super::advice::{self, PossibleRename};
use super::change::{self, Action, Change};
use super::namespaces;
use crate::brake::Brake;
use crate::fields::Baseline;
use crate::finding::{Finding, Severity};
use crate::functions::Functions;
use crate::owner_conflicts::Holding;
use crate::tree::{Reach, Tree};
use crate::unwanted::Unwanted;
use crate::world::World;

/// An outermost XR, with the changes in all of its tree.
#[derive(Debug, Serialize)]
pub struct Affected {
    pub composite: Reference,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Reference>,
    pub changes: Vec<Change>,
}

/// All that a diff takes from one tree, with its secrets masked.
pub struct Comparison {
    pub affected: Affected,
    pub findings: Vec<Finding>,
    pub holdings: Vec<Holding>,
    /// What stays for now, also if it does so without the files.
    pub unwanted: Vec<Unwanted>,
    pub renames: Vec<PossibleRename>,
}

/// Compares a `tree` that has settled with the `present` world.
pub async fn compare(
    root: Reference,
    tree: Tree<'_>,
    present: &World<'_>,
    functions: &Functions,
) -> Result<Comparison, StoreError> {
    let mut findings = tree.findings();
    let mut edits = change::edits(&tree).await?;
    edits.retain(change::Edit::is_visible);
    let unwanted = tree.unwanted().await.into_values();
    let unwanted: Vec<_> = unwanted.map(|(it, _)| it.clone()).collect();

    // What the same XRs do without the files tells the files' doing from what is so already.
    let is_needed = !edits.is_empty()
        || !unwanted.is_empty()
        || !tree.postponed().is_empty()
        || findings.iter().any(|it| it.severity == Severity::Error);
    let members = tree.members.values().filter(|_| is_needed);
    let seeds = members.map(|it| it.reference.clone()).collect();
    let brake = Brake::new(present.settings.brake_threshold);
    let baseline = Box::pin(Tree::settle(
        present.fork(),
        functions,
        seeds,
        Reach::Changed(&brake),
    ))
    .await;
    let comparable = Some(&baseline).filter(|_| functions.baseline() == Baseline::Faithful);

    let mut changes = Vec::new();
    for edit in &edits {
        let sent = baseline.world.get(&edit.reference).await?;
        changes.extend(
            edit.change(sent.as_deref(), functions.baseline(), &tree.world)
                .await,
        );
    }
    changes.extend(waiting(&tree, comparable, &mut findings).await);
    let renames = advice::renames(&changes, &tree);
    namespaces::sweep(&mut changes, &mut findings, &root, &present.fork()).await;
    changes.sort_by(|a, b| (a.action, &a.role).cmp(&(b.action, &b.role)));
    let object = tree
        .world
        .get(&root)
        .await
        .ok()
        .flatten()
        .unwrap_or_default();
    let claim = Reference::deserialize(&object["spec"]["claimRef"]).ok();

    let known = comparable.map(Tree::findings).unwrap_or_default();
    let mut secrets = tree.world.secrets().clone();
    secrets.extend(&baseline.world.secrets());
    for field in changes.iter_mut().flat_map(|it| &mut it.fields) {
        secrets.field(field);
    }
    for finding in &mut findings {
        let is_same =
            |it: &Finding| (&it.subject, &it.message) == (&finding.subject, &finding.message);
        if finding.severity == Severity::Error && known.iter().any(is_same) {
            finding.severity = Severity::Warning;
            finding.message.insert_str(0, "as at present, ");
        }
        finding.message = secrets.text(&finding.message);
    }
    Ok(Comparison {
        affected: Affected {
            composite: root,
            claim,
            changes,
        },
        findings,
        holdings: Holding::all_in(&tree.world),
        unwanted,
        renames,
    })
}

/// The changes that are not made at once, but for those that wait in the `baseline` too. Of these, a
/// deletion that needs a person gets a warning.
async fn waiting(
    tree: &Tree<'_>,
    baseline: Option<&Tree<'_>>,
    findings: &mut Vec<Finding>,
) -> Vec<Change> {
    let (unwanted_already, postponed_already) = match baseline {
        Some(baseline) => (baseline.unwanted().await, baseline.postponed()),
        None => (BTreeMap::new(), Vec::new()),
    };
    let fate = |it: &Unwanted| (Action::of_unwanted(it), it.held_by());
    let mut changes = Vec::new();
    for (id, (unwanted, object)) in tree.unwanted().await {
        if unwanted_already
            .get(&id)
            .is_none_or(|(it, _)| fate(it) != fate(unwanted))
        {
            changes.push(Change::of_unwanted(unwanted, &object, &tree.world).await);
        } else if unwanted.held_by().is_some() {
            findings.push(Finding {
                severity: Severity::Warning,
                location: None,
                subject: unwanted.reference.to_string(),
                message: format!(
                    "as at present, its deletion is held {}",
                    unwanted.condition()
                ),
            });
        }
    }
    for entry @ (xr, postponed) in tree.postponed() {
        if !postponed_already.contains(&entry) {
            changes.extend(Change::of_postponed(postponed, xr, &tree.world).await);
        }
    }
    changes
}
