//! The controllers of the three kinds of Usage.

mod attempts;
mod establish;
mod release;
mod replay;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use crossplane_api::condition::types;
use crossplane_object::{Unstructured, status};
use crossplane_reconcile::{controller, set_condition};
use crossplane_runtime::{
    Cache, Error, Failure, Key, Next, Object, ReconcileContext, Reconciler, Running, Scope,
    Subject, View,
};
use crossplane_webhooks::protection::Usages;
use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard};

use self::attempts::Attempts;
use crate::context::Context;

const RESOLVE: &str = "ResolveSelectors";
const GET_USED: &str = "GetUsedResource";
const GET_USER: &str = "GetUsingResource";

/// What the Usage controllers need of a replica.
#[derive(Clone)]
pub struct Protection {
    usages: Usages,
    attempts: Attempts,
}

impl Protection {
    /// Starts to watch Usages, and the refused deletions that replicas record in `namespace`.
    pub fn new(caches: &crossplane_runtime::Caches, namespace: String) -> Self {
        Self {
            usages: Usages::watch(caches),
            attempts: Attempts::watch(caches, namespace),
        }
    }

    pub(crate) fn start(&self, context: &Arc<Context>) -> Vec<Running> {
        let reconciler = Protector {
            context: Arc::clone(context),
            protection: self.clone(),
            locks: Arc::default(),
        };
        let start = |cache: &Cache| {
            let name = format!("usage/{}.{}", cache.kind().name(), cache.kind().group());
            let spec = controller(&name.to_lowercase(), cache);
            context.driver.start(spec, reconciler.clone())
        };
        let kinds = self.usages.caches().iter().map(start);
        kinds.chain([attempts::start(&reconciler)]).collect()
    }
}

#[derive(Clone)]
struct Protector {
    context: Arc<Context>,
    protection: Protection,
    locks: Arc<Locks>,
}

/// Makes the Usages of one object take turns. Otherwise one could report that it protects the object
/// while another is deleting it, and two that go together would each leave the label to the other.
#[derive(Default)]
struct Locks {
    hasher: RandomState,
    stripes: [Mutex<()>; 32],
}

impl Locks {
    async fn of(&self, name: &str) -> MutexGuard<'_, ()> {
        let [stripe, ..] = self.hasher.hash_one(name).to_le_bytes();
        self.stripes[usize::from(stripe) % self.stripes.len()]
            .lock()
            .await
    }
}

impl Reconciler for Protector {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        if subject.object().is_deleting() {
            self.release(ctx, subject).await?;
        } else {
            self.establish(ctx, subject).await?;
        }
        // Upstream's Usages have no `Synced`, so it is there only once there has been a failure.
        if status::find(&subject.status, types::SYNCED).is_some() {
            set_condition(subject, status::synced());
        }
        // With no right to watch the objects' kinds, this is all that notices a change.
        Ok(Next::After(self.context.settings.poll_interval))
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, status::unsynced(message));
    }
}

impl Protector {
    /// `None` if no object can have this name. It may live on in another version than `api_version`.
    async fn locate(
        &self,
        (api_version, kind): (&str, &str),
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<(Cache, Key)>, Error> {
        let caches = &self.context.caches;
        let cache = caches.surviving(api_version, kind, View::OnDemand).await?;
        Ok(cache.and_then(|cache| {
            let key = key_in(&cache, namespace, name);
            cache.kind().can_have(&key).then_some((cache, key))
        }))
    }
}

fn key_in(cache: &Cache, namespace: Option<&str>, name: &str) -> Key {
    let is_namespaced = cache.kind().scope() == Scope::Namespaced;
    Key::new(namespace.filter(|_| is_namespaced), name)
}

/// The tree of an object that may be absent. Only its metadata matters, so any depth will do.
fn outline(object: Result<Option<Arc<Object>>, Error>) -> Result<Option<Value>, Error> {
    object?.map(|object| object.truncated()).transpose()
}
