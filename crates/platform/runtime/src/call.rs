//! One request to the API server: how it is built, sent, retried and judged.

use std::time::Duration;

use bytes::Bytes;
use crossplane_net::retry::{self, Retryable};
use crossplane_net::trace;
use http::{Method, Request, Response, StatusCode, header};
use kube::core::Status;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::Instrument;

use crate::unprocessed::{ATTEMPTS, is_unprocessed};
use crate::{Error, Key, Kind};

/// A little over the API server's own limit, so that its answer, which says more, comes first.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(65);
const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(1);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10);

const JSON: &str = "application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";

/// A request that can be sent more than once.
pub(crate) struct Call {
    /// The request in words, such as `create ConfigMap default/settings`, for error messages.
    action: String,
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    accept: &'static str,
    content_type: &'static str,
    body: Bytes,
    about_secret: bool,
}

impl Call {
    pub(crate) fn read(action: String, path: String) -> Self {
        Self {
            action,
            method: Method::GET,
            path,
            query: Vec::new(),
            accept: JSON,
            content_type: JSON,
            body: Bytes::new(),
            about_secret: false,
        }
    }

    pub(crate) fn get(kind: &Kind, key: &Key) -> Result<Self, Error> {
        Ok(Self::read(
            format!("read {kind} {key}"),
            kind.object_path(key)?,
        ))
    }

    pub(crate) fn create(kind: &Kind, object: &Value) -> Result<Self, Error> {
        let key = Key::of(object);
        let path = kind.parent_path(&key)?;
        let call = Self::read(format!("create {kind} {key}"), path);
        call.sending(Method::POST, JSON, kind, object)
            .map(Self::signed)
    }

    pub(crate) fn replace(kind: &Kind, key: &Key, object: &impl Serialize) -> Result<Self, Error> {
        Self::write("update", Method::PUT, JSON, kind, key, object).map(Self::signed)
    }

    /// The same write, to the object's status.
    pub(crate) fn of_status(mut self) -> Self {
        self.action = self.action.replacen(' ', " the status of ", 1);
        self.path.push_str("/status");
        self
    }

    pub(crate) fn merge(kind: &Kind, key: &Key, patch: &impl Serialize) -> Result<Self, Error> {
        Self::write("update", Method::PATCH, MERGE, kind, key, patch).map(Self::signed)
    }

    pub(crate) fn apply(
        kind: &Kind,
        key: &Key,
        manager: &str,
        object: &impl Serialize,
    ) -> Result<Self, Error> {
        let call = Self::write("apply", Method::PATCH, APPLY, kind, key, object)?;
        // An apply refuses unknown fields anyway. Validation would only have the API server parse
        // the body a second time, in search of repeated keys.
        let call = call.with("fieldValidation", "Ignore");
        Ok(call.with("fieldManager", manager).with("force", "true"))
    }

    pub(crate) fn delete(kind: &Kind, key: &Key, options: &Value) -> Result<Self, Error> {
        Self::write("delete", Method::DELETE, JSON, kind, key, options)
    }

    fn write(
        verb: &str,
        method: Method,
        content_type: &'static str,
        kind: &Kind,
        key: &Key,
        body: &impl Serialize,
    ) -> Result<Self, Error> {
        let call = Self::read(format!("{verb} {kind} {key}"), kind.object_path(key)?);
        call.sending(method, content_type, kind, body)
    }

    fn sending(
        self,
        method: Method,
        content_type: &'static str,
        kind: &Kind,
        body: &impl Serialize,
    ) -> Result<Self, Error> {
        let body = serde_json::to_vec(body).map_err(|error| Error::Transport {
            action: self.action.clone(),
            source: Box::new(kube::Error::SerdeError(error)),
        })?;
        Ok(Self {
            method,
            content_type,
            body: body.into(),
            about_secret: kind.is_secret(),
            ..self
        })
    }

    /// The same list, of only the objects' metadata.
    pub(crate) fn of_metadata(mut self) -> Self {
        self.accept = METADATA_LIST;
        self
    }

    /// Names our field manager. The API server would otherwise take the name from the user agent, which
    /// admission webhooks cannot see.
    fn signed(self) -> Self {
        self.with("fieldManager", crate::connect::FIELD_MANAGER)
    }

    pub(crate) fn with(mut self, name: &'static str, value: &str) -> Self {
        self.query.push((name, value.to_owned()));
        self
    }

    pub(crate) fn creates(&self) -> bool {
        self.method == Method::POST
    }

    pub(crate) fn action(&self) -> &str {
        &self.action
    }

    /// Sends the request and decodes the answer.
    pub(crate) async fn fetch<T: DeserializeOwned>(
        &self,
        client: &kube::Client,
    ) -> Result<T, Error> {
        crate::json::parse(&self.send(client).await?).map_err(|source| Error::Decode {
            what: format!("the answer to {:?}", self.action),
            source,
        })
    }

