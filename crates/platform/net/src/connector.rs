//! Opening a connection: TCP, then a proxy's tunnel if there is one, then TLS.

use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use http::Uri;
use hyper_rustls::builderstates::WantsProtocols1;
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceExt};

use crate::Proxy;

/// Adds TLS to a connector's streams, for `https://` URLs.
pub(crate) fn with_tls(
    config: ClientConfig,
    server_name: Option<ServerName<'static>>,
) -> HttpsConnectorBuilder<WantsProtocols1> {
    let builder = HttpsConnectorBuilder::new()
        .with_tls_config(config)
        .https_or_http();
    match server_name {
        Some(name) => builder.with_server_name_resolver(FixedServerNameResolver::new(name)),
        None => builder,
    }
}

/// Opens the stream over which TLS, or plain HTTP, is spoken with a server.
#[derive(Clone)]
pub(crate) struct Route {
    proxy: Proxy,
    tcp: HttpConnector,
    to_http_proxy: HttpsConnector<HttpConnector>,
}

impl Route {
    /// As in Go, a proxy that speaks TLS is verified in the same way as the server.
    pub(crate) fn new(
        proxy: Proxy,
        tls: HttpsConnectorBuilder<WantsProtocols1>,
        connect_timeout: Option<Duration>,
    ) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(connect_timeout);
        Self {
            proxy,
            to_http_proxy: tls.enable_http1().wrap_connector(tcp.clone()),
            tcp,
        }
    }

    async fn connect(self, url: Uri) -> Result<Stream, BoxError> {
        let Some(proxy) = self.proxy.intercept(&url) else {
            return Ok(Stream::Http(self.tcp.oneshot(url).await?));
        };
        if matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h")) {
            let mut socks = SocksV5::new(proxy.uri().clone(), self.tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            return Ok(Stream::Http(socks.oneshot(url).await?));
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), self.to_http_proxy);
        if let Some(login) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(login.clone());
        }
        Ok(tunnel.oneshot(url).await?)
    }
}

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;

impl Service<Uri> for Route {
    type Response = Stream;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Stream, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        Box::pin(self.clone().connect(url))
    }
}
