//! The record that each deletion of a composed resource leaves: a log line, an event and a count.

use crossplane_composition::removal::{Cause, Reason};
use crossplane_engine::reasons::DELETE_RESOURCE;
use crossplane_object::Reference;
use crossplane_object::status::enumerate;
use crossplane_runtime::ReconcileContext;
use crossplane_runtime::probes::{Labels, labels};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use serde_json::Value;

/// Tells of deletions. Cheap to clone.
#[derive(Clone, Default)]
pub struct DeletionLog(Family<Labels, Counter>);

impl DeletionLog {
    pub fn register(&self, registry: &mut Registry) {
        // A series that first appears with its first deletion shows no increase.
        for cause in Cause::ALL {
            self.count(cause, 0);
        }
        registry.register(
            "crossplane_composed_deletions",
            "Composed resources that were deleted, by cause",
            self.0.clone(),
        );
    }

    /// Tells of resources of `xr` that have been deleted for one reason.
    pub fn record(
        &self,
        ctx: &ReconcileContext,
        xr: &Value,
        resources: &[Reference],
        reason: &Reason,
    ) {
        if resources.is_empty() {
            return;
        }
        let (composite, cause) = (Reference::to(xr), reason.cause.name());
        for resource in resources {
            tracing::info!(%resource, %composite, cause, %reason, "Deleted a composed resource");
        }
        self.count(reason.cause, resources.len() as u64);
        let names: Vec<_> = resources.iter().map(Reference::to_string).collect();
        let names = enumerate(names.iter().map(String::as_str).collect());
        ctx.record_deletion(
            DELETE_RESOURCE,
            format!("Deleted {names} of {composite}: {reason}"),
        );
    }

    fn count(&self, cause: Cause, count: u64) {
        let series = labels(&[("cause", cause.name())]);
        self.0.get_or_create(&series).inc_by(count);
    }
}
