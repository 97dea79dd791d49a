//! The engine's ports for `internal render`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::protocol::render;
use crossplane_composition::pipeline::Run;
use crossplane_engine::memory::{Backing, Shape};
use crossplane_engine::plan::Plan;
use crossplane_engine::reasons::COMPOSE;
use crossplane_engine::{Call, Event, Functions, Observer, StoreError};
use crossplane_functions::{Caller, Client, StepError};
use crossplane_object::Reference;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::given::Given;
use super::messages::{describe, event, told};

/// The objects of a request, exactly as they were given. No kind has a known scope or schema.
pub struct GivenObjects(HashMap<[String; 4], Arc<Value>>);

impl GivenObjects {
    /// Of two objects with one name, the later counts.
    pub fn new<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let entry = |it: &Value| (Reference::to(it).id(), Arc::new(it.clone()));
        Self(objects.into_iter().map(entry).collect())
    }
}

impl Backing for GivenObjects {
    async fn get(&self, reference: &Reference) -> Result<Option<Arc<Value>>, StoreError> {
        Ok(self.0.get(&reference.id()).cloned())
    }

    async fn shape(&self, _: &str, _: &str) -> Result<Option<Shape>, StoreError> {
        Ok(Some(Shape::unchecked()))
    }
}

/// What the engine and the functions have said.
#[derive(Default)]
pub struct Transcript {
    pub results: Vec<render::Event>,
    pub warnings: Vec<render::Event>,
    pub plan: Option<Arc<Plan>>,
    pub deleted: Vec<Reference>,
    /// The fields of the XR's status that the functions want.
    pub status_fields: Map<String, Value>,
    pub failed_step: Option<StepError>,
}

pub struct Session<'a> {
    pub client: &'a Client,
    pub given: &'a Given,
    pub budget: Duration,
    pub transcript: Mutex<Transcript>,
}

impl Functions for Session<'_> {
    fn run<'a>(
        &'a self,
        call: Call<'a>,
        run: &'a mut Run,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(async move {
            // The CLI has only just started the functions.
            let caller = Caller::composite(call.composite, call.composition, self.budget).waiting();
            let outcome = self.client.run(call.steps, run, &caller, self.given).await;
            let mut transcript = self.transcript.lock();
            transcript.status_fields = run.status_fields();
            outcome.map_err(|stopped| {
                StoreError::unavailable(describe(transcript.failed_step.insert(stopped)))
            })
        })
    }
}

impl Observer for Session<'_> {
    fn observe(&self, happened: Event<'_>) {
        let mut transcript = self.transcript.lock();
        match happened {
            Event::FunctionResult(note) => transcript
                .results
                .push(told(note, note.reason.as_deref().unwrap_or(COMPOSE))),
            Event::Warning { reason, message } => {
                transcript
                    .warnings
                    .push(event(true, reason, message.to_owned()));
            }
            Event::Planned(plan) => transcript.plan = Some(Arc::clone(plan)),
            Event::DeletedResources { resources, .. } => {
                transcript.deleted.extend_from_slice(resources);
            }
            _ => {}
        }
    }
}
