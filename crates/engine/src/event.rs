//! What a reconcile tells its caller on the way.

use std::sync::Arc;

use crossplane_composition::pipeline::Note;
use crossplane_composition::removal::Reason;
use crossplane_composition::secret::Details;
use crossplane_object::Reference;
use serde_json::Value;

use crate::applied::Applied;
use crate::error::StoreError;
use crate::plan::Plan;
use crate::select::Choice;

/// Something that has happened. The controller makes Kubernetes events, logs and metrics of these,
/// and a preview makes its findings and its trace.
/// It is not `Debug`, since connection details are secret.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// Something was done.
    Normal {
        reason: &'static str,
        message: &'a str,
    },
    /// Something needs attention, though the reconcile goes on.
    Warning {
        reason: &'static str,
        message: &'a str,
    },
    /// A failure that must not stop the reconcile, and that is to be tried again later.
    Postponed {
        reason: &'static str,
        error: &'a StoreError,
    },
    /// A revision was chosen for an XR that had the `previous` one.
    Selected {
        choice: &'a Choice,
        previous: Option<&'a str>,
    },
    /// A function has told the user something.
    FunctionResult(&'a Note),
    /// A plan is about to be executed.
    Planned(&'a Arc<Plan>),
    /// Its creations and updates have been tried, for this XR.
    Applied { xr: &'a Value, applied: &'a Applied },
    /// One more resource has been created or deleted in its order.
    Progressed,
    /// The XR has these connection details, whether or not they get published.
    ConnectionDetails(&'a Details),
    /// An XR is about to lose its finalizer, and Kubernetes will delete these along with it.
    TearingDown(&'a [Reference]),
    /// Resources of an XR have been deleted, all for one reason.
    DeletedResources {
        xr: &'a Value,
        resources: &'a [Reference],
        reason: &'a Reason,
    },
    /// A connection Secret or a claim's XR has been deleted.
    Deleted {
        owner: &'a Value,
        object: &'a Reference,
        reason: &'static str,
        cause: &'static str,
    },
}

/// Hears of what happens in a reconcile, as it happens.
pub trait Observer: Sync {
    fn observe(&self, event: Event<'_>);
}
