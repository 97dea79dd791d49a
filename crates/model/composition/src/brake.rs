//! The brake on deletions that an XR's own user did not ask for.
//!
//! Such a deletion first waits, so that a burst shows itself whole before any XR has lost anything.
//! Each XR keeps its own [`Removals`] in its status, from which a new leader fills its [`Ledger`].

mod consent;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

pub use self::consent::Consent;
use crate::state::{BrakeReason, Loss, Removals};

/// How long a deletion waits for others.
const SETTLING: SignedDuration = SignedDuration::from_secs(10);
/// How long a deletion counts against the threshold.
const WINDOW: SignedDuration = SignedDuration::from_hours(1);
/// A survey reconciles every XR of a Composition, and a tenant can bring one about.
const BETWEEN_SURVEYS: SignedDuration = SignedDuration::from_secs(4);

/// An XR's namespace and name.
pub type Key = [String; 2];

/// What an XR would lose that is neither approved nor consented to.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub names: BTreeSet<String>,
    /// How many XRs that takes resources from: this one, and those in the dropped resources.
    pub affected: usize,
    pub is_everything: bool,
}

/// What becomes of a [`Request`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Go,
    Wait {
        /// When to ask again.
        again_in: Duration,
        /// Whether the Composition's other XRs are now to be [recalled](Ledger::recall) and reconciled.
        /// No watch tells them that a function has begun to answer differently.
        surveys: bool,
    },
    Hold(BrakeReason),
}

impl Removals {
    /// Takes in the names that are `dropped` now. Each keeps the standing that it got when it was
    /// first seen, so a later edit of the spec releases nothing.
    pub fn update(&mut self, dropped: &BTreeSet<String>, is_requested: bool) {
        self.approved.retain(|it| dropped.contains(it));
        self.unrequested.retain(|it| dropped.contains(it));
        self.held.take_if(|_| self.unrequested.is_empty());
        let is_new =
            |name: &&String| !self.approved.contains(*name) && !self.unrequested.contains(*name);
        let new: Vec<_> = dropped.iter().filter(is_new).cloned().collect();
        if is_requested {
            self.approved.extend(new);
        } else {
            self.unrequested.extend(new);
        }
    }

    /// How much the XR counts against the threshold. One that loses twice is still one XR.
    fn weight(&self, now: Timestamp) -> usize {
        let lost = self
            .last_loss
            .filter(|it| is_recent(it, now))
            .map(|it| it.affected);
        self.affected.max(lost).unwrap_or_default()
    }
}

fn is_recent(loss: &Loss, now: Timestamp) -> bool {
    now.duration_since(loss.time) < WINDOW
}

/// How the brake stands for the XRs of one kind.
#[derive(Debug, Default)]
pub struct Ledger {
    entries: HashMap<Key, Entry>,
    /// When each Composition's XRs were last surveyed.
    surveyed: HashMap<String, Timestamp>,
}

#[derive(Debug)]
struct Entry {
    composition: String,
    removals: Removals,
    /// The names that wait, and since when this leader has known of all of them.
    waiting: Option<(BTreeSet<String>, Timestamp)>,
}

impl Ledger {
    /// An XR's removals, unless it has none or only its status knows them.
    pub fn removals(&self, xr: &Key) -> Option<&Removals> {
        self.entries.get(xr).map(|it| &it.removals)
    }

    /// The Composition and the request of an XR that has been told to wait.
    pub fn waiting(&self, xr: &Key) -> Option<(&str, Request)> {
        let entry = self.entries.get(xr)?;
        let request = Request {
            names: entry.waiting.as_ref()?.0.clone(),
            affected: entry.removals.affected?,
            is_everything: false,
        };
        Some((&entry.composition, request))
    }

    /// Takes in what an XR's status says, unless this leader knows better.
    pub fn recall(&mut self, xr: Key, composition: &str, removals: Removals) {
        if !removals.is_empty() {
            self.entries.entry(xr).or_insert_with(|| Entry {
                composition: composition.to_owned(),
                removals,
                waiting: None,
            });
        }
    }

