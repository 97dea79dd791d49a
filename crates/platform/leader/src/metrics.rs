//! What the election reports to Prometheus.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type ByLease<M> = Family<[(&'static str, String); 1], M>;

/// The metrics of elections, labelled with the name of the Lease.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    leading: ByLease<Gauge>,
    lease_seconds: ByLease<Gauge>,
    terms_lost: ByLease<Counter>,
    writes_fenced: ByLease<Counter>,
}

/// The metrics of one Lease.
#[derive(Clone, Debug)]
pub(crate) struct LeaseMetrics {
    pub leading: Gauge,
    pub lease_seconds: Gauge,
    pub terms_lost: Counter,
    pub writes_fenced: Counter,
}

impl Metrics {
    /// Creates the metrics and adds them to `registry`.
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register(
            "leader_election_master_status",
            "1 while this replica leads, 0 while it stands by",
            metrics.leading.clone(),
        );
        registry.register(
            "leader_election_lease_duration_seconds",
            "The duration stored in the Lease, as this replica last saw it",
            metrics.lease_seconds.clone(),
        );
        registry.register(
            "leader_election_terms_lost",
            "Terms of this replica that ended for any reason but shutdown",
            metrics.terms_lost.clone(),
        );
        registry.register(
            "leader_election_writes_fenced",
            "Writes that were not sent because their term had ended",
            metrics.writes_fenced.clone(),
        );
        metrics
    }

    /// Reports a replica that stands for no election as the leader, so that alerts on having none stay quiet.
    pub fn report_unopposed(&self, lease: &str) {
        self.of(lease).leading.set(1);
    }

    pub(crate) fn of(&self, lease: &str) -> LeaseMetrics {
        // A label value is written out as it stands, and a Lease's name holds nothing that needs escaping.
        let labels = [("name", lease.to_owned())];
        LeaseMetrics {
            leading: self.leading.get_or_create_owned(&labels),
            lease_seconds: self.lease_seconds.get_or_create_owned(&labels),
            terms_lost: self.terms_lost.get_or_create_owned(&labels),
            writes_fenced: self.writes_fenced.get_or_create_owned(&labels),
        }
    }
}
