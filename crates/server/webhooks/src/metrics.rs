//! The server's metrics, under the names that upstream's dashboards and alerts select on.

use std::time::Instant;

use http::StatusCode;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

/// The default buckets of Prometheus' Go client, in seconds.
const LATENCY_BUCKETS: [f64; 11] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
];

#[derive(Clone, Debug, EncodeLabelSet, Eq, Hash, PartialEq)]
struct Path {
    webhook: &'static str,
}

#[derive(Clone, Debug, EncodeLabelSet, Eq, Hash, PartialEq)]
struct Reply {
    code: u16,
    webhook: &'static str,
}

/// Counts calls and certificate reads. Clones share their values.
#[derive(Clone, Debug)]
pub struct Metrics {
    requests: Family<Reply, Counter>,
    in_flight: Family<Path, Gauge>,
    latency: Family<Path, Histogram>,
    pub(crate) panics: Counter,
    pub(crate) undecided: Counter,
    pub(crate) failed_conversions: Counter,
    pub(crate) certificate_expiry: Gauge,
    pub(crate) certificate_reads: Counter,
    pub(crate) certificate_errors: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            in_flight: Family::default(),
            latency: Family::new_with_constructor(|| Histogram::new(LATENCY_BUCKETS)),
            panics: Counter::default(),
            undecided: Counter::default(),
            failed_conversions: Counter::default(),
            certificate_expiry: Gauge::default(),
            certificate_reads: Counter::default(),
            certificate_errors: Counter::default(),
        }
    }
}

impl Metrics {
    /// Creates the metrics and adds them to `registry`.
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let webhook = registry.sub_registry_with_prefix("controller_runtime_webhook");
        webhook.register(
            "requests",
            "Admission calls answered, by HTTP status",
            metrics.requests.clone(),
        );
        webhook.register(
            "requests_in_flight",
            "Admission calls being answered",
            metrics.in_flight.clone(),
        );
        webhook.register(
            "latency_seconds",
            "Time spent on an admission call",
            metrics.latency.clone(),
        );
        webhook.register(
            "panics",
            "Admission calls whose handler panicked",
            metrics.panics.clone(),
        );
        registry.register(
            "crossplane_webhook_undecided",
            "Writes that were refused because no verdict could be reached",
            metrics.undecided.clone(),
        );
        registry.register(
            "crossplane_webhook_conversion_failures",
            "Conversion calls that were answered with a failure",
            metrics.failed_conversions.clone(),
        );
        registry.register(
            "crossplane_webhook_certificate_expiry_timestamp_seconds",
            "When the serving certificate ends; 0 while there is none",
            metrics.certificate_expiry.clone(),
        );
        let certificates = registry.sub_registry_with_prefix("certwatcher");
        certificates.register(
            "read_certificate",
            "Attempts to load a changed serving certificate",
            metrics.certificate_reads.clone(),
        );
        certificates.register(
            "read_certificate_errors",
            "Failed attempts to load the serving certificate",
            metrics.certificate_errors.clone(),
        );
        metrics
    }

    /// Exports a path's series at zero, so that `rate()` sees its first call and its first failure.
    pub(crate) fn declare(&self, webhook: &'static str) {
        self.in_flight.get_or_create_owned(&Path { webhook });
        for code in [200, 500] {
            self.requests.get_or_create_owned(&Reply { code, webhook });
        }
    }

    /// Starts measuring a call. The label is a routed path, so callers cannot invent series.
    pub(crate) fn start(&self, webhook: &'static str) -> Call<'_> {
        self.in_flight.get_or_create(&Path { webhook }).inc();
        Call {
            metrics: self,
            webhook,
            started: Instant::now(),
        }
    }
}

/// A call in flight. It is measured when dropped, so one that its caller abandons counts too.
pub(crate) struct Call<'a> {
    metrics: &'a Metrics,
    webhook: &'static str,
    started: Instant,
}

impl Call<'_> {
    pub(crate) fn answered(self, status: StatusCode) {
        let reply = Reply {
            code: status.as_u16(),
            webhook: self.webhook,
        };
        self.metrics.requests.get_or_create(&reply).inc();
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let path = Path {
            webhook: self.webhook,
        };
        self.metrics.in_flight.get_or_create(&path).dec();
        self.metrics
            .latency
            .get_or_create(&path)
            .observe(self.started.elapsed().as_secs_f64());
    }
}
