//! What the client and the controllers count, under controller-runtime's and upstream's names so
//! that existing dashboards keep working.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use http::uri::Authority;
use http::{Method, StatusCode};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::probes::{Labels, labels};

type Counters = Family<Labels, Counter>;
type Gauges = Family<Labels, Gauge>;
type Seconds = Family<Labels, Gauge<f64, AtomicU64>>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

/// The metrics of this crate. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Metrics(Arc<Families>);

#[derive(Debug)]
struct Families {
    requests: Counters,
    reconciles: Counters,
    errors: Counters,
    panics: Counters,
    timeouts: Counters,
    reconcile_time: Histograms,
    active_workers: Gauges,
    max_workers: Gauges,
    depth: Gauges,
    adds: Counters,
    retries: Counters,
    queue_time: Histograms,
    work_time: Histograms,
    unfinished_work: Seconds,
    longest_running: Seconds,
    controllers_started: Counters,
    controllers_stopped: Counters,
    watches_started: Counters,
    watches_stopped: Counters,
    breaker_opens: Counters,
    breaker_closes: Counters,
    breaker_events: Counters,
    /// By the name of a controller.
    owners: Mutex<HashMap<String, Owner>>,
}

/// Who adds to the series that bear one controller's name.
#[derive(Debug, Default)]
struct Owner {
    /// A controller that is replaced may end after its successor has begun.
    running: usize,
    is_transient: bool,
    /// The values of the label `type` in its series of watches.
    roles: HashSet<String>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self::register(&mut Registry::default())
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn add_histogram(registry: &mut Registry, name: &str, help: &str) -> Histograms {
    // From 1 ms to two minutes, the longest that a reconcile may take.
    let metric =
        Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.0, 18)));
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    /// Adds the metrics to a registry.
    pub fn register(r: &mut Registry) -> Self {
        Self(Arc::new(Families {
            requests: add(r, "rest_client_requests", "Requests to the API server"),
            reconciles: add(r, "controller_runtime_reconcile", "Reconciles, by result"),
            errors: add(
                r,
                "controller_runtime_reconcile_errors",
                "Reconciles that failed",
            ),
            panics: add(
                r,
                "controller_runtime_reconcile_panics",
                "Reconciles that panicked",
            ),
            timeouts: add(
                r,
                "controller_runtime_reconcile_timeouts",
                "Reconciles that ran out of time",
            ),
            reconcile_time: add_histogram(
                r,
                "controller_runtime_reconcile_time_seconds",
                "Length of a reconcile",
            ),
            active_workers: add(
                r,
                "controller_runtime_active_workers",
                "Reconciles under way",
            ),
            max_workers: add(
                r,
                "controller_runtime_max_concurrent_reconciles",
                "Reconciles allowed at once",
            ),
            depth: add(r, "workqueue_depth", "Objects waiting for a worker"),
            adds: add(r, "workqueue_adds", "Objects queued"),
            retries: add(
                r,
                "workqueue_retries",
                "Objects queued again after a failure",
            ),
            queue_time: add_histogram(r, "workqueue_queue_duration_seconds", "Wait for a worker"),
            work_time: add_histogram(
                r,
                "workqueue_work_duration_seconds",
                "Length of a reconcile",
            ),
            unfinished_work: add(
                r,
                "workqueue_unfinished_work_seconds",
                "Summed age of the reconciles under way",
            ),
            longest_running: add(
                r,
                "workqueue_longest_running_processor_seconds",
                "Age of the oldest of them",
            ),
            controllers_started: add(r, "engine_controllers_started", "Controllers started"),
            controllers_stopped: add(r, "engine_controllers_stopped", "Controllers stopped"),
            watches_started: add(
                r,
                "engine_watches_started",
                "Kinds that a controller began to follow",
            ),
            watches_stopped: add(
                r,
                "engine_watches_stopped",
                "Kinds that a controller ceased to follow",
            ),
            breaker_opens: add(
                r,
                "circuit_breaker_opens",
                "Times that a busy object was slowed down",
            ),
            breaker_closes: add(
                r,
                "circuit_breaker_closes",
                "Times that one returned to full speed",
            ),
            breaker_events: add(
                r,
                "circuit_breaker_events",
                "Changes seen, by what became of them",
            ),
            owners: Mutex::default(),
        }))
    }

    /// Removes all series of a running controller when that controller stops.
    pub(crate) fn mark_transient(&self, controller: &str) {
        if let Some(owner) = self.0.owners.lock().get_mut(controller) {
            owner.is_transient = true;
        }
    }

    pub(crate) fn count_request(
        &self,
        method: &Method,
        host: Option<&Authority>,
        code: Option<StatusCode>,
    ) {
        let code = code.as_ref().map_or("<error>", StatusCode::as_str);
        let host = host.map(Authority::as_str).unwrap_or_default();
        self.0
            .requests
            .get_or_create(&labels(&[
                ("code", code),
                ("host", host),
                ("method", method.as_str()),
            ]))
            .inc();
    }
}

