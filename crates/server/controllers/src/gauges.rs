//! How many XRs of each kind exist, are ready, are synced, and have a deletion held, and how long one has been unready.

use std::fmt;
use std::sync::{Arc, Weak};

use crossplane_api::condition::{reasons, types};
use crossplane_composition::state::{State, unready_since};
use crossplane_object::status;
use crossplane_runtime::probes::labels;
use crossplane_runtime::{Cache, Object};
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use serde::Deserialize;
use serde_json::Value;

const GAUGES: [(&str, &str); 4] = [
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
    (
        "crossplane_composite_resource_deletions_held",
        "Composite resources with a deletion that waits for a person.",
    ),
];

const LONGEST_UNREADY: (&str, &str) = (
    "crossplane_composite_resource_longest_unready_seconds",
    "The longest time for which a composite resource has not been ready.",
);

/// Counts the kinds whose controllers run. Only the leader has any, so a sum over replicas is right.
#[derive(Clone, Default)]
pub struct CompositeGauges(Arc<Mutex<Vec<Weak<Cache>>>>);

/// What one XR adds to each of the gauges.
struct Tally {
    counts: [bool; 4],
    unready_since: Option<Timestamp>,
}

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
                let count = tallies.iter().filter(|it| it.counts[position]).count();
                gauge.encode_family(series)?.encode_gauge(&(count as u64))?;
            }
        }
        let (name, help) = LONGEST_UNREADY;
        let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        for (series, tallies) in &counted {
            let earliest = tallies.iter().filter_map(|it| it.unready_since).min();
            let seconds = earliest.map_or(0, |it| Timestamp::now().duration_since(it).as_secs());
            gauge.encode_family(series)?.encode_gauge(&seconds.max(0))?;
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
    #[derive(Default, Deserialize)]
    struct Outline {
        metadata: Metadata,
        #[serde(default)]
        status: Value,
    }

    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        creation_timestamp: Option<Timestamp>,
    }

    let Outline { metadata, status } = xr.decode().unwrap_or_default();
    let find = |r#type| status::find(&status, r#type);
    let is = |r#type| find(r#type).is_some_and(|it| it.is_true());
    let is_held = find(types::SYNCED).is_some_and(|it| it.reason == reasons::DELETION_HELD)
        || State::of(&status)
            .pending_resources
            .iter()
            .any(|it| it.held_by.is_some());
    let since = unready_since(&status).or(metadata.creation_timestamp);
    Tally {
        counts: [true, is(types::READY), is(types::SYNCED), is_held],
        unready_since: since.filter(|_| !is(types::READY)),
    }
}
