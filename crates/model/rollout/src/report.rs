//! What a rollout's status says to other tools, and when it is worth a write.

use crossplane_api::apiextensions::rollout::Counts;
use crossplane_api::condition;
use crossplane_api::condition::{Condition, reasons, types};
use crossplane_object::status::{synced, unsynced};
use jiff::Timestamp;

use crate::{Phase, Status};

/// A phase as the API spells it.
pub fn phase_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Progressing => "Progressing",
        Phase::Soaking => "Soaking",
        Phase::AwaitingApproval => "AwaitingApproval",
        Phase::Halted => "Halted",
        Phase::RolledBack => "RolledBack",
        Phase::Complete => "Complete",
    }
}

/// Whether a rollout has stopped, and waits for a person.
pub fn is_stopped(status: &Status) -> bool {
    matches!(status.phase, Some(Phase::Halted | Phase::RolledBack))
}

/// Sets the conditions, given the `error` that keeps the rollout from being followed, if any.
///
/// Flux fails at `Stalled` and waits for `Ready`. Argo CD goes by the first that it knows, and calls
/// an object degraded only for `Synced`, so that comes first.
pub fn conclude(status: &mut Status, generation: Option<i64>, error: Option<&str>, now: Timestamp) {
    let about_phase = |r#type, holds| {
        Condition::new(
            r#type,
            holds,
            status.phase.map_or(reasons::UNAVAILABLE, phase_name),
        )
        .with_message(&status.message)
    };
    let mut all = match error {
        Some(error) => vec![
            unsynced(error),
            Condition::new(types::READY, false, reasons::UNAVAILABLE).with_message(error),
        ],
        None if is_stopped(status) => vec![
            about_phase(types::SYNCED, false),
            about_phase(types::READY, false),
        ],
        None => vec![
            synced(),
            about_phase(types::READY, status.phase == Some(Phase::Complete)),
        ],
    };
    all.extend(is_stopped(status).then(|| about_phase(types::STALLED, true)));
    status
        .conditions
        .retain(|stored| all.iter().any(|it| it.r#type == stored.r#type));
    for it in all {
        condition::set(
            &mut status.conditions,
            it.with_observed_generation(generation),
            now,
        );
    }
    status.observed_generation = generation;
}

/// Whether a status must be stored now. One that only counts XRs, or waits for fewer, can be stored later.
pub fn is_urgent(stored: &Status, next: &Status) -> bool {
    let rest = |it: &Status| Status {
        counts: Counts::default(),
        in_flight: Vec::new(),
        ..it.clone()
    };
    rest(stored) != rest(next)
        || next
            .in_flight
            .iter()
            .any(|it| !stored.in_flight.contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_follow_the_phase_and_keep_their_order() {
        let mut status = Status::default();
        for (phase, error, expected) in [
            (None, Some("no Composition"), "Synced=False Ready=False"),
            (Some(Phase::Progressing), None, "Synced=True Ready=False"),
            (
                Some(Phase::Halted),
                None,
                "Synced=False Ready=False Stalled=True",
            ),
            (
                Some(Phase::AwaitingApproval),
                None,
                "Synced=True Ready=False",
            ),
            (
                Some(Phase::RolledBack),
                None,
                "Synced=False Ready=False Stalled=True",
            ),
            (Some(Phase::Complete), None, "Synced=True Ready=True"),
            (
                Some(Phase::Complete),
                Some("two rollouts"),
                "Synced=False Ready=False",
            ),
        ] {
            status.phase = phase;
            conclude(&mut status, Some(1), error, Timestamp::UNIX_EPOCH);
            let said = status
                .conditions
                .iter()
                .map(|it| format!("{}={:?}", it.r#type, it.status));
            assert_eq!(said.collect::<Vec<_>>().join(" "), expected, "{phase:?}");
        }
    }
}
