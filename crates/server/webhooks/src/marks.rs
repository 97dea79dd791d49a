//! Finds the objects marked `prevent-destroy` that would go with a namespace.
//!
//! XRs and claims report the marked objects below them, so only those kinds are watched.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crossplane_admission::prevent_destroy::Hold;
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_object::Unstructured;
use crossplane_reconcile::kind_served;
use crossplane_runtime::{
    Abridge, Cache, Caches, Error, Health, Kind, Object, Scope, Subscription, View,
};
use crossplane_schema::definition::Api;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::sleep;

/// A burst of changes gets one look at the XRDs.
const PAUSE: Duration = Duration::from_secs(1);
const LISTS_AT_ONCE: usize = 8;

/// The watches of all XRs and claims.
pub struct Marks {
    caches: Caches,
    view: View,
    xrds: Cache,
    instances: Mutex<(Vec<Cache>, Vec<Subscription>)>,
    changed: Arc<Notify>,
    _subscription: Subscription,
}

/// The namespaces that a marked object would go with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MarkedNamespaces {
    pub names: BTreeSet<String>,
    /// False while some kind is still being listed, so that there may be more.
    pub is_complete: bool,
}

impl Marks {
    /// Shares the watches that a replica with controllers has anyway.
    pub fn whole(caches: &Caches) -> Self {
        Self::new(caches, View::Whole)
    }

    /// Keeps less of each object, for a replica that has no other use for them.
    pub fn abridged(caches: &Caches) -> Self {
        let abridge = |instance: &mut Value| {
            instance.unset(&["spec"]);
            instance.unset(&["metadata", "managedFields"]);
            instance.unset(&["status", "conditions"]);
        };
        Self::new(caches, View::Abridged(Abridge(abridge)))
    }

    fn new(caches: &Caches, view: View) -> Self {
        let xrds = caches.watch(&Kind::cluster::<Xrd>(), View::Whole);
        let changed = Arc::default();
        Self {
            _subscription: notifying(&xrds, &changed),
            caches: caches.clone(),
            view,
            xrds,
            instances: Mutex::default(),
            changed,
        }
    }

    /// Opens and ends watches as XRDs come and go. Never returns.
    pub async fn keep_warm(self: Arc<Self>) {
        loop {
            self.instances();
            sleep(PAUSE).await;
            self.changed().await;
        }
    }

    /// Waits until [`Self::namespaces`] may have changed. Only one task may wait.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// What the caches know.
    pub fn namespaces(&self) -> MarkedNamespaces {
        let has_xrds = self.xrds.has_listed();
        let instances = self.instances();
        // A kind that cannot be watched must not keep a namespace registered for ever.
        let is_settled = |it: &Cache| it.has_listed() || matches!(it.health(), Health::Refused(_));
        let is_complete = has_xrds && instances.iter().all(is_settled);
        let holds = instances.iter().flat_map(|it| holds_of(&it.held()));
        MarkedNamespaces {
            names: holds.map(|it| it.namespace).collect(),
            is_complete,
        }
    }

    /// The holds on a namespace. Finding none is an error if some kind could not be read.
    pub(crate) async fn holding(&self, namespace: &str) -> Result<Vec<Hold>, Error> {
        let mut instances = self.instances();
        if !self.xrds.has_listed() {
            instances = self.caches_of(&self.xrds.list_live().await?);
        }
        let reads = instances
            .into_iter()
            .map(|cache| self.read(cache, namespace));
        let mut reads = stream::iter(reads.collect::<Vec<_>>()).buffered(LISTS_AT_ONCE);
        let mut outcome = Ok(Vec::new());
        while let Some(read) = reads.next().await {
            match read {
                Ok(holds) if !holds.is_empty() => return Ok(holds),
                Err(error) if !error.has_code(404) => outcome = Err(error),
                _ => {}
            }
        }
        outcome
    }

    /// A cache is enough to refuse. A kind with objects in the namespace is also read live, since a
    /// cache may not have seen a mark that was set a moment ago.
    async fn read(&self, cache: Cache, namespace: &str) -> Result<Vec<Hold>, Error> {
        let is_namespaced = cache.kind().scope() == Scope::Namespaced;
        let objects = if is_namespaced {
            let mut held = cache.held();
            held.retain(|it| it.key().namespace() == Some(namespace));
            held
        } else {
            cache.list().await?
        };
        let mut holds = holds_of(&objects);
        holds.retain(|it| it.namespace == namespace);
        let is_watched = cache.has_listed() && cache.health() == Health::Watching;
        if is_namespaced && holds.is_empty() && !(is_watched && objects.is_empty()) {
            let kind = cache.kind().clone().within(namespace);
            let live: Vec<Value> = self.caches.reader().list(&kind, "").await?;
            holds.extend(live.iter().flat_map(Hold::all_of));
        }
        Ok(holds)
    }

    /// The caches of the kinds that are served now. They stay open until the next call.
    fn instances(&self) -> Vec<Cache> {
        let mut open = self.instances.lock();
        let wanted = self.caches_of(&self.xrds.held());
        if open.0 != wanted {
            let subscriptions = wanted.iter().map(|it| notifying(it, &self.changed));
            *open = (wanted.clone(), subscriptions.collect());
        }
        wanted
    }

    fn caches_of(&self, xrds: &[Arc<Object>]) -> Vec<Cache> {
        let served = |xrd: &Object| {
            let xrd = xrd.value()?;
            let both = [Api::Composite, Api::Claim].map(|api| api.reported(&xrd));
            Ok::<_, Error>(both.iter().flatten().map(kind_served).collect::<Vec<_>>())
        };
        let mut xrds = xrds.to_vec();
        xrds.sort_unstable_by(|a, b| a.key().name().cmp(b.key().name()));
        let kinds: Vec<_> = xrds.iter().flat_map(|it| it.shared(served)).collect();
        let kinds = kinds.iter().flat_map(|it| it.iter());
        kinds.map(|it| self.caches.watch(it, self.view)).collect()
    }
}

fn notifying(cache: &Cache, changed: &Arc<Notify>) -> Subscription {
    let changed = Arc::clone(changed);
    cache.subscribe(move |_| changed.notify_one())
}

/// Each version of an object is parsed once.
fn holds_of(instances: &[Arc<Object>]) -> Vec<Hold> {
    let read = |instance: &Object| instance.truncated().map(|it| Hold::all_of(&it));
    let each = instances.iter().flat_map(|it| it.shared(read));
    each.flat_map(Arc::unwrap_or_clone).collect()
}
