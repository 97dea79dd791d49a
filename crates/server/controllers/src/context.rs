//! What all controllers share.

use std::sync::Arc;

use crossplane_composition::tracking::Withheld;
use crossplane_engine::Overlap;
use crossplane_reconcile::CoreCaches;
use crossplane_runtime::Driver;

use crate::cascades::Cascades;
use crate::composition_rollout::RolloutGauges;
use crate::deletion_log::DeletionLog;
use crate::functions::Functions;
use crate::gauges::CompositeGauges;
use crate::settings::Settings;
use crate::stores::OpenStores;

/// One term's means of starting controllers, and what those read.
pub struct Context {
    pub driver: Driver,
    pub caches: CoreCaches,
    pub settings: Settings,
    pub withheld: Withheld,
    pub functions: Functions,
    pub stores: Option<Arc<OpenStores>>,
    pub gauges: CompositeGauges,
    pub rollout_gauges: RolloutGauges,
    pub deletion_log: DeletionLog,
    pub cascades: Cascades,
    pub overlap: Overlap,
}
