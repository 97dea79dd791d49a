//! Pipelines in a cluster: where their functions are, and how what those ask for is fetched.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::common::SecretReference;
use crossplane_api::condition::Condition;
use crossplane_api::names::{label_value, labels};
use crossplane_api::pkg::capability::COMPOSITION;
use crossplane_api::pkg::revision::FunctionRevision;
use crossplane_api::protocol::function::resource_selector::Match;
use crossplane_api::protocol::function::{ResourceSelector, SchemaSelector};
use crossplane_composition::pipeline::{Function, Run, Step, schema};
use crossplane_engine::{Call, Freshness};
use crossplane_functions::{
    Caller, Cause, Client, Endpoint, FunctionInputs, ResolvedFunction, StepError,
};
use crossplane_packages::callee::{self, Callee, Revision, Unusable};
use crossplane_packages::pinned::Pinned;
use crossplane_reconcile::{CoreCaches, all_to_json, to_json};
use crossplane_runtime::{
    Cache, Caches, Error, Failure, Key, Kind, Object, ReconcileContext, Scope, Selection, Topics,
    View,
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

/// How long a pipeline may take. The driver's own limit is a little longer, and names no step.
pub const BUDGET: Duration = Duration::from_secs(110);

/// A schema is cut out of a document of megabytes, and the API server has no watch for those.
const SCHEMA_LIFETIME: Duration = Duration::from_secs(30);

/// The means of calling functions. Cheap to clone.
#[derive(Clone)]
pub struct Functions(Arc<Shared>);

struct Shared {
    client: Client,
    endpoints: BTreeMap<String, Endpoint>,
    /// Indexed by the name of their Function.
    revisions: Cache,
    /// Whether a step may pin a package.
    allows_pinning: bool,
    /// By `apiVersion` and kind.
    schemas: Mutex<HashMap<(String, String), Arc<KnownSchema>>>,
}

/// A schema or its absence, with the time at which it was read. It stays locked during a read, so
/// that a hundred workers make one.
type KnownSchema = tokio::sync::Mutex<Option<(Instant, Option<Value>)>>;

/// What one run of a pipeline sees of the cluster.
pub struct InCluster<'a> {
    pub functions: &'a Functions,
    pub caches: &'a CoreCaches,
    /// The reconcile that is to come again when anything that was read changes, if any is.
    pub follower: Option<&'a ReconcileContext>,
    pub freshness: Freshness,
    /// What the functions' packages must declare.
    pub capability: &'static str,
}

/// Runs an XR's pipeline, within what earlier runs of the same reconcile have left of `budget`.
pub(crate) async fn compose(
    (functions, caches): (&Functions, &CoreCaches),
    follower: Option<&ReconcileContext>,
    budget: Duration,
    call: Call<'_>,
    run: &mut Run,
) -> Result<(), StepError> {
    let cluster = InCluster {
        functions,
        caches,
        follower,
        freshness: call.freshness,
        capability: COMPOSITION,
    };
    let time_left = budget.saturating_sub(call.elapsed);
    let caller = Caller::composite(call.composite, call.composition, time_left);
    let client = functions.client();
    client.run(call.steps, run, &caller, &cluster).await
}

impl Functions {
    /// A function that is among `endpoints` is called there, whether or not it is installed. Unless
    /// this `allows_pinning`, no other is called for a step that pins a package.
    pub fn new(
        caches: &Caches,
        client: Client,
        endpoints: BTreeMap<String, Endpoint>,
        allows_pinning: bool,
    ) -> Self {
        let revisions = Kind::cluster::<FunctionRevision>();
        Self(Arc::new(Shared {
            client,
            endpoints,
            revisions: caches.watch(&revisions, View::IndexedBy(labels::PACKAGE)),
            allows_pinning,
            schemas: Mutex::default(),
        }))
    }

    pub(crate) fn client(&self) -> &Client {
        &self.0.client
    }

    pub(crate) fn revisions(&self) -> &Cache {
        &self.0.revisions
    }

    /// The packages that must be installed for these steps. [`InCluster::validity`] tells of any that cannot be.
    pub(crate) fn pinned_by(&self, steps: &[Step]) -> Vec<Pinned> {
        let pinned = |step: &Step| match self.route(&step.function) {
            Ok((Callee::Pinned(pinned), None)) => Some(pinned),
            _ => None,
        };
        steps.iter().filter_map(pinned).collect()
    }

    /// What a step calls, and where, if a flag has said that.
    fn route<'f>(
        &self,
        function: &'f Function,
    ) -> Result<(Callee<'f>, Option<&Endpoint>), Unusable> {
        let callee = Callee::of(function)?;
        match (&callee, callee.given_in(&self.0.endpoints)) {
            (Callee::Pinned(_), None) if !self.0.allows_pinning => Err(Unusable::PinningIsOff),
            (_, given) => Ok((callee, given)),
        }
    }
}

