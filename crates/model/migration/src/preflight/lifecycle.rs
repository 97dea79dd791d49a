//! Checks of what only this core does about a resource's end: holds, rollouts, order and marks.

use crossplane_api::names::annotations::{
    ALLOW_ADOPTION, ALLOW_REMOVAL, DEPENDS_ON, ON_REMOVAL, PREVENT_DESTROY, RENAMED_FROM,
};
use crossplane_object::Unstructured;
use crossplane_rollout::checkpoint;
use serde::Deserialize;
use serde_json::Value;

use super::Inventory;
use super::concern::{self, Concern};
use super::report::{Findings, detailed, listed, those};
use crate::Release;

/// The annotations that users write, and that mean nothing to upstream.
const OURS: [&str; 6] = [
    ALLOW_ADOPTION,
    ALLOW_REMOVAL,
    DEPENDS_ON,
    ON_REMOVAL,
    PREVENT_DESTROY,
    RENAMED_FROM,
];

pub(super) fn check(cluster: &Inventory, to: Release, findings: &mut Findings) {
    // Between two of upstream's releases there is nothing of this to lose.
    if to == Release::Ours || cluster.release().is_some_and(|it| it != Release::Ours) {
        return;
    }
    // A revision has a copy of its Composition's annotations, which has no effect.
    let others = cluster
        .every_object()
        .filter(|it| it.kind() != "CompositionRevision");
    let others: Vec<_> = others.flat_map(concern::of_marks).collect();
    let with = |wanted| cluster.concerned(wanted, &others);

    findings.breaks(
        "held-deletions",
        with(Concern::Held),
        "These composite resources have deletions that are held, or that the brake has yet to judge. Upstream deletes those resources at once.",
        "Have the Composition describe them again, or consent and wait until they have gone. `core status` lists the holds.",
    );
    findings.breaks(
        "ordered-resources",
        with(Concern::Ordered),
        &format!("Upstream ignores {DEPENDS_ON} and drops the stored order, so it creates and deletes these resources all at once."),
        "Put a Usage in the place of each dependency that matters, and take the annotation out of the Compositions and functions.",
    );
    findings.breaks(
        "protected-resources",
        with(Concern::Protected),
        &format!("Upstream ignores {PREVENT_DESTROY}, so nothing would keep these objects from being deleted."),
        "Protect them with Usages. Then set the annotation to \"false\", where it comes from.",
    );
    findings.breaks(
        "kept-resources",
        with(Concern::Kept),
        &format!("Upstream ignores {ON_REMOVAL}, so it deletes these objects when they are dropped or their composite resources go."),
        "Release them first, or have their providers orphan the external resources. Then set the annotation to Delete, where it comes from.",
    );
    let rollouts = |is_unfinished| {
        those(cluster.all("CompositionRollout"), |it| {
            Deserialize::deserialize(it).is_ok_and(|it| checkpoint::is_unfinished(&it))
                == is_unfinished
        })
    };
    findings.breaks(
        "unfinished-rollouts",
        rollouts(true),
        "Upstream ignores CompositionRollouts. It would move all composite resources to the newest revision at once, and delete what that drops.",
        "Let each rollout complete, or revert the edit of its Composition. `core rollout status` shows them.",
    );
    findings.changes(
        "composition-rollouts",
        rollouts(false),
        "Upstream ignores CompositionRollouts, so each edit of these Compositions will move all their composite resources at once.",
        None,
    );
    let compositions = cluster.all("Composition");
    findings.changes(
        "ignored-annotations",
        [detailed(compositions, mentions), with(Concern::Ignored)].concat(),
        &format!("Upstream ignores these annotations, and has no brake on deletions. A resource with {RENAMED_FROM} is deleted and created anew in each composite resource that has yet to take up its new name."),
        Some("Move composite resources that are pinned to a revision from before a rename."),
    );
}

/// A function's input may hold its templates in any shape, also as one text.
fn mentions(composition: &Value) -> Option<String> {
    let spec = composition["spec"].to_string();
    let keys = listed(OURS.into_iter().filter(|it| spec.contains(it)))?;
    Some(format!("its spec has {keys}"))
}
