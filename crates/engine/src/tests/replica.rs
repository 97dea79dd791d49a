//! A store with caches that are late and requests that fail, in front of the store in memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_composition::claim;
use crossplane_composition::state::State;
use crossplane_object::{Reference, Unstructured};
use crossplane_schema::definition::Api;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::yield_now;
use crate::leader_state::key;
use crate::memory::{Catalogue, Empty, MemoryStore, MemorySubject, SharedObject};
use crate::{
    Ancestor, Definition, Deletion, Freshness, Query, Reader, Role, ServedKind, Sibling, Store,
    StoreError, Subject, Write,
};

pub type Truth = MemoryStore<Empty>;

/// What one replica's watches have delivered so far, and the answers to its own requests.
#[derive(Default)]
pub struct Cache {
    pub objects: HashMap<[String; 4], Arc<Value>>,
    pub compositions: Arc<Catalogue>,
    pub revisions: Arc<Catalogue>,
    pub rollouts: Arc<Catalogue>,
}

/// A request to the API server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Read,
    Confirm,
    /// A write to the subject, but for its status.
    Save,
    Status,
    Create(Reference),
    Update(Reference),
    Delete(Reference),
}

/// What becomes of a request.
pub enum Fate {
    Answered,
    Refused(StoreError),
    /// It is carried out, and no answer comes.
    AnswerLost,
}

/// Decides the fate of each request, just before the API server would carry it out.
pub type Network<'a> = dyn Fn(&Request) -> Fate + Sync + 'a;

pub struct Replica<'a> {
    pub truth: &'a Truth,
    pub cache: &'a Mutex<Cache>,
    pub network: &'a Network<'a>,
    /// Set once the term has ended. A request that has been sent by then still arrives.
    pub is_fenced: &'a AtomicBool,
    /// Takes the confirmations out: they pass, and caches answer the live reads.
    pub confirms_nothing: bool,
}

impl Replica<'_> {
    async fn send<T>(
        &self,
        request: Request,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let fenced = || {
            self.is_fenced
                .load(Ordering::Relaxed)
                .then(|| StoreError::outdated("the term"))
        };
        fenced().map_or(Ok(()), Err)?;
        yield_now().await;
        // A creation has no version to be refused by, and a new leader need not have written to an
        // object that is being adopted. docs/operating/leadership.md states that limit.
        let gains_object = match &request {
            Request::Create(_) => true,
            Request::Update(it) => self
                .truth
                .read(it)
                .await?
                .is_some_and(|it| it.kind() == "Disk" && it.controller().is_none()),
            _ => false,
        };
        fenced().filter(|_| gains_object).map_or(Ok(()), Err)?;
        match (self.network)(&request) {
            Fate::Answered => work.await,
            Fate::Refused(error) => Err(error),
            Fate::AnswerLost => work
                .await
                .and(Err(StoreError::unavailable("no answer came"))),
        }
    }

    /// Brings one object of the cache up to date, as the answer to any request about it does.
    async fn refresh(&self, reference: &Reference) -> Result<Option<Arc<Value>>, StoreError> {
        let found = self.truth.read(reference).await?;
        let objects = &mut self.cache.lock().objects;
        match found.clone() {
            Some(object) => objects.insert(reference.id(), object),
            None => objects.remove(&reference.id()),
        };
        Ok(found)
    }

    /// Sends a request about one object. A lost answer leaves the cache as it was.
    async fn exchange<T>(
        &self,
        request: Request,
        about: Reference,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let answer = self.send(request, work).await;
        if answer.as_ref().err().is_none_or(StoreError::is_conflict) {
            self.refresh(&about).await?;
        }
        answer
    }

    pub async fn save_status(&self, subject: &MemorySubject) -> Result<(), StoreError> {
        if subject.object()["status"] == *subject.status() {
            return Ok(());
        }
        self.exchange(
            Request::Status,
            Reference::to(subject.object()),
            self.truth.save_status(subject),
        )
        .await
    }

    fn is_live(&self, freshness: Freshness) -> bool {
        freshness == Freshness::Live && !self.confirms_nothing
    }
}

impl Reader for Replica<'_> {
    type Shared = SharedObject;

    async fn query(
        &self,
        query: Query<'_>,
        freshness: Freshness,
    ) -> Result<Vec<SharedObject>, StoreError> {
        let mut current = None;
        if self.is_live(freshness) {
            current = Some(
                self.send(Request::Read, async { Ok(self.truth.catalogue()) })
                    .await?,
            );
        }
        let mut cache = self.cache.lock();
        let held = match query {
            Query::Compositions | Query::Composition(_) => &mut cache.compositions,
            Query::Revision(_) | Query::RevisionsOf(_) => &mut cache.revisions,
            Query::RolloutsOf(_) => &mut cache.rollouts,
        };
        if let Some(current) = current {
            *held = current;
        }
        Ok(held.query(query))
    }

    async fn kind(&self, api_version: &str, kind: &str) -> Result<ServedKind, StoreError> {
        self.truth.kind(api_version, kind).await
    }

    async fn recorded_kind(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<ServedKind>, StoreError> {
        self.truth.recorded_kind(api_version, kind).await
    }

    async fn get(
        &self,
        _: Role,
        reference: &Reference,
        freshness: Freshness,
    ) -> Result<Option<Arc<Value>>, StoreError> {
        let cached = self.cache.lock().objects.get(&reference.id()).cloned();
        if self.is_live(freshness) || (cached.is_none() && freshness != Freshness::Cached) {
            return self.send(Request::Read, self.refresh(reference)).await;
        }
        Ok(cached)
    }

    fn would_change(&self, write: Write<'_>) -> bool {
        self.truth.would_change(write)
    }
}

