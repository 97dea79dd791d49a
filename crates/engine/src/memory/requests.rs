//! The engine's requests, as the store in memory answers them.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_composition::claim;
use crossplane_gocompat::json::normalize_numbers;
use crossplane_object::problem::{Invalid, Problem};
use crossplane_object::{Reference, Unstructured};
use crossplane_schema::definition::Api;
use serde_json::{Map, Value, json};

use super::apply::{Manager, server_side};
use super::backing::Backing;
use super::catalogue::CRD;
use super::driver::MemorySubject;
use super::object::{SharedObject, normalise};
use super::objects::{MemoryStore, not_served};
use super::shape::Shape;
use crate::error::{StoreError, StoreErrorKind};
use crate::reader::{Freshness, Query, Reader, Role, ServedKind, Shared, Verb, Write};
use crate::store::{Ancestor, Definition, Deletion, Sibling, Store};

/// The time at which everything is deleted, so that a preview repeats.
const DELETED_AT: &str = "1970-01-01T00:00:00Z";

/// The proof that [`Store::confirm`] gives in memory.
#[derive(Debug)]
pub struct Confirmed(());

impl<B: Backing> Reader for MemoryStore<B> {
    type Shared = SharedObject;

    async fn query(&self, query: Query<'_>, _: Freshness) -> Result<Vec<SharedObject>, StoreError> {
        Ok(self.catalogue().query(query))
    }

    async fn kind(&self, api_version: &str, kind: &str) -> Result<ServedKind, StoreError> {
        let shape = self.served_shape(api_version, kind).await?;
        Ok(ServedKind {
            api_version: api_version.to_owned(),
            is_namespaced: shape.is_namespaced,
        })
    }

    async fn recorded_kind(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<ServedKind>, StoreError> {
        let served = self.backing().served_version(api_version, kind);
        let api_version = served.unwrap_or_else(|| api_version.to_owned());
        // The catalogue may be about to stop serving a version whose objects the backing still has.
        let shape = self.shape(&api_version, kind).await?;
        Ok(Some(ServedKind {
            is_namespaced: shape.and_then(|it| it.is_namespaced),
            api_version,
        }))
    }

    async fn get(
        &self,
        role: Role,
        reference: &Reference,
        _: Freshness,
    ) -> Result<Option<Arc<Value>>, StoreError> {
        match self.read(reference).await {
            Err(error) if role == Role::ConnectionSecret => {
                self.skip(error);
                Ok(None)
            }
            read => read,
        }
    }

    fn would_change(&self, write: Write<'_>) -> bool {
        let target = write.target();
        let shape = self.known_shape(&target.api_version, &target.kind);
        let is_current = |(live, shape): (&Value, Arc<Shape>)| {
            outcome(write, &shape).is_ok_and(|mut object| {
                normalize_numbers(&mut object);
                shape.conform(&mut object);
                normalise(&mut object);
                object == *live
            })
        };
        !write.live.zip(shape).is_some_and(is_current)
    }
}

impl<B: Backing> Store for MemoryStore<B> {
    type Subject = MemorySubject;
    type Confirmed = Confirmed;
    const HAS_CACHES: bool = false;

    async fn definition(&self, subject: &Value) -> Result<Definition, StoreError> {
        let (catalogue, api_version, kind) =
            (self.catalogue(), subject.api_version(), subject.kind());
        let entry = catalogue
            .composite(api_version, kind)
            .or(catalogue.claim(api_version, kind));
        let entry = entry.ok_or_else(|| unserved(api_version, kind))?;
        Ok(Definition {
            composite_type: entry.xrd.spec.composite_type(),
            xrd: Arc::clone(&entry.xrd),
        })
    }

    async fn crd(&self, name: &str) -> Result<Option<Arc<Value>>, StoreError> {
        let reference = Reference {
            api_version: "apiextensions.k8s.io/v1".to_owned(),
            kind: CRD.to_owned(),
            name: name.to_owned(),
            namespace: String::new(),
        };
        // Someone who may not read CRDs is told what the XRD alone implies.
        Ok(self.read(&reference).await.unwrap_or_default())
    }

