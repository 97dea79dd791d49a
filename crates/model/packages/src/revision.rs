//! A package revision's desired state, number and certificate.

use crossplane_object::Unstructured;
use serde_json::Value;

use crate::names::tls_secret;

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

/// Whether a revision serves a certificate of its own, and not its package's. That is so for a
/// pinned function, and for any function's revision that Crossplane 2.5 has made.
pub(crate) fn has_own_certificate(revision: &Value) -> bool {
    revision["spec"]["tlsServerSecretName"] == tls_secret(revision.name(), "server")
}
