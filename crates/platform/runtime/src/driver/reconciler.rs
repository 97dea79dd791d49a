//! What a controller implements.

use std::time::Duration;

use super::context::ReconcileContext;
use super::failure::Failure;
use super::subject::Subject;
use crate::Key;

/// Brings the objects of one kind to their desired state, one at a time.
pub trait Reconciler: Send + Sync + 'static {
    /// Set for kinds whose objects are meant to write again and again, and must not be slowed for it.
    const BYPASS_CIRCUIT_BREAKER: bool = false;

    /// The label that names the namespace for which a cluster-scoped object works. The queue then
    /// treats the object as if it were in that namespace.
    const TENANT_LABEL: Option<&str> = None;

    /// Reconciles one object. The future may be dropped at any `await`.
    fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> impl Future<Output = Result<Next, Failure>> + Send;

    /// Puts the message of a failure into the subject's status.
    fn report_failure(&self, subject: &mut Subject, message: &str);

    /// Lets go of whatever is kept for an object that no longer exists.
    fn forget(&self, _key: &Key) {}
}

/// When to reconcile again after a success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// When the object or anything that was read changes, or at the next resync.
    OnChange,
    /// On a change, or after about this long.
    After(Duration),
    /// On a change, or when exactly this long has passed.
    Punctually(Duration),
}

impl Next {
    pub(super) fn within(self, limit: Option<Duration>) -> Self {
        match (self, limit) {
            (_, None) => self,
            (Self::After(pause) | Self::Punctually(pause), Some(limit)) if pause <= limit => self,
            (_, Some(limit)) => Self::After(limit),
        }
    }
}
