//! Reading a response, with errors that name what was asked for.

use std::ops::Deref;

use bytes::Bytes;
use crossplane_net::{BodyError, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::registry::Error;

/// The size of manifest that the distribution specification asks clients to support.
const LARGEST_DOCUMENT: usize = 4 << 20;

pub(crate) struct Answer(Response);

impl Deref for Answer {
    type Target = Response;

    fn deref(&self) -> &Response {
        &self.0
    }
}

impl Answer {
    pub(crate) fn new(response: Response) -> Self {
        Self(response)
    }

    /// The next piece of the body, which is `what`.
    pub(crate) async fn chunk(&mut self, what: &str) -> Result<Option<Bytes>, Error> {
        self.0.chunk().await.map_err(|error| unread(what, error))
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
        let body = self.0.bytes(LARGEST_DOCUMENT).await;
        body.map_err(|error| unread(what, error))
    }
}

fn unread(what: &str, error: BodyError) -> Error {
    let what = what.to_owned();
    match error {
        BodyError::Stalled { host } => Error::Stalled { host, what },
        BodyError::Truncated(_) => Error::Truncated { what },
        BodyError::TooLarge { limit, .. } => Error::Endless {
            what,
            limit,
            unit: "bytes",
        },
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
