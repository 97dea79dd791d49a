//! The XRs of one Composition, and which of them each step moves.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::xrd::CompositeResourceDefinitionSpec as Definition;
use crossplane_composition::selection::{Candidate, RevisionRequest};
use jiff::Timestamp;

use crate::cohort::{Tier, Tiers};
use crate::{Member, Plan, Status};

#[derive(Debug, Default)]
pub struct Fleet<'a> {
    /// The XRs that would move to the newest revision at once if there were no rollout, by their keys.
    pub(crate) followers: BTreeMap<&'a str, &'a Member>,
    pub(crate) pinned: Vec<&'a Member>,
    pub(crate) paused: Vec<&'a Member>,
}

impl<'a> Fleet<'a> {
    /// Sorts out the `members`, which are all XRs of the Composition's kind.
    pub fn new(
        members: impl IntoIterator<Item = &'a Member>,
        definition: &Definition,
        composition: &str,
        latest: &Candidate,
    ) -> Self {
        let mut fleet = Self::default();
        for member in members.into_iter().filter(|it| !it.is_deleting) {
            match member.request(composition, definition) {
                None => {}
                Some(RevisionRequest::Latest(selector)) if selector.matches(&latest.labels) => {
                    if member.is_paused {
                        fleet.paused.push(member);
                    } else {
                        fleet.followers.insert(&member.position.key, member);
                    }
                }
                Some(_) => fleet.pinned.push(member),
            }
        }
        fleet
    }

    /// The XRs that each step would move, of a rollout that began now.
    pub fn by_step(&self, plan: &Plan, status: &Status) -> Vec<Vec<&'a Member>> {
        let mut queue = self.in_order(plan, status, None).into_iter();
        let (total, mut moved) = (queue.len(), 0);
        let step = |it: &crate::Step| {
            let count = share(total, it.percentage) - moved;
            moved += count;
            queue.by_ref().take(count).collect()
        };
        plan.steps.iter().map(step).collect()
    }

    /// The XRs that have yet to be given the candidate for this percentage to be reached, in their order.
    pub(crate) fn due(&self, plan: &Plan, status: &Status, percentage: i32) -> Vec<&'a Member> {
        let start = started(status);
        let mut queue = self.in_order(plan, status, start.filter(|_| percentage < 100));
        let total = queue.len();
        let in_flight: std::collections::HashSet<_> = status
            .in_flight
            .iter()
            .map(|it| it.composite.as_str())
            .collect();
        queue.retain(|it| !is_updated(it, status) && !in_flight.contains(it.position.key.as_str()));
        queue.truncate(share(total, percentage).saturating_sub(total - queue.len()));
        queue
    }

    /// The followers that were there at a `cutoff`. Those that an earlier candidate has reached come first.
    fn in_order(&self, plan: &Plan, status: &Status, cutoff: Option<Timestamp>) -> Vec<&'a Member> {
        let mut all: Vec<_> = self.followers.values().copied().collect();
        all.retain(|it| !it.position.is_newer_than(cutoff));
        all.sort_by_cached_key(|it| (!has_unreleased(it, status), it.rank(&plan.tiers)));
        all
    }

    /// The revision that most followers have, or the older of two that as many have.
    pub(crate) fn commonest<'r>(&self, revisions: &[&'r Candidate]) -> Option<&'r Candidate> {
        let mut counts = BTreeMap::<_, usize>::new();
        for member in self.followers.values().chain(&self.paused) {
            *counts.entry(member.position.reported(None)).or_default() += 1;
        }
        let counted = revisions
            .iter()
            .filter_map(|it| Some((counts.get(&Some(it.name.as_str()))?, -it.number, *it)));
        counted
            .max_by_key(|(count, age, _)| (**count, *age))
            .map(|(.., it)| it)
    }

    /// A warning if `first` or `last` matches no follower, since a typing error makes any XR the canary.
    pub fn doubt(&self, plan: &Plan) -> Option<String> {
        let Tiers { first, last } = &plan.tiers;
        let is_idle = |tier| {
            self.followers
                .values()
                .all(|it| it.rank(&plan.tiers).0 != tier)
        };
        let selectors = [
            ("spec.first", first, Tier::First),
            ("spec.last", last, Tier::Last),
        ];
        let idle = selectors
            .iter()
            .filter(|(_, selector, tier)| selector.is_some() && is_idle(*tier));
        let fields: Vec<_> = idle.map(|(field, ..)| *field).collect();
        (!fields.is_empty() && !self.followers.is_empty()).then(|| {
            format!(
                "no composite resource is selected by {}",
                fields.join(" or by ")
            )
        })
    }

    /// Whether no XR would follow the candidate, now or once it is resumed.
    pub(crate) fn is_empty(&self) -> bool {
        self.followers.is_empty() && self.paused.is_empty()
    }

    pub(crate) fn uses(&self, revision: &str) -> bool {
        let mut all = self.followers.values().chain(&self.paused);
        all.any(|it| it.position.reported(None) == Some(revision))
    }
}

fn share(total: usize, percentage: i32) -> usize {
    (total * usize::try_from(percentage).unwrap_or_default()).div_ceil(100)
}

fn started(status: &Status) -> Option<Timestamp> {
    status.started_at.as_ref().map(|it| it.0)
}

pub(crate) fn is_updated(member: &Member, status: &Status) -> bool {
    member.position.reported(started(status)) == Some(&status.candidate_revision)
}

/// Whether an XR's health will count once it has the candidate.
pub(crate) fn counts(member: &Member, status: &Status) -> bool {
    member.position.counts(has_unreleased(member, status))
}

/// Whether an XR has a candidate, the present one or an earlier one.
fn has_unreleased(member: &Member, status: &Status) -> bool {
    member.position.reported(started(status)).is_some_and(|it| {
        it != status.stable_revision
            && (it == status.candidate_revision
                || status.withheld_revisions.iter().any(|name| name == it))
    })
}
