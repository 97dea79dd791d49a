//! Reaching a server, directly or through a proxy.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceExt};

use crate::registry::repository::address;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The proxy for HTTPS. Plain HTTP is for near registries and metadata servers, so it has none.
#[derive(Clone)]
pub(crate) struct Proxy(Arc<Matcher>);

impl Proxy {
    pub(crate) fn from_environment() -> Self {
        let variable = |name: &str| {
            [name.to_owned(), name.to_lowercase()]
                .into_iter()
                .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
                .unwrap_or_default()
        };
        Self::new(&variable("HTTPS_PROXY"), &variable("NO_PROXY"))
    }

    pub(crate) fn new(url: &str, exceptions: &str) -> Self {
        // Go reads `*.example.org` as `.example.org`.
        let exceptions = exceptions.replace("*.", ".");
        Self(Arc::new(
            Matcher::builder()
                .https(url.to_owned())
                .no(exceptions)
                .build(),
        ))
    }

    pub(crate) fn towards(&self, url: &Uri) -> Option<Intercept> {
        let host = url.host()?;
        let is_local = host == "localhost"
            || host.ends_with(".localhost")
            || address(host).is_some_and(|address| address.is_loopback());
        self.0.intercept(url).filter(|_| !is_local)
    }
}

/// Opens the stream over which TLS, or plain HTTP, is spoken with a server.
#[derive(Clone)]
pub(super) struct Route {
    proxy: Proxy,
    tcp: HttpConnector,
    tls: Arc<ClientConfig>,
}

impl Route {
    pub(super) fn new(proxy: Proxy, tls: Arc<ClientConfig>) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        Self { proxy, tcp, tls }
    }
}

impl Service<Uri> for Route {
    type Response = MaybeHttpsStream<TokioIo<TcpStream>>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let Self { proxy, tcp, tls } = self.clone();
        Box::pin(async move {
            let Some(proxy) = proxy.towards(&url) else {
                return Ok(MaybeHttpsStream::Http(tcp.oneshot(url).await?));
            };
            let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpsConnector::from((tcp, tls)));
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            Ok(tunnel.oneshot(url).await?)
        })
    }
}
