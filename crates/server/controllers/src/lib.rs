//! The controllers that only the leader runs.
//!
//! Each one observes through `crossplane_runtime`, calls a decision of the model, and applies it. Those of
//! XRs and claims call `crossplane_engine`. The caches that they read are kept warm in every replica.

mod admission_rollout;
mod cascades;
mod claim;
mod composite;
mod composition_rollout;
mod context;
mod definition;
mod deletion_log;
mod functions;
mod gauges;
mod live;
mod operations;
mod pinned;
mod pruning;
mod revision;
mod settings;
mod stores;
mod usage;
mod validity;
mod warm;

use std::sync::Arc;

pub use crossplane_composition::tracking::Withheld;
use crossplane_engine::Overlap;
use crossplane_leader::Term;
use crossplane_reconcile::{CoreCaches, run_for};
pub use crossplane_runtime::CircuitBreaker;
use crossplane_runtime::{Driver, Metrics};
use prometheus_client::registry::Registry;

pub use crate::admission_rollout::Rollouts;
use crate::cascades::Cascades;
use crate::composition_rollout::RolloutGauges;
use crate::context::Context;
use crate::deletion_log::DeletionLog;
pub use crate::functions::Functions;
use crate::gauges::CompositeGauges;
pub use crate::operations::Operations;
pub use crate::settings::Settings;
pub use crate::stores::SecretStores;
pub use crate::usage::Protection;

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
    rollout_gauges: RolloutGauges,
    deletion_log: DeletionLog,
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
            rollout_gauges: RolloutGauges::default(),
            deletion_log: DeletionLog::default(),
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

    /// Adds the counts of XRs, rollouts and deletions to the metrics.
    pub fn register(&self, registry: &mut Registry) {
        registry.register_collector(Box::new(self.gauges.clone()));
        registry.register_collector(Box::new(self.rollout_gauges.clone()));
        self.deletion_log.register(registry);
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
            stores: (self.stores.as_ref()).map(|it| it.during(term, &self.settings, &self.metrics)),
            gauges: self.gauges.clone(),
            rollout_gauges: self.rollout_gauges.clone(),
            deletion_log: self.deletion_log.clone(),
            cascades: Cascades::default(),
            overlap: Overlap::default(),
        });
        let mut running = vec![
            revision::start(&context),
            validity::start(&context),
            composition_rollout::start(&context),
        ];
        running.extend(definition::start(&context));
        running.extend(self.protection.iter().flat_map(|it| it.start(&context)));
        running.extend(self.operations.iter().flat_map(|it| it.start(&context)));
        running.extend(self.rollouts.iter().map(|it| it.start(&context)));
        running.extend(context.stores.iter().map(|it| stores::start(&context, it)));
        run_for(term, running);
    }
}
