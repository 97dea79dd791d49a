//! The client that writes only while its term lasts.

use std::error::Error;
use std::time::Duration;

use http::{Request, Response, StatusCode, Uri};
use kube::client::Body;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until, timeout_at};
use tower::BoxError;

use super::Term;

/// A busy API server keeps a request in a queue for a quarter of its `timeout`, and then answers 429.
const TIMEOUT_PER_QUEUE_WAIT: u32 = 4;

#[derive(Debug, thiserror::Error)]
#[error("the write was not sent, because this replica no longer leads")]
struct Fenced;

#[derive(Debug, thiserror::Error)]
#[error("the write was not answered in the {0:.1?} for which this replica was sure to lead")]
struct Unanswered(Duration);

/// Whether `error` is the refusal of a write, unsent, by the client of a term that had ended.
pub fn is_fenced(error: &kube::Error) -> bool {
    std::iter::successors(error.source(), |&cause| cause.source()).any(<dyn Error>::is::<Fenced>)
}

impl Term {
    /// Wraps `client` so that it writes only during this term. Reads pass untouched.
    ///
    /// A write after the term is refused with an error that [`is_fenced`] recognises. Any other carries
    /// the time left as its `timeout`, and is given up at the deadline. Once sent, it is seen through
    /// even if its caller is dropped, so that [`Term::settled`] knows when it is over.
    ///
    /// `client` must not retry, since the fence sees each write once: put retries outside.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn fence(&self, client: kube::Client) -> kube::Client {
        let term = self.clone();
        let namespace = client.default_namespace().to_owned();
        let valid_until = *client.valid_until();
        let fence = tower::service_fn(move |request: Request<Body>| {
            let (term, client) = (term.clone(), client.clone());
            async move {
                if request.method().is_safe() {
                    return Ok(client.send(request).await?);
                }
                // Tracked before the term is checked, so that whoever ends the term and then waits for its
                // writes either finds this one or has stopped it.
                let (reply, answer) = oneshot::channel();
                term.0
                    .writes
                    .spawn(write(term.clone(), client, request, reply));
                answer.await?
            }
        });
        kube::Client::new(fence, namespace).with_valid_until(valid_until)
    }
}

type Answer = Result<Response<Body>, BoxError>;

/// Sends one write if the term allows it, and returns only when the write can no longer take effect.
async fn write(
    term: Term,
    client: kube::Client,
    request: Request<Body>,
    reply: oneshot::Sender<Answer>,
) {
    let (started, deadline) = (Instant::now(), term.deadline());
    if !term.is_live() {
        term.0.writes_fenced.inc();
        _ = reply.send(Err(Fenced.into()));
        return;
    }
    let Some(deadline) = deadline else {
        _ = reply.send(client.send(request).await.map_err(Into::into));
        return;
    };

    let answer = send_by(deadline, &client, request).await;
    let status = answer.as_ref().ok().map(Response::status);
    let mut used = deadline.min(Instant::now()).duration_since(started);
    // No `timeout` may outlast the term, so only a longer Lease lets the next attempt wait longer.
    if status == Some(StatusCode::TOO_MANY_REQUESTS) {
        used = (used * TIMEOUT_PER_QUEUE_WAIT).min(deadline.duration_since(started));
    }
    term.note_write(used);
    // A gateway that gives up, like a connection that breaks, leaves the API server working.
    let in_doubt = status.is_none_or(|it| matches!(it.as_u16(), 502 | 504));
    _ = reply.send(answer);
    if in_doubt {
        sleep_until(deadline + term.0.margin).await;
    }
}

async fn send_by(deadline: Instant, client: &kube::Client, mut request: Request<Body>) -> Answer {
    let left = deadline.duration_since(Instant::now());
    *request.uri_mut() = with_timeout(request.uri(), left)?;
    Ok(timeout_at(deadline, client.send(request))
        .await
        .map_err(|_| Unanswered(left))??)
}

fn with_timeout(uri: &Uri, left: Duration) -> Result<Uri, http::Error> {
    // The API server obeys the first `timeout` in a query, and takes zero to mean its default of a minute.
    let timeout = format!("{}?timeout={}ms", uri.path(), left.as_millis().max(1));
    let target = match uri.query() {
        None | Some("") => timeout,
        Some(query) => format!("{timeout}&{}", query.trim_start_matches('&')),
    };
    let mut parts = uri.clone().into_parts();
    parts.path_and_query = Some(target.try_into()?);
    Ok(Uri::from_parts(parts)?)
}

#[cfg(test)]
mod tests {
    use prometheus_client::metrics::counter::Counter;
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_write_that_a_queue_gave_up_on_has_used_its_whole_timeout() {
        let ms = Duration::from_millis;
        for (status, latency, used) in [
            (200, 1000, 1000),
            (429, 1000, 4000),
            (429, 3000, 4000),
            // A full queue refuses at once, and more time would not help.
            (429, 5, 20),
        ] {
            let server = tower::service_fn(move |request: Request<Body>| async move {
                assert_eq!(request.uri(), "/?timeout=4000ms");
                sleep(ms(latency)).await;
                Response::builder().status(status).body(Body::empty())
            });
            let term = Term::new(Some(Instant::now() + ms(4000)), ms(0), Counter::default());
            let client = term.fence(kube::Client::new(server, "default"));
            let write = Request::post("/").body(Body::empty()).unwrap();
            assert_eq!(client.send(write).await.unwrap().status(), status);
            assert_eq!(term.take_slowest_write(), ms(used), "{status} {latency}");
        }
    }
}
