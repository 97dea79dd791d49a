//! The controllers of the three kinds of Usage.

mod attempts;
mod deletion;
mod establish;
mod locks;
mod reasons;
mod records;
mod release;
mod shared;

use std::sync::Arc;
use std::time::Duration;

use crossplane_api::condition::types;
use crossplane_object::{Unstructured, status};
use crossplane_reconcile::{controller, set_condition};
use crossplane_runtime::{Cache, Failure, Next, ReconcileContext, Reconciler, Running, Subject};
use crossplane_webhooks::protection::Usages;

use self::locks::Locks;
use self::records::AttemptRecords;
use self::shared::Shared;
use crate::context::Context;

/// What the Usage controllers need of a replica.
#[derive(Clone)]
pub struct Protection {
    usages: Usages,
    attempts: AttemptRecords,
}

impl Protection {
    /// Starts to watch Usages, and the refused deletions that replicas record in `namespace`.
    pub fn new(caches: &crossplane_runtime::Caches, namespace: String) -> Self {
        Self {
            usages: Usages::watch(caches),
            attempts: AttemptRecords::watch(caches, namespace),
        }
    }

    pub(crate) fn start(&self, context: &Arc<Context>) -> Vec<Running> {
        let shared = Arc::new(Shared {
            caches: context.caches.clone(),
            usages: self.usages.clone(),
            attempts: self.attempts.clone(),
            locks: Locks::default(),
        });
        let reconciler = UsageReconciler {
            shared: Arc::clone(&shared),
            poll_interval: context.settings.poll_interval,
        };
        let start = |cache: &Cache| {
            let name = format!("usage/{}.{}", cache.kind().name(), cache.kind().group());
            let spec = controller(&name.to_lowercase(), cache);
            context.driver.start(spec, reconciler.clone())
        };
        let kinds = self.usages.caches().iter().map(start);
        kinds
            .chain([attempts::start(&context.driver, shared)])
            .collect()
    }
}

#[derive(Clone)]
struct UsageReconciler {
    shared: Arc<Shared>,
    poll_interval: Duration,
}

impl Reconciler for UsageReconciler {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        if subject.object().is_deleting() {
            deletion::finalize(&self.shared, ctx, subject).await?;
        } else {
            self.shared.establish(ctx, subject).await?;
        }
        // Upstream's Usages have no `Synced`, so it is there only once there has been a failure.
        if status::find(&subject.status, types::SYNCED).is_some() {
            set_condition(subject, status::synced());
        }
        // With no right to watch the objects' kinds, this is all that notices a change.
        Ok(Next::After(self.poll_interval))
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, status::unsynced(message));
    }
}
