//! One call: reading a review within the limits, running its handler, and replying.
//!
//! A request that is not a review gets a 4xx. Once there is a review, the reply is a 200 with a
//! verdict, so that a handler's failure refuses the write under either failure policy.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use crossplane_admission::configuration::{
    CONVERSION_PATH, DELETION_PATH, KEEP_PATH, MARKED_NAMESPACE_PATH, ORDER_PATH,
    OTHER_NAMESPACE_PATH, PREVENT_DESTROY_PATH, USAGE_PATH,
};
use crossplane_runtime::off_thread;
use futures::FutureExt;
use http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use kube_core::Status;
use kube_core::response::reason;
use tokio::time::timeout;
use tracing::{debug, error, warn};

use super::settings::Settings;
use super::shared::Shared;
use crate::conversion::Converters;
use crate::memory::{BodyMemory, MemoryPool, Reservation};
use crate::routes::{Case, Route};
use crate::weight::weight;
use crate::{Verdict, conversion, review};

/// Up to this size, parsing a review costs about as much as handing it to another thread. Such a
/// review takes nothing from a [`MemoryPool`], so that large ones cannot crowd it out.
const SMALL_REVIEW: usize = 16 << 10;

const TEXT: &str = "text/plain; charset=utf-8";

type Response = http::Response<Full<Bytes>>;

/// Why a request reached no handler.
#[derive(Debug, thiserror::Error)]
enum Rejection {
    #[error("no webhook is served at this path")]
    Path,
    #[error("a review must be sent with POST")]
    Method,
    #[error("a review must be sent as application/json")]
    MediaType,
    #[error("the review has at least {size} bytes, and the limit is {limit}")]
    TooLarge { size: u64, limit: usize },
    #[error("the review did not arrive within {0:?}")]
    TooSlow(Duration),
    #[error("too many large reviews are being answered; try again")]
    Busy,
    #[error("cannot read the review")]
    Read(#[from] hyper::Error),
    #[error(transparent)]
    Review(#[from] review::Error),
    #[error("cannot parse the review")]
    Conversion(#[source] serde_json::Error),
}

impl Rejection {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Path => StatusCode::NOT_FOUND,
            Self::Method => StatusCode::METHOD_NOT_ALLOWED,
            Self::MediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow(_) => StatusCode::REQUEST_TIMEOUT,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Read(_) | Self::Review(_) | Self::Conversion(_) => StatusCode::BAD_REQUEST,
        };
        // The cause can quote the body, so only the sender gets to see it.
        debug!(rejection = %self, "rejected a webhook call");
        let mut response = respond(status, TEXT, crossplane_runtime::describe(&self));
        let (name, value) = match self {
            Self::Busy => (RETRY_AFTER, "1"),
            _ => (ALLOW, "POST"),
        };
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
        response
    }
}

pub(super) async fn answer(mut request: http::Request<Incoming>, shared: &Shared) -> Response {
    let (routes, path) = (&shared.routes, request.uri().path());
    let response = match (routes.find(path), routes.find_converters(path)) {
        (None, None) => Rejection::Path.into_response(),
        (None, Some(converters)) => {
            let call = shared.metrics.start(CONVERSION_PATH);
            let response = convert(&mut request, converters, shared).await;
            let response = response.unwrap_or_else(Rejection::into_response);
            call.answered(response.status());
            response
        }
        (Some((path, route)), _) => {
            let call = shared.metrics.start(path);
            let response = admit(&mut request, path, route, shared).await;
            let response = response.unwrap_or_else(Rejection::into_response);
            call.answered(response.status());
            response
        }
    };
    if response.status().is_client_error() {
        // Closing a socket with data unread resets it, and the sender may never see the reply.
        tokio::spawn(timeout(
            shared.settings.read_timeout,
            discard(request.into_body()),
        ));
    }
    response
}

/// Reads and parses a review. A large one comes with the memory that it holds until it is answered.
async fn receive<T: Send + 'static>(
    request: &mut http::Request<Incoming>,
    pool: &MemoryPool,
    settings: &Settings,
    parse: impl FnOnce(&[u8]) -> Result<T, Rejection> + Send + 'static,
) -> Result<(T, Option<Reservation>), Rejection> {
    let (body, held) = body_of(request, pool, settings).await?;
    if body.len() <= SMALL_REVIEW {
        return Ok((parse(&body)?, None));
    }
    // Work on another thread goes on if the caller gives up, so it takes what it holds along.
    // The text is counted twice: in the tree, and in what is made of that.
    let (need, body, held) = off_thread(move || (weight(&body) + 2 * body.len(), body, held)).await;
    let reservation = timeout(settings.handler_timeout, pool.reserve(need)).await;
    let reservation = reservation.map_err(|_| Rejection::Busy)?;
    off_thread(move || {
        let _held = held;
        Ok((parse(&body)?, Some(reservation)))
    })
    .await
}

