//! What a rollout's status means for the reconcile of one XR.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Deref;

use crossplane_composition::selection::{self, Candidate, RevisionRequest};
use crossplane_composition::state::RolloutRecord;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::{CompositionRollout, Phase, Position, Status, mark};

/// A CompositionRollout, as much of it as XRs go by.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "CompositionRollout")]
pub struct Gate {
    pub name: String,
    pub composition: String,
    created: Option<Timestamp>,
    is_missing: bool,
    status: Status,
}

impl From<CompositionRollout> for Gate {
    fn from(rollout: CompositionRollout) -> Self {
        Self {
            name: rollout.metadata.name.unwrap_or_default(),
            composition: rollout.spec.composition_ref.name,
            created: rollout.metadata.creation_timestamp.map(|it| it.0),
            is_missing: false,
            status: rollout.status,
        }
    }
}

/// Which deletions that an XR's user did not ask for wait until the rollout is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holds {
    Nothing,
    /// The XR has a stable revision. It may have come back to that, and drop what a candidate added.
    Unconsented,
    /// The XR has a candidate, and going back must find all that the stable revision wants.
    All,
}

/// The one that XRs go by, of the rollouts that name one Composition. It is the oldest that has been read.
pub fn in_force<G: Deref<Target = Gate>>(gates: impl IntoIterator<Item = G>) -> Option<G> {
    gates
        .into_iter()
        .min_by_key(|it| (it.status.phase.is_none(), it.created, it.name.clone()))
}

impl Gate {
    /// Stands in for the rollout of a restored `revision`, until that has been restored too.
    pub fn awaited_by(revision: &Candidate) -> Option<Self> {
        Some(Self {
            name: mark::awaited(revision)?.to_owned(),
            composition: String::new(),
            created: None,
            is_missing: true,
            status: Status::default(),
        })
    }

    /// Why an XR that can have no other revision does not get this one.
    pub fn refusal(&self, revision: &str) -> selection::Error {
        let (rollout, revision) = (self.name.clone(), revision.to_owned());
        if self.is_missing {
            selection::Error::NoRollout { rollout, revision }
        } else {
            selection::Error::Unreleased { rollout, revision }
        }
    }

    /// What the rollout holds for an XR that has this `revision`.
    pub fn holds(&self, revision: &str, is_pinned: bool) -> Holds {
        let status = &self.status;
        let is_withheld = || status.withheld_revisions.iter().any(|it| it == revision);
        match status.phase {
            None => Holds::All,
            Some(_) if is_withheld() => Holds::All,
            Some(Phase::Complete) => Holds::Nothing,
            Some(_) if revision == status.candidate_revision => Holds::All,
            Some(_) if is_pinned => Holds::Nothing,
            Some(_) => Holds::Unconsented,
        }
    }

    /// Applies the rollout to one XR, given all `revisions` of the Composition.
    pub fn passage<'a>(
        &'a self,
        xr: &'a Position,
        request: &'a RevisionRequest,
        revisions: impl IntoIterator<Item = &'a Candidate>,
    ) -> Passage<'a> {
        let revisions: Vec<_> = revisions.into_iter().collect();
        let is_stable = |it: &&Candidate| it.name == self.status.stable_revision;
        Passage {
            status: &self.status,
            stable: revisions.iter().copied().find(is_stable),
            revisions,
            xr,
            request,
        }
    }

    fn admitted(&self) -> BTreeSet<&str> {
        let moving = self.status.in_flight.iter().filter(|it| !it.relapsed);
        moving.map(|it| it.composite.as_str()).collect()
    }
}

/// What a rollout allows one XR.
pub struct Passage<'a> {
    status: &'a Status,
    /// `None` until the rollout has been read, or if the revision has gone. No XR moves then.
    stable: Option<&'a Candidate>,
    revisions: Vec<&'a Candidate>,
    xr: &'a Position,
    request: &'a RevisionRequest,
}

