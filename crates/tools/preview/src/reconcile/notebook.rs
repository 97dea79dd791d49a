//! What a preview takes down while the engine reconciles one XR.

use std::sync::Arc;

use crossplane_composition::rendered::Awaited;
use crossplane_composition::secret::Details;
use crossplane_composition::store::Destination;
use crossplane_engine::applied::Applied;
use crossplane_engine::plan::{Action, Plan, Step};
use crossplane_engine::reasons::DELETION_HELD;
use crossplane_engine::select::Choice;
use crossplane_engine::{Event, Observer, SecretStores, StoreError};
use crossplane_object::Reference;
use futures::future::{BoxFuture, ok};
use parking_lot::Mutex;
use serde_json::Value;

use crate::finding::{Finding, Severity};
use crate::trace::Entry;
use crate::unwanted::{Unwanted, with_verb};
use crate::world::World;

/// What a reconcile has to say.
#[derive(Default)]
pub struct Outcome {
    pub composition: Option<String>,
    /// How the XR stands, until its next reconcile.
    pub findings: Vec<Finding>,
    /// What happened once, and no later reconcile may see.
    pub events: Vec<Finding>,
    /// What the Composition no longer has, with all that goes with it, whether or not it could be deleted.
    pub unwanted: Vec<Unwanted>,
    pub postponed: Vec<Postponed>,
    /// Whether one more resource has been created or deleted in its order.
    pub has_advanced: bool,
    pub trace: Vec<Entry>,
    /// Whether the XR itself has changed in a way that it or its parent could act on.
    pub has_changed: bool,
}

/// A resource that is created once others are ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Postponed {
    /// Its name in the Composition.
    pub name: String,
    /// Its kind. A new object's name is not known yet.
    pub resource: Reference,
    /// Completes "It is created", such as "once network is ready".
    pub condition: String,
}

impl Postponed {
    pub fn all_in(plan: &Plan) -> Vec<Self> {
        let postponed = |step: &Step| {
            let Action::Wait {
                on: Awaited::Resources(names),
            } = &step.action
            else {
                return None;
            };
            Some(Self {
                name: step.name.clone(),
                resource: step.reference.clone(),
                condition: format!("once {} ready", with_verb(names, "is", "are")),
            })
        };
        plan.steps().iter().filter_map(postponed).collect()
    }
}

/// How far the engine got.
#[derive(Default)]
pub struct Progress {
    pub plan: Option<Arc<Plan>>,
    /// The XR for which the plan's writes were tried, and what came of them.
    pub applied: Option<(Value, Applied)>,
    pub deleted: Vec<Reference>,
}

#[derive(Default)]
struct Pages {
    outcome: Outcome,
    progress: Progress,
    choice: Option<Choice>,
    has_run_functions: bool,
    failed_step: Option<(Severity, String)>,
}

pub struct Notebook<'a> {
    world: &'a World<'a>,
    subject: String,
    pages: Mutex<Pages>,
}

impl<'a> Notebook<'a> {
    pub fn new(world: &'a World<'a>, subject: &Reference) -> Self {
        Self {
            world,
            subject: subject.to_string(),
            pages: Mutex::default(),
        }
    }

    pub fn into_outcome(self) -> Outcome {
        self.pages.into_inner().outcome
    }

    pub fn edit_outcome(&self, edit: impl FnOnce(&mut Outcome)) {
        edit(&mut self.pages.lock().outcome);
    }

    pub fn take_progress(&self) -> Progress {
        std::mem::take(&mut self.pages.lock().progress)
    }

    pub fn choice(&self) -> Option<Choice> {
        self.pages.lock().choice.clone()
    }

    /// Only the last run of a reconcile's functions is traced.
    pub fn begin_run(&self) {
        let mut pages = self.pages.lock();
        pages.has_run_functions = true;
        pages.outcome.trace.clear();
    }

    pub fn has_run_functions(&self) -> bool {
        self.pages.lock().has_run_functions
    }

    /// Takes down the field of the pipeline step that has stopped the reconcile.
    pub fn fail_step(&self, severity: Severity, field: String) {
        self.pages.lock().failed_step = Some((severity, field));
    }

    pub fn failed_step(&self) -> Option<(Severity, String)> {
        self.pages.lock().failed_step.clone()
    }

    pub fn warn(&self, message: String) {
        self.note(Severity::Warning, None, message);
    }

    /// Takes down how the XR stands. `field` is the part of its Composition that is to blame.
    pub fn note(&self, severity: Severity, field: Option<&str>, message: String) {
        let mut pages = self.pages.lock();
        // A pinned XR's revision is not what the files say.
        let followed = pages.choice.as_ref().filter(|it| !it.is_pinned);
        let origin = followed.and_then(|it| self.world.origins.get(&it.composition));
        let location = field
            .zip(origin)
            .map(|(field, origin)| origin.locate(field));
        let subject = self.subject.clone();
        pages.outcome.findings.push(Finding {
            severity,
            location,
            subject,
            message,
        });
    }

    /// Takes down something that happens once.
    pub fn record(&self, severity: Severity, message: String) {
        let subject = self.subject.clone();
        self.edit_outcome(|it| {
            it.events.push(Finding {
                severity,
                location: None,
                subject,
                message,
            });
        });
    }

    fn leave_out_entry(&self, object: &Value) -> BoxFuture<'_, Result<Details, StoreError>> {
        if Destination::of(object).is_some() {
            self.warn("connection details in external secret stores are left out".to_owned());
        }
        Box::pin(ok(Details::new()))
    }
}

impl Observer for Notebook<'_> {
    fn observe(&self, event: Event<'_>) {
        match event {
            Event::Progressed => self.edit_outcome(|it| it.has_advanced = true),
            Event::Warning { reason, message } if reason != DELETION_HELD => {
                self.record(Severity::Warning, message.to_owned());
            }
            Event::Postponed { error, .. } => self.record(Severity::Warning, error.to_string()),
            Event::Selected { choice, .. } => {
                let mut pages = self.pages.lock();
                pages.outcome.composition = Some(choice.composition.clone());
                pages.choice = Some(choice.clone());
            }
            Event::ConnectionDetails(details) => {
                for value in details.values() {
                    self.world.secrets().add(value);
                }
            }
            Event::Planned(plan) => self.pages.lock().progress.plan = Some(Arc::clone(plan)),
            Event::Applied { xr, applied } => {
                self.pages.lock().progress.applied = Some((xr.clone(), applied.clone()));
            }
            Event::DeletedResources { resources, .. } => self
                .pages
                .lock()
                .progress
                .deleted
                .extend_from_slice(resources),
            // The calls take down the functions' results, since they know each step's field. The
            // plan has the holds, and the rest shows in the store.
            Event::FunctionResult(_)
            | Event::Normal { .. }
            | Event::Warning { .. }
            | Event::TearingDown(_)
            | Event::Deleted { .. } => {}
        }
    }
}

/// A preview reaches no external secret store, and says so where that matters.
impl<T> SecretStores<T> for Notebook<'_> {
    fn read_resource<'a>(
        &'a self,
        resource: &'a Value,
    ) -> BoxFuture<'a, Result<Details, StoreError>> {
        self.leave_out_entry(resource)
    }

    fn read_composite<'a>(&'a self, xr: &'a Value) -> BoxFuture<'a, Result<Details, StoreError>> {
        self.leave_out_entry(xr)
    }
}
