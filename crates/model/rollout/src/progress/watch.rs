//! How the XRs are doing with the candidate.

use std::collections::HashSet;

use crossplane_api::apiextensions::rollout::{Counts, InFlight};
use jiff::SignedDuration;

use super::{Progress, failure};
use crate::fleet::is_updated;
use crate::{Member, Phase};

const FAILURES_LISTED: usize = 10;

impl Progress<'_> {
    pub(super) fn watch(&mut self) {
        if self.is_under_way() {
            self.update_in_flight();
            let failures = self
                .failed()
                .filter_map(|it| Some(failure(it, it.complaint(&self.status.candidate_revision)?)));
            self.status.failures = failures.take(FAILURES_LISTED).collect();
        }
        self.count();
    }

    /// Takes out the XRs that are healthy, and takes in those that have fallen ill since.
    fn update_in_flight(&mut self) {
        let mut in_flight = std::mem::take(&mut self.status.in_flight);
        in_flight.retain(|entry| {
            let member = self.fleet.followers.get(entry.composite.as_str());
            member.is_some_and(|it| !is_updated(it, &self.status) || self.is_ill(it))
        });
        let listed: HashSet<_> = in_flight.iter().map(|it| it.composite.clone()).collect();
        // This many are enough to stop the rollout, however many are ill.
        let known = in_flight.iter().filter(|it| it.relapsed).count();
        let room = (self.plan.max_in_flight + self.plan.max_failures + 1).saturating_sub(known);
        let relapsed = self.fleet.followers.values().filter(|it| {
            is_updated(it, &self.status) && self.is_ill(it) && !listed.contains(&it.position.key)
        });
        in_flight.extend(relapsed.take(room).map(|it| InFlight {
            composite: it.position.key.clone(),
            since: self.after(SignedDuration::ZERO),
            relapsed: true,
        }));
        self.status.in_flight = in_flight;
    }

    /// Whether an updated XR is unhealthy, and was not before.
    fn is_ill(&self, member: &Member) -> bool {
        member.position.was_healthy() && member.complaint(&self.status.candidate_revision).is_some()
    }

    fn count(&mut self) {
        let (status, fleet) = (&self.status, self.fleet);
        let count = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        let updated = || fleet.followers.values().filter(|it| is_updated(it, status));
        let is_healthy = |it: &Member| it.complaint(&status.candidate_revision).is_none();
        let is_excused =
            |it: &Member| status.phase != Some(Phase::Complete) && !it.position.was_healthy();
        self.status.counts = Counts {
            total: count(fleet.followers.len()),
            updated: count(updated().count()),
            healthy: count(updated().filter(|it| is_healthy(it)).count()),
            // Once the rollout has stopped, this stays at what stopped it.
            failed: match status.phase {
                Some(Phase::Halted | Phase::RolledBack) => status.counts.failed,
                _ => count(self.failed().count()),
            },
            unhealthy_before: count(
                updated()
                    .filter(|it| is_excused(it) && !is_healthy(it))
                    .count(),
            ),
            pinned: count(fleet.pinned.len()),
            paused: count(fleet.paused.len()),
        };
    }
}