impl Passage<'_> {
    /// Whether the XR may have a revision. Of those that it may, it gets the one that it would with no rollout.
    pub fn allows(&self, revision: &Candidate) -> bool {
        let known = self.xr.remembered.as_deref().or(self.reported());
        let has_it = known == Some(&revision.name);
        let Some(stable) = self.stable else {
            return has_it;
        };
        let is_pinned = matches!(self.request, RevisionRequest::Pinned(_));
        if self.is_released(&revision.name) {
            // An XR that may have a candidate's resources, and cannot show that, must not drop them.
            let asks_for_unreleased = self
                .xr
                .requested
                .as_ref()
                .is_some_and(|it| !self.is_released(it));
            return !(known.is_none() && self.xr.has_resources && asks_for_unreleased);
        }
        if has_it {
            let RevisionRequest::Latest(selector) = self.request else {
                return true;
            };
            let follows_stable = selector.matches(&stable.labels);
            return match self.status.phase {
                // An XR that has always had this revision by its selector has nowhere to go back to.
                Some(Phase::RolledBack) => !follows_stable && self.xr.record.is_none(),
                // The edit that is complete may have been for other XRs than this one.
                Some(Phase::Complete) => !follows_stable,
                _ => true,
            };
        }
        let is_under_way = matches!(
            self.status.phase,
            Some(Phase::Progressing | Phase::Soaking | Phase::AwaitingApproval)
        );
        let is_admitted = self
            .status
            .in_flight
            .iter()
            .any(|it| it.composite == self.xr.key);
        let is_open = self.status.percentage == 100 && (is_pinned || known.is_none());
        revision.name == self.status.candidate_revision && is_under_way && (is_admitted || is_open)
    }

    /// What the XR's status is to say once it has been given this revision.
    pub fn record(&self, revision: &str) -> Option<RolloutRecord> {
        let (reported, revision) = (self.reported(), revision.to_owned());
        let has_unreleased = reported.is_some_and(|it| !self.is_released(it));
        if reported != Some(&revision) && !self.is_released(&revision) {
            let was_healthy = self.xr.counts(has_unreleased);
            return Some(RolloutRecord {
                revision,
                was_healthy,
                is_recovering: false,
            });
        }
        let record = self.xr.record.as_ref()?;
        let goes_back = has_unreleased && reported != Some(&revision);
        Some(RolloutRecord {
            revision,
            was_healthy: record.was_healthy,
            is_recovering: goes_back || (record.is_recovering && self.xr.complaint.is_some()),
        })
    }

    fn reported(&self) -> Option<&str> {
        self.xr
            .reported(self.status.started_at.as_ref().map(|it| it.0))
    }

    /// A revision of another Composition is none of this rollout's business.
    fn is_released(&self, name: &str) -> bool {
        let Some(revision) = self.revisions.iter().find(|it| it.name == name) else {
            return true;
        };
        let is_withheld = self.status.withheld_revisions.iter().any(|it| it == name);
        // Reverting an edit gives the stable revision the highest number before the leader has seen that.
        let is_candidate =
            name == self.status.candidate_revision && name != self.status.stable_revision;
        self.stable.is_some_and(|it| revision.number <= it.number) && !is_withheld && !is_candidate
    }
}

/// The Composition and the revision that an XR of any scope refers to.
pub fn selected(xr: &Value) -> Option<(&str, &str)> {
    [&xr["spec"]["crossplane"], &xr["spec"]]
        .into_iter()
        .find_map(|fields| {
            let name = |field: &str| fields[field]["name"].as_str();
            name("compositionRef").zip(name("compositionRevisionRef"))
        })
}

/// The topic that wakes all XRs of a Composition, and the one that wakes this XR alone.
pub fn topics(composition: &str, xr: &str) -> [String; 2] {
    [composition.to_owned(), format!("{composition}/{xr}")]
}

/// The [`topics`] that a change to a rollout is news for. A step wakes only the XRs that it moves.
pub fn news(before: Option<&Gate>, after: Option<&Gate>) -> Vec<String> {
    let (Some(before), Some(after)) = (before, after) else {
        return before
            .or(after)
            .iter()
            .map(|it| it.composition.clone())
            .collect();
    };
    let ends = before.status.phase != after.status.phase
        && matches!(
            after.status.phase,
            None | Some(Phase::RolledBack | Phase::Complete)
        );
    if ends
        || before.status.stable_revision != after.status.stable_revision
        || before.composition != after.composition
    {
        return vec![before.composition.clone(), after.composition.clone()];
    }
    let mut admitted = after.admitted();
    if before.status.candidate_revision == after.status.candidate_revision {
        admitted = &admitted - &before.admitted();
    }
    let own = |xr| {
        let [_, own] = topics(&after.composition, xr);
        own
    };
    admitted.into_iter().map(own).collect()
}
