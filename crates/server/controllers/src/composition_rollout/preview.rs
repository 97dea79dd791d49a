//! Composes the XRs of a step with the candidate, in memory, before any of them moves.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_composition::composed::ErrorKind;
use crossplane_composition::pipeline::Run;
use crossplane_engine::applied::Outcome;
use crossplane_engine::memory::{Backing, Catalogue, MemoryStore, MemorySubject, Shape, XrdEntry};
use crossplane_engine::{
    Call, Engine, Event, Functions, LeaderState, NoSecretStores, Observer, Options, Overlap,
    StatusSchema, StoreError, StoreErrorKind, composite,
};
use crossplane_object::{Reference, group_of};
use crossplane_reconcile::{COMPOSED, CoreCaches, to_json};
use crossplane_rollout::Member;
use crossplane_rollout::progress::Trial;
use crossplane_runtime::{Error, Key, Scope, describe};
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::observed::Observed;
use crate::context::Context;
use crate::functions::compose;
use crate::live::ForEngine;

/// Previews share the functions with the reconciles that do real work.
const AT_ONCE: usize = 8;
/// After this long a reconcile starts no further preview, so that it notices an undo or a newer edit.
const TIME_SLICE: Duration = Duration::from_secs(5);
/// With the slice, this stays below the driver's limit for one reconcile.
const PIPELINE_BUDGET: Duration = Duration::from_secs(100);

/// The XRs that have passed, of a step whose preview takes several reconciles.
#[derive(Default)]
pub struct Previewed(Mutex<(String, HashSet<String>)>);

pub enum Verdict<'a> {
    Passed,
    /// All have passed so far.
    Unfinished,
    /// The candidate cannot compose this XR, for this cause.
    Fatal(&'a Member, String),
    /// Something is in the way that the candidate may not be to blame for.
    Unknown(String),
}

/// Why one XR has not passed.
enum Fault {
    Fatal(String),
    Transient(String),
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        match error.kind {
            StoreErrorKind::Invalid | StoreErrorKind::Refused => Self::Fatal(error.message),
            StoreErrorKind::Conflict | StoreErrorKind::Unavailable => {
                Self::Transient(error.message)
            }
        }
    }
}

pub async fn run<'a>(
    context: &Context,
    observed: &Observed,
    due: &[Trial<'a>],
    previewed: &Previewed,
) -> Verdict<'a> {
    let (revision, mut passed) = std::mem::take(&mut *previewed.0.lock());
    if revision != observed.latest.uid {
        passed.clear();
    }
    let store = match catalogue(observed) {
        Ok(catalogue) => MemoryStore::new(Cached(&context.caches, &observed.xrd), catalogue),
        Err(error) => return Verdict::Unknown(error),
    };
    let left: Vec<_> = due
        .iter()
        .copied()
        .filter(|it| !passed.contains(&it.member.position.key))
        .collect();
    let began = Instant::now();
    let previews: Vec<_> = left
        .iter()
        .map(|it| one(context, observed, &store, it.member))
        .collect();
    let mut outcomes = stream::iter(previews).buffered(AT_ONCE);
    let mut verdict = Verdict::Passed;
    for &Trial { member, counts } in &left {
        let Some(outcome) = outcomes.next().await else {
            break;
        };
        let key = &member.position.key;
        verdict = match outcome {
            Err(Fault::Fatal(cause)) if counts => return Verdict::Fatal(member, cause),
            Err(Fault::Transient(cause)) => {
                Verdict::Unknown(format!("cannot preview {key}: {cause}"))
            }
            Ok(()) | Err(Fault::Fatal(_)) => {
                passed.insert(key.clone());
                if began.elapsed() < TIME_SLICE {
                    continue;
                }
                Verdict::Unfinished
            }
        };
        *previewed.0.lock() = (observed.latest.uid.clone(), passed);
        break;
    }
    verdict
}

/// It has no rollout, so an XR gets the candidate.
fn catalogue(observed: &Observed) -> Result<Catalogue, String> {
    let mut catalogue = Catalogue::without_own_kinds();
    catalogue.define(XrdEntry {
        xrd: Arc::clone(&observed.xrd),
        is_assumed: false,
    });
    let revisions = observed
        .revisions
        .iter()
        .filter(|(it, _)| *it == observed.latest);
    for object in revisions.map(|(_, it)| it).chain([&observed.composition]) {
        let object = object.value().map_err(|it| describe(&it))?;
        catalogue
            .add(&Arc::new(object))
            .map_err(|it| describe(&it))?;
    }
    Ok(catalogue)
}

