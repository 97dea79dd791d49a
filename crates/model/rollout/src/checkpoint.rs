//! What a rollout needs after a restore, which usually brings back annotations and no status.

use crossplane_api::names::annotations::CHECKPOINT;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{CompositionRollout, Phase, Status};

/// It leaves out what changes often, since each change is one more write.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Checkpoint {
    phase: Phase,
    stable_revision: String,
    candidate_revision: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    withheld_revisions: Vec<String>,
    percentage: i32,
    attempt: i32,
}

/// The value of the annotation for a status.
pub fn of(status: &Status) -> Option<String> {
    let checkpoint = Checkpoint {
        phase: match status.phase? {
            Phase::Soaking | Phase::AwaitingApproval => Phase::Progressing,
            other => other,
        },
        stable_revision: status.stable_revision.clone(),
        candidate_revision: status.candidate_revision.clone(),
        withheld_revisions: status.withheld_revisions.clone(),
        percentage: status.percentage,
        attempt: status.attempt,
    };
    Some(json!(checkpoint).to_string())
}

/// The status that a rollout has, or else the one that its annotation stands for.
pub fn status_of(rollout: &CompositionRollout) -> Status {
    let stored = rollout
        .metadata
        .annotations
        .as_ref()
        .and_then(|it| it.get(CHECKPOINT));
    match stored.and_then(|it| serde_json::from_str::<Checkpoint>(it).ok()) {
        Some(it) if rollout.status.phase.is_none() => Status {
            phase: Some(it.phase),
            stable_revision: it.stable_revision,
            candidate_revision: it.candidate_revision,
            withheld_revisions: it.withheld_revisions,
            percentage: it.percentage,
            attempt: it.attempt,
            ..rollout.status.clone()
        },
        _ => rollout.status.clone(),
    }
}

/// Whether XRs would move at once if the rollout were gone.
pub fn is_unfinished(rollout: &CompositionRollout) -> bool {
    status_of(rollout)
        .phase
        .is_some_and(|it| it != Phase::Complete)
}
