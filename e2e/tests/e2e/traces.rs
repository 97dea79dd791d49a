//! Traces, as a collector and a function receive them.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use crossplane_api::protocol::Message;
use crossplane_api::protocol::function::Severity;
use crossplane_e2e::{Platform, Rig, Standalone};
use crossplane_testkit::function::{Function, RequestExt, ResponseExt};
use crossplane_testkit::{Proxy, eventually};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::json;
use tokio::net::TcpListener;

use crate::neighbours;
use crate::pipelines::{calling, compose, config_maps};
use crate::support::{SYNCED, set_value, until_failed, until_reconciled};

const PRIVATE: &str = "hunter2";

/// Keeps the spans that it is sent over OTLP/HTTP.
struct Backend {
    address: SocketAddr,
    received: Arc<Mutex<Vec<ResourceSpans>>>,
}

impl Backend {
    async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let backend = Self {
            address: listener.local_addr()?,
            received: Arc::default(),
        };
        let received = Arc::clone(&backend.received);
        let take = hyper::service::service_fn(move |request: http::Request<Incoming>| {
            let received = Arc::clone(&received);
            async move {
                let body = request.collect().await?.to_bytes();
                let batch = ExportTraceServiceRequest::decode(body)?;
                received.lock().extend(batch.resource_spans);
                anyhow::Ok(http::Response::new(String::new()))
            }
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let stream = TokioIo::new(stream);
                tokio::spawn(http1::Builder::new().serve_connection(stream, take.clone()));
            }
        });
        Ok(backend)
    }

    fn spans(&self) -> Vec<Span> {
        let scopes = self.received.lock().clone().into_iter();
        let scopes = scopes.flat_map(|it| it.scope_spans);
        scopes.flat_map(|it| it.spans).collect()
    }

    /// Waits for a span that `is_it`, and gives it with the reconcile that it is directly below.
    async fn until(&self, what: &str, is_it: impl Fn(&Span) -> bool) -> Result<(Span, Span)> {
        eventually(what, || async {
            let spans = self.spans();
            let span = spans.iter().find(|it| is_it(it)).context("none has come")?;
            let parent = spans.iter().find(|it| it.span_id == span.parent_span_id);
            Ok((span.clone(), parent.context("it has no parent")?.clone()))
        })
        .await
    }
}

async fn leader(rig: &Rig, function: &Function, collector: &str) -> Result<Standalone> {
    let endpoint = format!("http://{collector}");
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint),
        ("OTEL_BSP_SCHEDULE_DELAY", "50"),
        ("OTEL_RESOURCE_ATTRIBUTES", "k8s.cluster.name=moon"),
    ];
    let (proxy, flag) = (
        Proxy::start(rig.server().config()).await?,
        function.flag("f"),
    );
    let args = [
        "core",
        "start",
        "--standalone",
        "--enable-webhooks=false",
        &flag,
    ];
    Standalone::start_with(proxy, &args, &variables).await
}

/// Has an XR reconciled by a leader that exports to `collector`, and checks what reaches the `backend`.
async fn check_traces(collector: &str, backend: &Backend) -> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    function.answer(|request| Ok(config_maps(request, &["settings"])));
    let _leader = leader(&rig, &function, collector).await?;
    let xr = compose(&rig, &Platform::new("traced"), [calling("f")]).await?;
    set_value(&rig, &xr, PRIVATE).await?;
    until_reconciled(&rig, &xr, SYNCED).await?;

    let traceparent = function.traceparents().pop().context("no call had one")?;
    let is_caller = |it: &Span| {
        let ids = [&it.trace_id, &it.span_id].map(hex::encode);
        traceparent == format!("00-{}-01", ids.join("-"))
    };
    let (step, reconcile) = backend.until("the step's span", is_caller).await?;
    let expected = "reconcile composite/xapps.traced.example.org";
    assert_eq!((&*step.name, &*reconcile.name), ("step only", expected));
    assert!(reconcile.parent_span_id.is_empty());
    let is_write = |it: &Span| it.name.starts_with("apply ConfigMap traced/shop-");
    let (_, reconcile) = backend.until("the write's span", is_write).await?;
    assert_eq!(reconcile.name, expected);

    function.answer(|request| Ok(request.reply().saying(Severity::Fatal, PRIVATE)));
    set_value(&rig, &xr, "next").await?;
    until_failed(&rig, &xr, &[PRIVATE]).await?;
    let has_failed = |it: &Span| it.status.as_ref().is_some_and(|it| it.code == 2);
    let is_failed_step = |it: &Span| it.name == "step only" && has_failed(it);
    backend.until("a failed step", is_failed_step).await?;
    // A reconcile whose status write meets a conflict has not failed, and is followed by another.
    eventually("a failed reconcile", || async {
        let spans = backend.spans();
        ensure!(spans.iter().any(|it| it.name == expected && has_failed(it)));
        Ok(())
    })
    .await?;

    let all = format!("{:?}", backend.received.lock());
    assert!(all.contains("moon") && !all.contains(PRIVATE));
    let is_root = |it: &Span| it.parent_span_id.is_empty();
    for span in backend.spans() {
        assert_eq!(
            is_root(&span),
            span.name.starts_with("reconcile "),
            "{span:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_reconcile_is_a_span_with_its_steps_and_writes_and_no_value() -> Result<()> {
    let backend = Backend::start().await?;
    check_traces(&backend.address.to_string(), &backend).await
}

#[tokio::test]
#[ignore = "needs REAL_NEIGHBOURS"]
async fn the_opentelemetry_collector_passes_the_spans_on() -> Result<()> {
    let backend = Backend::start().await?;
    let exporter =
        json!({"endpoint": format!("http://{}", backend.address), "compression": "none"});
    let pipeline = json!({"receivers": ["otlp"], "exporters": ["otlp_http"]});
    let config = json!({
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": "127.0.0.1:0"}}}},
        "exporters": {"otlp_http": exporter},
        "service": {"pipelines": {"traces": pipeline}, "telemetry": {"metrics": {"level": "none"}}},
    });
    let flag = format!("--config=yaml:{config}");
    let collector = neighbours::start("opentelemetry-collector/program", "", &[&flag])?;
    let listening = regex::Regex::new(r#""endpoint": "(127\.0\.0\.1:[1-9]\d*)""#)?;
    let address = eventually("the collector to listen", || async {
        let log = collector.stderr();
        Ok(listening.captures(&log).context(log.clone())?[1].to_owned())
    })
    .await?;
    check_traces(&address, &backend).await
}

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_no_reconcile_and_no_shutdown() -> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    function.answer(|request| Ok(config_maps(request, &["settings"])));
    let silent = TcpListener::bind("127.0.0.1:0").await?;
    let leader = leader(&rig, &function, &silent.local_addr()?.to_string()).await?;
    let _export = silent.accept().await?;

    let xr = compose(&rig, &Platform::new("unheard"), [calling("f")]).await?;
    until_reconciled(&rig, &xr, SYNCED).await?;
    eventually("a warning", || async {
        ensure!(leader.process.stderr().contains("Cannot export traces"));
        Ok(())
    })
    .await?;
    leader.process.signal(Signal::TERM)?;
    assert!(leader.process.exited().await?.success());
    Ok(())
}
