//! What all controllers share.

use std::sync::Arc;

use crossplane_reconcile::CoreCaches;
use crossplane_runtime::Driver;

use crate::composite::{Cascades, Overlap, Trail};
use crate::gauges::CompositeGauges;
use crate::stores::Sites;
use crate::{Functions, Settings, Withheld};

/// One term's means of starting controllers, and what those read.
pub struct Context {
    pub driver: Driver,
    pub caches: CoreCaches,
    pub settings: Settings,
    pub withheld: Withheld,
    pub functions: Functions,
    pub stores: Option<Arc<Sites>>,
    pub gauges: CompositeGauges,
    pub trail: Trail,
    pub cascades: Cascades,
    pub overlap: Overlap,
}
