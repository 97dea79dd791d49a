//! One leader on the store in memory, for tests that go step by step.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crossplane_api::condition::Condition;
use crossplane_api::protocol::function::{RunFunctionRequest, RunFunctionResponse};
use crossplane_composition::pipeline::Run;
use crossplane_composition::state::State;
use crossplane_composition::tracking::Withheld;
use crossplane_object::{Reference, Unstructured, status};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::fixtures::{bases, label_of, xr, xrd};
use super::replica::{Cache, Fate, Replica, Request, Truth};
use super::{block_on, clock};
use crate::memory::{self, Catalogue, Empty, MemoryStore, MemorySubject};
use crate::plan::Plan;
use crate::{
    Call, Engine, Event, Failure, Functions, LeaderState, NoSecretStores, Observer, Options,
    Overlap, StatusSchema, StoreError, claim, composite,
};

/// Enough for three levels of resources.
const ROUNDS_TO_SETTLE: usize = 5;

/// A store that has the XRD.
pub fn truth() -> Truth {
    let mut catalogue = Catalogue::default();
    catalogue.add(&Arc::new(xrd())).unwrap();
    let truth = MemoryStore::new(Empty, catalogue);
    // A cluster knows its kinds before the first reconcile.
    for kind in ["XApp", "App"] {
        block_on(truth.shape("example.org/v1", kind)).unwrap();
    }
    truth
}

/// Reconciles an XR or a claim as the driver does, status and all.
pub async fn drive(
    replica: &Replica<'_>,
    (functions, observer): (&dyn Functions, &dyn Observer),
    (leader_state, brake_threshold): (&LeaderState, Option<usize>),
    object: Arc<Value>,
) -> Result<(), Failure> {
    let options = Options {
        status_schema: StatusSchema {
            has_generation: true,
            has_state: true,
        },
        brake_threshold,
        clock: clock::now,
        ..Options::default()
    };
    let overlap = &Overlap::default();
    let engine = Engine {
        store: replica,
        functions,
        secret_stores: &NoSecretStores,
        observer,
        leader_state,
        overlap,
        options,
    };
    let (is_claim, mut subject) = (object.kind() == "App", MemorySubject::from(object));
    let result = if is_claim {
        Box::pin(claim::reconcile(
            &engine,
            &mut subject,
            &Withheld::default(),
        ))
        .await
    } else {
        Box::pin(composite::reconcile(&engine, &mut subject))
            .await
            .map(drop)
    };
    if memory::finish(&mut subject, result.as_ref().err(), options) {
        let saved = replica.save_status(&subject).await;
        saved.map_err(|error| Failure::new("Reconcile", error))?;
    }
    result
}

/// What one reconcile has done.
#[derive(Debug, Default)]
pub struct Trace {
    pub requests: Vec<Request>,
    pub plan: Option<Arc<Plan>>,
    pub warnings: Vec<String>,
    /// Each deleted resource's name, with the reason.
    pub deletions: Vec<String>,
    pub is_progress: bool,
    pub failure: Option<Failure>,
}

