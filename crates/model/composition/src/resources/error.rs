//! What stops all of an XR's templates.

use crossplane_object::Reference;
use crossplane_object::problem::Invalid;

use crate::{connection, patch, readiness};

/// The most memory that an XR's rendered resources may take together, in bytes. A patch set can
/// bring any number of templates up to the limit for one.
const MAX_RENDERED: usize = 256 << 20;

/// Why nothing is composed, or why no conclusion is drawn from what was.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The revision needs functions.
    #[error("it is a pipeline of functions, and has no templates")]
    Pipeline,
    /// The revision is malformed.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The revision's patch sets cannot be inlined.
    #[error(transparent)]
    PatchSets(#[from] patch::PatchSetError),
    /// A template is matched to an existing resource of another kind, as when unnamed ones are reordered.
    #[error(
        "{template} is of kind {kind}, but was composed as {existing}; to replace a resource, give its template a new name"
    )]
    KindChanged {
        template: String,
        kind: String,
        existing: Box<Reference>,
    },
    /// Rendering has made too much.
    #[error("the patched objects reach {0} bytes, and the limit is {MAX_RENDERED}")]
    TooLarge(usize),
    /// A patch to the XR failed.
    #[error("cannot patch the composite resource from {0}")]
    Patch(String, #[source] Box<patch::Error>),
    /// A readiness check cannot be run.
    #[error("cannot tell whether {0} is ready")]
    Readiness(String, #[source] readiness::Error),
    /// A connection detail is malformed.
    #[error("cannot collect the connection details of {0}")]
    Connection(String, #[source] connection::Error),
}

impl Error {
    /// The resource from which a patch to the XR requires a field that has no value, if that is the error.
    pub fn awaited(&self) -> Option<&str> {
        match self {
            Self::Patch(label, error) if matches!(error.problem, patch::Problem::Required(_)) => {
                Some(label)
            }
            _ => None,
        }
    }
}

pub(super) fn within_limit(bytes: usize) -> Result<(), Error> {
    match bytes {
        ..=MAX_RENDERED => Ok(()),
        _ => Err(Error::TooLarge(bytes)),
    }
}
