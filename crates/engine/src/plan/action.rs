//! What can happen to one resource. The controller, `diff` and `explain` all match on [`Action`], so
//! the compiler leads to each of them when it gains a variant.

use std::fmt;
use std::sync::Arc;

use crossplane_api::names::annotations::PREVENT_DESTROY;
use crossplane_composition::composed::ResourceError;
use crossplane_composition::removal::Reason;
use crossplane_composition::rendered::{Awaited, Origin, Retention};
use crossplane_composition::state::{BrakeReason, Holder};
use crossplane_object::Reference;
use crossplane_object::status::enumerate;
use serde_json::Value;

use crate::place::Change;

/// One resource, and what happens to it.
#[derive(Clone, Debug)]
pub struct Step {
    /// The resource's name in the Composition, now or before it was dropped.
    pub name: String,
    /// The resource's entry in `resourceRefs`. One that has no place yet has no name.
    pub reference: Reference,
    /// What describes the resource, unless the Composition no longer does.
    pub origin: Option<Origin>,
    /// The object as it was read, if it exists and the XR may have it.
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
    /// The resource is not written until a field of the XR has a value, or others are ready.
    Wait {
        on: Awaited,
    },
    /// The resource cannot be written. The others go ahead, but nothing is deleted.
    Fail(ResourceError),
    /// The resource is deleted, once all others have been written.
    Delete {
        why: Reason,
    },
    /// The resource's deletion has begun. It stays in `resourceRefs` until it has gone.
    Terminating,
    /// Nothing describes the resource, but it stays, and stays in `resourceRefs`.
    Hold {
        why: Hold,
    },
    /// The resource is marked `on-removal: Keep`. It loses its owner, and then leaves `resourceRefs`.
    Release,
    /// The entry leaves `resourceRefs`, and its object is left as it is. That is not the XR's, or its
    /// template had no name.
    Unlist,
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
    /// This object is marked `prevent-destroy`: the resource itself, one below it or, in a teardown, any.
    Protected(Reference),
    /// The resources of these names depend on it, and have yet to go.
    Dependents {
        names: Vec<String>,
        /// Whether the Composition still wants one of them.
        is_deadlocked: bool,
    },
    /// The CompositionRollout of this name is not complete, and going back must find the resource.
    Rollout(String),
    /// The brake waits to see whether other XRs lose resources too.
    Settling,
    /// The brake holds it until somebody consents.
    Braked {
        reason: BrakeReason,
        composition: String,
    },
}

impl Hold {
    /// Whether the resource will be deleted once the hold ends.
    pub fn delays_deletion(&self) -> bool {
        !matches!(self, Self::Retained(_))
    }

    /// What holds the deletion, if a person has to end that.
    pub fn holder(&self) -> Option<Holder> {
        match self {
            Self::Protected(_) => Some(Holder::PreventDestroy),
            Self::Braked { .. } => Some(Holder::Brake),
            Self::Retained(_)
            | Self::OtherVersion(_)
            | Self::OthersFail
            | Self::MayBeRenamed
            | Self::Dependents { .. }
            | Self::Rollout(_)
            | Self::Settling => None,
        }
    }
}

/// Reads as the end of a sentence that begins "It is not deleted, since".
impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Retained(Retention::Superseded) => f.write_str("it may stand for the same external resource as the one that has replaced it"),
            Self::Retained(Retention::Restored) => f.write_str("it has been restored, and has no owner yet"),
            Self::Retained(Retention::KindNotServed) => f.write_str("its kind is not served"),
            Self::OtherVersion(mismatch) => f.write_str(mismatch),
            Self::OthersFail => f.write_str("another resource cannot be written"),
            Self::MayBeRenamed => f.write_str("a template that waits may come to name it"),
            Self::Protected(marked) => write!(f, "{marked} is marked {PREVENT_DESTROY}"),
            Self::Dependents { names, is_deadlocked } => {
                let names = enumerate(names.iter().map(String::as_str).collect());
                let wanted = if *is_deadlocked { ", which the Composition does not ask for" } else { "" };
                write!(f, "{names} must go first{wanted}")
            }
            Self::Rollout(name) => write!(f, "CompositionRollout {name} is not complete, or has passed this revision over"),
            Self::Settling => f.write_str("the brake waits a few seconds to see whether other composite resources lose resources too"),
            Self::Braked { reason: BrakeReason::Burst, composition } => write!(
                f,
                "more composite resources of Composition {composition} would lose resources within an hour than the brake allows"
            ),
            Self::Braked { reason: BrakeReason::Everything, .. } => f.write_str("the composite resource would lose all that it has"),
        }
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
            | Self::Terminating
            | Self::Hold { .. }
            | Self::Release
            | Self::Unlist => None,
        }
    }

    /// Whether the Composition has dropped the resource, and its deletion has yet to begin.
    pub fn is_removal(&self) -> bool {
        match self {
            Self::Delete { .. } => true,
            Self::Hold { why } => why.delays_deletion(),
            Self::Create(_)
            | Self::Update(_)
            | Self::Unchanged(_)
            | Self::Wait { .. }
            | Self::Fail(_)
            | Self::Terminating
            | Self::Release
            | Self::Unlist => false,
        }
    }
}
