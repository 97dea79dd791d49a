//! The engine's writes, through the term's fence, and the reads that only a whole reconcile needs.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_composition::claim;
use crossplane_composition::lifecycle::stamp_for_first_half;
use crossplane_composition::state::State;
use crossplane_engine::{
    Ancestor, Definition, Deletion, Freshness, Role, Sibling, Store, StoreError, Verb, Write,
    reasons,
};
use crossplane_object::{Reference, Unstructured, group_of};
use crossplane_reconcile::{CoreCaches, to_json};
use crossplane_runtime::{Cache, Confirmed, Error, Key, Object, Propagation, Scope, Selection};
use crossplane_schema::definition::{Api, Served};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::errors::ForEngine;
use super::reader::LiveStore;
use super::subject::LiveSubject;

impl<'a> Store for LiveStore<'a> {
    type Subject = LiveSubject<'a>;
    type Confirmed = Confirmed;
    const HAS_CACHES: bool = true;

    async fn definition(&self, subject: &Value) -> Result<Definition, StoreError> {
        let caches = &self.context.caches;
        let (object, xrd) = caches
            .xrd(self.ctx, self.xrd, reasons::SELECT)
            .await
            .for_engine()?;
        let kinds = object.shared(Kinds::of).for_engine()?;
        // Only a claim's reconcile reads XRs.
        if let Some(served) = kinds
            .composite
            .as_ref()
            .filter(|it| it.kind != subject.kind())
        {
            self.composites.get_or_init(|| caches.instances(served));
        }
        Ok(Definition {
            xrd,
            composite_type: kinds.composite.as_ref().map(Served::type_reference),
        })
    }

    async fn crd(&self, name: &str) -> Result<Option<Arc<Value>>, StoreError> {
        let (crds, key) = (&self.context.caches.crds, Key::cluster(name));
        let crd = to_json(self.ctx.get_confirming_absence(crds, &key).await);
        Ok(crd.for_engine()?.map(Arc::new))
    }

    async fn ancestor(&self, api: Api, at: &Reference) -> Result<Ancestor, StoreError> {
        let Some(cache) = instances(&self.context.caches, api, at) else {
            return Ok(Ancestor::Unknown);
        };
        let is_namespaced = cache.kind().scope() == Scope::Namespaced;
        let key = Key::new(is_namespaced.then_some(at.namespace.as_str()), &at.name);
        let found = match api {
            _ if !cache.kind().can_have(&key) => Ok(None),
            Api::Composite => cache.get_confirming_absence(&key).await,
            // Nothing follows from the absence of a claim.
            Api::Claim => cache.read(&key).await,
        };
        match found.for_engine()? {
            Some(object) => object
                .shared(Object::decode)
                .map(Ancestor::Found)
                .for_engine(),
            None => Ok(Ancestor::Missing),
        }
    }

