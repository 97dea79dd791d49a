//! A response whose body has yet to be read.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode, Uri};
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;
use tokio::time::timeout;

use crate::{Error, error, url};

/// The body of a response, as it arrives.
pub type Body = BoxBody<Bytes, hyper::Error>;

/// Why a body could not be read to its end.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BodyError {
    #[error("{host} timed out while sending its answer")]
    Stalled { host: String },
    #[error(transparent)]
    Truncated(Error),
    #[error("the answer of {host} is past the limit of {limit} bytes")]
    TooLarge { host: String, limit: usize },
}

/// The wait that a `Retry-After` header asks for, in seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let until = httpdate::parse_http_date(value).ok()?;
    Some(until.duration_since(SystemTime::now()).unwrap_or_default())
}

/// The response to a [`Request`](crate::Request). Its body is read within the request's timeout.
pub struct Response {
    url: Uri,
    inner: http::Response<Body>,
    timeout: Duration,
}

impl Response {
    pub(crate) fn new(url: Uri, inner: http::Response<Body>, timeout: Duration) -> Self {
        Self {
            url,
            inner,
            timeout,
        }
    }

    /// The URL that answered, after any redirects. Only its [host](Self::host) may be shown.
    pub fn url(&self) -> &Uri {
        &self.url
    }

    pub fn host(&self) -> String {
        url::host(&self.url)
    }

    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    pub fn header(&self, name: &'static str) -> Option<&str> {
        self.headers(name).next()
    }

    /// Each value of a header that is text.
    pub fn headers(&self, name: &'static str) -> impl Iterator<Item = &str> {
        let values = self.inner.headers().get_all(name).into_iter();
        values.filter_map(|value| value.to_str().ok())
    }

    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(self.inner.headers())
    }

    /// The next piece of the body, or `None` at its end. The caller limits the total.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, BodyError> {
        match timeout(self.timeout, self.inner.body_mut().frame()).await {
            Ok(None) => Ok(None),
            Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(Some(Err(cause))) => Err(BodyError::Truncated(error::explain(self.host(), &cause))),
            Err(_) => Err(BodyError::Stalled { host: self.host() }),
        }
    }

    /// The whole of a body of at most `limit` bytes.
    pub async fn bytes(&mut self, limit: usize) -> Result<Vec<u8>, BodyError> {
        let outcome = timeout(self.timeout, self.collect(limit)).await;
        outcome.map_err(|_| BodyError::Stalled { host: self.host() })?
    }

    async fn collect(&mut self, limit: usize) -> Result<Vec<u8>, BodyError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if body.len() + chunk.len() > limit {
                let host = self.host();
                return Err(BodyError::TooLarge { host, limit });
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}
