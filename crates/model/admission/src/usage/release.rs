//! The steps by which a Usage stops protecting an object, and replays a deletion that it refused.
//!
//! The controller asks for the [`next_step`], carries it out, adds the result to what it has
//! [`Observed`], and asks again. Every read is live, and is made under the object's lock.

#[cfg(test)]
mod tests;

use crossplane_object::in_use::{forget_attempt, marked};
use crossplane_object::{OWNERS, Unstructured};
use serde_json::Value;

use super::attempt::{Attempt, Policy, Replay};
use super::parsed::Usage;

/// Why a Usage releases an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// The Usage has been deleted. Only this replays a deletion.
    UsageDeleted,
    /// `spec.of` names another object now, or the object has withdrawn its consent.
    NoLongerProtected,
}

/// What one release has learnt and done so far.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The object as the API server last returned it.
    pub object: Value,
    /// The UIDs of the Usages that protect the object. `None` until [`Step::ListUsages`].
    pub usages: Option<Vec<String>>,
    pub is_label_removed: bool,
    /// The recorded attempts to delete the object, oldest first. `None` until [`Step::ListAttempts`].
    pub attempts: Option<Vec<Attempt>>,
    /// The owners that have been read, in the order of `ownerReferences`.
    pub owners: Vec<Owner>,
    /// Whether the API server has refused [`Step::Delete`] in a way that a retry would not change.
    pub is_deletion_denied: bool,
}

/// What an owner reference leads to.
#[derive(Clone, Debug)]
pub enum Owner {
    Absent,
    /// An object of the owner's name. Its UID does not matter, since a namesake may adopt the object.
    Present(Value),
    /// The owner's kind is not served, or core may not read it.
    Unknown,
}

impl Owner {
    /// Whether the garbage collector would delete what this owner owns.
    fn has_let_go(&self) -> bool {
        match self {
            Self::Absent => true,
            Self::Present(owner) => {
                owner.is_deleting() && owner.has_finalizer("foregroundDeletion")
            }
            Self::Unknown => false,
        }
    }
}

/// What the controller does next.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    ListUsages,
    /// Store this copy of the object, which lacks the in-use label.
    RemoveLabel(Value),
    /// List the attempts. Without the label no deletion is refused, so the list is final.
    ListAttempts,
    /// Read the object that this owner reference names.
    ReadOwner(Value),
    /// Delete the object. The release is over unless that is denied.
    Delete {
        policy: Policy,
        cause: &'static str,
    },
    /// Store this copy, which lacks the note of a refused deletion. The release is then over.
    ForgetAttempt(Value),
    /// As [`Self::ForgetAttempt`], and tell the user that nothing shows the deletion to be still wanted.
    DeclineReplay(Value),
    Done,
}

const REQUESTED: &str = "its deletion was asked for while it was in use";
const OWNERS_GONE: &str = "its owners were deleted while it was in use";

/// The next step of `usage` in releasing an object.
pub fn next_step(usage: &Usage, trigger: Trigger, observed: &Observed) -> Step {
    let replays = trigger == Trigger::UsageDeleted && usage.replays_deletion;
    let mut unlabelled = marked(&observed.object, false);
    // A deleted Usage that does not replay leaves the note, as upstream's does. No later Usage acts on it.
    if trigger == Trigger::NoLongerProtected {
        forget_attempt(&mut unlabelled);
    }
    if !replays && (observed.is_label_removed || unlabelled == observed.object) {
        return Step::Done;
    }
    match &observed.usages {
        None => Step::ListUsages,
        Some(uids) if uids.iter().any(|uid| *uid != usage.uid) => Step::Done,
        Some(_) if !observed.is_label_removed => Step::RemoveLabel(unlabelled),
        Some(_) => replay_step(usage, observed),
    }
}

fn replay_step(usage: &Usage, observed: &Observed) -> Step {
    let Some(attempts) = &observed.attempts else {
        return Step::ListAttempts;
    };
    let mut forgotten = observed.object.clone();
    forget_attempt(&mut forgotten);
    let references = observed.object.items(OWNERS);
    let may_be_wanted = references.is_empty() || !observed.owners.iter().all(Owner::has_let_go);
    match usage.replay(&observed.object, attempts) {
        _ if observed.is_deletion_denied => Step::ForgetAttempt(forgotten),
        Replay::Never => Step::ForgetAttempt(forgotten),
        Replay::Now(policy) => Step::Delete {
            policy,
            cause: REQUESTED,
        },
        Replay::IfOwnersGone(_) if may_be_wanted => Step::DeclineReplay(forgotten),
        Replay::IfOwnersGone(policy) => match references.get(observed.owners.len()) {
            Some(unread) => Step::ReadOwner(unread.clone()),
            None => Step::Delete {
                policy,
                cause: OWNERS_GONE,
            },
        },
    }
}
