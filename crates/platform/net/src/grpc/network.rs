//! What a channel needs from its process: DNS, and a client certificate.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use futures::future::BoxFuture;
use tower::BoxError;

use crate::tls::Identity;

/// Finds the addresses of `HOST:PORT`.
pub type Resolve =
    Arc<dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> + Send + Sync>;

/// Reads the client's identity. Each new connection calls it, so a renewal needs no restart.
pub type Identify = Arc<dyn Fn() -> BoxFuture<'static, Result<Identity, BoxError>> + Send + Sync>;

/// The means of finding and reaching servers.
#[derive(Clone)]
pub struct Network {
    pub resolve: Resolve,
    pub identify: Identify,
}

impl Network {
    /// Uses the system's resolver.
    pub fn new(identify: Identify) -> Self {
        let lookup = async |name: String| Ok(tokio::net::lookup_host(name).await?.collect());
        Self {
            resolve: Arc::new(move |name| Box::pin(lookup(name))),
            identify,
        }
    }
}
