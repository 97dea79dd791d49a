//! `status.crossplane`: what an XR's conditions say in words, as data, and what the next reconcile
//! has to know about the last.
//!
//! A parent XR, a claim, the webhooks and `explain` read this, so that no code has to parse a message.

pub mod history;

use std::collections::BTreeSet;
use std::fmt;

use crossplane_api::apiextensions::composition::DeletionPolicy;
use crossplane_api::condition::types;
use crossplane_object::{Reference, Unstructured, status};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::history::Record;
use crate::order::Entry;

/// The field's name in a status.
pub const FIELD: &str = "crossplane";

/// The field's description in a generated CRD, which tells it from a field of that name in the user's schema.
pub const DESCRIPTION: &str =
    "What this resource waits for, and how it is deleted. Crossplane maintains this field.";

/// The content of the field.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    /// The writes and deletions that the last reconcile could not make. A reconcile that failed as a whole leaves none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending_resources: Vec<Pending>,
    /// The names in the Composition of the resources that do not count as ready, sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unready_resources: Vec<String>,
    /// Since when the XR has not been ready. Its condition's time moves with each message and each generation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unready_since: Option<Timestamp>,
    /// The descendant that the `Ready` message names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing: Option<Failing>,
    /// The objects at any depth that are marked `prevent-destroy`, and would go with this one. Of
    /// those in one namespace only the first is listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protected_resources: Vec<Reference>,
    /// The same for the XR's own resources that are marked to be kept too. They would not go with the
    /// XR, but with their namespace.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protected_kept_resources: Vec<Reference>,
    /// The XR's own resources that are marked to be kept.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept_resources: Vec<Reference>,
    /// The kept resources that the XR has dropped, the latest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub released_resources: Vec<Entry>,
    /// The policy of the XR's revision. Its deletion follows this record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_composed: Option<Fingerprint>,
    /// What the XR has failed to be composed from since. The history goes on from here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_tried: Option<Fingerprint>,
    #[serde(skip_serializing_if = "Removals::is_empty")]
    pub removals: Removals,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutRecord>,
    #[serde(skip_serializing_if = "PipelineReport::is_empty")]
    pub pipeline: PipelineReport,
    /// The last edits, moves, holds and removals, from the oldest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Record>,
}

/// What the last run of the functions has said. It is empty while the XR is ready.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PipelineReport {
    /// The warnings, and all results of a step that holds a resource back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<StepResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held_back: Vec<HeldBack>,
}

impl PipelineReport {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Something that a step's function has told the user.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StepResult {
    pub step: String,
    pub message: String,
}

/// A resource that does not exist, and that one step wants and a later one takes out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldBack {
    pub resource_name: String,
    /// The step that takes the resource out.
    pub step: String,
}

/// Kept from the first time that a CompositionRollout moves an XR.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutRecord {
    /// The revision that the XR was last given, whether or not it could be composed with it.
    pub revision: String,
    /// Whether the XR was healthy when it last left a stable revision.
    pub was_healthy: bool,
    /// Whether the XR has come back from a candidate, and has not been seen healthy since.
    #[serde(rename = "recovering", skip_serializing_if = "std::ops::Not::not")]
    pub is_recovering: bool,
}

/// One write or deletion that has not been made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    /// The resource's name in the Composition.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub resource_name: String,
    #[serde(flatten)]
    pub resource: Reference,
    pub operation: Operation,
    /// Why not, for a person.
    pub reason: String,
    /// The names in the Composition of the resources that it waits for: to be ready, or to be gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
    /// The field of the XR that a required patch waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub awaited_field: Option<String>,
    /// Whether the wait for other resources cannot end by itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deadlocked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<Holder>,
}

impl Pending {
    /// Whether this is a deletion that stays undone until a person acts.
    pub fn needs_a_person(&self) -> bool {
        self.held_by.is_some() || self.deadlocked
    }
}

/// What holds a deletion until a person acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holder {
    /// `allow-removal` ends the hold.
    Brake,
    /// The resource is marked, or one below it.
    PreventDestroy,
}

/// What an XR was last composed from. It tells a new leader whether a user has edited the XR since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fingerprint {
    pub generation: i64,
    pub revision: String,
    /// A digest of the user's fields in the spec.
    pub spec: String,
    /// A digest of how the XR chooses its Composition and its revision.
    pub selection: String,
    /// A digest of what changes those two without the user.
    pub platform: String,
}

/// How the brake stands for one XR.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Removals {
    /// The names of the dropped resources that the XR's user asked to lose, or that the brake has let go.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub approved: BTreeSet<String>,
    /// The names of the other dropped resources.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unrequested: BTreeSet<String>,
    /// How many XRs the deletion of those would take resources from: this one, and the nested ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affected: Option<usize>,
    /// Why they need consent, once they do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<BrakeReason>,
    /// The last deletion that the brake let go, for as long as it counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_loss: Option<Loss>,
}

impl Removals {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Why the brake holds an XR's deletions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BrakeReason {
    /// Too many XRs of its Composition would lose resources within an hour.
    Burst,
    /// The XR would lose all that it has.
    Everything,
}

/// A deletion that nobody asked for or consented to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub time: Timestamp,
    /// How many XRs it took resources from.
    pub affected: usize,
}

/// What is pending for a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// A resource that reports a failure, at any depth below an XR or a claim.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failing {
    #[serde(flatten)]
    pub resource: Reference,
    pub message: String,
}

impl fmt::Display for Failing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.resource, self.message)
    }
}

impl State {
    /// Reads the field from a status. One that is absent or has another shape reads as empty.
    pub fn of(status: &Value) -> Self {
        let field = status.get(FIELD);
        field
            .and_then(|it| Self::deserialize(it).ok())
            .unwrap_or_default()
    }

    /// The dropped resources that have yet to go.
    pub fn dropped(&self) -> impl Iterator<Item = &Reference> {
        let deletions = self
            .pending_resources
            .iter()
            .filter(|it| it.operation == Operation::Delete);
        deletions.map(|it| &it.resource)
    }

    /// Writes the field into a status. One that is no longer needed is emptied and not removed: a
    /// pipeline applies its status, and an apply cannot remove what another field manager wrote.
    pub fn record(&self, status: &mut Value) {
        if *self != Self::default() || !status[FIELD].is_null() {
            status.put(&[FIELD], json!(self));
        }
    }
}

/// Since when an XR or a claim that is not ready has been so, as far as its status tells.
pub fn unready_since(status: &Value) -> Option<Timestamp> {
    let changed = || Some(status::find(status, types::READY)?.last_transition_time?.0);
    State::of(status).unready_since.or_else(changed)
}

/// Whether the objects of a generated CRD have the field, and it is Crossplane's to write.
pub fn is_kept_in(crd: &Value) -> bool {
    status::has_described_field(crd, FIELD, DESCRIPTION)
}
