//! Which authorities a bundle should hold.
//!
//! A replica sees a new certificate up to minutes after it is stored. So an authority joins a bundle
//! before anything that it signed is served, and leaves only after a quiet period.

use crossplane_pki::Bundle;

/// Who reconciles the certificates and webhooks, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// A replica that is about to start, perhaps beside others with other certificates.
    Init,
    /// The leader, soon after a change.
    Repair,
    /// The leader, when nothing has changed for so long that every replica must have caught up.
    Quiet,
}

/// The bundle to store in the place of `present`, if that cannot stay.
pub(crate) fn revised(present: &Bundle, wanted: &Bundle, phase: Phase) -> Option<Bundle> {
    let has_all = present.includes(wanted);
    match phase {
        Phase::Quiet => (!has_all || !wanted.includes(present)).then(|| wanted.clone()),
        Phase::Init | Phase::Repair => (!has_all).then(|| wanted.and(present)),
    }
}
