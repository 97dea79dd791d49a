//! The engine's reads, from caches and from the API server.

use std::sync::{Arc, OnceLock};

use crossplane_api::names::label_value;
use crossplane_engine::{
    Freshness, Query, Reader, Role, ServedKind, Shared, StoreError, Verb, Write,
};
use crossplane_object::{Reference, Unstructured};
use crossplane_reconcile::COMPOSED;
use crossplane_rollout::{Gate, gate, key_of};
use crossplane_runtime::{Cache, Error, Key, Object, ReconcileContext, Scope, Topics};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::errors::ForEngine;
use super::trees::Trees;
use crate::context::Context;

/// The engine's store for one reconcile.
pub struct LiveStore<'a> {
    pub(super) ctx: &'a ReconcileContext,
    pub(super) context: &'a Context,
    /// The name of the subject's XRD.
    pub(super) xrd: &'a Key,
    is_subject_deleting: bool,
    /// The cache of the XRD's XRs, once the XRD has been read.
    pub(super) composites: OnceLock<Cache>,
    /// The caches of the composed kinds that have been looked up.
    composed: Mutex<Vec<Cache>>,
    pub(super) trees: Trees,
}

/// One version of a Composition, a revision or a rollout in a cache.
#[derive(Clone)]
pub struct Cached(Arc<Object>);

impl Shared for Cached {
    fn decode<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Result<Arc<T>, StoreError> {
        self.0.shared(Object::decode).for_engine()
    }
}

impl<'a> LiveStore<'a> {
    pub fn new(
        ctx: &'a ReconcileContext,
        context: &'a Context,
        xrd: &'a Key,
        is_subject_deleting: bool,
    ) -> Self {
        Self {
            ctx,
            context,
            xrd,
            is_subject_deleting,
            composites: OnceLock::new(),
            composed: Mutex::default(),
            trees: Trees::default(),
        }
    }

    /// The cache for an object, if no look-up is needed to find it.
    fn known_cache(&self, role: Role, api_version: &str, kind: &str) -> Option<Cache> {
        let serves =
            |it: &&Cache| it.kind().name() == kind && it.kind().api_version() == api_version;
        match role {
            Role::Composed => self.composed.lock().iter().find(serves).cloned(),
            Role::ConnectionSecret => Some(self.context.caches.secrets.clone()),
            Role::Composite => self.composites.get().filter(serves).cloned(),
        }
    }

    pub(super) async fn cache(
        &self,
        role: Role,
        api_version: &str,
        kind: &str,
    ) -> Result<Cache, Error> {
        let caches = &self.context.caches;
        match self.known_cache(role, api_version, kind) {
            Some(cache) => Ok(cache),
            None if role == Role::Composed => {
                Ok(self.remember(Box::pin(caches.composed(api_version, kind)).await?))
            }
            None => Box::pin(caches.all_of(api_version, kind)).await,
        }
    }

    fn remember(&self, cache: Cache) -> Cache {
        self.composed.lock().push(cache.clone());
        cache
    }

    pub(super) fn to_json(&self, role: Role, object: &Arc<Object>) -> Result<Arc<Value>, Error> {
        match role {
            Role::Composed => self.trees.get(self.ctx, Arc::clone(object)),
            // An XR that is nested too deeply to read must not keep its claim from deleting it.
            Role::Composite if self.is_subject_deleting => object.truncated().map(Arc::new),
            Role::Composite | Role::ConnectionSecret => object.value().map(Arc::new),
        }
    }
}

fn served(cache: &Cache) -> ServedKind {
    ServedKind {
        api_version: cache.kind().api_version().to_owned(),
        is_namespaced: Some(cache.kind().scope() == Scope::Namespaced),
    }
}

async fn read(
    cache: &Cache,
    key: &Key,
    freshness: Freshness,
) -> Result<Option<Arc<Object>>, Error> {
    match freshness {
        Freshness::Cached => cache.read(key).await,
        Freshness::ConfirmingAbsence => cache.get_confirming_absence(key).await,
        Freshness::Live => cache.read_live(key).await,
    }
}

