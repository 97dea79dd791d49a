//! Where each CompositionRollout stands, as metrics.

use std::fmt;
use std::sync::{Arc, Weak};

use crossplane_api::condition::types;
use crossplane_rollout::{CompositionRollout, Status, report};
use crossplane_runtime::probes::labels;
use crossplane_runtime::{Cache, Object};
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

/// The series of one rollout in one gauge: a further label, if any, and the value.
type Series = fn(&Status) -> Vec<(Option<(&'static str, &'static str)>, i64)>;

const GAUGES: [(&str, &str, Series); 3] = [
    (
        "crossplane_composition_rollout_phase",
        "1 for the phase that a CompositionRollout is in.",
        |status| {
            Vec::from_iter(
                status
                    .phase
                    .map(|it| (Some(("phase", report::phase_name(it))), 1)),
            )
        },
    ),
    (
        "crossplane_composition_rollout_synced",
        "0 while a CompositionRollout has stopped, or cannot be followed.",
        |status| {
            let synced = status
                .conditions
                .iter()
                .find(|it| it.r#type == types::SYNCED);
            Vec::from_iter(synced.map(|it| (None, i64::from(it.is_true()))))
        },
    ),
    (
        "crossplane_composition_rollout_composites",
        "The composite resources of a CompositionRollout, as its status counts them.",
        |Status { counts, .. }| {
            let states = [
                ("total", counts.total),
                ("updated", counts.updated),
                ("healthy", counts.healthy),
                ("failed", counts.failed),
                ("unhealthy_before", counts.unhealthy_before),
                ("pinned", counts.pinned),
                ("paused", counts.paused),
            ];
            states
                .map(|(state, count)| (Some(("state", state)), count))
                .into()
        },
    ),
];

/// Reports while the controller runs. Only the leader does, so a sum over replicas is right.
#[derive(Clone, Default)]
pub struct RolloutGauges(Arc<Mutex<Weak<Cache>>>);

impl RolloutGauges {
    /// Reports on the rollouts for as long as the returned value lives.
    pub(super) fn enrol(&self, rollouts: Cache) -> Arc<Cache> {
        let enrolled = Arc::new(rollouts);
        *self.0.lock() = Arc::downgrade(&enrolled);
        enrolled
    }
}

impl Collector for RolloutGauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let held = self
            .0
            .lock()
            .upgrade()
            .map(|it| it.held())
            .unwrap_or_default();
        let decoded = |it: &Arc<Object>| it.shared(Object::decode::<CompositionRollout>).ok();
        let rollouts: Vec<_> = held.iter().filter_map(decoded).collect();
        for (name, help, series) in GAUGES {
            let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for rollout in &rollouts {
                for (further, value) in series(&rollout.status) {
                    let mut all = vec![
                        (
                            "rollout",
                            rollout.metadata.name.as_deref().unwrap_or_default(),
                        ),
                        ("composition", &rollout.spec.composition_ref.name),
                    ];
                    all.extend(further);
                    gauge.encode_family(&labels(&all))?.encode_gauge(&value)?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Debug for RolloutGauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RolloutGauges")
    }
}
