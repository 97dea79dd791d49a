//! The controllers that only the leader runs.
//!
//! Each one observes through `crossplane_cluster`, calls a decision of `crossplane_composition`
//! or `crossplane_packages`, and applies it. The caches that they read are kept warm in every replica.

mod claim;
mod composite;
mod context;
mod definition;
mod functions;
mod gauges;
mod generation;
mod operations;
mod revision;
mod rollout;
mod secret;
mod stores;
mod usage;
mod validity;
mod warm;

use std::sync::Arc;
use std::time::Duration;

pub use crossplane_composition::tracking::Withheld;
use crossplane_leader::Term;
use crossplane_reconcile::{CoreCaches, run_for};
pub use crossplane_runtime::CircuitBreaker;
use crossplane_runtime::{Driver, DriverSettings, Metrics};
use prometheus_client::registry::Registry;

use crate::context::Context;
pub use crate::functions::Functions;
use crate::gauges::CompositeGauges;
pub use crate::operations::Operations;
pub use crate::rollout::Rollouts;
pub use crate::stores::SecretStores;
pub use crate::usage::Protection;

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
            max_composite_depth: 8,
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

/// A replica's readiness to lead. Cheap to clone.
#[derive(Clone)]
pub struct Controllers {
    caches: CoreCaches,
    protection: Option<Protection>,
    operations: Option<Operations>,
    rollouts: Option<Rollouts>,
    stores: Option<SecretStores>,
    functions: Functions,
    gauges: CompositeGauges,
    trail: composite::Trail,
    settings: Settings,
    withheld: Withheld,
    metrics: Metrics,
}

impl Controllers {
    /// Prepares the controllers. Nothing is written until [`Self::lead`].
    pub fn new(
        caches: CoreCaches,
        settings: Settings,
        functions: Functions,
        metrics: Metrics,
    ) -> Self {
        Self {
            caches,
            protection: None,
            operations: None,
            rollouts: None,
            stores: None,
            functions,
            gauges: CompositeGauges::default(),
            trail: composite::Trail::default(),
            settings,
            withheld: Withheld::default(),
            metrics,
        }
    }

    /// Also runs the controllers of Usages.
    #[must_use]
    pub fn with_protection(mut self, protection: Protection) -> Self {
        self.protection = Some(protection);
        self
    }

    /// Also runs the controllers of Operations.
    #[must_use]
    pub fn with_operations(mut self, operations: Operations) -> Self {
        self.operations = Some(operations);
        self
    }

    /// Also runs the controller of AdmissionRollouts.
    #[must_use]
    pub fn with_rollouts(mut self, rollouts: Rollouts) -> Self {
        self.rollouts = Some(rollouts);
        self
    }

    /// Keeps these labels and annotations of claims off their XRs.
    #[must_use]
    pub fn withholding(mut self, withheld: Withheld) -> Self {
        self.withheld = withheld;
        self
    }

    /// Also publishes connection details to external secret stores.
    #[must_use]
    pub fn with_secret_stores(mut self, stores: SecretStores) -> Self {
        self.stores = Some(stores);
        self
    }

    /// Adds the counts of XRs, and of deletions, to the metrics.
    pub fn register(&self, registry: &mut Registry) {
        registry.register_collector(Box::new(self.gauges.clone()));
        self.trail.register(registry);
    }

    /// Watches the kinds that XRDs define and XRs compose, so that a new leader lists nothing. Never returns.
    pub async fn keep_warm(&self) {
        warm::keep(&self.caches).await;
    }

    /// Starts every controller. They belong to the term, and end with it.
    pub fn lead(&self, term: &Term, driver: &Driver) {
        let context = Arc::new(Context {
            driver: driver.clone(),
            caches: self.caches.clone(),
            settings: self.settings,
            withheld: self.withheld.clone(),
            functions: self.functions.clone(),
            stores: (self.stores.as_ref())
                .map(|it| it.during(term, self.settings.workers, &self.metrics)),
            gauges: self.gauges.clone(),
            trail: self.trail.clone(),
            cascades: composite::Cascades::default(),
            overlap: composite::Overlap::default(),
        });
        let mut running = vec![revision::start(&context), validity::start(&context)];
        running.extend(definition::start(&context));
        running.extend(self.protection.iter().flat_map(|it| it.start(&context)));
        running.extend(self.operations.iter().flat_map(|it| it.start(&context)));
        running.extend(self.rollouts.iter().map(|it| it.start(&context)));
        running.extend(context.stores.iter().map(|it| stores::start(&context, it)));
        run_for(term, running);
    }
}
