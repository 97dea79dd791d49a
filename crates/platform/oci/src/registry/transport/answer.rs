//! An answer whose body has yet to be read.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::{Response, StatusCode, Uri};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;

use super::url;
use crate::registry::Error;

/// The size of manifest that the distribution specification asks clients to support.
const LARGEST_DOCUMENT: usize = 4 << 20;

pub(crate) struct Answer {
    /// Who answered, after any redirects.
    pub(crate) url: Uri,
    response: Response<Incoming>,
    timeout: Duration,
}

impl Answer {
    pub(super) fn new(url: Uri, response: Response<Incoming>, timeout: Duration) -> Self {
        Self {
            url,
            response,
            timeout,
        }
    }

    pub(crate) fn host(&self) -> String {
        url::host(&self.url)
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub(crate) fn header(&self, name: &'static str) -> Option<&str> {
        self.headers(name).next()
    }

    pub(crate) fn headers(&self, name: &'static str) -> impl Iterator<Item = &str> {
        let values = self.response.headers().get_all(name).into_iter();
        values.filter_map(|value| value.to_str().ok())
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?;
        if let Ok(seconds) = value.parse() {
            return Some(Duration::from_secs(seconds));
        }
        let until = httpdate::parse_http_date(value).ok()?;
        Some(until.duration_since(SystemTime::now()).unwrap_or_default())
    }

    /// The next piece of the body, which is `what`.
    pub(crate) async fn chunk(&mut self, what: &str) -> Result<Option<Bytes>, Error> {
        match timeout(self.timeout, self.response.body_mut().frame()).await {
            Ok(None) => Ok(None),
            Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(Some(Err(_))) => Err(Error::Truncated {
                what: what.to_owned(),
            }),
            Err(_) => Err(self.stalled(what)),
        }
    }

    /// The whole of a small body, if the status is a success.
    pub(crate) async fn document(self, what: &str) -> Result<Vec<u8>, Error> {
        self.successful(what).await?.read(what).await
    }

    pub(crate) async fn json<T: DeserializeOwned>(self, what: &str) -> Result<T, Error> {
        let host = self.host();
        // The parser's own message could quote a token.
        serde_json::from_slice(&self.document(what).await?)
            .map_err(|_| Error::protocol(&host, format!("sent something that is not {what}")))
    }

    pub(crate) async fn successful(mut self, what: &str) -> Result<Self, Error> {
        if self.status().is_success() {
            return Ok(self);
        }
        let body = self.read(what).await.unwrap_or_default();
        Err(Error::Status {
            host: self.host(),
            what: what.to_owned(),
            status: self.status(),
            code: error_code(&body),
        })
    }

    async fn read(&mut self, what: &str) -> Result<Vec<u8>, Error> {
        let (limit, stalled) = (self.timeout, self.stalled(what));
        let whole = async {
            let mut body = Vec::new();
            while let Some(chunk) = self.chunk(what).await? {
                if body.len() + chunk.len() > LARGEST_DOCUMENT {
                    return Err(Error::Endless {
                        what: what.to_owned(),
                        limit: LARGEST_DOCUMENT,
                        unit: "bytes",
                    });
                }
                body.extend_from_slice(&chunk);
            }
            Ok(body)
        };
        timeout(limit, whole).await.unwrap_or(Err(stalled))
    }

    fn stalled(&self, what: &str) -> Error {
        Error::Stalled {
            host: self.host(),
            what: what.to_owned(),
        }
    }
}

/// The symbolic name of a failure, as registries, OAuth servers and AWS give it. The prose beside
/// it is left out, because it holds request ids, times and at worst what was sent.
fn error_code(body: &[u8]) -> Option<String> {
    // A tree takes up to a hundred times the room of its text.
    let body = Some(body).filter(|body| body.len() <= 16 << 10)?;
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let code = ["/errors/0/code", "/error", "/__type"]
        .iter()
        .find_map(|pointer| json.pointer(pointer)?.as_str())
        .or_else(|| {
            Some(
                str::from_utf8(body)
                    .ok()?
                    .split_once("<Code>")?
                    .1
                    .split_once('<')?
                    .0,
            )
        })?;
    let symbolic = code
        .bytes()
        .all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    (symbolic && (1..=48).contains(&code.len())).then(|| code.to_owned())
}
