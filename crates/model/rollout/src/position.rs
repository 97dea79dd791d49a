//! Which revision an XR has, as far as core can vouch for that.
//!
//! A tenant can write any name into `compositionRevisionRef`. So what core has recorded comes first.

use crossplane_api::condition::types;
use crossplane_composition::composite::Composite;
use crossplane_composition::state::{RolloutRecord, State};
use crossplane_object::{Unstructured, status};
use jiff::Timestamp;
use serde::Deserialize;

use crate::health::complaint;

/// How a rollout's status names an XR.
pub fn key_of(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or_else(|| name.to_owned(), |it| format!("{it}/{name}"))
}

#[derive(Clone, Debug)]
pub struct Position {
    pub key: String,
    /// The XR's `compositionRevisionRef`.
    pub requested: Option<String>,
    /// The revision that this leader last gave the XR. Unlike the status, no tenant can write it.
    pub remembered: Option<String>,
    pub(crate) record: Option<RolloutRecord>,
    pub(crate) last_composed: Option<String>,
    /// Why the XR was not healthy at its last reconcile.
    pub(crate) complaint: Option<String>,
    pub(crate) has_resources: bool,
    has_readiness: bool,
    has_conditions: bool,
    created: Option<Timestamp>,
}

impl Position {
    pub fn of(xr: &Composite) -> Self {
        let (object, spec) = (xr.object(), xr.crossplane_spec().unwrap_or_default());
        let state = State::of(&object["status"]);
        Self {
            key: key_of(object.namespace(), object.name()),
            requested: xr.revision().map(str::to_owned),
            remembered: None,
            complaint: complaint(&object["status"], &state),
            record: state.rollout,
            last_composed: state.last_composed.map(|it| it.revision),
            has_resources: !spec.resource_refs.is_empty(),
            has_readiness: status::find(&object["status"], types::READY).is_some(),
            has_conditions: !object.items(&["status", "conditions"]).is_empty(),
            created: Timestamp::deserialize(&object["metadata"]["creationTimestamp"]).ok(),
        }
    }

    /// Whether the XR was created after a rollout began.
    pub(crate) fn is_newer_than(&self, start: Option<Timestamp>) -> bool {
        self.created
            .zip(start)
            .is_some_and(|(created, start)| created > start)
    }

    /// The revision that the XR's object shows it to have, in a rollout that began at `start`.
    ///
    /// With no record, the reference counts if another core has composed the XR, or if the XR was
    /// there with its resources before the rollout, as a restored one is.
    pub(crate) fn reported(&self, start: Option<Timestamp>) -> Option<&str> {
        let is_credible = self.has_readiness || (self.has_resources && !self.is_newer_than(start));
        let recorded = self.record.as_ref().map(|it| it.revision.as_str());
        recorded
            .or(self.last_composed.as_deref())
            .or(self.requested.as_deref().filter(|_| is_credible))
    }

    /// Whether the XR was healthy when it last left a stable revision. If that is not known, it is watched.
    pub(crate) fn was_healthy(&self) -> bool {
        self.record.as_ref().is_none_or(|it| it.was_healthy)
    }

    /// Whether the XR's health counts for the next candidate. One that an earlier candidate has
    /// broken must count, or a fix that mends nothing would pass. So must one that has lost its status
    /// in a restore, or any candidate would pass after one.
    pub(crate) fn counts(&self, has_unreleased: bool) -> bool {
        let is_restored = self.has_resources && !self.has_conditions;
        let is_hurt = has_unreleased || self.record.as_ref().is_some_and(|it| it.is_recovering);
        self.complaint.is_none() || is_restored || (is_hurt && self.was_healthy())
    }
}