    async fn labelled_for(
        &self,
        claim: &Value,
        r#type: &TypeReference,
        freshness: Freshness,
    ) -> Result<Vec<Arc<Value>>, StoreError> {
        let cache = self
            .cache(Role::Composite, &r#type.api_version, &r#type.kind)
            .await
            .for_engine()?;
        let selection = Selection::new(cache.kind(), None, claim::marks(claim).into());
        let found = match freshness {
            Freshness::Cached | Freshness::ConfirmingAbsence => {
                cache.list_selected(&selection).await
            }
            Freshness::Live => cache.list_selected_live(&selection).await,
        };
        let followed = |xr: &Arc<Object>| {
            self.ctx.follow(&cache, xr.key());
            self.to_json(Role::Composite, xr).for_engine()
        };
        found.for_engine()?.iter().map(followed).collect()
    }

    async fn survey(&self, composition: &str) -> Result<Vec<Sibling>, StoreError> {
        let mut siblings = Vec::new();
        for xr in self.ctx.own_cache().list().await.for_engine()? {
            let Ok(Outline { spec, status }) = xr.decode() else {
                continue;
            };
            let uses = |fields: &Value| fields["compositionRef"]["name"] == composition;
            if uses(&spec) || uses(&spec["crossplane"]) {
                let key = xr.key();
                self.ctx.requeue(key);
                siblings.push(Sibling {
                    key: [key.namespace().unwrap_or_default(), key.name()].map(str::to_owned),
                    removals: State::of(&status).removals,
                });
            }
        }
        Ok(siblings)
    }

    async fn write(&self, write: Write<'_>) -> Result<Option<Arc<Value>>, StoreError> {
        let Write {
            role,
            live,
            verb,
            body,
        } = write;
        let (object, writer) = (live.unwrap_or(body), self.ctx.writer());
        let cache = &self
            .cache(role, object.api_version(), object.kind())
            .await
            .for_engine()?;
        let stored = match (verb, live) {
            (Verb::Merge | Verb::Replace, None) => writer.create(cache, body).await.map(Some),
            (Verb::Merge, Some(live)) => writer.merge_if_changed(cache, live, body).await,
            (Verb::Replace, Some(live)) => writer.replace_if_changed(cache, live, body).await,
            (Verb::Apply(manager), None) => {
                writer.apply(cache, None, manager, body).await.map(Some)
            }
            (Verb::Apply(manager), Some(live)) => {
                let stamp = stamp_for_first_half(body, live);
                writer
                    .apply_in_halves(cache, live, manager, (body, stamp.as_ref()))
                    .await
            }
        };
        let stored = stored.for_engine()?.map(Arc::new);
        // The answer stands for the cache's copy of its version, which can only lack fields.
        if let Some(tree) = stored.as_ref().filter(|_| role == Role::Composed)
            && let Some(object) = cache.held_as(tree)
        {
            self.trees.keep(self.ctx, object, tree);
        }
        Ok(stored)
    }

    async fn save(&self, subject: &mut LiveSubject<'a>, edited: &Value) -> Result<(), StoreError> {
        subject.0.save(self.ctx, edited).await.for_engine()
    }

    async fn apply(
        &self,
        subject: &mut LiveSubject<'a>,
        manager: &str,
        fields: &Value,
    ) -> Result<(), StoreError> {
        subject
            .0
            .apply(self.ctx, manager, fields)
            .await
            .for_engine()
    }

    async fn apply_status(
        &self,
        subject: &mut LiveSubject<'a>,
        manager: &str,
        fields: &Map<String, Value>,
        others: &[&str],
    ) -> Result<(), StoreError> {
        subject
            .0
            .apply_status(self.ctx, manager, fields, others)
            .await
            .for_engine()
    }

    async fn write_status(
        &self,
        subject: &mut LiveSubject<'a>,
        status: &Value,
    ) -> Result<(), StoreError> {
        subject.0.save_status(self.ctx, status).await.for_engine()
    }

    async fn confirm(&self, subject: &LiveSubject<'a>) -> Result<Confirmed, StoreError> {
        subject.0.confirm(self.ctx).await.for_engine()
    }

    async fn delete(
        &self,
        confirmed: &Confirmed,
        deletion: Deletion<'_>,
    ) -> Result<(), StoreError> {
        let object = deletion.object();
        let cache = self
            .cache(deletion.role(), object.api_version(), object.kind())
            .await
            .for_engine()?;
        let propagation = match deletion.propagation() {
            crossplane_engine::Propagation::Background => Propagation::Background,
            crossplane_engine::Propagation::Foreground => Propagation::Foreground,
        };
        self.ctx
            .writer()
            .delete(confirmed, &cache, object, propagation)
            .await
            .for_engine()
    }
}

/// An XR without its metadata, which is most of it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    spec: Value,
    status: Value,
}

/// Kept with an XRD: the kinds that are reconciled for it.
struct Kinds {
    composite: Option<Served>,
    claim: Option<Served>,
}

impl Kinds {
    fn of(xrd: &Object) -> Result<Self, Error> {
        let xrd = xrd.value()?;
        Ok(Self {
            composite: Api::Composite.reported(&xrd),
            claim: Api::Claim.reported(&xrd),
        })
    }
}

/// The cache of a kind that an XRD defines. Any other kind that a tenant names is not watched for this.
fn instances(caches: &CoreCaches, api: Api, reference: &Reference) -> Option<Cache> {
    let group = group_of(&reference.api_version);
    let xrds = caches.xrds.held();
    let mut of_group = xrds.iter().filter(|it| it.key().name().ends_with(group));
    of_group.find_map(|xrd| {
        let kinds = xrd.shared(Kinds::of).ok()?;
        let served = match api {
            Api::Composite => kinds.composite.as_ref(),
            Api::Claim => kinds.claim.as_ref(),
        };
        let served = served.filter(|it| it.group == group && it.kind == reference.kind)?;
        Some(caches.instances(served))
    })
}
