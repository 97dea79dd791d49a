//! How many XRs of each kind exist, are ready and are synced.

use std::fmt;
use std::sync::{Arc, Weak};

use crossplane_api::condition;
use crossplane_api::condition::{ConditionedStatus, types};
use crossplane_runtime::probes::labels;
use crossplane_runtime::{Cache, Object};
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use serde::Deserialize;

const GAUGES: [(&str, &str); 3] = [
    (
        "crossplane_composite_resource_exists",
        "Composite resources.",
    ),
    (
        "crossplane_composite_resource_ready",
        "Composite resources that are ready.",
    ),
    (
        "crossplane_composite_resource_synced",
        "Composite resources that are synced.",
    ),
];

/// Counts the kinds whose controllers run. Only the leader has any, so a sum over replicas is right.
#[derive(Clone, Default)]
pub struct CompositeGauges(Arc<Mutex<Vec<Weak<Cache>>>>);

/// What one XR adds to each of the gauges.
struct Tally([bool; 3]);

impl CompositeGauges {
    /// Counts a kind for as long as the returned value lives.
    pub fn enrol(&self, composites: Cache) -> Arc<Cache> {
        let (enrolled, mut all) = (Arc::new(composites), self.0.lock());
        all.retain(|kind| kind.strong_count() > 0);
        all.push(Arc::downgrade(&enrolled));
        enrolled
    }
}

impl Collector for CompositeGauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let kinds: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        let count = |cache: &Arc<Cache>| {
            let gvk = format!(
                "{}, Kind={}",
                cache.kind().api_version(),
                cache.kind().name()
            );
            let held = cache.held();
            let tallies = held
                .iter()
                .filter_map(|xr| xr.shared(|it| Ok::<_, ()>(tally(it))).ok());
            (labels(&[("gvk", &gvk)]), tallies.collect::<Vec<_>>())
        };
        let counted: Vec<_> = kinds.iter().map(count).collect();
        for (position, (name, help)) in GAUGES.into_iter().enumerate() {
            let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (series, tallies) in &counted {
                let count = tallies.iter().filter(|it| it.0[position]).count();
                gauge.encode_family(series)?.encode_gauge(&(count as u64))?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for CompositeGauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CompositeGauges")
    }
}

fn tally(xr: &Object) -> Tally {
    #[derive(Deserialize)]
    struct Outline {
        status: ConditionedStatus,
    }

    let conditions = xr
        .decode()
        .map(|it: Outline| it.status.conditions)
        .unwrap_or_default();
    let is =
        |r#type| condition::find(&conditions, r#type).is_some_and(condition::Condition::is_true);
    Tally([true, is(types::READY), is(types::SYNCED)])
}