    /// Takes note that the survey which a [`Verdict`] has asked for was not made.
    pub fn miss_survey(&mut self, composition: &str) {
        self.surveyed.remove(composition);
    }

    /// Lets go of an XR that is deleted. What it has lost still counts.
    pub fn forget(&mut self, xr: &Key) {
        if let Some(entry) = self.entries.remove(xr) {
            let removals = Removals {
                last_loss: entry.removals.last_loss,
                ..Removals::default()
            };
            self.recall(xr.clone(), &entry.composition, removals);
        }
    }

    /// Decides on a request, and brings the XR's `removals` up to date.
    pub fn judge(
        &mut self,
        (xr, composition): (&Key, &str),
        removals: &mut Removals,
        request: Request,
        threshold: usize,
        now: Timestamp,
    ) -> Verdict {
        let earlier = self.entries.remove(xr).and_then(|it| it.waiting);
        let mut since = earlier
            .filter(|(names, _)| names.is_superset(&request.names))
            .map_or(now, |(_, since)| since);
        removals.last_loss.take_if(|it| !is_recent(it, now));
        removals.affected = (!request.names.is_empty()).then_some(request.affected);

        let verdict = if request.names.is_empty() {
            Verdict::Go
        } else if let Some(reason) = removals.held {
            Verdict::Hold(reason)
        } else if request.is_everything {
            Verdict::Hold(BrakeReason::Everything)
        } else if self.exceeds(composition, removals.weight(now), threshold, now) {
            Verdict::Hold(BrakeReason::Burst)
        } else {
            self.settle(composition, &mut since, now)
        };

        let mut waiting = None;
        removals.held = None;
        match verdict {
            Verdict::Hold(reason) => removals.held = Some(reason),
            Verdict::Wait { .. } => waiting = Some((request.names, since)),
            Verdict::Go if request.names.is_empty() => {}
            Verdict::Go => {
                removals.last_loss = Some(Loss {
                    time: now,
                    affected: removals.weight(now),
                });
                removals.affected = None;
                removals
                    .unrequested
                    .retain(|it| !request.names.contains(it));
                removals.approved.extend(request.names);
            }
        }
        if !removals.is_empty() {
            let (composition, removals) = (composition.to_owned(), removals.clone());
            self.entries.insert(
                xr.clone(),
                Entry {
                    composition,
                    removals,
                    waiting,
                },
            );
        }
        verdict
    }

    /// Whether the Composition's XRs in the ledger, and one more of this `weight`, are too many.
    pub fn exceeds(
        &self,
        composition: &str,
        mut weight: usize,
        threshold: usize,
        now: Timestamp,
    ) -> bool {
        let mut others = self
            .entries
            .values()
            .filter(|it| it.composition == composition);
        weight > threshold
            || others.any(|it| {
                weight = weight.saturating_add(it.removals.weight(now));
                weight > threshold
            })
    }

    /// A request that has waited `since` then goes once a survey has had time to show all others.
    fn settle(&mut self, composition: &str, since: &mut Timestamp, now: Timestamp) -> Verdict {
        let left = SETTLING - now.duration_since(*since);
        let wait = |again_in: SignedDuration, surveys| Verdict::Wait {
            again_in: again_in.unsigned_abs(),
            surveys,
        };
        match self
            .surveyed
            .get(composition)
            .map(|&it| (it >= *since, BETWEEN_SURVEYS - now.duration_since(it)))
        {
            Some((true, _)) if left.is_positive() => wait(left, false),
            Some((true, _)) => Verdict::Go,
            Some((false, pause)) if pause.is_positive() => wait(pause, false),
            Some((false, _)) | None => {
                // What no longer counts is swept out here, which is seldom enough.
                self.entries.retain(|_, it| {
                    it.removals.weight(now) > 0
                        || !it.removals.approved.is_empty()
                        || !it.removals.unrequested.is_empty()
                });
                self.surveyed.insert(composition.to_owned(), now);
                let left = left.max(BETWEEN_SURVEYS);
                *since = now - (SETTLING - left);
                wait(left, true)
            }
        }
    }
}
