//! `/metrics`.

use std::convert::Infallible;

use http::{StatusCode, Uri};
use prometheus_client::encoding::text;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::probes::server;
use crate::probes::server::Reply;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves `registry` at `/metrics` on `listener` until dropped.
pub async fn serve_metrics(listener: TcpListener, registry: Registry) -> Infallible {
    server::serve(listener, move |uri| answer(&registry, uri)).await
}

/// Registers `crossplane_build_info`.
pub fn register_build(
    registry: &mut Registry,
    version: &'static str,
    upstream_version: &'static str,
) {
    registry.register(
        "crossplane_build",
        "This program's version, and the upstream version that it matches",
        Info::new([("version", version), ("upstream_version", upstream_version)]),
    );
}

fn answer(registry: &Registry, uri: &Uri) -> Reply {
    if uri.path() != "/metrics" {
        return Reply::not_found("metrics at /metrics");
    }
    let mut body = String::new();
    match text::encode(&mut body, registry) {
        Ok(()) => Reply {
            status: StatusCode::OK,
            content_type: OPEN_METRICS,
            body,
        },
        Err(_) => Reply::text(
            StatusCode::INTERNAL_SERVER_ERROR,
            "cannot encode the metrics\n",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_registry_is_served_as_open_metrics() {
        let mut registry = Registry::default();
        register_build(&mut registry, "v1.2.3", "v4.5.6");

        let reply = answer(&registry, &Uri::from_static("/metrics"));
        assert_eq!(
            (reply.status, reply.content_type),
            (StatusCode::OK, OPEN_METRICS)
        );
        let end =
            "crossplane_build_info{version=\"v1.2.3\",upstream_version=\"v4.5.6\"} 1\n# EOF\n";
        assert!(reply.body.ends_with(end), "{}", reply.body);

        assert_eq!(
            answer(&registry, &Uri::from_static("/")).status,
            StatusCode::NOT_FOUND
        );
    }
}
