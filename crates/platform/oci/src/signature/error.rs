//! What can go wrong, in words that fit a condition.

use sigstore_verify::types::HashAlgorithm;
use sigstore_verify::{ArtifactBinding, TransparencyLogError};

/// Why an image is not accepted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the Sigstore trusted root is not usable: {0}")]
    TrustedRoot(String),
    #[error("no authority is given, so no signature can be trusted")]
    NoAuthorities,
    /// No authority is satisfied. The text gives the reasons of each.
    #[error("{0}")]
    Refused(String),
    /// No authority is satisfied by what could be read, and some of it could not be.
    #[error("{problems}; {refusals}")]
    Incomplete {
        /// What could not be read.
        problems: String,
        /// The reasons of each authority.
        refusals: String,
    },
}

/// Why nothing can satisfy an authority.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Misconfigured {
    #[error("its key is not a supported public key in PEM form ({0})")]
    Key(String),
    #[error("its hash algorithm {0:?} is none of sha256, sha384 and sha512")]
    Hash(String),
    #[error("it lists no identity")]
    NoIdentities,
    #[error("one of its identities has neither an issuer nor a subject, and would match anyone")]
    OpenIdentity,
    #[error("its pattern {0:?} is not valid ({1})")]
    Pattern(String, crossplane_gocompat::regexp::Error),
    #[error("one of its attestations has no predicate type")]
    EmptyPredicateType,
}

/// Why one signature does not count. No text may depend on the time of the check.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Rejection {
    #[error("its {part} is malformed ({problem})")]
    Malformed { part: &'static str, problem: String },
    #[error("it has no transparency log entry")]
    NotLogged,
    #[error("its transparency log entry dates from the future")]
    Future,
    #[error("it is for another image")]
    OtherImage,
    #[error("it was made with another key, or has been altered")]
    BadSignature,
    #[error("it is keyless, and a key is expected")]
    Keyless,
    #[error("it has no certificate")]
    NoCertificate,
    #[error("this key signs with {}, which is not the hashAlgorithm", .0.as_rekor_str())]
    OtherHash(HashAlgorithm),
    #[error("its subject {subject:?} from the issuer {issuer:?} matches no identity")]
    OtherIdentity { subject: String, issuer: String },
    #[error("{0}")]
    Unverified(String),
}

impl Rejection {
    pub(crate) fn malformed(part: &'static str, problem: &impl ToString) -> Self {
        let problem = problem.to_string();
        Self::Malformed { part, problem }
    }
}

impl From<sigstore_verify::Error> for Rejection {
    fn from(error: sigstore_verify::Error) -> Self {
        use sigstore_verify::Error as Cause;
        match error {
            Cause::SignatureInvalid { .. } => Self::BadSignature,
            Cause::ArtifactMismatch {
                binding: ArtifactBinding::StatementSubject,
            } => Self::OtherImage,
            // sigstore-verify's words for these two can hold the current time.
            Cause::TransparencyLog(TransparencyLogError::IntegratedTimeInFuture { .. }) => {
                Self::Future
            }
            Cause::TransparencyLog(TransparencyLogError::LogKeyNotValidAt { .. }) => {
                Self::Unverified("its transparency log's key was not valid at the time".into())
            }
            other => Self::Unverified(other.to_string()),
        }
    }
}
