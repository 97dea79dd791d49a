//! The metrics of calls, under the names that upstream's dashboards select on.

use std::time::Duration;

use crossplane_api::protocol::function::{RunFunctionResponse, Severity};
use crossplane_runtime::probes::{Labels, labels};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tonic::Code;

use crate::{Error, ResolvedFunction, message};

/// The default buckets of Prometheus' Go client, in seconds.
const BUCKETS: [f64; 11] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
];

pub type Counters = Family<Labels, Counter>;
pub type Histograms = Family<Labels, Histogram>;

pub fn counters(registry: &mut Registry, name: &str, help: &str) -> Counters {
    let family = Counters::default();
    registry.register(name, help, family.clone());
    family
}

pub fn histograms(registry: &mut Registry, name: &str, help: &str) -> Histograms {
    let family = Histograms::new_with_constructor(|| Histogram::new(BUCKETS));
    registry.register(name, help, family.clone());
    family
}

pub struct Calls {
    requests: Counters,
    responses: Counters,
    seconds: Histograms,
}

impl Calls {
    pub fn register(registry: &mut Registry) -> Self {
        Self {
            requests: counters(registry, "request", "Calls of functions that have begun"),
            responses: counters(registry, "response", "Calls of functions that have ended"),
            seconds: histograms(registry, "seconds", "How long calls of functions take"),
        }
    }

    pub fn requested(&self, target: &ResolvedFunction, method: &str) {
        self.requests.get_or_create(&of_call(target, method)).inc();
    }

    pub fn answered(
        &self,
        target: &ResolvedFunction,
        method: &str,
        outcome: &Result<RunFunctionResponse, Error>,
        took: Duration,
    ) {
        let code = match outcome.as_ref().map_err(Error::code) {
            // These two are spelled otherwise in Go.
            Ok(_) => "OK".to_owned(),
            Err(Code::Cancelled) => "Canceled".to_owned(),
            Err(code) => format!("{code:?}"),
        };
        let severity = outcome.as_ref().map_or(Severity::Normal, message::severity);
        let mut all = of_call(target, method);
        all.extend(labels(&[
            ("grpc_code", &code),
            ("result_severity", &format!("{severity:?}")),
        ]));
        self.responses.get_or_create(&all).inc();
        self.seconds.get_or_create(&all).observe(took.as_secs_f64());
    }
}

fn of_call(target: &ResolvedFunction, method: &str) -> Labels {
    labels(&[
        ("function_name", &target.function),
        ("function_package", &target.package),
        ("grpc_target", &target.endpoint.to_string()),
        ("grpc_method", method),
    ])
}
