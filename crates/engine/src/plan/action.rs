//! What can happen to one resource. The controller, `diff` and `explain` all match on [`Action`], so
//! the compiler leads to each of them when it gains a variant.

use std::fmt;
use std::sync::Arc;

use crossplane_composition::composed::ResourceError;
use crossplane_composition::removal::Reason;
use crossplane_composition::rendered::{MissingField, Origin, Retention};
use crossplane_object::Reference;
use serde_json::Value;

use crate::place::Change;

/// One resource, and what happens to it.
#[derive(Clone, Debug)]
pub struct Step {
    /// The resource's entry in `resourceRefs`. One that has no place yet has no name.
    pub reference: Reference,
    /// What describes the resource, unless the Composition no longer does.
    pub origin: Option<Origin>,
    /// The object as it was read, if it exists and the action concerns it.
    pub live: Option<Arc<Value>>,
    pub action: Action,
}

/// What happens to a resource.
#[derive(Clone, Debug)]
pub enum Action {
    Create(Change),
    Update(Change),
    /// The resource is as this change would leave it, so nothing is sent.
    Unchanged(Change),
    /// The resource is not written until a field of the XR has a value.
    Wait {
        on: MissingField,
    },
    /// The resource cannot be written. The others go ahead, but nothing is deleted.
    Fail(ResourceError),
    /// The resource is deleted, once all others have been written.
    Delete {
        why: Reason,
    },
    /// Nothing describes the resource, but it stays, and stays in `resourceRefs`.
    Hold {
        why: Hold,
    },
    /// The resource leaves `resourceRefs`, and its object is left as it is.
    Release,
}

/// Why a resource that nothing describes is not deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    /// The Composition has not dropped the resource, which only its user may delete.
    Retained(Retention),
    /// The revision is for another version of the XR, and may miss the fields that ask for the resource.
    OtherVersion(String),
    /// Another resource has an error, and may be the one that was to take this one's place.
    OthersFail,
    /// A template that waits may turn out to name this very object.
    MayBeRenamed,
}

impl Hold {
    /// Whether the resource will be deleted once the hold ends.
    pub fn delays_deletion(&self) -> bool {
        !matches!(self, Self::Retained(_))
    }
}

/// Reads as the end of a sentence that begins "It is not deleted, since".
impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Retained(Retention::Superseded) => {
                "it may stand for the same external resource as the one that has replaced it"
            }
            Self::Retained(Retention::Restored) => "it has been restored, and has no owner yet",
            Self::Retained(Retention::KindNotServed) => "its kind is not served",
            Self::OtherVersion(mismatch) => mismatch,
            Self::OthersFail => "another resource cannot be written",
            Self::MayBeRenamed => "a template that waits may come to name it",
        })
    }
}

impl Action {
    /// What the Composition wants written, whether or not that needs sending.
    pub fn change(&self) -> Option<&Change> {
        match self {
            Self::Create(change) | Self::Update(change) | Self::Unchanged(change) => Some(change),
            Self::Wait { .. }
            | Self::Fail(_)
            | Self::Delete { .. }
            | Self::Hold { .. }
            | Self::Release => None,
        }
    }

    /// Whether the Composition has dropped the resource, so that it goes now or later.
    pub fn is_removal(&self) -> bool {
        match self {
            Self::Delete { .. } => true,
            Self::Hold { why } => why.delays_deletion(),
            Self::Create(_)
            | Self::Update(_)
            | Self::Unchanged(_)
            | Self::Wait { .. }
            | Self::Fail(_)
            | Self::Release => false,
        }
    }
}