async fn one(
    context: &Context,
    observed: &Observed,
    store: &MemoryStore<Cached<'_>>,
    member: &Member,
) -> Result<(), Fault> {
    let found = to_json(observed.composites.read(&key(&member.reference)).await);
    let Some(xr) = found.for_engine()? else {
        return Ok(());
    };
    let store = store.fork(*store.backing());
    let mut subject = MemorySubject::from(store.put(xr, None));
    let failed_writes = FailedWrites::default();
    let engine = Engine {
        store: &store,
        functions: &Pipelines(context),
        secret_stores: &NoSecretStores,
        observer: &failed_writes,
        leader_state: &LeaderState::default(),
        overlap: &Overlap::default(),
        options: Options {
            max_composite_depth: context.settings.max_composite_depth,
            status_schema: StatusSchema::default(),
            ..Options::default()
        },
    };
    if let Err(failure) = Box::pin(composite::reconcile(&engine, &mut subject)).await {
        let message = failure.message();
        return Err(match *failure.error {
            crossplane_engine::Error::Store(error) => StoreError { message, ..error }.into(),
            _ => Fault::Fatal(message),
        });
    }
    failed_writes.0.into_inner().map_or(Ok(()), Err)
}

fn key(reference: &Reference) -> Key {
    Key::new(Some(&reference.namespace), &reference.name)
}

/// The first resource that could not be written.
#[derive(Default)]
struct FailedWrites(Mutex<Option<Fault>>);

impl Observer for FailedWrites {
    fn observe(&self, event: Event<'_>) {
        let Event::Applied { applied, .. } = event else {
            return;
        };
        *self.0.lock() = applied.resources().find_map(|resource| {
            let Outcome::Failed(error) = resource.outcome else {
                return None;
            };
            let cause = format!("{}: {}", resource.origin.label, error.message);
            Some(if error.kind == ErrorKind::Unavailable {
                Fault::Transient(cause)
            } else {
                Fault::Fatal(cause)
            })
        });
    }
}

/// The cluster as the caches have it. A preview then costs the API server next to nothing.
#[derive(Clone, Copy)]
struct Cached<'a>(&'a CoreCaches, &'a Xrd);

impl Backing for Cached<'_> {
    async fn get(&self, reference: &Reference) -> Result<Option<Arc<Value>>, StoreError> {
        let Reference {
            api_version, kind, ..
        } = reference;
        let Self(caches, Xrd { spec, .. }) = self;
        let is_own = group_of(api_version) == spec.group
            && spec
                .claim_names
                .iter()
                .chain([&spec.names])
                .any(|it| it.kind == *kind);
        let cache = match (api_version.as_str(), kind.as_str()) {
            _ if is_own => Some(caches.all_of(api_version, kind).await.for_engine()?),
            ("v1", "Secret") => Some(caches.secrets.clone()),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition") => Some(caches.crds.clone()),
            _ => caches
                .recorded(api_version, kind, COMPOSED)
                .await
                .for_engine()?,
        };
        let Some(cache) = cache.filter(|it| it.kind().can_have(&key(reference))) else {
            return Ok(None);
        };
        Ok(to_json(cache.read(&key(reference)).await)
            .for_engine()?
            .map(Arc::new))
    }

    async fn shape(&self, api_version: &str, kind: &str) -> Result<Option<Shape>, StoreError> {
        let is_namespaced = match (api_version, kind) {
            ("v1", "Secret") => true,
            _ => match self.0.composed(api_version, kind).await {
                Err(Error::NotServed { .. }) => return Ok(None),
                found => found.for_engine()?.kind().scope() == Scope::Namespaced,
            },
        };
        Ok(Some(Shape::new(api_version, Some(is_namespaced), None)))
    }
}

struct Pipelines<'a>(&'a Context);

impl Functions for Pipelines<'_> {
    fn run<'a>(
        &'a self,
        call: Call<'a>,
        run: &'a mut Run,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(async move {
            let cluster = (&self.0.functions, &self.0.caches);
            let outcome = compose(cluster, None, PIPELINE_BUDGET, call, run).await;
            outcome.map_err(|stopped| {
                let kind = if stopped.error.is_answer() {
                    StoreErrorKind::Invalid
                } else {
                    StoreErrorKind::Unavailable
                };
                StoreError::new(kind, describe(&stopped))
            })
        })
    }
}
