//! What applying some files would do to a cluster.

mod change;
mod reach;
mod text;

use crossplane_engine::left_behind;
use crossplane_object::Reference;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use self::change::{Action, Change};
use self::reach::{AffectedTree, LeftOut};
pub use self::text::Detail;
use crate::fields::Baseline;
use crate::finding;
use crate::finding::{Finding, Severity};
use crate::functions::{CALLS_AT_ONCE, Functions};
use crate::manifest::Document;
use crate::owner_conflicts::{Holding, OwnerConflicts};
use crate::source::Source;
use crate::stage::Stage;
use crate::tree::{Reach, Tree};
use crate::world::{Settings, World, load_catalogue};
use crossplane_engine::StoreError;

/// The answer, with its secrets masked.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    summary: Summary,
    /// The objects of the files that are new or differ.
    applied: Vec<Change>,
    composites: Vec<Affected>,
    left_out: LeftOut,
    findings: Vec<Finding>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    /// The outermost XRs that were looked at.
    examined: usize,
    /// Those with a change in their tree.
    affected: usize,
    deleted: usize,
    deleted_later: usize,
    created: usize,
    changed: usize,
    pinned: usize,
    paused: usize,
}

/// An outermost XR, with the changes in all of its tree.
#[derive(Debug, Serialize)]
struct Affected {
    composite: Reference,
    #[serde(skip_serializing_if = "Option::is_none")]
    claim: Option<Reference>,
    changes: Vec<Change>,
}

impl Diff {
    /// 0 for no change, 1 for changes, and 2 if anything would fail or could not be seen.
    pub fn exit_code(&self) -> u8 {
        match finding::worst(&self.findings) {
            Some(Severity::Unknown | Severity::Error) => 2,
            _ => u8::from(!self.applied.is_empty() || !self.composites.is_empty()),
        }
    }
}

/// Compares what the controllers would make of the documents with what `source` has.
pub async fn diff(
    source: &Source,
    documents: &[Document],
    settings: &Settings,
    functions: &Functions,
) -> Result<Diff, StoreError> {
    let catalogue = load_catalogue(source).await?;
    let present = World::new(source, settings, catalogue.clone());
    let mut stage = Stage::new(World::new(source, settings, catalogue), documents).await?;
    let mut diff = Diff::default();
    if !stage.is_refused() {
        diff.applied = stage.applied.iter().filter_map(Change::of_file).collect();
        let affected_trees = reach::affected_trees(&mut stage, &mut diff.left_out).await;
        diff.summary.examined = affected_trees.len();
        let previews =
            stream::iter(affected_trees).map(|it| preview(it, &present, &stage.world, functions));
        let previews: Vec<_> = previews.buffered(CALLS_AT_ONCE).try_collect().await?;
        let mut owner_conflicts = OwnerConflicts::default();
        for (affected, findings, holdings) in previews {
            diff.findings.extend(findings);
            diff.findings.extend(owner_conflicts.enter(holdings));
            (diff.composites).extend(Some(affected).filter(|it| !it.changes.is_empty()));
        }
    }
    diff.findings.splice(..0, stage.findings);
    diff.findings.sort_by_key(|it| it.severity);

    let changes = diff.composites.iter().flat_map(|it| &it.changes);
    let count = |action| changes.clone().filter(|it| it.action == action).count();
    diff.summary = Summary {
        examined: diff.summary.examined,
        affected: diff.composites.len(),
        deleted: count(Action::Delete),
        deleted_later: count(Action::DeleteLater),
        created: count(Action::Create),
        changed: count(Action::Change),
        pinned: diff.left_out.pinned.len(),
        paused: diff.left_out.paused.len(),
    };
    Ok(diff)
}

async fn preview(
    AffectedTree { root, seeds }: AffectedTree,
    present: &World<'_>,
    staged: &World<'_>,
    functions: &Functions,
) -> Result<(Affected, Vec<Finding>, Vec<Holding>), StoreError> {
    let tree = Box::pin(Tree::settle(
        staged.fork(),
        functions,
        seeds,
        Reach::Changed,
    ))
    .await;
    let mut findings = tree.findings();
    let mut edits = change::edits(&tree).await?;
    edits.retain(change::Edit::is_visible);
    let (mut held, holdings) = (tree.held().await, Holding::all_in(&tree.world));

    // What the same XRs do without the files tells the files' doing from what is so already.
    let is_needed = !edits.is_empty()
        || !held.is_empty()
        || findings.iter().any(|it| it.severity == Severity::Error);
    let members = tree.members.values().filter(|_| is_needed);
    let seeds = members.map(|it| it.reference.clone()).collect();
    let baseline = Box::pin(Tree::settle(
        present.fork(),
        functions,
        seeds,
        Reach::Changed,
    ))
    .await;

    let mut changes = Vec::new();
    for edit in &edits {
        let sent = baseline.world.get(&edit.reference).await?;
        changes.extend(
            edit.change(sent.as_deref(), functions.baseline(), &tree.world)
                .await,
        );
    }
    let is_comparable = functions.baseline() == Baseline::Faithful;
    let held_already = baseline.held().await;
    held.retain(|id, _| !(is_comparable && held_already.contains_key(id)));
    for object in held.values() {
        changes.push(Change::of_held(object, &tree.world).await);
    }
    for swept in change::swept(&changes, &root, &present.fork()).await {
        changes.retain(|it| it.resource.identity() != swept.resource.identity());
        findings.retain(|it| it.message != left_behind(&swept.resource));
        changes.push(swept);
    }
    changes.sort_by(|a, b| (a.action, &a.role).cmp(&(b.action, &b.role)));
    let object = tree
        .world
        .get(&root)
        .await
        .ok()
        .flatten()
        .unwrap_or_default();
    let claim = Reference::deserialize(&object["spec"]["claimRef"]).ok();

    let known = baseline.findings();
    let mut secrets = tree.world.secrets().clone();
    secrets.extend(&baseline.world.secrets());
    for field in changes.iter_mut().flat_map(|it| &mut it.fields) {
        secrets.field(field);
    }
    for finding in &mut findings {
        let is_same =
            |it: &Finding| (&it.subject, &it.message) == (&finding.subject, &finding.message);
        if finding.severity == Severity::Error && is_comparable && known.iter().any(is_same) {
            finding.severity = Severity::Warning;
            finding.message.insert_str(0, "as at present, ");
        }
        finding.message = secrets.text(&finding.message);
    }
    let affected = Affected {
        composite: root,
        claim,
        changes,
    };
    Ok((affected, findings, holdings))
}
