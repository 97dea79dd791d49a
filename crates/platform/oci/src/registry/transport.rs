//! HTTP with deadlines, redirects and patience for busy servers.

mod answer;
mod cause;
mod route;
mod trust;
pub(crate) mod url;

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri, header};
use http_body_util::Full;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};

pub(crate) use self::answer::Answer;
pub use self::cause::explain as explain_failure;
pub(crate) use self::route::Proxy;
use self::route::Route;
use self::trust::Trust;
pub use self::trust::client_tls;
use crate::registry::Error;

/// For the head of an answer, for a whole small body, and for silence within a large one.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);
const IDLE_CONNECTION: Duration = Duration::from_secs(30);
const REDIRECTS: usize = 10;
const RETRIES_WHEN_THROTTLED: u32 = 3;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(20);

/// A request that can be sent more than once.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) method: Method,
    pub(crate) url: Uri,
    pub(crate) accept: &'static str,
    /// Set when a digest vouches for the answer, so that it may come from a plain-HTTP store.
    pub(crate) content_addressed: bool,
    pub(crate) timeout: Option<Duration>,
    /// Sent to the origin of `url` and nowhere else.
    headers: HeaderMap,
    body: Bytes,
}

impl Call {
    pub(crate) fn new(method: Method, url: Uri) -> Self {
        Self {
            method,
            url,
            accept: "*/*",
            content_addressed: false,
            timeout: None,
            headers: HeaderMap::new(),
            body: Bytes::new(),
        }
    }

    pub(crate) fn post(url: Uri, content_type: &'static str, body: String) -> Self {
        let mut call = Self::new(Method::POST, url);
        call.headers
            .insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        call.body = body.into();
        call
    }

    pub(crate) fn form(url: Uri, fields: &[(&str, &str)]) -> Self {
        Self::post(
            url,
            "application/x-www-form-urlencoded",
            url::encode(fields),
        )
    }

    pub(crate) fn with(mut self, name: &'static str, value: &str) -> Result<Self, Error> {
        let mut value = HeaderValue::from_str(value).map_err(|_| {
            Error::protocol(
                &url::host(&self.url),
                "cannot be sent a token with control characters",
            )
        })?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(self)
    }

    fn only_reads(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }
}

type Pool = Client<HttpsConnector<Route>, Full<Bytes>>;

/// Connections to any number of servers.
pub(crate) struct Transport {
    user_agent: HeaderValue,
    trust: Trust,
    proxy: Proxy,
    timeout: Duration,
    /// Made on first use, since the system's roots take time and memory to load.
    pool: OnceCell<Pool>,
}

impl Transport {
    pub(crate) fn new(
        user_agent: &str,
        extra_roots_pem: &[u8],
        proxy: Proxy,
        timeout: Duration,
    ) -> Result<Self, Error> {
        Ok(Self {
            user_agent: user_agent
                .parse()
                .map_err(|_| Error::name("user agent", user_agent))?,
            trust: Trust::new(extra_roots_pem)?,
            proxy,
            timeout,
            pool: OnceCell::new(),
        })
    }

    /// Sends the call, again if the server says that it is busy.
    pub(crate) async fn send(&self, call: &Call) -> Result<Answer, Error> {
        let mut retries = 0;
        loop {
            let answer = self.follow(call).await?;
            let status = answer.status();
            if !matches!(
                status,
                StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
            ) {
                return Ok(answer);
            }
            let retry_after = answer.retry_after();
            let pause = retry_after.unwrap_or(Duration::from_millis(500 << retries));
            if retries == RETRIES_WHEN_THROTTLED || pause > LONGEST_RETRY_AFTER {
                return Err(Error::Throttled {
                    host: answer.host(),
                    status,
                    retry_after,
                });
            }
            drop(answer);
            retries += 1;
            sleep(pause).await;
        }
    }

    async fn follow(&self, call: &Call) -> Result<Answer, Error> {
        let mut target = call.url.clone();
        for _ in 0..=REDIRECTS {
            let answer = self.exchange(call, &target).await?;
            // The body of any other method holds a secret.
            let redirects =
                call.only_reads() && matches!(answer.status().as_u16(), 301..=303 | 307 | 308);
            let Some(location) = answer.header("location").filter(|_| redirects) else {
                return Ok(answer);
            };
            target = url::follow(&target, location, call.content_addressed).map_err(|fault| {
                Error::protocol(&answer.host(), format!("redirects to {fault}"))
            })?;
        }
        Err(Error::protocol(
            &url::host(&call.url),
            "redirects without end",
        ))
    }

    async fn exchange(&self, call: &Call, target: &Uri) -> Result<Answer, Error> {
        let pool = self.pool.get_or_try_init(|| self.connect()).await?;
        let limit = call.timeout.unwrap_or(self.timeout);
        let attempts = async {
            match pool.request(self.request(call, target)).await {
                // The server may have closed an idle connection just as it was used again.
                Err(error) if !error.is_connect() && call.only_reads() => {
                    pool.request(self.request(call, target)).await
                }
                outcome => outcome,
            }
        };
        let response = timeout(limit, attempts)
            .await
            .map_err(|_| cause::timed_out(url::host(target)))?
            .map_err(|error| cause::explain(url::host(target), &error))?;
        Ok(Answer::new(target.clone(), response, limit))
    }

    fn request(&self, call: &Call, target: &Uri) -> Request<Full<Bytes>> {
        let mut request = Request::new(Full::new(call.body.clone()));
        *request.method_mut() = call.method.clone();
        *request.uri_mut() = target.clone();
        let headers = request.headers_mut();
        if url::same_origin(&call.url, target) {
            headers.clone_from(&call.headers);
        }
        if !call.only_reads() {
            headers.insert(header::CONTENT_LENGTH, call.body.len().into());
        }
        headers.insert(header::ACCEPT, HeaderValue::from_static(call.accept));
        headers.insert(header::USER_AGENT, self.user_agent.clone());
        request
    }

    async fn connect(&self) -> Result<Pool, Error> {
        let tls = self.trust.with_system_roots().await?;
        let route = Route::new(self.proxy.clone(), tls.clone());
        Ok(Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_CONNECTION)
            .build(HttpsConnector::from((route, tls))))
    }
}