async fn body_of(
    request: &mut http::Request<Incoming>,
    pool: &MemoryPool,
    settings: &Settings,
) -> Result<(Vec<u8>, BodyMemory), Rejection> {
    if request.method() != Method::POST {
        return Err(Rejection::Method);
    }
    let content_type = request.headers().get(CONTENT_TYPE);
    if !content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/json")) {
        return Err(Rejection::MediaType);
    }
    timeout(
        settings.read_timeout,
        read(request.body_mut(), pool, settings.limits.review_bytes),
    )
    .await
    .map_err(|_| Rejection::TooSlow(settings.read_timeout))?
}

/// Reads a body, and gives up as soon as it is known to be too large: by its declared length if it
/// has one. Memory is taken as bytes arrive, not as they are announced.
async fn read(
    body: &mut Incoming,
    pool: &MemoryPool,
    limit: usize,
) -> Result<(Vec<u8>, BodyMemory), Rejection> {
    let (mut bytes, mut held) = (Vec::new(), BodyMemory::default());
    loop {
        let size = body.size_hint().lower().saturating_add(bytes.len() as u64);
        if size > limit as u64 {
            return Err(Rejection::TooLarge { size, limit });
        }
        if bytes.len() > SMALL_REVIEW && !pool.try_hold(&mut held, bytes.len()) {
            return Err(Rejection::Busy);
        }
        let Some(frame) = body.frame().await else {
            return Ok((bytes, held));
        };
        if let Some(data) = frame?.data_ref() {
            bytes.extend_from_slice(data);
        }
    }
}

async fn discard(mut body: Incoming) {
    while let Some(Ok(_)) = body.frame().await {}
}

async fn admit(
    request: &mut http::Request<Incoming>,
    path: &str,
    route: &Route,
    shared: &Shared,
) -> Result<Response, Rejection> {
    let (route, nesting) = (Arc::clone(route), shared.settings.limits.nesting);
    let parse = move |body: &[u8]| route(body, nesting).map_err(Rejection::Review);
    let pool = match path {
        DELETION_PATH
        | PREVENT_DESTROY_PATH
        | MARKED_NAMESPACE_PATH
        | OTHER_NAMESPACE_PATH
        | KEEP_PATH
        | ORDER_PATH => &shared.guards,
        USAGE_PATH => &shared.usages,
        _ => &shared.writes,
    };
    let (case, _reservation) = receive(request, pool, &shared.settings, parse).await?;
    Ok(judge(case, path, shared).await)
}

async fn judge(Case { uid, verdict }: Case, path: &str, shared: &Shared) -> Response {
    let limit = shared.settings.handler_timeout;
    // Handlers keep nothing between calls, so a panic leaves nothing half-changed behind.
    let verdict = match timeout(limit, AssertUnwindSafe(verdict).catch_unwind()).await {
        Ok(Ok(verdict)) => verdict,
        Ok(Err(_)) => {
            shared.metrics.panics.inc();
            error!(path, uid, "a webhook handler panicked");
            let message = "the webhook failed on this object; Crossplane's log has the cause";
            Verdict::refuse(Status::failure(message, reason::INTERNAL_ERROR).with_code(500))
        }
        Err(_) => {
            warn!(path, uid, "a webhook handler timed out");
            let message = format!("the webhook reached no verdict within {limit:?}");
            Verdict::refuse(Status::failure(&message, reason::TIMEOUT).with_code(504))
        }
    };
    if verdict
        .refusal
        .as_ref()
        .is_some_and(|status| status.code >= 500)
    {
        shared.metrics.undecided.inc();
    }
    debug!(
        path,
        uid,
        allowed = verdict.refusal.is_none(),
        "answered a review"
    );
    reply(verdict.into_review(&uid))
}

async fn convert(
    request: &mut http::Request<Incoming>,
    converters: &Converters,
    shared: &Shared,
) -> Result<Response, Rejection> {
    let parse =
        |body: &[u8]| conversion::review::Request::parse(body).map_err(Rejection::Conversion);
    let (review, reservation) =
        receive(request, &shared.conversions, &shared.settings, parse).await?;
    let path = request.uri().path();

    let (uid, limit) = (review.uid.clone(), shared.settings.handler_timeout);
    let converted = AssertUnwindSafe(conversion::convert(
        converters,
        path,
        review,
        reservation.clone(),
    ));
    let outcome = match timeout(limit, converted.catch_unwind()).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(_)) => {
            shared.metrics.panics.inc();
            Err(conversion::Error::Panicked)
        }
        Err(_) => Err(conversion::Error::TimedOut(limit)),
    };
    if let Err(cause) = &outcome {
        shared.metrics.failed_conversions.inc();
        warn!(path, uid, cause = cause.to_string(), "a conversion failed");
    }
    Ok(reply(conversion::review::answer(&uid, &outcome)))
}

fn reply(review: serde_json::Result<String>) -> Response {
    match review {
        Ok(review) => respond(StatusCode::OK, "application/json", review),
        Err(error) => respond(StatusCode::INTERNAL_SERVER_ERROR, TEXT, error.to_string()),
    }
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
