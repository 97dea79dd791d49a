//! What applying some files would do to a cluster.

mod change;
mod reach;
mod text;

use crossplane_composition::composite::Reference;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use self::change::{Action, Change};
use self::reach::{Family, LeftOut};
pub use self::text::Detail;
use crate::catalogue::Catalogue;
use crate::fields::Baseline;
use crate::finding::{self, Finding, Gravity};
use crate::functions::{CALLS_AT_ONCE, Functions};
use crate::manifest::Document;
use crate::source::{Source, Unseen};
use crate::stage::Stage;
use crate::tree::{Reach, Tree};
use crate::world::World;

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
struct Summary {
    /// The outermost XRs that were looked at.
    examined: usize,
    /// Those with a change in their tree.
    affected: usize,
    deleted: usize,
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
            Some(Gravity::Unknown | Gravity::Error) => 2,
            _ => u8::from(!self.applied.is_empty() || !self.composites.is_empty()),
        }
    }
}

/// `namespace` is for the objects that name none, and is looked in where the cluster cannot be.
pub async fn diff(
    source: &Source,
    documents: &[Document],
    namespace: &str,
    functions: &Functions,
) -> Result<Diff, Unseen> {
    let catalogue = Catalogue::load(source).await?;
    let present = World::new(source, catalogue.clone());
    let mut stage = Stage::new(World::new(source, catalogue), documents, namespace).await?;
    let mut diff = Diff::default();
    if !stage.is_refused() {
        diff.applied = stage.applied.iter().filter_map(Change::of_file).collect();
        let families = reach::families(&mut stage, namespace, &mut diff.left_out).await;
        diff.summary.examined = families.len();
        let previews =
            stream::iter(families).map(|it| preview(it, &present, &stage.world, functions));
        let previews: Vec<_> = previews.buffered(CALLS_AT_ONCE).try_collect().await?;
        for (affected, findings) in previews {
            diff.findings.extend(findings);
            (diff.composites).extend(Some(affected).filter(|it| !it.changes.is_empty()));
        }
    }
    diff.findings.splice(..0, stage.findings);
    diff.findings.sort_by_key(|it| it.gravity);

    let changes = diff.composites.iter().flat_map(|it| &it.changes);
    let count = |action| changes.clone().filter(|it| it.action == action).count();
    diff.summary = Summary {
        examined: diff.summary.examined,
        affected: diff.composites.len(),
        deleted: count(Action::Delete),
        created: count(Action::Create),
        changed: count(Action::Change),
        pinned: diff.left_out.pinned.len(),
        paused: diff.left_out.paused.len(),
    };
    Ok(diff)
}

async fn preview(
    Family { root, seeds }: Family,
    present: &World<'_>,
    staged: &World<'_>,
    functions: &Functions,
) -> Result<(Affected, Vec<Finding>), Unseen> {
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

    // What the same XRs do without the files tells the files' doing from what is so already.
    let is_needed = !edits.is_empty() || findings.iter().any(|it| it.gravity == Gravity::Error);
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
    let mut secrets = tree.world.secrets.into_inner();
    secrets.extend(&baseline.world.secrets.into_inner());
    for field in changes.iter_mut().flat_map(|it| &mut it.fields) {
        secrets.field(field);
    }
    for finding in &mut findings {
        let is_same =
            |it: &Finding| (&it.subject, &it.message) == (&finding.subject, &finding.message);
        let is_comparable = functions.baseline() == Baseline::Faithful;
        if finding.gravity == Gravity::Error && is_comparable && known.iter().any(is_same) {
            finding.gravity = Gravity::Warning;
            finding.message.insert_str(0, "as at present, ");
        }
        finding.message = secrets.text(&finding.message);
    }
    let affected = Affected {
        composite: root,
        claim,
        changes,
    };
    Ok((affected, findings))
}
