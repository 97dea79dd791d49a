//! Why an object has no form in another version.

use crossplane_object::fieldpath::Path;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::fault::Fault;

/// How the message of every [`Failure`] begins.
const PREFIX: &str = "cannot convert";

/// Why an object has no form in another version. The message holds no value from the object.
#[derive(Debug, thiserror::Error)]
#[error("{PREFIX} {object} from {from} to {to}: {cause}")]
pub struct Failure {
    object: String,
    from: String,
    to: String,
    cause: Box<Cause>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("the mappings are for the kind {0}")]
    OtherKind(String),
    #[error("the XRD has no version {0:?}")]
    UnknownVersion(String),
    #[error("no mapping joins them")]
    NoRoute,
    #[error("in {version}, {fault}")]
    Field { version: String, fault: Fault },
    #[error(
        "{0} would change if the object is still stored so: write each object again, then take that version out of the CRD's status.storedVersions"
    )]
    StoredValueChanges(Path),
    #[error("the value that an annotation keeps for {0} would be lost")]
    KeptValueLost(Path),
}

impl Failure {
    /// Whether an API server's message passes on such a failure for an object of this kind.
    ///
    /// The API server drops the code and the reason of a conversion webhook's failure, and answers
    /// a plain 500 that quotes the text. Only that text tells a bad mapping from an outage.
    pub fn is_quoted_in(message: &str, kind: &str) -> bool {
        message.contains(&format!("{PREFIX} {kind} "))
    }

    pub(super) fn new(object: &Value, to: &str, cause: Cause) -> Self {
        Self {
            object: Reference::to(object).to_string(),
            from: object.api_version().to_owned(),
            to: to.to_owned(),
            cause: Box::new(cause),
        }
    }
}