    /// Sends the request, again if the API server has not looked at it: because it was too busy, or
    /// because it was closing the connection.
    ///
    /// Each attempt goes through `client`, so a fence there judges each one.
    pub(crate) async fn send(&self, client: &kube::Client) -> Result<Bytes, Error> {
        let attempt = || self.send_traced(client);
        attempt
            .retry(retry::fixed(ATTEMPTS, Duration::ZERO))
            .when(|failed| failed.retry_after.is_some())
            .adjust(|failed, scheduled| scheduled.and(failed.retry_after))
            .await
            .map_err(|failed| failed.error)
    }

    async fn send_traced(&self, client: &kube::Client) -> Result<Bytes, FailedAttempt> {
        let span = tracing::info_span!(
            target: trace::TARGET,
            "request",
            otel.name = self.action,
            otel.kind = "client",
            http.request.method = self.method.as_str(),
            url.path = self.path,
        );
        let outcome = self.send_once(client).instrument(span.clone()).await;
        match outcome.as_ref().map_err(|failed| &failed.error) {
            Ok(_) => {}
            // A read often asks whether an object exists.
            Err(Error::Refused { status, .. }) if status.code == 404 && self.method.is_safe() => {}
            Err(Error::Refused { status, .. }) => trace::fail(&span, &status.code.to_string()),
            Err(_) => trace::fail(&span, "unanswered"),
        }
        outcome
    }

    async fn send_once(&self, client: &kube::Client) -> Result<Bytes, FailedAttempt> {
        let answer = tokio::time::timeout(TIMEOUT, self.exchange(client))
            .await
            .map_err(|_| Error::Timeout {
                action: self.action.clone(),
                limit: TIMEOUT,
            })??;
        if answer.status().is_success() {
            return Ok(answer.into_body());
        }
        let pause = crossplane_net::retry_after(answer.headers()).unwrap_or(DEFAULT_RETRY_AFTER);
        let is_throttled = answer.status() == StatusCode::TOO_MANY_REQUESTS;
        Err(FailedAttempt {
            error: self.refusal(&answer),
            retry_after: is_throttled.then_some(pause.min(LONGEST_RETRY_AFTER)),
        })
    }

    async fn exchange(&self, client: &kube::Client) -> Result<Response<Bytes>, FailedAttempt> {
        let unanswered = |error| Error::Transport {
            action: self.action.clone(),
            source: Box::new(error),
        };
        let request = Request::builder()
            .method(&self.method)
            .uri(self.uri())
            .header(header::ACCEPT, self.accept)
            .header(header::CONTENT_TYPE, self.content_type)
            .body(self.body.clone().into())
            .map_err(|error| unanswered(kube::Error::HttpError(error)))?;
        let answer = client.send(request).await.map_err(|error| FailedAttempt {
            // The transport has already made every attempt at a read.
            retry_after: (!self.method.is_safe() && is_unprocessed(&error))
                .then_some(Duration::ZERO),
            error: unanswered(error),
        })?;
        let (head, body) = answer.into_parts();
        let body = body.collect_bytes().await.map_err(unanswered)?;
        Ok(Response::from_parts(head, body))
    }

    fn uri(&self) -> String {
        if self.query.is_empty() {
            return self.path.clone();
        }
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&self.query)
            .finish();
        format!("{}?{query}", self.path)
    }

    fn refusal(&self, answer: &Response<Bytes>) -> Error {
        // Proxies, and the API server for a path that it does not serve, answer in plain text.
        let mut status = serde_json::from_slice::<Status>(answer.body()).unwrap_or_default();
        status.code = answer.status().as_u16();
        if status.message.is_empty() {
            status.message = format!("the API server answered {}", answer.status());
        }
        if self.about_secret && matches!(status.code, 400 | 422 | 500) {
            withhold_values(&mut status, answer.status());
        }
        Error::Refused {
            action: self.action.clone(),
            status: Box::new(status),
        }
    }
}

struct FailedAttempt {
    error: Error,
    /// When to send the request again, if that is safe.
    retry_after: Option<Duration>,
}

impl From<Error> for FailedAttempt {
    fn from(error: Error) -> Self {
        Self {
            error,
            retry_after: None,
        }
    }
}

/// The API server quotes what it could not accept, at times the whole object. Only the names of
/// the fields may be repeated about a Secret.
fn withhold_values(status: &mut Status, code: StatusCode) {
    let causes = status
        .details
        .take()
        .map(|details| details.causes)
        .unwrap_or_default();
    let fields: Vec<_> = causes
        .into_iter()
        .map(|cause| cause.field)
        .filter(|field| !field.is_empty())
        .collect();
    let about = if fields.is_empty() {
        String::new()
    } else {
        format!(" about {}", fields.join(", "))
    };
    status.message = format!(
        "the API server answered {code}{about} (its words may quote secret values, so they are left out)"
    );
}
