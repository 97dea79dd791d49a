//! The one driver behind every controller.
//!
//! It owns the queue, backoff, conflicts, time limits, panics, events, metrics and the status
//! write. A [`Reconciler`] only observes, calls a decision, and applies it.

mod allowance;
mod breaker;
mod context;
mod controller;
mod dependencies;
mod events;
mod failure;
mod fair_queue;
mod schedule;

use std::time::Duration;

pub use breaker::CircuitBreaker;
pub use context::{ReconcileContext, Subject};
use crossplane_leader::Term;
pub use events::Event;
pub use failure::{During, Failure};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::{Cache, Key, Kind, Metrics};

/// Pauses come from flags and annotations, and adding a huge one to a time would overflow.
const LONGEST_PAUSE: Duration = Duration::from_hours(24 * 365);

fn later(now: Instant, pause: Duration) -> Instant {
    now + pause.min(LONGEST_PAUSE)
}

/// Brings the objects of one kind to their desired state, one at a time.
pub trait Reconciler: Send + Sync + 'static {
    /// Whether writing again and again is what its objects are for. Then none is slowed down for it.
    const BYPASS_CIRCUIT_BREAKER: bool = false;

    /// The label that names the namespace for which a cluster-scoped object works. It then takes
    /// turns with other namespaces as if it were in that one.
    const TENANT_LABEL: Option<&str> = None;

    /// Reconciles one object. It may be dropped at any `await`.
    fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> impl Future<Output = Result<Next, Failure>> + Send;

    /// Puts the message of a failure into the subject's status.
    fn report_failure(&self, subject: &mut Subject, message: &str);

    /// Lets go of whatever is kept for an object that no longer exists.
    fn forget(&self, _key: &Key) {}
}

/// When to reconcile again after a success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// When the object or anything that was read changes, or at the next resync.
    OnChange,
    /// On a change, or after about this long.
    After(Duration),
    /// On a change, or when exactly this long has passed.
    Punctually(Duration),
}

impl Next {
    fn within(self, limit: Option<Duration>) -> Self {
        match (self, limit) {
            (_, None) => self,
            (Self::After(pause) | Self::Punctually(pause), Some(limit)) if pause <= limit => self,
            (_, Some(limit)) => Self::After(limit),
        }
    }
}

/// What all controllers of a term have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DriverSettings {
    /// How many objects each controller reconciles at once.
    pub workers: usize,
    /// How often an object is reconciled when nothing changes.
    pub sync_interval: Duration,
    /// When an object is slowed down.
    pub circuit_breaker: CircuitBreaker,
    /// Whether to record no events about cluster-scoped objects, which go to namespace `default`.
    pub namespaced_events_only: bool,
}

/// What is particular to one controller.
pub struct Spec {
    /// Its name in metrics and logs.
    pub name: String,
    /// The component that its events come from.
    pub event_source: String,
    /// The objects that it reconciles.
    pub cache: Cache,
    /// The longest pause after repeated failures.
    pub longest_backoff: Duration,
    /// The label `type` in the metrics of watches, given a kind and whether it is the controller's own.
    pub role_of: fn(&Kind, bool) -> &'static str,
}

/// Starts controllers for one term. Cheap to clone.
#[derive(Clone)]
pub struct Driver {
    term: Term,
    fenced: kube::Client,
    settings: DriverSettings,
    metrics: Metrics,
    recorder: events::Recorder,
}

/// A controller. It runs until this is dropped or its term ends.
#[must_use = "dropping it stops the controller"]
pub struct Running {
    _task: AbortOnDropHandle<Option<()>>,
    name: String,
    metrics: Metrics,
}

impl Running {
    /// Has its series of metrics go when it stops. For one that is named after an object.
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
        let recorder =
            events::Recorder::start(term, fenced.clone(), settings.namespaced_events_only);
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
        let controller = controller::Controller::new(self, spec);
        Running {
            name: controller.spec.name.clone(),
            metrics: self.metrics.clone(),
            _task: AbortOnDropHandle::new(self.term.spawn(controller.run(reconciler))),
        }
    }
}
