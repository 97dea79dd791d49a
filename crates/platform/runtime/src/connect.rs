//! The connections to the API server.
//!
//! kube's own stack speaks HTTP/1.1, which takes a socket for each watch, and retries below the
//! place where a term's fence goes. This one speaks HTTP/2 and sends each request once.

use std::sync::Arc;
use std::time::Duration;

use http::header::USER_AGENT;
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use parking_lot::Mutex;
use rustls::pki_types::{InvalidDnsNameError, ServerName};
use tower::{BoxError, ServiceBuilder};

use crate::Metrics;

/// The manager of every write but an apply. The API server would also take it from [`AGENT`].
pub(crate) const FIELD_MANAGER: &str = "crossplane";
const AGENT: &str = concat!("crossplane/", env!("CARGO_PKG_VERSION"));

/// The API server allows 100 streams on a connection, and hyper makes any more wait. Watches never
/// end, so without further connections the hundredth would block every other request.
const STREAMS_PER_CONNECTION: usize = 80;

/// A connection that has died without closing is noticed within twice this time.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A kubeconfig from which no client can be made.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// Its certificates or credentials cannot be used.
    #[error("cannot use the kubeconfig's certificates or credentials")]
    Credentials(#[source] Box<kube::Error>),
    /// Its `tls-server-name` is not a host name.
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
    let pool = Arc::new(Pool {
        connector: connector(config)?,
        connections: Mutex::default(),
        metrics: metrics.clone(),
    });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(move |request| Arc::clone(&pool).send(request));
    Ok(kube::Client::new(service, config.default_namespace.clone()))
}

fn connector(config: &kube::Config) -> Result<HttpsConnector<HttpConnector>, ConnectError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));

    let mut tls = HttpsConnectorBuilder::new()
        .with_tls_config(config.rustls_client_config()?)
        .https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        tls = tls
            .with_server_name_resolver(FixedServerNameResolver::new(ServerName::try_from(name)?));
    }
    Ok(tls.enable_all_versions().wrap_connector(tcp))
}

/// A hyper client keeps one HTTP/2 connection. Each stream holds a reference to it, so the
/// reference count is its load.
type Connection = Arc<legacy::Client<HttpsConnector<HttpConnector>, Body>>;

struct Pool {
    connector: HttpsConnector<HttpConnector>,
    connections: Mutex<Vec<Connection>>,
    metrics: Metrics,
}

impl Pool {
    async fn send(
        self: Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<BoxBody<bytes::Bytes, hyper::Error>>, BoxError> {
        request
            .headers_mut()
            .insert(USER_AGENT, HeaderValue::from_static(AGENT));
        let (method, host) = (request.method().clone(), request.uri().authority().cloned());

        let connection = self.connection_with_room();
        let answer = connection.request(request).await;
        self.metrics.count_request(
            &method,
            host.as_ref(),
            answer.as_ref().ok().map(Response::status),
        );

        // The stream is in use until its body is dropped.
        let hold_connection = move |frame| {
            let _ = &connection;
            frame
        };
        Ok(answer?.map(|body| body.map_frame(hold_connection).boxed()))
    }

    fn connection_with_room(&self) -> Connection {
        let mut connections = self.connections.lock();
        if let Some(connection) = connections
            .iter()
            .find(|held| Arc::strong_count(held) <= STREAMS_PER_CONNECTION)
        {
            return Arc::clone(connection);
        }
        let connection = Arc::new(
            legacy::Client::builder(TokioExecutor::new())
                .timer(TokioTimer::new())
                .pool_timer(TokioTimer::new())
                .http2_keep_alive_interval(PING_INTERVAL)
                .http2_keep_alive_timeout(PING_INTERVAL)
                .build(self.connector.clone()),
        );
        connections.push(Arc::clone(&connection));
        connection
    }
}
