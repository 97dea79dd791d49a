//! Passing one request on, and its answer back, with whatever fault applies.

use std::future::pending;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use futures::channel::mpsc;
use futures::channel::mpsc::UnboundedSender;
use futures::{StreamExt, TryStreamExt};
use http::Response;
use http::header::{CONTENT_TYPE, HOST};
use http::request::Parts;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use kube::client::Body;
use kube::{Client, Config};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::fault::{Fault, Faults};
use super::request::Request;

type Answer = Response<UnsyncBoxBody<Bytes, anyhow::Error>>;

/// A piece of a watch, and when the API server sent it.
type Piece = (Instant, Result<Bytes>);

pub(super) struct Relay {
    pub faults: Faults,
    server: Client,
    requests: Mutex<Vec<Request>>,
}

impl Relay {
    pub fn new(server: &Config) -> Result<Self> {
        let mut config = server.clone();
        config.default_retry = false;
        Ok(Self {
            faults: Faults::default(),
            server: Client::try_from(config)?,
            requests: Mutex::default(),
        })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    pub fn clear(&self) {
        self.requests.lock().clear();
    }

    /// An error closes the connection.
    pub async fn answer(
        self: Arc<Self>,
        incoming: http::Request<Incoming>,
        connection: u64,
    ) -> Result<Answer> {
        let (parts, body) = incoming.into_parts();
        let request = Request {
            method: parts.method.clone(),
            uri: parts.uri.clone(),
            body: body.collect().await?.to_bytes(),
            connection,
            arrived: std::time::Instant::now(),
            status: Arc::default(),
        };
        self.requests.lock().push(request.clone());
        // A network does not take a request back because its sender has given up.
        tokio::spawn(self.pass_on(parts, request)).await?
    }

    async fn pass_on(self: Arc<Self>, mut parts: Parts, request: Request) -> Result<Answer> {
        if let Some(rule) = self
            .faults
            .find(&request, |fault| !is_on_the_way_back(fault))
        {
            match rule.fault {
                Fault::Delay(delay) => sleep(delay).await,
                Fault::Hold => rule.lifted.cancelled().await,
                Fault::Drop => bail!("dropped"),
                Fault::Silence => pending().await,
                Fault::Refuse(code) => return refusal(code),
                Fault::DelayAnswer(_) | Fault::HoldAnswer => {}
            }
        }

        parts.headers.remove(HOST);
        let outgoing = http::Request::from_parts(parts, Body::from(request.body.clone()));
        let answer = self.server.send(outgoing).await?;
        request.status.get_or_init(|| answer.status().as_u16());
        if request.is_watch() && answer.status().is_success() {
            return Ok(answer.map(|events| self.stream(request, events)));
        }
        self.keep_back(&request, Instant::now()).await;
        Ok(answer.map(|body| body.map_err(Into::into).boxed_unsync()))
    }

    /// Waits until something that the API server `sent` may go on to the client.
    async fn keep_back(&self, request: &Request, sent: Instant) {
        if let Some(rule) = self.faults.find(request, is_on_the_way_back) {
            match rule.fault {
                Fault::DelayAnswer(delay) => sleep_until(sent + delay).await,
                _ => rule.lifted.cancelled().await,
            }
        }
    }

    /// The queue in the middle keeps delays from adding up.
    fn stream(
        self: Arc<Self>,
        request: Request,
        events: Body,
    ) -> UnsyncBoxBody<Bytes, anyhow::Error> {
        let (queue, queued) = mpsc::unbounded();
        let (relay, watch) = (Arc::clone(&self), request.clone());
        tokio::spawn(async move { relay.follow(&watch, events, queue).await });
        let delivered = queued.then(move |(sent, piece)| {
            let (relay, request) = (Arc::clone(&self), request.clone());
            async move {
                relay.keep_back(&request, sent).await;
                piece
            }
        });
        StreamBody::new(delivered.map_ok(Frame::data)).boxed_unsync()
    }

    /// Queues a watch's events until it ends or a fault cuts it.
    async fn follow(&self, watch: &Request, events: Body, queue: UnboundedSender<Piece>) {
        let send = |piece| queue.unbounded_send((Instant::now(), piece)).is_ok();
        let relay_events = async {
            // Only whole lines are passed on, so that an error event can follow at any time.
            let (mut events, mut partial) = (events.into_data_stream(), Vec::new());
            while let Some(Ok(chunk)) = events.next().await {
                partial.extend_from_slice(&chunk);
                if partial.ends_with(b"\n") && !send(Ok(std::mem::take(&mut partial).into())) {
                    break;
                }
            }
        };
        let cuts = |fault| matches!(fault, Fault::Drop | Fault::Silence | Fault::Refuse(_));
        let fault = tokio::select! {
            biased;
            fault = self.faults.wait_for(watch, cuts) => fault,
            () = relay_events => return,
        };
        match fault {
            Fault::Silence => pending().await,
            Fault::Refuse(code) => {
                let event = json!({"type": "ERROR", "object": status(code)});
                send(Ok(format!("{event}\n").into()))
            }
            _ => send(Err(anyhow!("dropped"))),
        };
    }
}

fn is_on_the_way_back(fault: Fault) -> bool {
    matches!(fault, Fault::DelayAnswer(_) | Fault::HoldAnswer)
}

fn status(code: u16) -> Value {
    let reason = if code == 409 { "Conflict" } else { "Injected" };
    json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code, "reason": reason, "message": "refused by the test's proxy",
    })
}

fn refusal(code: u16) -> Result<Answer> {
    let body = Full::from(status(code).to_string()).map_err(Into::into);
    let head = Response::builder()
        .status(code)
        .header(CONTENT_TYPE, "application/json");
    Ok(head.body(body.boxed_unsync())?)
}