/// One running controller's metrics. The gauges are removed when the controller stops, so that a replica
/// that no longer leads adds nothing to sums.
#[derive(Debug)]
pub(crate) struct ControllerMetrics {
    all: Arc<Families>,
    name: String,
    controller: Labels,
    queue: Labels,
}

/// How much work a controller has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub(crate) waiting: usize,
    pub(crate) running: usize,
    pub(crate) summed_age: Duration,
    pub(crate) oldest: Duration,
}

const RESULTS: [&str; 4] = ["success", "error", "requeue", "requeue_after"];
const ALLOWED: &str = "Allowed";
const SLOWED: &str = "HalfOpenAllowed";

fn gauged(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

impl ControllerMetrics {
    pub(crate) fn start(metrics: &Metrics, name: &str) -> Self {
        let this = Self {
            all: Arc::clone(&metrics.0),
            name: name.to_owned(),
            controller: labels(&[("controller", name)]),
            queue: labels(&[("controller", name), ("name", name)]),
        };
        let all = &this.all;
        all.owners
            .lock()
            .entry(name.to_owned())
            .or_default()
            .running += 1;
        all.controllers_started
            .get_or_create(&this.controller)
            .inc();
        // A counter that first appears at 1 has no rate.
        for counter in [&all.errors, &all.panics, &all.timeouts] {
            counter.get_or_create(&this.controller).inc_by(0);
        }
        for result in RESULTS {
            all.reconciles
                .get_or_create(&this.with("result", result))
                .inc_by(0);
        }
        this
    }

    fn with(&self, name: &'static str, value: &str) -> Labels {
        [self.controller.clone(), labels(&[(name, value)])].concat()
    }

    pub(crate) fn set_load(&self, load: Load, workers: usize) {
        let all = &self.all;
        all.max_workers
            .get_or_create(&self.controller)
            .set(gauged(workers));
        all.active_workers
            .get_or_create(&self.controller)
            .set(gauged(load.running));
        all.depth
            .get_or_create(&self.queue)
            .set(gauged(load.waiting));
        all.unfinished_work
            .get_or_create(&self.queue)
            .set(load.summed_age.as_secs_f64());
        all.longest_running
            .get_or_create(&self.queue)
            .set(load.oldest.as_secs_f64());
    }

    pub(crate) fn dequeued(&self, waited: Duration) {
        self.all.adds.get_or_create(&self.queue).inc();
        self.all
            .queue_time
            .get_or_create(&self.queue)
            .observe(waited.as_secs_f64());
    }

    pub(crate) fn reconciled(&self, result: &str, took: Duration) {
        let all = &self.all;
        all.reconciles
            .get_or_create(&self.with("result", result))
            .inc();
        all.reconcile_time
            .get_or_create(&self.controller)
            .observe(took.as_secs_f64());
        all.work_time
            .get_or_create(&self.queue)
            .observe(took.as_secs_f64());
        if result == "error" {
            all.errors.get_or_create(&self.controller).inc();
        }
        if matches!(result, "error" | "requeue") {
            all.retries.get_or_create(&self.queue).inc();
        }
    }

    pub(crate) fn panicked(&self) {
        self.all.panics.get_or_create(&self.controller).inc();
    }

    pub(crate) fn timed_out(&self) {
        self.all.timeouts.get_or_create(&self.controller).inc();
    }

    pub(crate) fn watch_started(&self, role: &str) {
        if let Some(owner) = self.all.owners.lock().get_mut(&self.name) {
            owner.roles.insert(role.to_owned());
        }
        self.all
            .watches_started
            .get_or_create(&self.with("type", role))
            .inc();
    }

    pub(crate) fn watch_stopped(&self, role: &str) {
        self.all
            .watches_stopped
            .get_or_create(&self.with("type", role))
            .inc();
    }

    pub(crate) fn breaker_moved(&self, open: bool) {
        let counter = if open {
            &self.all.breaker_opens
        } else {
            &self.all.breaker_closes
        };
        counter.get_or_create(&self.controller).inc();
    }

    /// We delay where upstream drops, so its result `Dropped` never occurs.
    pub(crate) fn change_seen(&self, slowed: bool) {
        let result = if slowed { SLOWED } else { ALLOWED };
        self.all
            .breaker_events
            .get_or_create(&self.with("result", result))
            .inc();
    }

    fn remove_gauges(&self) {
        let all = &self.all;
        all.max_workers.remove(&self.controller);
        all.active_workers.remove(&self.controller);
        all.depth.remove(&self.queue);
        all.unfinished_work.remove(&self.queue);
        all.longest_running.remove(&self.queue);
    }

    fn remove_counts(&self, roles: &HashSet<String>) {
        let all = &self.all;
        for counters in [
            &all.errors,
            &all.panics,
            &all.timeouts,
            &all.controllers_started,
            &all.controllers_stopped,
            &all.breaker_opens,
            &all.breaker_closes,
        ] {
            counters.remove(&self.controller);
        }
        all.reconcile_time.remove(&self.controller);
        all.adds.remove(&self.queue);
        all.retries.remove(&self.queue);
        all.queue_time.remove(&self.queue);
        all.work_time.remove(&self.queue);
        for result in RESULTS {
            all.reconciles.remove(&self.with("result", result));
        }
        for result in [ALLOWED, SLOWED] {
            all.breaker_events.remove(&self.with("result", result));
        }
        for role in roles {
            all.watches_started.remove(&self.with("type", role));
            all.watches_stopped.remove(&self.with("type", role));
        }
    }
}

impl Drop for ControllerMetrics {
    fn drop(&mut self) {
        let stopped = &self.all.controllers_stopped;
        stopped.get_or_create(&self.controller).inc();
        let mut owners = self.all.owners.lock();
        let Some(owner) = owners.get_mut(&self.name) else {
            return;
        };
        owner.running -= 1;
        if owner.running > 0 {
            return;
        }
        self.remove_gauges();
        if owner.is_transient {
            self.remove_counts(&owner.roles);
        }
        owners.remove(&self.name);
    }
}

#[cfg(test)]
mod tests {
    use prometheus_client::encoding::text::encode;

    use super::*;

    #[test]
    fn a_transient_controller_leaves_no_series_once_its_successor_has_ended_too() {
        let mut registry = Registry::default();
        let metrics = Metrics::register(&mut registry);
        let busy = |name| {
            let it = ControllerMetrics::start(&metrics, name);
            it.set_load(Load::default(), 1);
            it.dequeued(Duration::ZERO);
            it.reconciled("error", Duration::ZERO);
            it.watch_started("Own");
            it.watch_stopped("Own");
            for flag in [true, false] {
                it.breaker_moved(flag);
                it.change_seen(flag);
            }
            it
        };
        let series = |name: &str| {
            let mut text = String::new();
            encode(&mut text, &registry).unwrap();
            text.matches(&format!("controller=\"{name}\"")).count()
        };
        let [lasting, first, second] = ["lasting", "passing", "passing"].map(busy);
        metrics.mark_transient("passing");
        let whole = series("passing");
        drop((lasting, first));
        assert!(series("passing") >= whole);
        drop(second);
        assert_eq!(series("passing"), 0);
        assert!(series("lasting") > 0);
    }
}
