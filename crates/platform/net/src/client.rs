//! The HTTP client.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderValue;
use http::header::USER_AGENT;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::time::timeout;
use tower::BoxError;

use crate::connector::{Route, with_tls};
use crate::redirect::{Hop, MOST_REDIRECTS};
use crate::{Body, Error, Proxy, Request, Response, error, tls, url};

/// An API server allows 100 streams on a connection, and hyper makes any more wait. Watches never
/// end, so without further connections the hundredth would block every other request.
const STREAMS_PER_CONNECTION: usize = 80;

/// An HTTP/2 connection that has died without closing is noticed within twice this time.
const PING_INTERVAL: Duration = Duration::from_secs(10);

/// How a [`Client`] connects. The default speaks HTTP/1.1 without a proxy, and trusts no certificate.
pub struct Settings {
    pub tls: ClientConfig,
    /// The name that certificates must bear, if that is not the URL's host.
    pub server_name: Option<ServerName<'static>>,
    pub proxy: Proxy,
    /// Whether HTTP/2 is offered in the TLS handshake.
    pub http2: bool,
    pub user_agent: Option<HeaderValue>,
    /// For the TCP handshake.
    pub connect_timeout: Option<Duration>,
    /// The [timeout](Request::timeout) of requests that state none. `None` leaves it to the caller.
    pub timeout: Option<Duration>,
    /// After how long an unused connection is closed.
    pub idle_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tls: tls::trusting_only(b""),
            server_name: None,
            proxy: Proxy::default(),
            http2: false,
            user_agent: None,
            connect_timeout: Some(Duration::from_secs(10)),
            timeout: Some(Duration::from_secs(30)),
            idle_timeout: Duration::from_secs(30),
        }
    }
}

/// hyper's pool keeps one HTTP/2 connection to a server. Each stream holds a reference to the pool,
/// so the reference count is that connection's load.
type Pool = Arc<legacy::Client<HttpsConnector<Route>, UnsyncBoxBody<Bytes, BoxError>>>;

/// Connections to any number of servers. None is opened before the first request.
pub struct Client {
    connector: HttpsConnector<Route>,
    pools: Mutex<Vec<Pool>>,
    user_agent: Option<HeaderValue>,
    timeout: Option<Duration>,
    idle_timeout: Duration,
}

impl Client {
    pub fn new(settings: Settings) -> Self {
        let to_proxy = with_tls(settings.tls.clone(), settings.server_name.clone());
        let route = Route::new(settings.proxy, to_proxy, settings.connect_timeout);
        let to_server = with_tls(settings.tls, settings.server_name).enable_http1();
        Self {
            connector: if settings.http2 {
                to_server.enable_http2().wrap_connector(route)
            } else {
                to_server.wrap_connector(route)
            },
            pools: Mutex::default(),
            user_agent: settings.user_agent,
            timeout: settings.timeout,
            idle_timeout: settings.idle_timeout,
        }
    }

    /// Sends a request, and follows the redirects that the request allows. Any status is a response.
    pub async fn send(&self, request: &Request) -> Result<Response, Error> {
        let mut hop = Hop::first(request);
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send_hop(request, &hop).await?;
            let location = response.header("location");
            match hop.next(request, response.status(), location)? {
                Some(next) => hop = next,
                None => return Ok(response),
            }
        }
        Err(Error::EndlessRedirects {
            host: url::host(request.url()),
        })
    }

    /// Sends a request exactly as it is, once and with no timeout. This is the bottom of a tower
    /// stack such as kube's, where a write must pass the layers above each time that it is sent.
    pub async fn execute<B>(
        &self,
        request: http::Request<B>,
    ) -> Result<http::Response<Body>, legacy::Error>
    where
        B: hyper::body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let mut request = request.map(|body| body.map_err(Into::into).boxed_unsync());
        if let Some(user_agent) = &self.user_agent {
            request.headers_mut().insert(USER_AGENT, user_agent.clone());
        }
        let pool = self.pool_with_room();
        let response = pool.request(request).await?;
        // The stream is in use until its body is dropped.
        let hold_pool = move |frame| {
            let _ = &pool;
            frame
        };
        Ok(response.map(|body| body.map_frame(hold_pool).boxed()))
    }

    async fn send_hop(&self, request: &Request, hop: &Hop) -> Result<Response, Error> {
        let url = &hop.url;
        let attempt = || self.execute(request.to_http(url, hop.with_credentials));
        let may_resend = request.only_reads() || request.is_idempotent;
        let attempts = async {
            match attempt().await {
                // The server may have closed an idle connection just as it was used again.
                Err(error) if !error.is_connect() && may_resend => attempt().await,
                outcome => outcome,
            }
        };
        let limit = request.timeout.or(self.timeout).unwrap_or(Duration::MAX);
        let response = timeout(limit, attempts)
            .await
            .map_err(|_| error::timed_out(url::host(url)))?
            .map_err(|cause| error::explain(url::host(url), &cause))?;
        Ok(Response::new(url.clone(), response, limit))
    }

    fn pool_with_room(&self) -> Pool {
        let mut pools = self.pools.lock();
        let has_room = |pool: &&Pool| Arc::strong_count(pool) <= STREAMS_PER_CONNECTION;
        if let Some(pool) = pools.iter().find(has_room) {
            return Arc::clone(pool);
        }
        let pool = Arc::new(
            legacy::Client::builder(TokioExecutor::new())
                .timer(TokioTimer::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(self.idle_timeout)
                .http2_keep_alive_interval(PING_INTERVAL)
                .http2_keep_alive_timeout(PING_INTERVAL)
                .build(self.connector.clone()),
        );
        pools.push(Arc::clone(&pool));
        pool
    }
}