impl InCluster<'_> {
    /// The `ValidPipeline` condition of these steps.
    pub async fn validity(&self, steps: &[Step]) -> Result<Condition, Error> {
        let mut unusable = Vec::new();
        for Step { function, .. } in steps {
            let why = match self.functions.route(function) {
                Ok((_, Some(_))) => None,
                Ok((callee, None)) => {
                    let revisions = self.revisions(&callee).await?;
                    (callee.locate(revisions.iter().map(Arc::as_ref), self.capability)).err()
                }
                Err(why) => Some(why),
            };
            unusable.extend(why.map(|why| (function, why)));
        }
        Ok(callee::validity(unusable))
    }

    /// Reads one object.
    pub async fn read(&self, cache: &Cache, key: &Key) -> Result<Option<Value>, Error> {
        // Such as one of a namespaced kind with no namespace.
        if !cache.kind().can_have(key) {
            return Ok(None);
        }
        if let Some(ctx) = self.follower {
            ctx.follow(cache, key);
        }
        to_json(match self.freshness {
            Freshness::Cached | Freshness::ConfirmingAbsence => cache.read(key).await,
            Freshness::Live => cache.read_live(key).await,
        })
    }

    async fn revisions(&self, callee: &Callee<'_>) -> Result<Vec<Arc<Revision>>, Error> {
        let (cache, label) = (
            self.functions.revisions(),
            label_value(callee.function_name()),
        );
        if let Some(ctx) = self.follower {
            ctx.follow_topic(cache, Topics(changed_functions), label.clone().into());
        }
        let revisions = match self.freshness {
            Freshness::Cached | Freshness::ConfirmingAbsence => cache.list_indexed(&label).await?,
            Freshness::Live => cache.list_indexed_live(&label).await?,
        };
        revisions.iter().map(|it| as_called(it)).collect()
    }
}

fn as_called(revision: &Object) -> Result<Arc<Revision>, Error> {
    revision.shared(|it| it.value().map(|it| Revision::of(&it)))
}

/// The Functions whose callers a change to a revision concerns. Each Operation that pins a function
/// joins its owners, which must not run every pipeline that calls it.
fn changed_functions(before: Option<&Object>, after: Option<&Object>) -> Vec<String> {
    let seen = |it: Option<&Object>| {
        let it = it?;
        Some((it.index().map(str::to_owned), as_called(it).ok()))
    };
    let [before, after] = [seen(before), seen(after)];
    if before == after {
        return Vec::new();
    }
    [before, after].into_iter().filter_map(|it| it?.0).collect()
}

impl FunctionInputs for InCluster<'_> {
    async fn target(&self, function: &Function) -> Result<ResolvedFunction, Cause> {
        let (callee, given) = self.functions.route(function)?;
        let (endpoint, package) = if let Some(endpoint) = given {
            (endpoint.clone(), String::new())
        } else {
            let revisions = self.revisions(&callee).await?;
            let revision = callee.locate(revisions.iter().map(Arc::as_ref), self.capability)?;
            (
                Endpoint::parse(&revision.endpoint)?.via(revision.local_address.as_deref()),
                revision.image.clone(),
            )
        };
        Ok(ResolvedFunction {
            function: callee.name().to_owned(),
            package,
            endpoint,
        })
    }

    async fn secret(&self, at: &SecretReference) -> Result<Option<Value>, Cause> {
        let key = Key::namespaced(&at.namespace, &at.name);
        Ok(self.read(&self.caches.secrets, &key).await?)
    }

    async fn resources(&self, selector: &ResourceSelector) -> Result<Vec<Value>, Cause> {
        let cache = self
            .caches
            .any(&selector.api_version, &selector.kind)
            .await?;
        let namespace =
            (selector.namespace.as_deref()).filter(|_| cache.kind().scope() == Scope::Namespaced);
        let labels = match &selector.r#match {
            Some(Match::MatchName(name)) => {
                return Ok(Vec::from_iter(
                    self.read(&cache, &Key::new(namespace, name)).await?,
                ));
            }
            Some(Match::MatchLabels(wanted)) => wanted.labels.clone(),
            None => BTreeMap::new(),
        };
        // What could not be sent to the function must not be loaded either.
        let limit = self.functions.client().message_size();
        let selection = Selection::new(cache.kind(), namespace, labels).up_to(limit);
        if let Some(ctx) = self.follower {
            ctx.follow_selected(&cache, &selection);
        }
        Ok(all_to_json(match self.freshness {
            Freshness::Cached | Freshness::ConfirmingAbsence => {
                cache.list_selected(&selection).await
            }
            Freshness::Live => cache.list_selected_live(&selection).await,
        })?)
    }

    async fn schema(&self, selector: &SchemaSelector) -> Result<Option<Value>, Cause> {
        let SchemaSelector { api_version, kind } = selector;
        let key = (api_version.clone(), kind.clone());
        let is_fresh = |(read, _): &&(Instant, _)| read.elapsed() < SCHEMA_LIFETIME;
        let entry = {
            let mut all = self.functions.0.schemas.lock();
            all.retain(|_, it| {
                it.try_lock()
                    .ok()
                    .is_none_or(|known| known.iter().any(|it| is_fresh(&it)))
            });
            Arc::clone(all.entry(key).or_default())
        };
        let mut known = entry.lock().await;
        if let Some((_, schema)) = known.as_ref().filter(is_fresh)
            && self.freshness != Freshness::Live
        {
            return Ok(schema.clone());
        }
        let document = self.caches.reader().openapi(api_version).await?;
        let schema = document.and_then(|it| schema::of_kind(&it, api_version, kind));
        *known = Some((Instant::now(), schema.clone()));
        Ok(schema)
    }
}

/// What a step's failure means for its reconcile.
pub fn failure(reason: &'static str, stopped: &StepError) -> Failure {
    match stopped.error {
        crossplane_functions::Error::Busy => Failure::Conflict,
        _ => Failure::of(reason, stopped),
    }
}