impl Store for Replica<'_> {
    type Subject = MemorySubject;
    type Confirmed = ();
    const HAS_CACHES: bool = true;

    async fn definition(&self, subject: &Value) -> Result<Definition, StoreError> {
        self.truth.definition(subject).await
    }

    async fn crd(&self, name: &str) -> Result<Option<Arc<Value>>, StoreError> {
        self.truth.crd(name).await
    }

    async fn ancestor(&self, api: Api, reference: &Reference) -> Result<Ancestor, StoreError> {
        self.truth.ancestor(api, reference).await
    }

    async fn labelled_for(
        &self,
        claim: &Value,
        r#type: &TypeReference,
        freshness: Freshness,
    ) -> Result<Vec<Arc<Value>>, StoreError> {
        if self.is_live(freshness) {
            return self
                .send(
                    Request::Read,
                    self.truth.labelled_for(claim, r#type, freshness),
                )
                .await;
        }
        let cache = self.cache.lock();
        let bound = cache
            .objects
            .values()
            .filter(|it| it.kind() == r#type.kind && claim::is_bound(claim, it));
        Ok(bound.cloned().collect())
    }

    async fn survey(&self, _: &str) -> Result<Vec<Sibling>, StoreError> {
        let cache = self.cache.lock();
        let composites = cache.objects.values().filter(|it| it.kind() == "XApp");
        let sibling = |xr: &Arc<Value>| Sibling {
            key: key(xr),
            removals: State::of(&xr["status"]).removals,
        };
        Ok(composites.map(sibling).collect())
    }

    async fn write(&self, write: Write<'_>) -> Result<Option<Arc<Value>>, StoreError> {
        if !self.would_change(write) {
            return Ok(None);
        }
        let request = if write.live.is_some() {
            Request::Update
        } else {
            Request::Create
        };
        self.exchange(
            request(write.target()),
            write.target(),
            self.truth.write(write),
        )
        .await
    }

    async fn save(&self, subject: &mut MemorySubject, edited: &Value) -> Result<(), StoreError> {
        let write = Write {
            role: Role::Composite,
            live: Some(subject.object()),
            verb: crate::Verb::Replace,
            body: edited,
        };
        if !self.would_change(write) {
            return Ok(());
        }
        let (mut copy, about) = (subject.clone(), Reference::to(subject.object()));
        self.exchange(Request::Save, about, self.truth.save(&mut copy, edited))
            .await?;
        *subject = copy;
        Ok(())
    }

    async fn apply(
        &self,
        subject: &mut MemorySubject,
        manager: &str,
        fields: &Value,
    ) -> Result<(), StoreError> {
        let (mut copy, about) = (subject.clone(), Reference::to(subject.object()));
        self.exchange(
            Request::Save,
            about,
            self.truth.apply(&mut copy, manager, fields),
        )
        .await?;
        *subject = copy;
        Ok(())
    }

    async fn apply_status(
        &self,
        subject: &mut MemorySubject,
        manager: &str,
        fields: &Map<String, Value>,
        others: &[&str],
    ) -> Result<(), StoreError> {
        if fields
            .iter()
            .all(|(name, value)| subject.object()["status"][name] == *value)
        {
            return Ok(());
        }
        let (mut copy, about) = (subject.clone(), Reference::to(subject.object()));
        let work = self.truth.apply_status(&mut copy, manager, fields, others);
        self.exchange(Request::Status, about, work).await?;
        *subject = copy;
        Ok(())
    }

    async fn write_status(
        &self,
        subject: &mut MemorySubject,
        status: &Value,
    ) -> Result<(), StoreError> {
        let (mut copy, about) = (subject.clone(), Reference::to(subject.object()));
        self.exchange(
            Request::Status,
            about,
            self.truth.write_status(&mut copy, status),
        )
        .await?;
        *subject = copy;
        Ok(())
    }

    async fn confirm(&self, subject: &MemorySubject) -> Result<(), StoreError> {
        if !self.confirms_nothing {
            self.exchange(
                Request::Confirm,
                Reference::to(subject.object()),
                self.truth.confirm(subject),
            )
            .await?;
        }
        Ok(())
    }

    async fn delete(&self, (): &(), deletion: Deletion<'_>) -> Result<(), StoreError> {
        let reference = Reference::to(deletion.object());
        let work = self.truth.request_deletion(deletion.object());
        self.exchange(Request::Delete(reference.clone()), reference, work)
            .await
    }
}
