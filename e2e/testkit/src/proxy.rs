//! A network between a client and the API server, which records requests and fails on demand.

mod fault;
mod relay;
mod request;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::io::Write;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kube::{Client, Config};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub use self::fault::{Fault, Injected};
use self::relay::Relay;
pub use self::request::Request;

/// A proxy on a loopback port. It speaks plain HTTP to its clients, and adds the credentials itself.
///
/// The proxy runs on the runtime that started it, until it is dropped.
pub struct Proxy {
    relay: Arc<Relay>,
    config: Config,
    kubeconfig: NamedTempFile,
    _server: AbortOnDropHandle<Result<Infallible>>,
}

impl Proxy {
    /// Starts a proxy to the API server that `server` describes.
    pub async fn start(server: &Config) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let contents = json!({
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": {"server": url}}],
        });
        let mut kubeconfig = NamedTempFile::new()?;
        write!(kubeconfig, "{contents}")?;

        let relay = Arc::new(Relay::new(server)?);
        Ok(Self {
            _server: AbortOnDropHandle::new(tokio::spawn(serve(listener, Arc::clone(&relay)))),
            relay,
            config: Config::new(url.parse()?),
            kubeconfig,
        })
    }

    /// The configuration of a client that goes through the proxy.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The same as a file, for another process.
    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }

    /// A client that goes through the proxy, and sends each request once.
    pub fn client(&self) -> Result<Client> {
        let mut config = self.config.clone();
        config.default_retry = false;
        Ok(Client::try_from(config)?)
    }

    /// Makes the matching requests suffer `fault`, open watches included, until the result is dropped.
    pub fn inject(
        &self,
        fault: Fault,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) -> Injected {
        self.relay.faults.add(fault, usize::MAX, matches)
    }

    /// Like [`Self::inject`], for the first matching request alone.
    pub fn inject_once(
        &self,
        fault: Fault,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) -> Injected {
        self.relay.faults.add(fault, 1, matches)
    }

    /// The requests since the start or the last [`Self::clear`], in the order of their arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.relay.requests()
    }

    /// Those of [`Self::requests`] that are [writes](Request::is_write).
    pub fn writes(&self) -> Vec<Request> {
        let mut requests = self.requests();
        requests.retain(Request::is_write);
        requests
    }

    /// Forgets the requests so far.
    pub fn clear(&self) {
        self.relay.clear();
    }
}

async fn serve(listener: TcpListener, relay: Arc<Relay>) -> Result<Infallible> {
    let mut connections = JoinSet::new();
    let mut number = 0;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        number += 1;
        while connections.try_join_next().is_some() {}
        let relay = Arc::clone(&relay);
        let service = service_fn(move |request| Arc::clone(&relay).answer(request, number));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}
