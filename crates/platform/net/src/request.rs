//! A request that can be sent more than once.

use std::time::Duration;

use bytes::Bytes;
use http::header::InvalidHeaderValue;
use http::{HeaderMap, HeaderValue, Method, Uri, header};
use http_body_util::Full;

use crate::{Error, url};

/// Which redirects a request follows. None leads to a link-local address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redirects {
    Never,
    /// Those of a GET or HEAD. The request's headers go to its own origin only.
    Reads {
        /// For content that a digest vouches for, which may come from a plain-HTTP store.
        may_drop_tls: bool,
    },
    /// One 307, with the headers and the body, and never from HTTPS to plain HTTP. This is how a
    /// standby names the active node of its cluster.
    OnceWithCredentials,
}

/// A header's value that no log shows.
pub fn sensitive(text: &str) -> Result<HeaderValue, InvalidHeaderValue> {
    let mut value = HeaderValue::from_str(text)?;
    value.set_sensitive(true);
    Ok(value)
}

/// A request for [`Client::send`](crate::Client::send). It has no `Debug`, since it holds secrets.
#[derive(Clone)]
#[must_use]
pub struct Request {
    method: Method,
    url: Uri,
    accept: &'static str,
    /// All are treated as credentials.
    headers: HeaderMap,
    body: Bytes,
    pub(crate) redirects: Redirects,
    pub(crate) timeout: Option<Duration>,
    pub(crate) is_idempotent: bool,
}

impl From<http::Request<Bytes>> for Request {
    fn from(request: http::Request<Bytes>) -> Self {
        let (head, body) = request.into_parts();
        Self {
            headers: head.headers,
            body,
            ..Self::new(head.method, head.uri)
        }
    }
}

impl Request {
    pub fn new(method: Method, url: Uri) -> Self {
        Self {
            method,
            url,
            accept: "*/*",
            headers: HeaderMap::new(),
            body: Bytes::new(),
            redirects: Redirects::Reads {
                may_drop_tls: false,
            },
            timeout: None,
            is_idempotent: false,
        }
    }

    pub fn get(url: Uri) -> Self {
        Self::new(Method::GET, url)
    }

    /// A POST of a URL-encoded form.
    pub fn form(url: Uri, fields: &[(&str, &str)]) -> Self {
        Self::new(Method::POST, url).body("application/x-www-form-urlencoded", url::encode(fields))
    }

    pub fn body(mut self, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        self.body = body.into();
        self.header("content-type", HeaderValue::from_static(content_type))
    }

    /// Unlike other headers, this one follows every redirect.
    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn header(mut self, name: &'static str, value: HeaderValue) -> Self {
        self.headers.insert(name, value);
        self
    }

    /// Adds a [`sensitive`] header.
    pub fn secret_header(self, name: &'static str, text: &str) -> Result<Self, Error> {
        let value = sensitive(text).map_err(|_| Error::InvalidToken {
            host: url::host(&self.url),
        })?;
        Ok(self.header(name, value))
    }

    /// The default is [`Redirects::Reads`] that keep TLS.
    pub fn redirects(self, redirects: Redirects) -> Self {
        Self { redirects, ..self }
    }

    /// The limit for the head of each response, for a [whole body](crate::Response::bytes), and for
    /// each [chunk](crate::Response::chunk) of a large one.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Lets the request be sent once more if its connection closes, as a GET or HEAD always is.
    pub fn idempotent(mut self) -> Self {
        self.is_idempotent = true;
        self
    }

    /// The same request, for another URL.
    pub fn at(self, url: Uri) -> Self {
        Self { url, ..self }
    }

    pub fn url(&self) -> &Uri {
        &self.url
    }

    pub(crate) fn only_reads(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }

    pub(crate) fn to_http(&self, url: &Uri, with_credentials: bool) -> http::Request<Full<Bytes>> {
        let mut request = http::Request::new(Full::new(self.body.clone()));
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = url.clone();
        let headers = request.headers_mut();
        if with_credentials {
            headers.clone_from(&self.headers);
        }
        // hyper leaves this out for an empty body, which some servers refuse with 411.
        if !self.only_reads() {
            headers.insert(header::CONTENT_LENGTH, self.body.len().into());
        }
        let accept = HeaderValue::from_static(self.accept);
        headers.entry(header::ACCEPT).or_insert(accept);
        request
    }
}