fn rollout_news(before: Option<&Object>, after: Option<&Object>) -> Vec<String> {
    let gate = |it: Option<&Object>| it?.shared(Object::decode::<Gate>).ok();
    gate::news(gate(before).as_deref(), gate(after).as_deref())
}

impl Reader for LiveStore<'_> {
    type Shared = Cached;

    async fn query(
        &self,
        query: Query<'_>,
        freshness: Freshness,
    ) -> Result<Vec<Cached>, StoreError> {
        let (ctx, caches) = (self.ctx, &self.context.caches);
        let one = async |cache, name| {
            let key = Key::cluster(name);
            ctx.follow(cache, &key);
            read(cache, &key, freshness).await.map(Vec::from_iter)
        };
        let found = match query {
            Query::Compositions => ctx.list(&caches.compositions).await,
            Query::Composition(name) => one(&caches.compositions, name).await,
            Query::Revision(name) => one(&caches.revisions, name).await,
            // A live read always comes after a cached one, which has followed the revisions.
            Query::RevisionsOf(name) if freshness == Freshness::Live => {
                caches.revisions.list_indexed_live(&label_value(name)).await
            }
            Query::RevisionsOf(name) => {
                ctx.list_indexed(&caches.revisions, &label_value(name))
                    .await
            }
            Query::RolloutsOf(name) if freshness == Freshness::Live => {
                caches.rollouts.list_indexed_live(name).await
            }
            Query::RolloutsOf(name) => {
                let xr = key_of(ctx.key().namespace(), ctx.key().name());
                for topic in gate::topics(name, &xr) {
                    ctx.follow_topic(&caches.rollouts, Topics(rollout_news), topic);
                }
                caches.rollouts.list_indexed(name).await
            }
        };
        Ok(found.for_engine()?.into_iter().map(Cached).collect())
    }

    async fn kind(&self, api_version: &str, kind: &str) -> Result<ServedKind, StoreError> {
        Ok(served(
            &self
                .cache(Role::Composed, api_version, kind)
                .await
                .for_engine()?,
        ))
    }

    async fn recorded_kind(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<ServedKind>, StoreError> {
        if let Some(cache) = self.known_cache(Role::Composed, api_version, kind) {
            return Ok(Some(served(&cache)));
        }
        let found = Box::pin(self.context.caches.recorded(api_version, kind, COMPOSED)).await;
        Ok(found
            .for_engine()?
            .map(|cache| served(&self.remember(cache))))
    }

    async fn get(
        &self,
        role: Role,
        reference: &Reference,
        freshness: Freshness,
    ) -> Result<Option<Arc<Value>>, StoreError> {
        let cache = self
            .cache(role, &reference.api_version, &reference.kind)
            .await
            .for_engine()?;
        let key = Key::new(Some(&reference.namespace), &reference.name);
        // A tenant writes these names. A composed resource's bad name is an error of its Composition.
        if role != Role::Composed && !cache.kind().can_have(&key) {
            return Ok(None);
        }
        if role != Role::Composed {
            self.ctx.follow(&cache, &key);
        } else if self.context.settings.realtime_compositions {
            self.ctx.follow_part(&cache, &key);
        }
        let found = read(&cache, &key, freshness).await.for_engine()?;
        found
            .map(|it| self.to_json(role, &it))
            .transpose()
            .for_engine()
    }

    fn would_change(&self, write: Write<'_>) -> bool {
        let Some(live) = write.live else {
            return true;
        };
        let (cache, writer) = (
            self.known_cache(write.role, live.api_version(), live.kind()),
            self.ctx.writer(),
        );
        cache.is_none_or(|cache| match write.verb {
            Verb::Merge => writer.would_merge(&cache, live, write.body),
            Verb::Replace => live != write.body,
            Verb::Apply(manager) => writer.would_apply(&cache, live, manager, write.body),
        })
    }
}
