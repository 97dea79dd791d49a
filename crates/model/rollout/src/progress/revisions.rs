//! Which revision is the stable one, and which the candidate.

use crossplane_composition::selection::Candidate;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Progress, Revisions, StableIsGone};
use crate::Phase;

/// The list is in an annotation too. Past this length, the oldest become history like any other.
const MOST_WITHHELD: usize = 100;

impl Progress<'_> {
    pub(super) fn follow(&mut self, revisions: &Revisions) -> Result<(), StableIsGone> {
        let (latest, stored) = (revisions.latest, &self.status.stable_revision);
        let found = revisions.all.iter().find(|it| it.name == *stored).copied();
        let is_restored = self.rollout.status.phase.is_none() && self.status.phase.is_some();
        // After a restore, the XRs that have it may be yet to come.
        if found.is_none() && (is_restored || self.fleet.uses(stored)) {
            return Err(StableIsGone(stored.clone()));
        }
        let stable = found
            .or_else(|| self.fleet.commonest(&revisions.all))
            .unwrap_or(latest);
        let is_new = found.is_none() || self.status.candidate_revision != latest.name;
        let is_retried = self.status.attempt != self.plan.attempt
            && matches!(self.status.phase, Some(Phase::Halted | Phase::RolledBack));
        self.withhold(revisions, stable);
        self.status.stable_revision.clone_from(&stable.name);
        self.status.candidate_revision.clone_from(&latest.name);
        self.status.attempt = self.plan.attempt;

        if is_new || is_retried {
            (self.status.step, self.status.percentage) = (0, 0);
            self.status.soak_ends_at = None;
            self.status.in_flight.clear();
            self.status.failures.clear();
            self.enter(Phase::Progressing, "No step has begun".to_owned());
        }
        if is_new || is_retried || is_restored {
            // An XR's creation time is cut to the second too.
            self.status.started_at = Timestamp::from_second(self.now.as_second()).ok().map(Time);
        }
        if stable.name == latest.name {
            self.complete();
        } else if is_restored {
            self.resume();
        }
        // The steps may have been edited, so the share that has been let go decides which comes next.
        let begun = self
            .plan
            .steps
            .iter()
            .filter(|it| it.percentage <= self.status.percentage);
        let step = i32::try_from(begun.count()).unwrap_or(i32::MAX);
        self.is_renumbered = is_new || is_retried || (step != self.status.step && !is_restored);
        self.status.step = step;
        Ok(())
    }

    /// Adds each revision that has been passed over, so that it does not become released by growing old.
    fn withhold(&mut self, revisions: &Revisions, stable: &Candidate) {
        let status = &self.status;
        let is_withheld = |it: &&Candidate| {
            let is_unreleased = it.number > stable.number
                || it.name == status.candidate_revision
                || status.withheld_revisions.contains(&it.name);
            is_unreleased && it.name != stable.name && it.name != revisions.latest.name
        };
        let mut withheld: Vec<_> = revisions.all.iter().copied().filter(is_withheld).collect();
        withheld.sort_by_key(|it| (-it.number, &it.name));
        self.status.withheld_revisions = withheld
            .iter()
            .take(MOST_WITHHELD)
            .map(|it| it.name.clone())
            .collect();
    }

    /// A rollout that went on before its XRs were back would complete, and they would then all move at once.
    fn resume(&mut self) {
        match self.status.phase {
            Some(phase @ (Phase::Halted | Phase::RolledBack)) => {
                self.stop(phase, "it was so in the backup");
            }
            _ if self.fleet.followers.is_empty() || !self.fleet.paused.is_empty() => {
                self.stop(
                    Phase::Halted,
                    "the rollout was restored while composite resources were missing or paused",
                );
            }
            _ => {}
        }
    }
}
