//! How the controllers behave.

use std::time::Duration;

use crossplane_engine::Options;
use crossplane_runtime::{CircuitBreaker, DriverSettings};

/// How the controllers behave.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// How many objects each controller reconciles at once.
    pub workers: usize,
    /// How often an XR is reconciled when changes to its resources are not followed.
    pub poll_interval: Duration,
    /// The shortest interval that an XR's annotation may ask for.
    pub min_poll_interval: Duration,
    /// How often any object is reconciled when nothing changes.
    pub sync_interval: Duration,
    /// Whether a change to a composed resource brings a reconcile of its XR.
    pub realtime_compositions: bool,
    /// How many levels of XRs may compose one another.
    pub max_composite_depth: usize,
    /// How many XRs of one Composition may lose resources within an hour without consent.
    pub deletion_brake_threshold: usize,
    /// Whether a Composition's `deletionPolicy` is followed.
    pub function_controlled_deletion: bool,
    /// How often a Composition is looked at while it has revisions past its
    /// `unusedRevisionHistoryLimit`. With `None`, no revision is ever deleted.
    pub revision_gc_interval: Option<Duration>,
    /// Whether to record no events about cluster-scoped objects.
    pub restrict_namespaced_events: bool,
    /// When an object that keeps causing writes is slowed down.
    pub circuit_breaker: CircuitBreaker,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            workers: 100,
            poll_interval: Duration::from_mins(1),
            min_poll_interval: Duration::from_secs(1),
            sync_interval: Duration::from_hours(1),
            realtime_compositions: true,
            max_composite_depth: Options::MAX_COMPOSITE_DEPTH,
            deletion_brake_threshold: Options::BRAKE_THRESHOLD,
            function_controlled_deletion: false,
            revision_gc_interval: None,
            restrict_namespaced_events: false,
            circuit_breaker: CircuitBreaker::default(),
        }
    }
}

impl From<Settings> for DriverSettings {
    fn from(settings: Settings) -> Self {
        Self {
            workers: settings.workers,
            sync_interval: settings.sync_interval,
            circuit_breaker: settings.circuit_breaker,
            namespaced_events_only: settings.restrict_namespaced_events,
        }
    }
}
