//! When a rollout moves XRs, takes its next step, and stops.

mod revisions;
#[cfg(test)]
mod tests;
mod watch;

use crossplane_api::apiextensions::rollout::{Failure, InFlight, OnFailure};
use crossplane_api::names::annotations::{APPROVE, UNDO};
use crossplane_object::text::shortened;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

pub use self::revisions::{Revisions, StableIsGone};
use crate::fleet::has_unreleased;
use crate::{CompositionRollout, Fleet, Member, Phase, Plan, Status, checkpoint};

const LONGEST_CAUSE: usize = 512;

/// What a rollout needs next.
#[derive(Debug)]
pub enum Need<'a> {
    /// To be advanced again, as XRs change and time passes.
    Time,
    /// To learn that the candidate composes these XRs, before its next step.
    Preview(Vec<&'a Member>),
}

/// One look at a rollout, which turns its stored status into the next.
pub struct Progress<'a> {
    rollout: &'a CompositionRollout,
    plan: &'a Plan,
    fleet: &'a Fleet<'a>,
    now: Timestamp,
    status: Status,
}

/// The value of the annotation that approves one step for one revision.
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
        };
        progress.follow(revisions)?;
        progress.watch();
        progress.stop_if_it_hurts();
        Ok(progress)
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Moves more XRs, ends a soak, or completes the rollout.
    pub fn advance(&mut self) -> Need<'a> {
        if !self.is_under_way() || !self.finish_step() {
            return Need::Time;
        }
        let number = self.status.step.saturating_add(1);
        let Some(next) = self.plan.step(number) else {
            self.complete();
            return Need::Time;
        };
        let wanted = approval(&self.status.candidate_revision, number);
        if next.needs_approval && self.annotation(APPROVE) != Some(&wanted) {
            let message = format!(
                "Step {number} waits for approval: crossplane core rollout approve {}",
                self.name()
            );
            self.enter(Phase::AwaitingApproval, message);
            return Need::Time;
        }
        let mut due = self.fleet.due(self.plan, &self.status, next.percentage);
        due.retain(|it| it.position.counts(has_unreleased(it, &self.status)));
        self.status.message = format!("Step {number} is being previewed");
        Need::Preview(due)
    }

    /// Begins the step whose preview has passed.
    pub fn take_step(&mut self) {
        self.status.step += 1;
        self.status.soak_ends_at = None;
        self.finish_step();
    }

    /// Halts before the step whose preview has failed for an XR. None has been harmed, so none goes back.
    pub fn refuse_step(&mut self, member: &Member, cause: &str) {
        self.status.failures = vec![failure(member, cause)];
        let step = self.status.step.saturating_add(1);
        self.stop(Phase::Halted, &format!("the preview of step {step} failed"));
    }

    /// Works on the step that has begun, and says whether it is over, soak and all.
    fn finish_step(&mut self) -> bool {
        let Some(step) = self.plan.step(self.status.step) else {
            return true;
        };
        self.status.percentage = step.percentage;
        let is_moving = self.admit(step.percentage);
        let number = self.status.step;
        if self.status.soak_ends_at.is_none() {
            if is_moving || self.awaited().any(|it| !it.relapsed) {
                self.enter(
                    Phase::Progressing,
                    format!("Step {number} moves {}% to the candidate", step.percentage),
                );
                return false;
            }
            // A soak with nothing to watch would only keep the revision from new XRs.
            let soak = if self.fleet.followers.is_empty() && self.fleet.paused.is_empty() {
                SignedDuration::ZERO
            } else {
                step.soak
            };
            self.status.soak_ends_at = Some(self.after(soak));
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
            self.enter(
                Phase::Soaking,
                format!(
                    "Step {number} soaks until {end}, and until its composite resources are healthy"
                ),
            );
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
        let failed = self.status.in_flight.len() - self.awaited().count();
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
        (self.status.phase, self.status.message) = (Some(phase), message);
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
