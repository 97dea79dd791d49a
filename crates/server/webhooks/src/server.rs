//! The HTTPS server: accepting connections, readiness, and leaving without failing a call.
//!
//! The API server keeps its connections open, picks a replica only when it dials, and does not
//! retry a call that fails. Turning unready therefore moves no traffic by itself. A draining
//! server keeps answering, and retires each connection with a reply, which cannot race a call.

mod call;
mod connection;
mod settings;
mod shared;
#[cfg(test)]
mod tests;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::version::TLS13;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tracing::warn;

pub use self::settings::{Limits, Settings};
use self::shared::Shared;
use crate::memory::MemoryPool;
use crate::{Certificates, Metrics, Routes};

/// Accepting fails when file descriptors run out, and would fail again at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Why a replica should get no webhook traffic.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub enum NotReady {
    /// No handshake can succeed yet.
    #[error("no serving certificate has been loaded")]
    NoCertificate,
    /// The server is draining or has stopped.
    #[error("the webhook server is shutting down")]
    ShuttingDown,
}

/// Tells a probe whether the server should get traffic.
#[derive(Clone, Debug)]
pub struct Readiness {
    certificates: Certificates,
    draining: CancellationToken,
}

impl Readiness {
    /// Succeeds from the first certificate until shutdown begins.
    pub fn check(&self) -> Result<(), NotReady> {
        if self.draining.is_cancelled() {
            Err(NotReady::ShuttingDown)
        } else if self.certificates.is_loaded() {
            Ok(())
        } else {
            Err(NotReady::NoCertificate)
        }
    }
}

/// Answers admission reviews over HTTP/1.1 and HTTP/2.
pub struct Server {
    listener: TcpListener,
    certificates: Certificates,
    shared: Arc<Shared>,
}

impl Server {
    /// Prepares to serve `routes`. Connections queue on `listener` until [`Self::run`].
    pub fn new(
        listener: TcpListener,
        certificates: Certificates,
        routes: Routes,
        settings: Settings,
        metrics: Metrics,
    ) -> Self {
        routes.paths().for_each(|path| metrics.declare(path));
        let pool = || MemoryPool::new(settings.review_memory, settings.limits.review_bytes);
        let shared = Arc::new(Shared {
            tls: acceptor(certificates.clone()),
            routes,
            settings,
            writes: pool(),
            usages: pool(),
            guards: pool(),
            conversions: pool(),
            metrics,
            draining: CancellationToken::new(),
            stopping: CancellationToken::new(),
            last_call: Mutex::new(Instant::now()),
        });
        Self {
            listener,
            certificates,
            shared,
        }
    }

    pub fn readiness(&self) -> Readiness {
        Readiness {
            certificates: self.certificates.clone(),
            draining: self.shared.draining.clone(),
        }
    }

    /// Serves until `shutdown` resolves, then drains, finishes the open calls and returns.
    ///
    /// Dropping the future closes every connection at once.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let Self {
            listener, shared, ..
        } = self;
        let _unready_once_gone = shared.draining.clone().drop_guard();
        let mut drained = pin!(async {
            shutdown.await;
            shared.drain().await;
        });
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                () = &mut drained => break,
                Some(_) = connections.join_next() => {}
                accepted = listener.accept() => match accepted {
                    Ok((stream, peer)) => {
                        connections.spawn(connection::serve(stream, peer, Arc::clone(&shared)));
                    }
                    Err(error) => {
                        warn!(%error, "cannot accept a webhook connection");
                        sleep(ACCEPT_BACKOFF).await;
                    }
                },
            }
        }
        drop(listener);
        shared.stopping.cancel();
        while connections.join_next().await.is_some() {}
    }
}

fn acceptor(certificates: Certificates) -> TlsAcceptor {
    #[expect(
        clippy::expect_used,
        reason = "both the provider and the version are constants"
    )]
    let mut config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_protocol_versions(&[&TLS13])
        .expect("aws-lc-rs supports TLS 1.3")
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(certificates));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    TlsAcceptor::from(Arc::new(config))
}
