//! Traces for an OpenTelemetry collector, as the `OTEL_*` variables ask for them.
//!
//! Spans wait in a bounded queue for a thread of their own, and are dropped when the queue is full.
//! So a slow collector slows no reconcile.

mod transport;

use std::time::Duration;

use anyhow::{Result, bail};
use crossplane_net::trace;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::resource::EnvResourceDetector;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::{FilterExt, Targets, dynamic_filter_fn};
use tracing_subscriber::{Layer, Registry};

use self::transport::Transport;
use crate::version::VERSION;

/// How long the last spans may delay the end of the process.
const FLUSH_LIMIT: Duration = Duration::from_secs(1);

/// A running exporter. Dropping it sends the spans that are left.
pub struct Traces(SdkTracerProvider);

impl Traces {
    /// Starts an exporter if the variables ask for one. They may give another name than `service`.
    pub fn start(service: &'static str) -> Result<Option<Self>> {
        let variable = |name: &str| std::env::var(name).ok().filter(|it| !it.is_empty());
        if !are_wanted(variable)? {
            return Ok(None);
        }
        let transport = Transport::new(otlp_setting(variable, "CERTIFICATE").as_deref())?;
        let exporter = SpanExporter::builder().with_http();
        let exporter = exporter.with_http_client(transport).build()?;

        // Each later source of an attribute overrides the earlier ones.
        let host = rustix::system::uname();
        let resource = Resource::builder()
            .with_service_name(service)
            .with_attribute(KeyValue::new("service.version", VERSION))
            .with_attribute(KeyValue::new(
                "host.name",
                host.nodename().to_string_lossy().into_owned(),
            ))
            .with_detector(Box::new(EnvResourceDetector::new()))
            .with_attributes(
                variable("OTEL_SERVICE_NAME").map(|it| KeyValue::new("service.name", it)),
            );
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(exporter)
            .with_resource(resource.build());
        global::set_text_map_propagator(TraceContextPropagator::new());
        Ok(Some(Self(provider.build())))
    }

    /// Hands the exporter each reconcile's spans, and no log record.
    pub fn layer(&self) -> impl Layer<Registry> + use<> {
        let in_a_reconcile = dynamic_filter_fn(|span, context| {
            span.name() == trace::ROOT || context.lookup_current().is_some()
        });
        let exported = Targets::new().with_target(trace::TARGET, Level::INFO);
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer("crossplane"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_filter(exported.and(in_a_reconcile))
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        self.0.shutdown_with_timeout(FLUSH_LIMIT).ok();
    }
}

/// A setting of the OTLP exporter. The variable for traces overrides that for all signals.
fn otlp_setting(variable: impl Fn(&str) -> Option<String>, name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// The SDK leaves these variables to the program. Unlike its default, ours is to export nothing.
fn are_wanted(variable: impl Fn(&str) -> Option<String>) -> Result<bool> {
    if variable("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
        return Ok(false);
    }
    match variable("OTEL_TRACES_EXPORTER").as_deref() {
        Some("otlp") => {}
        None if otlp_setting(&variable, "ENDPOINT").is_some() => {}
        Some("none") | None => return Ok(false),
        Some(other) => bail!("OTEL_TRACES_EXPORTER is {other:?}, and must be otlp or none"),
    }
    match otlp_setting(&variable, "PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Ok(true),
        Some(other) => bail!(
            "the OTLP protocol is {other:?}, and must be http/protobuf, which collectors serve on port 4318"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variables_say_whether_traces_are_wanted() {
        #[rustfmt::skip]
        let cases = [
            ("", Some(false)),
            ("EXPORTER_OTLP_PROTOCOL=grpc", Some(false)),
            ("EXPORTER_OTLP_ENDPOINT=x", Some(true)),
            ("EXPORTER_OTLP_TRACES_ENDPOINT=x", Some(true)),
            ("EXPORTER_OTLP_METRICS_ENDPOINT=x", Some(false)),
            ("TRACES_EXPORTER=otlp", Some(true)),
            ("TRACES_EXPORTER=none EXPORTER_OTLP_ENDPOINT=x", Some(false)),
            ("SDK_DISABLED=TRUE EXPORTER_OTLP_ENDPOINT=x", Some(false)),
            ("TRACES_EXPORTER=zipkin", None),
            ("EXPORTER_OTLP_ENDPOINT=x EXPORTER_OTLP_PROTOCOL=grpc", None),
            ("EXPORTER_OTLP_ENDPOINT=x EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf", Some(true)),
        ];
        for (set, expected) in cases {
            let variable = |name: &str| {
                let mut pairs = set.split(' ').filter_map(|it| it.split_once('='));
                let (_, value) = pairs.find(|(it, _)| format!("OTEL_{it}") == name)?;
                Some(value.to_owned())
            };
            assert_eq!(are_wanted(variable).ok(), expected, "{set}");
        }
    }
}