    async fn ancestor(&self, api: Api, reference: &Reference) -> Result<Ancestor, StoreError> {
        let (catalogue, api_version, kind) =
            (self.catalogue(), &reference.api_version, &reference.kind);
        let reference = match api {
            Api::Composite => catalogue
                .composite(api_version, kind)
                .map(|it| it.reference(Some(&reference.namespace), &reference.name)),
            Api::Claim => catalogue
                .claim(api_version, kind)
                .map(|_| reference.clone()),
        };
        let Some(reference) = reference else {
            return Ok(Ancestor::Unknown);
        };
        Ok(match self.read(&reference).await {
            Ok(Some(object)) => self
                .parent(&object)
                .decode()
                .map_or(Ancestor::Unknown, Ancestor::Found),
            Ok(None) if self.backing().is_complete() => Ancestor::Missing,
            Ok(None) | Err(_) => Ancestor::Unknown,
        })
    }

    async fn labelled_for(
        &self,
        claim: &Value,
        r#type: &TypeReference,
        _: Freshness,
    ) -> Result<Vec<Arc<Value>>, StoreError> {
        let TypeReference { api_version, kind } = r#type;
        let labels = claim::marks(claim).map(|(_, value)| value);
        let mut all = Vec::new();
        for name in self.claimed(api_version, kind, &labels).await? {
            let reference = Reference {
                api_version: api_version.clone(),
                kind: kind.clone(),
                name,
                namespace: String::new(),
            };
            all.extend(self.read(&reference).await?);
        }
        Ok(all)
    }

    /// A caller in memory reconciles all XRs that it cares about with one [`LeaderState`](crate::LeaderState).
    async fn survey(&self, _: &str) -> Result<Vec<Sibling>, StoreError> {
        Ok(Vec::new())
    }

    async fn write(&self, write: Write<'_>) -> Result<Option<Arc<Value>>, StoreError> {
        self.backing().inspect(write.body);
        let target = write.target();
        let shape = self.served_shape(&target.api_version, &target.kind).await?;
        match self.check_version(&target, write.live).await {
            Err(error) if write.role == Role::ConnectionSecret && !error.is_conflict() => {
                return Ok(None);
            }
            checked => checked?,
        }
        let stored = self.store(outcome(write, &shape)?, write.live, &shape);
        let stored = stored.map_err(|problems| refusal(&target.kind, problems))?;
        Ok(Some(stored).filter(|it| write.live != Some(it)))
    }

    async fn save(&self, subject: &mut MemorySubject, edited: &Value) -> Result<(), StoreError> {
        self.write_subject(subject, Verb::Replace, edited).await
    }

    async fn apply(
        &self,
        subject: &mut MemorySubject,
        manager: &str,
        fields: &Value,
    ) -> Result<(), StoreError> {
        let mut body = fields.clone();
        for field in ["apiVersion", "kind"] {
            body.copy_from(&subject.stored, &[field]);
        }
        self.write_subject(subject, Verb::Apply(manager), &body)
            .await
    }

    async fn apply_status(
        &self,
        subject: &mut MemorySubject,
        manager: &str,
        fields: &Map<String, Value>,
        others: &[&str],
    ) -> Result<(), StoreError> {
        let live = &subject.stored;
        let shape = self.served_shape(live.api_version(), live.kind()).await?;
        let mut wanted = json!({"status": fields});
        check_declared(live.kind(), &wanted, &shape)?;
        for field in others {
            wanted["status"].copy_from(&subject.status, &[field]);
        }
        let manager = Manager {
            name: manager,
            subresource: Some("status"),
        };
        let object = server_side(Some(live), manager, &wanted, &shape.schema);
        subject.stored = self.replace(object, live).await?;
        let mut status = subject.stored["status"].clone();
        for field in others {
            status.copy_from(&subject.status, &[field]);
        }
        subject.status = status;
        Ok(())
    }

    async fn write_status(
        &self,
        subject: &mut MemorySubject,
        status: &Value,
    ) -> Result<(), StoreError> {
        let mut object = Value::clone(&subject.stored);
        object.put(&["status"], status.clone());
        subject.stored = self.replace(object, &subject.stored).await?;
        Ok(())
    }

    async fn confirm(&self, subject: &MemorySubject) -> Result<Confirmed, StoreError> {
        self.check_version(&Reference::to(&subject.stored), Some(&subject.stored))
            .await?;
        Ok(Confirmed(()))
    }

