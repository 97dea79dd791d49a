//! What keeps one field from being converted.

use crossplane_object::fieldpath::{self, Path, Segment};

use super::place::show;
use super::shape::Type;
use super::steps;

#[derive(Debug, thiserror::Error)]
#[error("{path}: {kind}")]
pub(super) struct Fault {
    path: Path,
    kind: Box<FaultKind>,
}

/// No variant holds a value from the object, since the message reaches logs and other clients.
#[derive(Debug, thiserror::Error)]
pub(super) enum FaultKind {
    #[error("it is {found}, and {version} wants {expected}")]
    WrongType {
        found: &'static str,
        version: String,
        expected: Type,
    },
    #[error("nothing of it can stand in {0}")]
    EmptyItem(Path),
    #[error("another field is in the way of {0}")]
    Occupied(Path),
    #[error(transparent)]
    Transform(steps::Failure),
    #[error("it could not come back: {0}")]
    Irreversible(steps::Failure),
    #[error(transparent)]
    TooDeep(fieldpath::Error),
    #[error("keeping it takes {size} bytes of annotations, and the limit is {limit}")]
    TooLargeToKeep { size: usize, limit: usize },
    #[error("it is unset, so the value that an annotation keeps for {0} would be lost")]
    KeptValueLost(String),
}

impl Fault {
    pub fn new(place: &[Segment], kind: FaultKind) -> Self {
        Self {
            path: show(place),
            kind: Box::new(kind),
        }
    }
}
