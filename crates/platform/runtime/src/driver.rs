//! The one driver behind every controller.
//!
//! The driver owns the queue, backoff, conflicts, time limits, panics, events, metrics and the status
//! write. A [`Reconciler`] only observes, calls a decision, and applies it.

mod allowance;
mod breaker;
mod context;
mod controller;
mod dependencies;
mod event;
mod failure;
mod fair_queue;
mod pause;
mod reconciler;
mod recorder;
mod schedule;
mod settings;
mod status_fields;
mod subject;
mod workers;

pub use breaker::CircuitBreaker;
pub use context::ReconcileContext;
use crossplane_leader::Term;
pub use dependencies::Topics;
pub use event::Event;
pub use failure::{During, Failure};
pub use reconciler::{Next, Reconciler};
pub use settings::{DriverSettings, Spec};
pub use status_fields::StatusFields;
pub use subject::Subject;
use tokio_util::task::AbortOnDropHandle;

use self::controller::Controller;
use self::recorder::Recorder;
use crate::Metrics;

/// Starts controllers for one term. Cheap to clone.
#[derive(Clone)]
pub struct Driver {
    term: Term,
    fenced: kube::Client,
    settings: DriverSettings,
    metrics: Metrics,
    recorder: Recorder,
}

/// A handle to a controller, which runs until the handle is dropped or the term ends.
#[must_use = "dropping it stops the controller"]
pub struct Running {
    _task: AbortOnDropHandle<Option<()>>,
    name: String,
    metrics: Metrics,
}

impl Running {
    /// Removes the controller's metrics when it stops. For a controller that is named after an object.
    pub fn transient(self) -> Self {
        self.metrics.mark_transient(&self.name);
        self
    }
}

impl Driver {
    /// Controllers will write through `client`, behind the term's fence.
    pub fn new(
        term: &Term,
        client: kube::Client,
        settings: DriverSettings,
        metrics: Metrics,
    ) -> Self {
        let fenced = term.fence(client);
        let recorder = Recorder::start(term, fenced.clone(), settings.namespaced_events_only);
        Self {
            term: term.clone(),
            fenced,
            settings,
            metrics,
            recorder,
        }
    }

    /// Starts a controller, which first looks at every object that its cache holds.
    pub fn start(&self, spec: Spec, reconciler: impl Reconciler) -> Running {
        let controller = Controller::new(
            spec,
            self.settings,
            self.fenced.clone(),
            self.recorder.clone(),
            &self.metrics,
        );
        Running {
            name: controller.spec.name.clone(),
            metrics: self.metrics.clone(),
            _task: AbortOnDropHandle::new(self.term.spawn(workers::run(controller, reconciler))),
        }
    }
}
