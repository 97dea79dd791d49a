//! Why a cloud gave no login.

use std::io;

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
    #[error("cannot read {variable} {path}: {kind}")]
    TokenFile {
        variable: &'static str,
        path: String,
        kind: io::ErrorKind,
    },
    #[error("a variable holds an invalid URL")]
    InvalidUrl,
    #[error("no variable names any credentials")]
    NoCredentials,
    #[error("the container credentials URI is not HTTPS, loopback or an agent of AWS")]
    UntrustedAgent,
    #[error("{server} sent no {what}")]
    Incomplete { server: String, what: &'static str },
    #[error(transparent)]
    Request(#[from] Error),
}

impl From<crossplane_net::Error> for Failure {
    fn from(error: crossplane_net::Error) -> Self {
        Self::Request(error.into())
    }
}
