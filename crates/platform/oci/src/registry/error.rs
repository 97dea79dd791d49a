//! Why a registry could not be read.

use std::time::Duration;

use crossplane_net::tls::InvalidBundle;
use http::StatusCode;

use crate::registry::{Digest, InvalidDigest};

/// Why a registry could not be read.
///
/// Users read these in conditions. The same fault gives the same text every time, so that a retry
/// causes no write, and no text holds a secret or a server's own prose.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The extra roots are not PEM certificates.
    #[error(transparent)]
    Bundle(#[from] InvalidBundle),
    #[error("not a valid Docker configuration: {0}")]
    DockerConfig(String),
    #[error("{text:?} is not a valid {what}")]
    Name { what: &'static str, text: String },
    /// There was no answer.
    #[error(transparent)]
    Http(#[from] crossplane_net::Error),
    /// HTTPS failed as it does with a registry that speaks plain HTTP, which is not allowed for it.
    #[error("{0}; if the registry speaks plain HTTP, list it in --plain-http-registries")]
    PlainHttpNotAllowed(crossplane_net::Error),
    #[error("{host} timed out while sending {what}")]
    Stalled { host: String, what: String },
    #[error("{registry} refused {offered} for {path}{}", aside(.source_failures.as_deref()))]
    Refused {
        registry: String,
        path: String,
        offered: String,
        /// Why the Docker configuration or the workload's identity gave no login.
        source_failures: Option<String>,
    },
    /// The server kept asking for patience, or asked for more than a call may take.
    #[error("{host} is limiting requests or is overloaded ({status})")]
    Throttled {
        host: String,
        status: StatusCode,
        retry_after: Option<Duration>,
    },
    #[error("{repository} has no {what}")]
    Missing { repository: String, what: String },
    #[error("there is no repository {0}")]
    NoRepository(String),
    /// Any other unsuccessful status.
    #[error("{host} answered {status}{} when asked for {what}", aside(.code.as_deref()))]
    Status {
        host: String,
        what: String,
        status: StatusCode,
        code: Option<String>,
    },
    /// The server broke the protocol, or asked for something unsafe.
    #[error("{host} {fault}")]
    Protocol { host: String, fault: String },
    #[error("digest mismatch: what the registry sent as {what} {expected} is something else")]
    DigestMismatch {
        what: &'static str,
        expected: Digest,
    },
    #[error("{what} is truncated")]
    Truncated { what: String },
    /// The content is known to be too large.
    #[error("{what} has {size} bytes, which is past the limit of {limit} bytes")]
    TooLarge { what: String, size: u64, limit: u64 },
    #[error("{what} is past the limit of {limit} {unit}")]
    Endless {
        what: String,
        limit: usize,
        unit: &'static str,
    },
    /// The image is intact, but no package can be read from it.
    #[error("{what} {digest} {fault}")]
    Content {
        what: &'static str,
        digest: Digest,
        fault: String,
    },
}

impl Error {
    /// How long the registry asked to be left alone, if it did.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Throttled { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    pub(crate) fn name(what: &'static str, text: &str) -> Self {
        Self::Name {
            what,
            text: text.chars().take(256).collect(),
        }
    }

    pub(crate) fn protocol(host: &str, fault: impl Into<String>) -> Self {
        Self::Protocol {
            host: host.to_owned(),
            fault: fault.into(),
        }
    }
}

impl From<InvalidDigest> for Error {
    fn from(InvalidDigest(text): InvalidDigest) -> Self {
        Self::name("SHA-256 digest", &text)
    }
}

fn aside(text: Option<&str>) -> String {
    text.map(|text| format!(" ({text})")).unwrap_or_default()
}
