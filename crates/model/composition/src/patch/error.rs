//! Why a patch fails.

use crossplane_api::apiextensions::composition::PatchType;
use crossplane_gocompat::NotFinite;
use crossplane_gocompat::fmt::TooLong;
use crossplane_object::fieldpath;

use crate::transform;

/// The most that one list of patches may write, in bytes of memory.
///
/// Wildcards and repeated patches multiply a value's size. The API server would refuse the result
/// long before this, but only after we had built it.
pub const MAX_WRITTEN: usize = 64 << 20;

/// A patch that failed.
#[derive(Debug, thiserror::Error)]
#[error("patches[{index}] ({kind:?}) failed")]
pub struct Error {
    /// The position among the patches that were given, so counted with sets inlined.
    pub index: usize,
    pub kind: PatchType,
    #[source]
    pub problem: Problem,
}

/// What is wrong with a patch or its objects. Values may be secret, so none is shown.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// The patch lacks a field that its type needs.
    #[error("{0} is required")]
    Missing(&'static str),
    /// The source is absent, and the policy is `Required`.
    #[error("{0:?} is not set, and policy.fromFieldPath is Required")]
    Required(String),
    /// The source path is malformed or does not fit the object.
    #[error("cannot read {path:?}")]
    Read {
        path: String,
        source: fieldpath::Error,
    },
    /// Combining the variables gives too long a text.
    #[error("cannot combine the variables")]
    Combine(#[from] TooLong),
    #[error("cannot transform the value for {path:?}")]
    Transform {
        path: String,
        source: transform::Error,
    },
    /// The transformed value has no JSON form.
    #[error(transparent)]
    NotFinite(#[from] NotFinite),
    /// The target path is malformed or does not fit the object.
    #[error("cannot write {path:?}")]
    Write {
        path: String,
        source: fieldpath::Error,
    },
    /// A target with a wildcard matches nothing.
    #[error("{0:?} matches nothing; a wildcard only writes to fields that exist")]
    NoMatch(String),
    /// The patch took the object's kind away.
    #[error("kind must stay a string that is not empty")]
    Kind,
    #[error("the patches write {0} bytes, and the limit is {MAX_WRITTEN}")]
    TooLarge(usize),
}

impl Problem {
    pub(super) fn write(path: &str, source: fieldpath::Error) -> Self {
        Self::Write {
            path: path.to_owned(),
            source,
        }
    }
}
