//! A package revision's desired state and number.

use crossplane_object::Unstructured;
use serde_json::Value;

pub(crate) const STATE: &[&str] = &["spec", "desiredState"];

/// What a revision is asked to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The revision controls the package's objects, and runs.
    Active,
    /// The revision has been replaced.
    Inactive,
    /// The revision is in the Lock, and waits for its user to activate it.
    Waiting,
}

impl State {
    /// A revision that is being deleted counts as inactive.
    pub fn of(revision: &Value) -> Self {
        match revision.text(STATE) {
            _ if revision.is_deleting() => Self::Inactive,
            Some("Active") => Self::Active,
            Some("Inactive") => Self::Inactive,
            _ => Self::Waiting,
        }
    }
}

pub(crate) fn number(revision: &Value) -> i64 {
    revision["spec"]["revision"].as_i64().unwrap_or_default()
}
