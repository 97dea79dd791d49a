//! How the reconcile of an XR ends.

use std::time::Duration;

use crossplane_composition::resources::StatusReads;

use crate::status::Unsynced;

/// How a reconcile ended that did not fail as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Paused,
    /// Core has let go of the XR.
    Deleted,
    /// The XR's plan has been carried out as far as it can be for now.
    Reconciled {
        /// What is left undone, which the status says already.
        unsynced: Option<Unsynced>,
        /// The interval that the XR's annotation asks for.
        poll_interval: Option<Duration>,
        /// How long the functions' answers hold.
        ttl: Option<Duration>,
        /// When the brake has to be asked again.
        brake_due: Option<Duration>,
        /// What the outcome depends on in the resources' statuses, unless that may be anything.
        status_reads: Option<StatusReads>,
    },
}
