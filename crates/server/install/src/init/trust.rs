//! Which authorities a bundle should hold.
//!
//! A replica sees a new certificate up to minutes after it is stored. So an authority joins a bundle
//! before anything that it signed is served, and leaves only when all has been calm for a while.

use crossplane_pki::Bundle;

/// Who is looking at the certificates and webhooks, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Turn {
    /// A replica that is about to start, perhaps beside others with other certificates.
    Init,
    /// The leader, soon after a change.
    Repair,
    /// The leader, when nothing has changed for so long that every replica must have caught up.
    Tidy,
}

/// The bundle to store in the place of `present`, if that cannot stay.
pub(crate) fn revised(present: &Bundle, wanted: &Bundle, turn: Turn) -> Option<Bundle> {
    let has_all = present.includes(wanted);
    match turn {
        Turn::Tidy => (!has_all || !wanted.includes(present)).then(|| wanted.clone()),
        Turn::Init | Turn::Repair => (!has_all).then(|| wanted.and(present)),
    }
}
