//! The exporter's way to a collector, over the one HTTP client.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use crossplane_net::tls::CaBundle;
use crossplane_net::{Client, Proxy, Request, Settings};
use opentelemetry_http::{HttpClient, HttpError};
use tokio::runtime::{self, Runtime};

/// OTLP's default.
const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 64 << 10;

pub struct Transport {
    /// The exporter's thread has no runtime, and must not wait for that of the reconciles.
    runtime: Runtime,
    client: Client,
    is_failing: AtomicBool,
}

impl Transport {
    /// Trusts the system's roots, and the authorities in `certificate_file`.
    pub fn new(certificate_file: Option<&str>) -> Result<Self> {
        let read = |path| std::fs::read(path).with_context(|| format!("cannot read {path}"));
        let pem = certificate_file.map(read).transpose()?.unwrap_or_default();
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let client = Client::new(Settings {
            tls: runtime.block_on(CaBundle::parse(&pem)?.with_system_roots()),
            proxy: Proxy::from_environment(),
            timeout: Some(TIMEOUT),
            ..Settings::default()
        });
        Ok(Self {
            runtime,
            client,
            is_failing: AtomicBool::new(false),
        })
    }

    async fn exchange(&self, request: Request) -> Result<http::Response<Bytes>, HttpError> {
        let mut response = self.client.send(&request).await?;
        let body = response.bytes(LARGEST_ANSWER).await?;
        let answer = http::Response::builder().status(response.status());
        Ok(answer.body(body.into())?)
    }
}

#[async_trait::async_trait]
impl HttpClient for Transport {
    async fn send_bytes(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, HttpError> {
        let exchange = self.exchange(Request::from(request).idempotent());
        let outcome = self.runtime.block_on(exchange);
        let failure = match &outcome {
            Ok(answer) if answer.status().is_success() => None,
            Ok(answer) => Some(format!("the collector answered {}", answer.status())),
            Err(error) => Some(error.to_string()),
        };
        let was_failing = self.is_failing.swap(failure.is_some(), Ordering::Relaxed);
        match failure {
            Some(error) if !was_failing => tracing::warn!(error, "Cannot export traces"),
            None if was_failing => tracing::info!("Exporting traces again"),
            _ => {}
        }
        outcome
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transport")
    }
}
