//! When a rollout moves XRs, takes its next step, and stops.

mod revisions;
#[cfg(test)]
mod tests;
mod watch;

use crossplane_api::apiextensions::rollout::{Failure, InFlight, OnFailure};
use crossplane_api::names::annotations::{APPROVE, UNDO};
use crossplane_composition::selection::Candidate;
use crossplane_object::text::shortened;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::fleet::{counts, is_updated};
use crate::{CompositionRollout, Fleet, Member, Phase, Plan, Status, checkpoint};

const LONGEST_CAUSE: usize = 512;

/// A Composition's revisions.
#[derive(Debug)]
pub struct Revisions<'a> {
    pub all: Vec<&'a Candidate>,
    /// The one that holds the Composition's present content.
    pub latest: &'a Candidate,
}

/// XRs have a stable revision that no longer exists.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the stable revision {0} does not exist; restore it, or apply the Composition as it was then; deleting this rollout would move all composite resources at once"
)]
pub struct StableIsGone(String);

/// What a rollout needs next.
#[derive(Debug)]
pub enum Need<'a> {
    /// To be advanced again, as XRs change and time passes.
    Time,
    /// To learn that the candidate composes these XRs, before its next step.
    Preview(Vec<Trial<'a>>),
}

/// An XR that the next step would move.
#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    pub member: &'a Member,
    /// Whether its failure would be the candidate's. One that is unhealthy already is previewed all
    /// the same, since an outage of a function makes every XR so.
    pub counts: bool,
}

/// One look at a rollout, which turns its stored status into the next.
pub struct Progress<'a> {
    rollout: &'a CompositionRollout,
    plan: &'a Plan,
    fleet: &'a Fleet<'a>,
    now: Timestamp,
    status: Status,
    /// Whether step numbers have come to mean something else than in the stored status.
    is_renumbered: bool,
}

/// What approves one step for one revision. The annotation holds a list of these, with commas.
pub fn approval(revision: &str, step: i32) -> String {
    format!("{revision}/{step}")
}

impl<'a> Progress<'a> {
    /// Takes note of new revisions and of how the XRs stand. No XR is moved yet.
    pub fn observe(
        rollout: &'a CompositionRollout,
        plan: &'a Plan,
        fleet: &'a Fleet<'a>,
        revisions: &Revisions,
        now: Timestamp,
    ) -> Result<Self, StableIsGone> {
        let mut progress = Self {
            rollout,
            plan,
            fleet,
            now,
            status: checkpoint::status_of(rollout),
            is_renumbered: false,
        };
        progress.follow(revisions)?;
        progress.watch();
        progress.stop_if_it_hurts();
        Ok(progress)
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Whether the rollout has an approval from an earlier attempt or for other steps, which must be removed first.
    pub fn has_outdated_approval(&self) -> bool {
        self.is_renumbered && self.annotation(APPROVE).is_some()
    }

    /// Moves more XRs, ends a soak, or completes the rollout.
    pub fn advance(&mut self) -> Need<'a> {
        if !self.is_under_way() || !self.finish_step() {
            return Need::Time;
        }
        let number = self.status.step.saturating_add(1);
        let Some(next) = self.plan.step(number) else {
            self.conclude();
            return Need::Time;
        };
        if self.fleet.followers.is_empty() && !self.fleet.paused.is_empty() {
            self.enter(
                Phase::Progressing,
                format!("Step {number} waits, since all composite resources are paused"),
            );
            return Need::Time;
        }
        let wanted = approval(&self.status.candidate_revision, number);
        if next.needs_approval
            && !self
                .annotation(APPROVE)
                .is_some_and(|it| it.split(',').any(|it| it.trim() == wanted))
        {
            let message = format!(
                "Step {number} waits for approval: crossplane core rollout approve {}",
                self.name()
            );
            self.enter(Phase::AwaitingApproval, message);
            return Need::Time;
        }
        self.status.message = format!("Step {number} is being previewed");
        let due = self.fleet.due(self.plan, &self.status, next.percentage);
        let trial = |member| Trial {
            member,
            counts: counts(member, &self.status),
        };
        Need::Preview(due.into_iter().map(trial).collect())
    }

    /// Begins the step whose preview has passed.
    pub fn take_step(&mut self) {
        if let Some(next) = self.plan.step(self.status.step.saturating_add(1)) {
            self.status.step += 1;
            self.status.percentage = next.percentage;
            self.status.soak_ends_at = None;
            self.finish_step();
        }
    }

    /// Halts before the step whose preview has failed for an XR. None has been harmed, so none goes back.
    pub fn refuse_step(&mut self, member: &Member, cause: &str) {
        self.status.failures = vec![failure(member, cause)];
        let step = self.status.step.saturating_add(1);
        self.stop(Phase::Halted, &format!("the preview of step {step} failed"));
    }

    /// Works on the step that has begun, and says whether it is over, soak and all.
    fn finish_step(&mut self) -> bool {
        let (number, percentage) = (self.status.step, self.status.percentage);
        if percentage == 0 {
            return true;
        }
        let is_moving = self.admit(percentage);
        if self.status.soak_ends_at.is_none() {
            if is_moving || self.awaited().any(|it| !it.relapsed) {
                self.enter(
                    Phase::Progressing,
                    format!("Step {number} moves {percentage}% to the candidate"),
                );
                return false;
            }
            // A soak with nothing to watch would only keep the revision from new XRs.
            let step = self.plan.step(number).filter(|_| !self.fleet.is_empty());
            self.status.soak_ends_at = Some(self.after(step.map(|it| it.soak).unwrap_or_default()));
        }
        // XRs that fall ill after the end do not extend it, or a busy fleet would never get further.
        let end = self
            .status
            .soak_ends_at
            .as_ref()
            .map_or(self.now, |it| it.0);
        let is_over = self.now >= end
            && !is_moving
            && self.awaited().all(|it| it.relapsed && it.since.0 > end);
        if !is_over {
            let message = if self.now < end {
                format!("Step {number} soaks until {end}")
            } else {
                format!("Step {number} waits for its composite resources to be healthy")
            };
            self.enter(Phase::Soaking, message);
        }
        is_over
    }