    async fn delete(&self, _: &Confirmed, deletion: Deletion<'_>) -> Result<(), StoreError> {
        self.request_deletion(deletion.object()).await
    }
}

impl<B: Backing> MemoryStore<B> {
    /// Stores the status that a reconcile has left in its subject.
    pub async fn save_status(&self, subject: &MemorySubject) -> Result<(), StoreError> {
        if subject.stored["status"] != subject.status {
            self.write_status(&mut subject.clone(), &subject.status)
                .await?;
        }
        Ok(())
    }

    /// Deletes this version of an object. One with finalizers stays until they have been removed.
    pub async fn request_deletion(&self, live: &Value) -> Result<(), StoreError> {
        let reference = Reference::to(live);
        if self.read(&reference).await?.is_some() {
            self.check_version(&reference, Some(live)).await?;
            let mut deleting = live.clone();
            deleting.put_default(&["metadata", "deletionTimestamp"], DELETED_AT);
            self.put(deleting, Some(live));
        }
        Ok(())
    }

    async fn served_shape(&self, api_version: &str, kind: &str) -> Result<Arc<Shape>, StoreError> {
        self.shape(api_version, kind)
            .await?
            .ok_or_else(|| unserved(api_version, kind))
    }

    /// Fails with a conflict unless the store has the version that was read as `live`.
    async fn check_version(
        &self,
        reference: &Reference,
        live: Option<&Value>,
    ) -> Result<(), StoreError> {
        let version = |it: &Value| it["metadata"]["resourceVersion"].clone();
        if self.read(reference).await?.as_deref().map(version) != live.map(version) {
            return Err(StoreError::outdated(reference));
        }
        Ok(())
    }

    async fn replace(&self, object: Value, live: &Value) -> Result<Arc<Value>, StoreError> {
        let shape = self.served_shape(live.api_version(), live.kind()).await?;
        self.check_version(&Reference::to(live), Some(live)).await?;
        self.store(object, Some(live), &shape)
            .map_err(|problems| refusal(live.kind(), problems))
    }

    async fn write_subject(
        &self,
        subject: &mut MemorySubject,
        verb: Verb<'_>,
        body: &Value,
    ) -> Result<(), StoreError> {
        let live = &subject.stored;
        let shape = self.served_shape(live.api_version(), live.kind()).await?;
        let write = Write {
            role: Role::Composite,
            live: Some(live),
            verb,
            body,
        };
        // A write that is not sent does not find out that the subject is outdated.
        if self.would_change(write) {
            subject.stored = self.replace(outcome(write, &shape)?, live).await?;
        }
        Ok(())
    }
}

/// What a write makes of its object, before defaults and validation.
fn outcome(
    Write {
        live, verb, body, ..
    }: Write<'_>,
    shape: &Shape,
) -> Result<Value, StoreError> {
    let mut object = match (verb, live) {
        (Verb::Merge, Some(live)) => {
            let mut merged = live.clone();
            json_patch::merge(&mut merged, body);
            merged
        }
        (Verb::Merge | Verb::Replace, _) => body.clone(),
        (Verb::Apply(manager), _) => {
            check_declared(body.kind(), body, shape)?;
            server_side(live, Manager::named(manager), body, &shape.schema)
        }
    };
    let live = live.unwrap_or(&Value::Null);
    for path in [
        &["status"][..],
        &["metadata", "resourceVersion"],
        &["metadata", "generation"],
    ] {
        object.copy_from(live, path);
    }
    Ok(object)
}

/// Unlike other writes, an apply is refused for a field that the schema lacks.
fn check_declared(kind: &str, desired: &Value, shape: &Shape) -> Result<(), StoreError> {
    match shape.conform(&mut desired.clone()) {
        unknown if unknown.is_empty() => Ok(()),
        unknown => Err(refusal(kind, unknown)),
    }
}

fn refusal(kind: &str, problems: Vec<Problem>) -> StoreError {
    let problems = Invalid::check(problems)
        .err()
        .map(|it| it.to_string())
        .unwrap_or_default();
    StoreError::new(
        StoreErrorKind::Invalid,
        format!("the {kind} would be refused: {problems}"),
    )
}

fn unserved(api_version: &str, kind: &str) -> StoreError {
    StoreError::new(StoreErrorKind::Refused, not_served(api_version, kind))
}