impl Trace {
    /// The requests in short, such as `save create:a status`. A generated name reads `+`.
    pub fn summary(&self) -> String {
        let words = self.requests.iter().map(|request| match request {
            Request::Read => "read".to_owned(),
            Request::Confirm => "confirm".to_owned(),
            Request::Save => "save".to_owned(),
            Request::Status => "status".to_owned(),
            Request::Create(it) => format!("create:{}", short(&it.name)),
            Request::Update(it) => format!("update:{}", short(&it.name)),
            Request::Delete(it) => format!("delete:{}", short(&it.name)),
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

/// `+` for a generated name.
pub fn short(name: &str) -> &str {
    if name.contains('-') { "+" } else { name }
}

impl Observer for Mutex<Trace> {
    fn observe(&self, event: Event<'_>) {
        let mut trace = self.lock();
        match event {
            Event::Planned(plan) => trace.plan = Some(Arc::clone(plan)),
            Event::Progressed => trace.is_progress = true,
            Event::Warning { message, .. } => trace.warnings.push(message.to_owned()),
            Event::DeletedResources {
                resources, reason, ..
            } => {
                trace
                    .deletions
                    .extend(resources.iter().map(|it| format!("{}: {reason}", it.name)));
            }
            _ => {}
        }
    }
}

type Function = Box<dyn Fn(&RunFunctionRequest) -> RunFunctionResponse + Sync>;
type Refusals = Box<dyn Fn(&Request) -> Option<StoreError> + Sync>;

pub struct Cluster {
    pub truth: Truth,
    pub function: Function,
    pub refusals: Refusals,
    pub brake_threshold: Option<usize>,
    cache: Mutex<Cache>,
    leader_state: LeaderState,
}

impl Functions for Cluster {
    fn run<'a>(
        &'a self,
        call: Call<'a>,
        run: &'a mut Run,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        let ended = call
            .steps
            .iter()
            .try_for_each(|step| run.take(step, (self.function)(&run.request(step))));
        Box::pin(async { ended.map_err(|it| StoreError::unavailable(it.to_string())) })
    }
}

impl Cluster {
    /// A cluster with this Composition, and with the XR `x` that refers to these resources. One with
    /// a null `spec` is referred to, and does not exist.
    pub fn new(composition: &Value, resources: &[Value]) -> Self {
        let cluster = Self {
            truth: truth(),
            function: Box::new(|request| bases(request, |_| true)),
            refusals: Box::new(|_| None),
            brake_threshold: None,
            cache: Mutex::default(),
            leader_state: LeaderState::default(),
        };
        cluster.compose_with(composition);
        let mut xr = xr();
        xr["spec"]["resourceRefs"] = json!(resources.iter().map(Reference::to).collect::<Vec<_>>());
        for object in resources
            .iter()
            .filter(|it| it.get("spec") != Some(&Value::Null))
            .chain([&xr])
        {
            cluster.truth.put(object.clone(), None);
        }
        cluster
    }

    pub fn compose_with(&self, composition: &Value) {
        self.truth.edit_catalogue(|catalogue| {
            catalogue.add(&Arc::new(composition.clone())).unwrap();
            catalogue.revise(composition).unwrap();
        });
    }

    pub fn find(&self, object: &Value) -> Option<Arc<Value>> {
        block_on(self.truth.read(&Reference::to(object))).unwrap()
    }

    pub fn xr(&self) -> Arc<Value> {
        self.find(&xr()).unwrap()
    }

    pub fn all(&self, api_version: &str, kind: &str) -> Vec<Arc<Value>> {
        block_on(self.truth.list(api_version, kind, None)).unwrap()
    }

    pub fn condition(&self, r#type: &str) -> Option<Condition> {
        status::find(&self.xr()["status"], r#type)
    }

    /// Merges a patch into an object, as its user or its provider would.
    pub fn patch(&self, object: &Value, patch: &Value) {
        let live = self.find(object).unwrap();
        let mut edited = Value::clone(&live);
        json_patch::merge(&mut edited, patch);
        self.truth.put(edited, Some(&live));
    }

    pub fn delete(&self, object: &Value) {
        block_on(self.truth.request_deletion(&self.find(object).unwrap())).unwrap();
    }

    /// Forgets all that the leader knew.
    pub fn fail_over(&mut self) {
        self.leader_state = LeaderState::default();
    }

    /// The disk that bears this name from a Composition.
    pub fn disk(&self, label: &str) -> Option<Arc<Value>> {
        self.all("p.io/v1", "Disk")
            .into_iter()
            .find(|it| label_of(it) == label)
    }

    /// The names in the Composition of all disks, sorted.
    pub fn labels(&self) -> String {
        let disks = self.all("p.io/v1", "Disk");
        let mut labels: Vec<_> = disks.iter().map(|it| label_of(it)).collect();
        labels.sort_unstable();
        labels.join(" ")
    }

    /// Sets one of Crossplane's annotations, or removes it.
    pub fn annotate(&self, object: &Value, name: &str, value: impl Into<Value>) {
        let annotations = json!({format!("crossplane.io/{name}"): value.into()});
        self.patch(object, &json!({"metadata": {"annotations": annotations}}));
    }

    pub fn state(&self) -> State {
        State::of(&self.xr()["status"])
    }

    /// Delivers every change to the leader's cache.
    pub fn sync(&self) {
        let objects = self.truth.written().into_iter();
        *self.cache.lock() = Cache {
            objects: objects
                .filter_map(|it| Some((it.reference.id(), it.object?)))
                .collect(),
            compositions: self.truth.catalogue(),
            revisions: self.truth.catalogue(),
            rollouts: self.truth.catalogue(),
        };
    }

    /// Reconciles the XR `x` on a cache that is current.
    pub fn reconcile(&self) -> Trace {
        self.sync();
        self.reconcile_cached(&xr())
    }

    /// Reconciles an XR or a claim as the cache has it.
    pub fn reconcile_cached(&self, object: &Value) -> Trace {
        let trace = Mutex::<Trace>::default();
        let network = |request: &Request| {
            trace.lock().requests.push(request.clone());
            (self.refusals)(request).map_or(Fate::Answered, Fate::Refused)
        };
        let replica = Replica {
            truth: &self.truth,
            cache: &self.cache,
            network: &network,
            is_fenced: &AtomicBool::new(false),
            confirms_nothing: false,
        };
        let cached = Arc::clone(&self.cache.lock().objects[&Reference::to(object).id()]);
        let failure = block_on(drive(
            &replica,
            (self, &trace),
            (&self.leader_state, self.brake_threshold),
            cached,
        ))
        .err();
        Trace {
            failure,
            ..trace.into_inner()
        }
    }

    /// Reconciles the XR until it is at rest, and fails unless planning again then changes nothing.
    pub fn settle(&self) {
        for _ in 0..ROUNDS_TO_SETTLE {
            self.reconcile();
        }
        let writes = self
            .reconcile()
            .requests
            .into_iter()
            .filter(|it| *it != Request::Read);
        assert_eq!(writes.collect::<Vec<_>>(), []);
    }
}
