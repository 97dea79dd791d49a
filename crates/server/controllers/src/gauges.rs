//! How many XRs of each kind exist, are ready, are synced, and have a deletion held, and how long one has been unready.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Weak};

use crossplane_api::condition::{reasons, types};
use crossplane_composition::state::State;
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
    "For how long the composite resource that has been unready the longest has been so.",
);

/// Counts the kinds whose controllers run. Only the leader has any, so a sum over replicas is right.
#[derive(Clone, Default)]
pub struct CompositeGauges(Arc<Mutex<Vec<Enrolled>>>);

struct Enrolled {
    composites: Weak<Cache>,
    unready: Unready,
}

/// What one XR adds to the gauges.
struct Tally {
    uid: String,
    counts: [bool; 4],
    /// When its `Ready` condition last changed, if that is not true.
    unready_at: Option<Timestamp>,
}

/// Since when each XR has been unready, by its UID. `lastTransitionTime` alone would not do, since
/// it moves with each new message, and a provider's error often has a new request's ID.
#[derive(Default)]
struct Unready(HashMap<String, Timestamp>);

impl Unready {
    /// Takes in one scrape, and gives the seconds since the earliest.
    fn longest<'a>(&mut self, tallies: impl Iterator<Item = &'a Tally>, now: Timestamp) -> i64 {
        let since = |xr: &Tally| {
            let changed = xr.unready_at?;
            Some((xr.uid.clone(), *self.0.get(&xr.uid).unwrap_or(&changed)))
        };
        self.0 = tallies.filter_map(since).collect();
        let earliest = self.0.values().min();
        earliest.map_or(0, |it| now.duration_since(*it).as_secs().max(0))
    }
}

impl CompositeGauges {
    /// Counts a kind for as long as the returned value lives.
    pub fn enrol(&self, composites: Cache) -> Arc<Cache> {
        let (enrolled, mut all) = (Arc::new(composites), self.0.lock());
        all.retain(|kind| kind.composites.strong_count() > 0);
        all.push(Enrolled {
            composites: Arc::downgrade(&enrolled),
            unready: Unready::default(),
        });
        enrolled
    }
}

impl Enrolled {
    /// The kind's label, and the value of each gauge.
    fn measure(&mut self) -> Option<(String, Vec<i64>)> {
        let cache = self.composites.upgrade()?;
        let (kind, held) = (cache.kind(), cache.held());
        let tallies: Vec<_> = held
            .iter()
            .filter_map(|xr| xr.shared(|it| Ok::<_, ()>(tally(it))).ok())
            .collect();
        let tallies = || tallies.iter().map(Arc::as_ref);
        let count = |position: usize| tallies().map(|it| i64::from(it.counts[position])).sum();
        let mut values: Vec<_> = (0..GAUGES.len()).map(count).collect();
        values.push(self.unready.longest(tallies(), Timestamp::now()));
        Some((
            format!("{}, Kind={}", kind.api_version(), kind.name()),
            values,
        ))
    }
}

impl Collector for CompositeGauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let kinds: Vec<_> = self
            .0
            .lock()
            .iter_mut()
            .filter_map(Enrolled::measure)
            .collect();
        for (position, (name, help)) in GAUGES.into_iter().chain([LONGEST_UNREADY]).enumerate() {
            let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (gvk, values) in &kinds {
                let series = labels(&[("gvk", gvk)]);
                gauge
                    .encode_family(&series)?
                    .encode_gauge(&values[position])?;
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
        status: Value,
    }

    let status = xr.decode().map(|it: Outline| it.status).unwrap_or_default();
    let find = |r#type| status::find(&status, r#type);
    let is = |r#type| find(r#type).is_some_and(|it| it.is_true());
    let is_held = find(types::SYNCED).is_some_and(|it| it.reason == reasons::DELETION_HELD)
        || State::of(&status)
            .pending_resources
            .iter()
            .any(|it| it.held_by.is_some());
    let changed = find(types::READY).and_then(|it| it.last_transition_time);
    Tally {
        uid: xr.uid().to_owned(),
        counts: [true, is(types::READY), is(types::SYNCED), is_held],
        unready_at: (!is(types::READY)).then(|| changed.map_or_else(Timestamp::now, |it| it.0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_xr_stays_unready_through_new_messages_and_others_do_not_add_to_its_time() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut unready = Unready::default();
        for (now, xrs, expected) in [
            (100, vec![("a", Some(40)), ("b", None)], 60),
            (200, vec![("a", Some(190)), ("b", Some(150))], 160),
            (300, vec![("a", None), ("b", Some(290))], 150),
            (400, vec![("a", Some(390))], 10),
            (500, vec![("a", None)], 0),
        ] {
            let tally = |(uid, changed): (&str, Option<i64>)| Tally {
                uid: uid.to_owned(),
                counts: [true; 4],
                unready_at: changed.map(at),
            };
            let tallies: Vec<_> = xrs.into_iter().map(tally).collect();
            assert_eq!(unready.longest(tallies.iter(), at(now)), expected, "{now}");
        }
    }
}
