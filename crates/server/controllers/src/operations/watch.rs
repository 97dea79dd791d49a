//! The controller of WatchOperations.
//!
//! The controller compares the watched objects with its ledger, and does not count on seeing each event. So a
//! change that came while nobody led is found like any other.

mod watched;

use std::collections::HashMap;
use std::sync::Arc;

use crossplane_api::names::{finalizers, label_value};
use crossplane_api::ops::{Watch, WatchOperationSpec};
use crossplane_object::{Unstructured, status};
use crossplane_operations::watch;
use crossplane_operations::watch::Ledger;
use crossplane_reconcile::{
    CoreCaches, add_finalizer, all_to_json, honour_pause, remove_finalizer, set_condition,
};
use crossplane_runtime::{
    Cache, During, Error, Failure, Health, Key, Next, ReconcileContext, Reconciler, Selection,
    Subject, describe,
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use self::watched::{DeletionTracker, Watched};
use super::parent::{CREATE, OperationsByParent, create};

const ESTABLISH: &str = "EstablishWatched";
const TERMINATE: &str = "TerminateWatched";

/// Why the objects that `spec.watch` names cannot be watched.
#[derive(Debug, thiserror::Error)]
enum WatchError {
    #[error(transparent)]
    Discovery(#[from] Error),
    #[error("cannot watch the kind {kind}: {why}")]
    Refused { kind: String, why: String },
}

pub struct WatchOperationReconciler {
    pub caches: CoreCaches,
    pub operations: OperationsByParent,
    pub pages: Cache,
    pub namespace: String,
    /// By WatchOperation.
    pub trackers: Mutex<HashMap<Key, Arc<DeletionTracker>>>,
}

impl Reconciler for WatchOperationReconciler {
    const BYPASS_CIRCUIT_BREAKER: bool = true;

    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        if subject.object().is_deleting() {
            remove_finalizer(ctx, subject, finalizers::WATCH_OPERATION)
                .await
                .during(TERMINATE)?;
            return Ok(Next::OnChange);
        }
        if honour_pause(ctx, subject) {
            self.forget(&Key::of(subject.object()));
            set_condition(subject, watch::paused());
            return Ok(Next::OnChange);
        }
        add_finalizer(ctx, subject, finalizers::WATCH_OPERATION)
            .await
            .during(ESTABLISH)?;
        let parent = subject.object().clone();
        let spec = WatchOperationSpec::deserialize(&parent["spec"]).during(ESTABLISH)?;

        let watched = match self.establish(ctx, Key::of(&parent), &spec.watch).await {
            Ok(Some(watched)) => watched,
            Ok(None) => return Ok(Next::OnChange),
            Err(error) => {
                let message = describe(&error);
                set_condition(subject, watch::failed(&message));
                return Err(Failure::because(ESTABLISH, message));
            }
        };
        set_condition(subject, status::synced());
        set_condition(subject, watch::active());
        subject
            .status
            .put_unless_empty(&["watchingResources"], watched.count());

        let children = self.operations.cached(ctx, subject).await?;
        children.record(&mut subject.status);
        let label = label_value(parent.name());
        let pages = all_to_json(ctx.list_indexed(&self.pages, &label).await).during(CREATE)?;
        let ledger = Ledger::new(&parent, pages);
        let has_room = watch::room(spec.runs.concurrency_policy, &children) > 0;
        if has_room && !watched.suspects(&ledger).is_empty() {
            self.catch_up(ctx, subject, &spec, &watched).await?;
        }
        let is_needed =
            |child: &Value| ledger.is_behind(child, |namespace, name| watched.has(namespace, name));
        self.operations
            .prune(ctx, subject, &spec.runs, &children, is_needed)
            .await?;
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, status::unsynced(message));
    }

    fn forget(&self, key: &Key) {
        self.trackers.lock().remove(key);
    }
}

impl WatchOperationReconciler {
    /// Follows the watched objects. `None` until they have been listed.
    async fn establish(
        &self,
        ctx: &ReconcileContext,
        parent: Key,
        watch: &Watch,
    ) -> Result<Option<Watched>, WatchError> {
        let cache = self.caches.any(&watch.api_version, &watch.kind).await?;
        let labels = watch.match_labels.clone();
        let selection = Selection::new(cache.kind(), watch.namespace.as_deref(), labels);
        ctx.follow_selected(&cache, &selection);
        if let Health::Refused(why) = ctx.health(&cache) {
            let kind = watch.kind.clone();
            return Err(WatchError::Refused { kind, why });
        }
        let mut trackers = self.trackers.lock();
        let tracker = (trackers.remove(&parent))
            .filter(|it| it.is_for(&cache, &selection))
            .unwrap_or_else(|| DeletionTracker::new(cache, selection, &self.namespace));
        trackers.insert(parent, Arc::clone(&tracker));
        Ok(tracker.snapshot())
    }

    /// Starts Operations for what the API server shows to have changed, and then records that.
    async fn catch_up(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        WatchOperationSpec { runs, .. }: &WatchOperationSpec,
        watched: &Watched,
    ) -> Result<(), Failure> {
        let (children, confirmed) = self.operations.live(ctx, subject).await?;
        let parent = subject.object();
        let label = label_value(parent.name());
        let pages = all_to_json(self.pages.list_indexed_live(&label).await).during(CREATE)?;
        let mut ledger = Ledger::new(parent, pages);
        let room = watch::room(runs.concurrency_policy, &children);
        let (changes, settled) = watched.changes(&mut ledger, room).await.during(CREATE)?;

        for child in watch::to_start(parent, runs.concurrency_policy, &children, &changes) {
            self.operations
                .start(ctx, &confirmed, runs, &children, &child)
                .await?;
        }
        for change in &changes {
            ledger.record(change);
        }
        for (stored, page) in ledger.edits(parent, &self.namespace) {
            match stored {
                Some(stored) => {
                    _ = ctx
                        .writer()
                        .replace(&self.pages, stored, &page)
                        .await
                        .during(CREATE)?;
                }
                None => create(ctx, &self.pages, &page).await?,
            }
        }
        watched.dismiss(&settled);
        subject.feeds_back();
        Ok(())
    }
}
