//! Why a request failed.

use std::time::Duration;

use kube::core::Status;

/// A request to the API server could not be made, or did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The API server answered with an error.
    #[error("cannot {action}: {}", status.message)]
    Refused {
        /// What was tried, such as `create ConfigMap default/settings`.
        action: String,
        status: Box<Status>,
    },
    /// No answer came, or the term's fence held the request back.
    #[error("cannot {action}")]
    Transport {
        action: String,
        source: Box<kube::Error>,
    },
    /// No answer came in time.
    #[error("cannot {action}: no answer within {limit:?}")]
    Timeout { action: String, limit: Duration },
    /// An object or an answer does not have the expected shape.
    #[error("cannot decode {what}")]
    Decode {
        what: String,
        source: serde_json::Error,
    },
    /// The cluster has no such kind, or not in this version.
    #[error("the cluster does not serve the kind {kind} in {api_version}{}", remedy.iter().flat_map(|it| [": ", it]).collect::<String>())]
    NotServed {
        api_version: String,
        kind: String,
        /// What would get the kind served, if a caller knows.
        remedy: Option<String>,
    },
    /// Text that would not stay one segment of a URL.
    #[error("{name:?} cannot be the name of anything in Kubernetes")]
    BadName { name: String },
    /// An object of a namespaced kind has no namespace.
    #[error("{kind} {name} needs a namespace")]
    NoNamespace { kind: String, name: String },
    /// A list is larger than its caller can use.
    #[error(
        "the selected objects of kind {kind} have {size} bytes or more, and the limit is {limit}"
    )]
    TooLarge {
        kind: String,
        /// How many bytes had been read.
        size: usize,
        limit: usize,
    },
    /// The object changed, appeared or went away since it was read.
    #[error("cannot {action}: it has changed since it was read")]
    Outdated { action: String },
}

impl Error {
    /// The API server's answer, if there was one.
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Refused { status, .. } => Some(status),
            _ => None,
        }
    }

    /// Whether another writer came first, so that reading again and retrying is the remedy.
    pub fn is_conflict(&self) -> bool {
        // A webhook can refuse with this code too, and would do so again.
        let lost_race = |status: &Status| {
            status.code == 409 && matches!(status.reason.as_str(), "Conflict" | "AlreadyExists")
        };
        matches!(self, Self::Outdated { .. }) || self.status().is_some_and(lost_race)
    }

    /// Whether the API server answered with this code.
    pub fn has_code(&self, code: u16) -> bool {
        self.status().is_some_and(|status| status.code == code)
    }

    /// Whether the term had ended, so that the write was never sent.
    pub fn is_fenced(&self) -> bool {
        matches!(self, Self::Transport { source, .. } if crossplane_leader::is_fenced(source))
    }

    /// Whether the API server says that the object of this name does not exist.
    ///
    /// A 404 alone does not say so: a version that is no longer served answers 404 for objects
    /// that do exist. Only the answer about a missing object names it.
    pub(crate) fn is_absent(&self, name: &str) -> bool {
        self.status().is_some_and(|status| {
            status.code == 404
                && status
                    .details
                    .as_ref()
                    .is_some_and(|details| details.name == name)
        })
    }
}
