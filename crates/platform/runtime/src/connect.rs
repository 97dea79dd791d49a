//! The connections to the API server.
//!
//! kube's own stack speaks HTTP/1.1, which takes a socket for each watch, and retries below the
//! place where a term's fence goes. This one speaks HTTP/2 and sends each write once.

use std::sync::Arc;
use std::time::Duration;

use crossplane_net::retry::{self, Retryable};
use crossplane_net::{Client, Proxy, Settings};
use http::{HeaderValue, Request, Response};
use kube::client::{Body, ConfigExt};
use rustls::pki_types::{InvalidDnsNameError, ServerName};
use tower::{BoxError, ServiceBuilder};

use crate::Metrics;
use crate::unprocessed::{ATTEMPTS, is_unprocessed};

/// The manager of every write but an apply. The API server would also take it from [`AGENT`].
pub(crate) const FIELD_MANAGER: &str = "crossplane";
const AGENT: &str = concat!("crossplane/", env!("CARGO_PKG_VERSION"));

const IDLE_TIMEOUT: Duration = Duration::from_secs(90);

/// A kubeconfig from which no client can be made.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the kubeconfig's certificates or credentials")]
    Credentials(#[source] Box<kube::Error>),
    /// `tls-server-name` is not a host name.
    #[error("cannot use the kubeconfig's tls-server-name")]
    ServerName(#[from] InvalidDnsNameError),
}

impl From<kube::Error> for ConnectError {
    fn from(error: kube::Error) -> Self {
        Self::Credentials(Box::new(error))
    }
}

/// Makes a client with connections of its own. They go straight to the API server, not by way of
/// a proxy, and none is opened before the first request.
pub fn connect(config: &kube::Config, metrics: &Metrics) -> Result<kube::Client, ConnectError> {
    connect_through(Proxy::default(), config, metrics)
}

/// As [`connect`], by way of `proxy`.
pub fn connect_through(
    proxy: Proxy,
    config: &kube::Config,
    metrics: &Metrics,
) -> Result<kube::Client, ConnectError> {
    let server_name = config.tls_server_name.clone().map(ServerName::try_from);
    let transport = Arc::new(Transport {
        client: Client::new(Settings {
            tls: config.rustls_client_config()?,
            server_name: server_name.transpose()?,
            proxy,
            http2: true,
            user_agent: Some(HeaderValue::from_static(AGENT)),
            idle_timeout: IDLE_TIMEOUT,
            ..Settings::default()
        }),
        metrics: metrics.clone(),
    });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(move |request| Arc::clone(&transport).send(request));
    Ok(kube::Client::new(service, config.default_namespace.clone()))
}

struct Transport {
    client: Client,
    metrics: Metrics,
}

impl Transport {
    /// Sends a read again if a closing connection turns it away. A write is left to
    /// `Call`, since it must pass the fence again and get a new `timeout`.
    async fn send(
        self: Arc<Self>,
        request: Request<Body>,
    ) -> Result<Response<crossplane_net::Body>, BoxError> {
        if !request.method().is_safe() {
            return self.send_once(request).await;
        }
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        let attempt = || self.send_once(Request::from_parts(head.clone(), body.clone().into()));
        attempt
            .retry(retry::fixed(ATTEMPTS, Duration::ZERO))
            .when(|error| is_unprocessed(&**error))
            .await
    }

    async fn send_once(
        &self,
        request: Request<Body>,
    ) -> Result<Response<crossplane_net::Body>, BoxError> {
        let (method, host) = (request.method().clone(), request.uri().authority().cloned());
        let response = self.client.execute(request).await;
        let status = response.as_ref().ok().map(Response::status);
        self.metrics.count_request(&method, host.as_ref(), status);
        Ok(response?)
    }
}
