//! The annotation by which a revision says that a rollout has yet to release it.
//!
//! A restore may bring the XRs back before their rollout, and they would then all move at once. The
//! mark names the revision's UID, which a restore changes. So it has an effect only after one, and
//! deleting a rollout needs no finalizer to take it off.

use crossplane_composition::selection::Candidate;

/// The mark for a revision that this `rollout` has yet to release.
pub fn of(rollout: &str, revision: &Candidate) -> String {
    format!("{rollout}/{}", revision.uid)
}

/// The rollout that a revision was in the middle of when it was backed up.
pub(crate) fn awaited(revision: &Candidate) -> Option<&str> {
    let (rollout, uid) = revision.rollout_mark.as_deref()?.split_once('/')?;
    (uid != revision.uid).then_some(rollout)
}
