//! Probes and metrics have a thread of their own, so that they can tell a busy replica from a hung one.

use std::convert::Infallible;
use std::{io, thread};

use anyhow::{Context, Result};
use crossplane_runtime::probes::{Health, serve_metrics};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// Serves both for the rest of the process. The future ends only if that fails.
pub fn serve(
    probes: TcpListener,
    health: Health,
    metrics: Option<TcpListener>,
    registry: Registry,
) -> Result<impl Future<Output = ()>> {
    // A listener belongs to the runtime that it was made on.
    let (probes, metrics) = (
        probes.into_std()?,
        metrics.map(TcpListener::into_std).transpose()?,
    );
    let answer = async move {
        let probes = health.serve(TcpListener::from_std(probes)?);
        io::Result::<Infallible>::Ok(match metrics.map(TcpListener::from_std).transpose()? {
            None => probes.await,
            Some(metrics) => tokio::select! {
                never = probes => never,
                never = serve_metrics(metrics, registry) => never,
            },
        })
    };
    let ended = CancellationToken::new();
    let running = ended.clone().drop_guard();
    let run = move || {
        let _running = running;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let Err(error) = runtime.and_then(|runtime| runtime.block_on(answer));
        tracing::error!(%error, "Cannot serve probes and metrics");
    };
    thread::Builder::new()
        .name("monitoring".to_owned())
        .spawn(run)
        .context("cannot start a thread")?;
    Ok(ended.cancelled_owned())
}
