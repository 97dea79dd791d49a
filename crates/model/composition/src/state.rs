//! `status.crossplane`: what an XR's conditions say in words, as data.
//!
//! A parent XR, a claim and `explain` read this, so that no code has to parse a message. For an XR
//! that is ready and synced, the field is absent or empty.

use std::fmt;

use crossplane_object::{Reference, Unstructured};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The field's name in a status.
pub const FIELD: &str = "crossplane";

/// The field's description in a generated CRD, which tells it from a field of that name in the user's schema.
pub const DESCRIPTION: &str =
    "What keeps this resource from being ready and synced. Crossplane maintains this field.";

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
    /// The descendant that the `Ready` message names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing: Option<Failing>,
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

    /// Writes the field into a status. One that is no longer needed is emptied and not removed: a
    /// pipeline applies its status, and an apply cannot remove what another field manager wrote.
    pub fn record(&self, status: &mut Value) {
        if *self != Self::default() || !status[FIELD].is_null() {
            status.put(&[FIELD], json!(self));
        }
    }
}

/// Whether the objects of a generated CRD have the field, and it is Crossplane's to write.
pub fn is_kept_in(crd: &Value) -> bool {
    crossplane_object::status::has_described_field(crd, FIELD, DESCRIPTION)
}
