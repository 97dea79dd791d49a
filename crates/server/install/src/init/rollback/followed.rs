//! Which changes wake the rollback guard.

use std::sync::Arc;

use crossplane_runtime::{Cache, Notice, Subscription};
use tokio::sync::Notify;

/// The caches that a reconcile has read. A change in any of them triggers the next reconcile.
#[derive(Default)]
pub(super) struct Followed {
    pub changed: Arc<Notify>,
    pub caches: Vec<(Cache, Subscription)>,
}

impl Followed {
    /// Follows one cluster-scoped object of a cache, or all.
    pub fn follow(&mut self, cache: &Cache, only: Option<&'static str>) {
        let changed = Arc::clone(&self.changed);
        let subscription = cache.subscribe(move |notice| match (notice, only) {
            (Notice::Changed(change), Some(name)) if change.key().name() != name => {}
            _ => changed.notify_one(),
        });
        self.caches.push((cache.clone(), subscription));
    }
}
