//! What applying some files would do to a cluster.

mod advice;
mod change;
mod compare;
mod namespaces;
mod reach;
mod steps;
mod text;

use std::collections::BTreeSet;
use std::pin::pin;

use crossplane_engine::StoreError;
use futures::future::Either;
use futures::{StreamExt, stream};
use serde::Serialize;

use self::advice::{ConsentNeeded, PossibleRename};
use self::change::{Action, Change};
use self::compare::{Affected, Comparison, compare};
use self::reach::{AffectedTree, LeftOut};
use self::steps::Staged;
pub use self::text::Detail;
use crate::brake::Brake;
use crate::finding;
use crate::finding::{Finding, Severity};
use crate::functions::{CALLS_AT_ONCE, Functions};
use crate::manifest::Document;
use crate::owner_conflicts::OwnerConflicts;
use crate::source::Source;
use crate::stage::Stage;
use crate::tree::{Reach, Tree};
use crate::world::{Settings, World, load_catalogue};

/// The answer, with its secrets masked.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    summary: Summary,
    /// The objects of the files that are new or differ.
    applied: Vec<Change>,
    composites: Vec<Affected>,
    /// How CompositionRollouts would stage the changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rollouts: Vec<Staged>,
    consent_needed: Vec<ConsentNeeded>,
    possible_renames: BTreeSet<PossibleRename>,
    left_out: LeftOut,
    findings: Vec<Finding>,
    #[serde(skip)]
    brake_threshold: usize,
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
    /// The deletions that wait for a person.
    held: usize,
    released: usize,
    created: usize,
    created_later: usize,
    changed: usize,
    pinned: usize,
    paused: usize,
}

impl Diff {
    /// Whether any resource would be created, changed, released or deleted.
    pub fn changes_resources(&self) -> bool {
        !self.composites.is_empty()
    }

    /// Why a diff with no changes would not speak for every XR of its Compositions, if it would not.
    pub fn blind_spot(&self) -> Option<String> {
        match (
            self.summary.examined,
            self.summary.pinned + self.summary.paused,
        ) {
            (0, 0) => Some("no composite resource in this cluster uses it".to_owned()),
            (_, 0) => None,
            (_, left_out) => Some(format!(
                "it leaves out the pinned and paused composite resources, which are {left_out}"
            )),
        }
    }

    /// Whether any resource would be deleted: at once, later or with consent.
    pub fn deletes(&self) -> bool {
        self.summary.deleted + self.summary.deleted_later + self.summary.held > 0
    }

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
    let opened = functions.open(documents, source, settings).await;
    let mut world = World::new(source, settings, catalogue);
    opened.equip(&mut world);
    let mut stage = Stage::new(world, &opened.documents).await?;
    let mut diff = Diff {
        brake_threshold: settings.brake_threshold,
        ..Diff::default()
    };
    if !stage.is_refused() {
        diff.applied = stage.applied.iter().filter_map(Change::of_file).collect();
        let affected_trees = reach::affected_trees(&mut stage, &mut diff.left_out).await;
        diff.summary.examined = affected_trees.len();
        let (mut owner_conflicts, mut unwanted) = (OwnerConflicts::default(), Vec::new());
        for tree in preview(affected_trees, &present, &mut stage, functions).await? {
            diff.findings.extend(tree.findings);
            diff.findings.extend(owner_conflicts.enter(tree.holdings));
            diff.possible_renames.extend(tree.renames);
            unwanted.extend(tree.unwanted);
            if !tree.affected.changes.is_empty() {
                diff.composites.push(tree.affected);
            }
        }
        diff.rollouts = steps::of(&stage, &diff.composites).await;
        diff.consent_needed = advice::consent(&unwanted, &stage.world.catalogue());
    }
    diff.findings.splice(..0, stage.take_findings());
    diff.findings.extend(opened.findings.clone());
    diff.findings.sort_by_key(|it| it.severity);

    let changes = diff.composites.iter().flat_map(|it| &it.changes);
    let count = |action| changes.clone().filter(|it| it.action == action).count();
    diff.summary = Summary {
        examined: diff.summary.examined,
        affected: diff.composites.len(),
        deleted: count(Action::Delete),
        deleted_later: count(Action::DeleteLater),
        held: count(Action::DeleteHeld),
        released: count(Action::Release),
        created: count(Action::Create),
        created_later: count(Action::CreateLater),
        changed: count(Action::Change),
        pinned: diff.left_out.pinned.len(),
        paused: diff.left_out.paused.len(),
    };
    Ok(diff)
}

/// Settles each tree and compares it with the `present` world. A tree with a deletion that waits for
/// the brake is kept until all others have shown what they would lose.
async fn preview(
    trees: Vec<AffectedTree>,
    present: &World<'_>,
    stage: &mut Stage<'_>,
    functions: &Functions,
) -> Result<Vec<Comparison>, StoreError> {
    let (brake, staged) = (&Brake::new(present.settings.brake_threshold), &stage.world);
    let reach = Reach::Changed(brake);
    let (mut comparisons, mut waiting) = (Vec::new(), Vec::new());
    let first_round = stream::iter(trees).map(|AffectedTree { root, seeds }| async move {
        let tree = Box::pin(Tree::settle(staged.fork(), functions, seeds, reach)).await;
        if tree.waiting_for(brake).is_empty() {
            Either::Left(Box::pin(compare(root, tree, present, functions)).await)
        } else {
            Either::Right((root, tree))
        }
    });
    let mut first_round = pin!(first_round.buffered(CALLS_AT_ONCE));
    while let Some(outcome) = first_round.next().await {
        match outcome {
            Either::Left(comparison) => comparisons.push(comparison?),
            Either::Right(tree) => waiting.push(tree),
        }
    }

    // A deletion can lead a function to drop another resource, which then waits in its turn.
    let mut doubts = BTreeSet::new();
    loop {
        let xrs: Vec<_> = waiting
            .iter()
            .map(|(_, tree)| tree.waiting_for(brake))
            .collect();
        if xrs.iter().all(Vec::is_empty) {
            break;
        }
        doubts.extend(brake.end_waits(&xrs.concat(), staged).await);
        for ((_, tree), xrs) in waiting.iter_mut().zip(&xrs) {
            Box::pin(tree.resume(functions, xrs, reach)).await;
        }
    }
    stage.findings.extend(doubts);
    for (root, tree) in waiting {
        comparisons.push(Box::pin(compare(root, tree, present, functions)).await?);
    }
    comparisons.sort_by_cached_key(|it| it.affected.composite.id());
    Ok(comparisons)
}
