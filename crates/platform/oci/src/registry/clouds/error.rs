//! Why a cloud gave no login.

use std::error::Error as StdError;
use std::iter;

use crate::registry::Error;

/// Why the workload's identity gave no login. No message has a token.
#[derive(Clone, Debug, thiserror::Error)]
#[error("workload identity on {cloud} failed: {cause}")]
pub(crate) struct IdentityError {
    pub(super) cloud: &'static str,
    pub(super) cause: Failure,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("{0} is not set")]
    Unset(&'static str),
    #[error("a variable holds an invalid URL")]
    InvalidUrl,
    #[error("no variable or file names any credentials")]
    NoCredentials,
    #[error("the profile {0:?} does not exist, or has only half of a key")]
    IncompleteProfile(String),
    #[error("the container credentials URI is not HTTPS, loopback or an agent of AWS")]
    UntrustedAgent,
    #[error("AZURE_ENVIRONMENT names an unknown cloud, so set AZURE_AUTHORITY_HOST")]
    UnknownAzureCloud,
    #[error("ECR sent no valid authorization token")]
    InvalidEcrToken,
    /// A source is misconfigured, in reqsign's words.
    #[error("{0}")]
    Source(String),
    #[error(transparent)]
    Request(#[from] Error),
}

impl From<reqsign_core::Error> for Failure {
    /// Causes from other crates are left out, because a parser's message could quote a secret.
    fn from(error: reqsign_core::Error) -> Self {
        let causes = iter::successors(Some::<&dyn StdError>(&error), |cause| (*cause).source());
        let own = causes.filter(|cause| cause.is::<reqsign_core::Error>());
        Self::Source(own.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}
