//! The HTTPS server: accepting connections, readiness, and leaving without failing a call.
//!
//! The API server keeps its connections open, picks a replica only when it dials, and does not
//! retry a call that fails. Turning unready therefore moves no traffic by itself. A draining
//! server keeps answering, and retires each connection with a reply, which cannot race a call.

mod call;
mod connection;
mod room;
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
use tokio::time::{Instant, sleep, sleep_until};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use self::room::Room;
pub(crate) use self::room::Share;
use crate::{Certificates, Metrics, Routes};

/// A draining server that has had no call for this long takes it that traffic has moved.
const QUIET: Duration = Duration::from_secs(1);
/// Accepting fails when file descriptors run out, and would fail again at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// The largest review that the server reads.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of the body.
    pub review_bytes: usize,
    /// The depth of its JSON, at most [`Self::MAX_NESTING`].
    pub nesting: usize,
}

impl Limits {
    /// An update carries two objects of up to 3 MiB, and JSON escaping can multiply their size.
    pub const DEFAULT_REVIEW_BYTES: usize = 32 << 20;
    /// The deepest review that can be parsed, and the default.
    pub const MAX_NESTING: usize = 128;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            review_bytes: Self::DEFAULT_REVIEW_BYTES,
            nesting: Self::MAX_NESTING,
        }
    }
}

/// How much the server reads, and how long it waits.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The largest review.
    pub limits: Limits,
    /// The memory for large reviews that are being answered, and again for those that wait. Writes,
    /// Usages, guards and conversions each have this much.
    pub review_memory: usize,
    /// How long to keep serving after shutdown begins. Up to twice this while calls keep coming.
    pub drain: Duration,
    /// How long a client may take over the TLS handshake, and again over a review's body.
    pub read_timeout: Duration,
    /// How long a review may wait for memory, and again how long its handler may take.
    pub handler_timeout: Duration,
    /// How long a connection may go without a call.
    pub idle_timeout: Duration,
}

impl Settings {
    /// Long enough for a Service to drop an endpoint, and well inside a pod's 30 s of grace.
    pub const DEFAULT_DRAIN: Duration = Duration::from_secs(7);
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            review_memory: 128 << 20,
            drain: Self::DEFAULT_DRAIN,
            read_timeout: Duration::from_secs(10),
            // The longest that any webhook registration can make the API server wait.
            handler_timeout: Duration::from_secs(30),
            // The API server closes an idle connection after 90 s. Closing first would race a call.
            idle_timeout: Duration::from_mins(2),
        }
    }
}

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

/// What every connection of one server uses.
struct Shared {
    tls: TlsAcceptor,
    routes: Routes,
    settings: Settings,
    writes: Room,
    usages: Room,
    /// Apart from those, since a guard that is kept waiting may fail open and let a deletion pass.
    guards: Room,
    /// Apart from all others, whose handlers read objects that the API server must first have converted.
    conversions: Room,
    metrics: Metrics,
    /// Cancelled when shutdown begins: each reply retires its connection.
    draining: CancellationToken,
    /// Cancelled when draining ends: connections finish their open calls and close.
    stopping: CancellationToken,
    last_call: Mutex<Instant>,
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
        let shared = Arc::new(Shared {
            tls: acceptor(certificates.clone()),
            routes,
            settings,
            writes: Room::new(&settings),
            usages: Room::new(&settings),
            guards: Room::new(&settings),
            conversions: Room::new(&settings),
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

    /// The server's readiness check.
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

impl Shared {
    /// Turns unready and waits for traffic to move to other replicas.
    async fn drain(&self) {
        self.draining.cancel();
        let period = self.settings.drain;
        info!(?period, "draining webhook connections");
        sleep(period).await;
        let quiet = async {
            loop {
                let quiet_at = *self.last_call.lock() + QUIET;
                if quiet_at <= Instant::now() {
                    break;
                }
                sleep_until(quiet_at).await;
            }
        };
        if tokio::time::timeout(period, quiet).await.is_err() && !period.is_zero() {
            warn!("stopping although webhook calls are still arriving");
        }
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
