//! A request, as the proxy saw it.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use http::{Method, Uri};
use serde_json::Value;

/// A request that reached the proxy. It need not have reached the API server.
#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub body: Bytes,
    /// The connection that it came on, counted from 1.
    pub connection: u64,
    pub arrived: Instant,
    pub(super) status: Arc<OnceLock<u16>>,
}

impl Request {
    pub fn path(&self) -> &str {
        self.uri.path()
    }

    /// The value of a query parameter, as it was sent.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self.uri.query()?.split('&');
        pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// The plural name of the resource that it is about. Empty for discovery and the like.
    pub fn resource(&self) -> &str {
        let segments: Vec<_> = self.path().split('/').skip(1).collect();
        match segments[..] {
            ["api", _, "namespaces", _, resource, ..]
            | ["apis", _, _, "namespaces", _, resource, ..]
            | ["api", _, resource, ..]
            | ["apis", _, _, resource, ..] => resource,
            _ => "",
        }
    }

    pub fn is_watch(&self) -> bool {
        matches!(self.parameter("watch"), Some("true" | "1"))
    }

    /// Whether the request asks for a change. A dry run does not.
    pub fn is_write(&self) -> bool {
        !self.method.is_safe() && self.parameter("dryRun").is_none()
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The API server's status code, once it has answered the proxy.
    pub fn status(&self) -> Option<u16> {
        self.status.get().copied()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.status, &other.status)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} -> {:?}", self.method, self.uri, self.status())
    }
}
