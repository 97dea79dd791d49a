//! The controllers of the three kinds of Usage.

mod attempts;
mod release;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use crossplane_api::condition::types;
use crossplane_cluster::{
    Cache, During, Error, Failure, Key, Next, Pass, Reconciler, Running, Scope, Subject,
};
use crossplane_composition::object::Unstructured;
use crossplane_composition::status;
use crossplane_composition::usage::{End, Usage, marked};
use crossplane_protection::Usages;
use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard};

use self::attempts::Attempts;
use crate::context::{Context, controller, report, require};

const RESOLVE: &str = "ResolveSelectors";
const GET_USED: &str = "GetUsedResource";
const GET_USER: &str = "GetUsingResource";
const SAVE: &str = "AddFinalizer";
const MARK: &str = "AddInUseLabel";

/// What the Usage controllers need of a replica.
#[derive(Clone)]
pub struct Protection {
    usages: Usages,
    attempts: Attempts,
}

impl Protection {
    /// Starts to watch Usages, and the refused deletions that replicas record in `namespace`.
    pub fn new(caches: &crossplane_cluster::Caches, namespace: String) -> Self {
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
        kinds.chain([self.attempts.start(context)]).collect()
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
    async fn of(&self, used: &End) -> MutexGuard<'_, ()> {
        let [stripe, ..] = self.hasher.hash_one(&used.name).to_le_bytes();
        self.stripes[usize::from(stripe) % self.stripes.len()]
            .lock()
            .await
    }
}

impl Reconciler for Protector {
    async fn reconcile(&self, pass: &Pass, subject: &mut Subject) -> Result<Next, Failure> {
        if subject.object().is_deleting() {
            self.release(pass, subject).await?;
        } else {
            self.establish(pass, subject).await?;
        }
        // Upstream's Usages have no `Synced`, so it is there only once there has been a failure.
        if status::find(&subject.status, types::SYNCED).is_some() {
            report(subject, status::synced());
        }
        // With no right to watch the objects' kinds, this is all that notices a change.
        Ok(Next::After(self.context.settings.poll_interval))
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        report(subject, status::unsynced(message));
    }
}

impl Protector {
    /// The object is protected as soon as it is known, whatever is wrong with its user.
    async fn establish(&self, pass: &Pass, subject: &mut Subject) -> Result<(), Failure> {
        let mut edited = subject.object().clone();
        let mut usage = Usage::read(&edited).during(RESOLVE)?;
        self.resolve(&mut edited, &mut usage.of).await?;
        let user = self.user(pass, &mut edited, usage.by.as_mut()).await;
        let edited = usage.in_force(&edited, user.as_ref().ok().and_then(Option::as_ref));
        subject.save(pass, &edited).await.during(SAVE)?;
        self.mark(pass, subject, &usage.of).await?;
        user?;
        report(subject, status::available());
        Ok(())
    }

    /// Puts the name that an end's selector finds into `usage` and `end`, unless they have one.
    async fn resolve(&self, usage: &mut Value, end: &mut End) -> Result<(), Failure> {
        if end.name.is_some() {
            return Ok(());
        }
        let caches = &self.context.caches;
        let cache = caches
            .any(&end.api_version, &end.kind)
            .await
            .during(RESOLVE)?;
        let labels: Vec<_> = (end.selector.iter().flat_map(|it| &it.match_labels))
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .collect();
        let labelled = caches.reader().list_labelled(cache.kind(), labels).await;
        *usage = end
            .resolved(usage, &labelled.during(RESOLVE)?)
            .ok_or_else(|| {
                Failure::because(
                    RESOLVE,
                    format!(
                        "no {} matches spec.{}.resourceSelector",
                        end.kind, end.field
                    ),
                )
            })?;
        let name = usage.text(&["spec", end.field, "resourceRef", "name"]);
        end.name = name.map(str::to_owned);
        Ok(())
    }

    async fn user(
        &self,
        pass: &Pass,
        usage: &mut Value,
        by: Option<&mut End>,
    ) -> Result<Option<Value>, Failure> {
        let Some(by) = by else { return Ok(None) };
        self.resolve(usage, by).await?;
        let (cache, key) = self.locate(by).await.during(GET_USER)?;
        require(pass, &cache, &key, GET_USER).await.map(Some)
    }

    async fn mark(&self, pass: &Pass, subject: &Subject, of: &End) -> Result<(), Failure> {
        let _turn = self.locks.of(of).await;
        let generation = subject.object().generation();
        let ready = status::find(&subject.status, types::READY);
        let is_new = ready.is_none_or(|ready| ready.observed_generation != generation);
        let (cache, key) = self.locate(of).await.during(GET_USED)?;
        if is_new {
            // A late cache could show a label that has gone, and `Ready` would then be a lie.
            cache.read_live(&key).await.during(GET_USED)?;
        }
        let used = require(pass, &cache, &key, GET_USED).await?;
        if is_out_of_reach(of, &cache) {
            if is_new {
                pass.warn(
                    MARK,
                    format!(
                        "{} is not namespaced, so only a ClusterUsage can protect it",
                        of.kind
                    ),
                );
            }
            return Ok(());
        }
        let marked = marked(&used, true);
        if marked != used {
            // A Usage that has gone by now would leave the label behind for ever.
            subject.confirm(pass).await.during(MARK)?;
            pass.writer()
                .replace(&cache, used, &marked)
                .await
                .during(MARK)?;
        }
        Ok(())
    }

    async fn locate(&self, end: &End) -> Result<(Cache, Key), Error> {
        let cache = self.context.caches.any(&end.api_version, &end.kind).await?;
        let key = key_of(end, &cache);
        Ok((cache, key))
    }
}

fn key_of(end: &End, cache: &Cache) -> Key {
    let is_namespaced = cache.kind().scope() == Scope::Namespaced;
    let namespace = end.namespace.as_deref().filter(|_| is_namespaced);
    Key::new(namespace, end.name.as_deref().unwrap_or_default())
}

/// Whoever may write to one namespace must not be able to hold, or delete, what belongs to all.
fn is_out_of_reach(of: &End, cache: &Cache) -> bool {
    of.namespace.is_some() && cache.kind().scope() == Scope::Cluster
}