    /// Gives the candidate to more XRs, and says whether any lacked it.
    ///
    /// They go in batches of half the window, since each batch is a write to the rollout's status.
    fn admit(&mut self, percentage: i32) -> bool {
        let due = self.fleet.due(self.plan, &self.status, percentage);
        let free = self
            .plan
            .max_in_flight
            .saturating_sub(self.awaited().count());
        if free >= due.len().min(self.plan.max_in_flight.div_ceil(2)) {
            let since = self.after(SignedDuration::ZERO);
            let entry = |it: &&Member| InFlight {
                composite: it.position.key.clone(),
                since: since.clone(),
                relapsed: false,
            };
            self.status
                .in_flight
                .extend(due.iter().take(free).map(entry));
        }
        !due.is_empty()
    }

    fn stop_if_it_hurts(&mut self) {
        let is_undone = self.annotation(UNDO) == Some(&self.status.candidate_revision);
        let failed = self.failed().count();
        if is_undone && (self.is_under_way() || self.status.phase == Some(Phase::Halted)) {
            self.stop(
                Phase::RolledBack,
                &format!("the annotation {UNDO} names it"),
            );
        } else if self.is_under_way() && failed > self.plan.max_failures {
            let phase = match self.plan.on_failure {
                OnFailure::Halt => Phase::Halted,
                OnFailure::Rollback => Phase::RolledBack,
            };
            let (deadline, most) = (self.plan.deadline, self.plan.max_failures);
            self.stop(
                phase,
                &format!(
                    "{failed} did not become healthy within {deadline:#}, and maxFailures is {most}"
                ),
            );
        }
    }

    fn stop(&mut self, phase: Phase, why: &str) {
        let verb = if phase == Phase::Halted {
            "is halted"
        } else {
            "is rolled back"
        };
        let first = self
            .status
            .failures
            .first()
            .map(|it| format!(" {}: {}.", it.composite, it.cause.trim_end_matches('.')));
        let message = format!(
            "{} {verb}, since {why}.{} Edit the Composition or revert its edit, or run: crossplane core rollout retry {}",
            self.status.candidate_revision,
            first.unwrap_or_default(),
            self.name(),
        );
        self.status.in_flight.clear();
        self.status.soak_ends_at = None;
        self.enter(phase, message);
    }

    /// Completes the rollout, unless no XR has shown that the candidate works. All may have been
    /// unhealthy before for a common cause, and the end of the holds cannot be taken back.
    fn conclude(&mut self) {
        let mut followers = self.fleet.followers.values();
        if self.fleet.is_empty()
            || followers.any(|it| it.complaint(&self.status.candidate_revision).is_none())
        {
            return self.complete();
        }
        let message =
            "The last step waits for one composite resource to be healthy with the candidate";
        self.enter(Phase::Soaking, message.to_owned());
    }

    fn complete(&mut self) {
        let status = &mut self.status;
        status
            .stable_revision
            .clone_from(&status.candidate_revision);
        status
            .withheld_revisions
            .retain(|it| *it != status.stable_revision);
        status.in_flight.clear();
        status.soak_ends_at = None;
        let message = format!("{} is the stable revision", status.stable_revision);
        self.enter(Phase::Complete, message);
    }

    fn enter(&mut self, phase: Phase, message: String) {
        self.status.phase = Some(phase);
        self.status.message = match self.fleet.doubt(self.plan) {
            Some(doubt) => format!("{message} ({doubt})"),
            None => message,
        };
    }

    fn is_under_way(&self) -> bool {
        matches!(
            self.status.phase,
            Some(Phase::Progressing | Phase::Soaking | Phase::AwaitingApproval)
        )
    }

    /// The XRs in flight that still have time.
    fn awaited(&self) -> impl Iterator<Item = &InFlight> {
        self.status.in_flight.iter().filter(|it| !self.is_late(it))
    }

    /// The XRs in flight that are past the deadline, but for those that were too broken to move at all.
    fn failed(&self) -> impl Iterator<Item = &'a Member> {
        let late = self.status.in_flight.iter().filter(|it| self.is_late(it));
        late.filter_map(|it| self.fleet.followers.get(it.composite.as_str()).copied())
            .filter(|it| is_updated(it, &self.status) || counts(it, &self.status))
    }

    fn is_late(&self, entry: &InFlight) -> bool {
        self.now.duration_since(entry.since.0) >= self.plan.deadline
    }

    /// The API keeps whole seconds. Rounding up cuts no soak and no deadline short.
    fn after(&self, wait: SignedDuration) -> Time {
        let exact = self.now.checked_add(wait).unwrap_or(self.now);
        let second = exact.as_second() + i64::from(exact.subsec_nanosecond() > 0);
        Time(Timestamp::from_second(second).unwrap_or(exact))
    }

    fn annotation(&self, key: &str) -> Option<&String> {
        self.rollout.metadata.annotations.as_ref()?.get(key)
    }

    fn name(&self) -> &str {
        self.rollout.metadata.name.as_deref().unwrap_or_default()
    }
}

fn failure(member: &Member, cause: &str) -> Failure {
    Failure {
        composite: member.position.key.clone(),
        cause: shortened(cause, LONGEST_CAUSE),
    }
}
