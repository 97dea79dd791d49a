//! An OCI registry in memory, which fails on demand.

mod gate;
mod store;

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use self::gate::Gate;
use self::store::Store;

/// What is wrong with the blobs of a repository.
#[derive(Clone, Copy, Debug)]
pub enum BlobFault {
    /// Only the first half is sent.
    Truncated,
    /// One byte in the middle is changed.
    Corrupt,
}

/// A registry on a loopback port, which speaks plain HTTP.
///
/// The registry runs on the runtime that started it, until it is dropped.
pub struct Registry {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    _server: AbortOnDropHandle<Result<Infallible>>,
}

#[derive(Default)]
struct State {
    store: Store,
    gate: Option<Gate>,
    down: bool,
    requests: usize,
    blob_faults: HashMap<String, BlobFault>,
    /// How many requests are still to be turned away, and their `Retry-After`.
    throttle: (usize, String),
}

impl Registry {
    /// Starts an empty registry that anyone may read and write.
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let state = Arc::default();
        Ok(Self {
            address: listener.local_addr()?,
            _server: AbortOnDropHandle::new(tokio::spawn(serve(listener, Arc::clone(&state)))),
            state,
        })
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        self.address.to_string()
    }

    /// From now on, serves only those who get a bearer token with this login. Earlier tokens are void.
    pub fn require_login(&self, user: &str, password: &str) {
        self.state.lock().gate = Some(Gate::new(self.address, user, password));
    }

    /// While it is down, connections are dropped without an answer.
    pub fn set_down(&self, down: bool) {
        self.state.lock().down = down;
    }

    /// How many HTTP requests have arrived, those that were dropped included.
    pub fn requests(&self) -> usize {
        self.state.lock().requests
    }

    /// Damages the blobs of the repository `path` as they are sent, or with `None` stops doing so.
    pub fn set_blob_fault(&self, path: &str, fault: Option<BlobFault>) {
        let faults = &mut self.state.lock().blob_faults;
        match fault {
            Some(fault) => faults.insert(path.to_owned(), fault),
            None => faults.remove(path),
        };
    }

    /// Answers the next `requests` with 429 and this `Retry-After`.
    pub fn throttle(&self, requests: usize, retry_after: &str) {
        self.state.lock().throttle = (requests, retry_after.to_owned());
    }

    /// Puts at most `size` tags on a page.
    pub fn set_page_size(&self, size: usize) {
        self.state.lock().store.page_size = Some(size);
    }

    /// Without the referrers API, clients keep an index under a tag instead. It starts on.
    pub fn set_referrers_api(&self, served: bool) {
        self.state.lock().store.lacks_referrers = !served;
    }

    /// Stores a blob as it is, and returns its digest.
    pub fn put_blob(&self, path: &str, content: impl Into<Bytes>) -> String {
        self.state.lock().store.put_blob(path, content.into())
    }

    /// Stores a manifest as it is under `reference`, a tag or even a wrong digest, and returns its digest.
    pub fn put_manifest(
        &self,
        path: &str,
        reference: &str,
        media_type: &str,
        content: impl Into<Bytes>,
    ) -> String {
        self.state
            .lock()
            .store
            .put_manifest(path, reference, media_type, content.into())
    }
}

async fn serve(listener: TcpListener, state: Arc<Mutex<State>>) -> Result<Infallible> {
    let mut connections = JoinSet::new();
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true).ok();
        while connections.try_join_next().is_some() {}
        let state = Arc::clone(&state);
        let service = service_fn(move |request| answer(Arc::clone(&state), request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

/// An error closes the connection.
async fn answer(
    state: Arc<Mutex<State>>,
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, body.collect().await?.to_bytes());
    let mut response = state.lock().answer(&request)?;
    let length = response.body().len().into();
    response
        .headers_mut()
        .insert(header::CONTENT_LENGTH, length);
    Ok(response.map(Full::new))
}

impl State {
    fn answer(&mut self, request: &Request<Bytes>) -> Result<Response<Bytes>> {
        self.requests += 1;
        ensure!(!self.down, "the registry is down");
        if let (left @ 1.., retry_after) = &mut self.throttle {
            *left -= 1;
            let mut response = failure(429, "TOOMANYREQUESTS")?;
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, retry_after.parse()?);
            return Ok(response);
        }
        let route = Route::of(request.uri().path());
        if let Some(gate) = &self.gate
            && let Some(response) = gate.intercept(request, route.map(|route| route.path))?
        {
            return Ok(response);
        }
        let Some(route) = route else {
            return match request.uri().path() {
                "/v2/" | "/v2" => Ok(Response::new("{}".into())),
                _ => failure(404, "UNSUPPORTED"),
            };
        };
        let response = self.store.answer(route, request)?;
        let sends_blob =
            route.kind == "blobs" && request.method() == Method::GET && response.status() == 200;
        match self.blob_faults.get(route.path).filter(|_| sends_blob) {
            None => Ok(response),
            Some(BlobFault::Truncated) => Ok(response.map(|blob| blob.slice(..blob.len() / 2))),
            Some(BlobFault::Corrupt) => {
                let mut blob = response.body().to_vec();
                let Some(byte) = blob.get_mut(response.body().len() / 2) else {
                    bail!("an empty blob cannot be corrupted");
                };
                *byte ^= 0xff;
                Ok(response.map(|_| blob.into()))
            }
        }
    }
}

/// The parts of `/v2/{path}/{kind}/{name}`.
#[derive(Clone, Copy)]
struct Route<'a> {
    path: &'a str,
    kind: &'a str,
    name: &'a str,
}

impl<'a> Route<'a> {
    fn of(url_path: &'a str) -> Option<Self> {
        let (rest, name) = url_path.strip_prefix("/v2/")?.rsplit_once('/')?;
        let (path, kind) = match rest.strip_suffix("/blobs/uploads") {
            Some(path) => (path, "uploads"),
            None => rest.rsplit_once('/')?,
        };
        Some(Self { path, kind, name })
    }
}

fn failure(status: u16, code: &str) -> Result<Response<Bytes>> {
    let body = json!({"errors": [{"code": code, "message": code.to_lowercase()}]});
    Ok(Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "application/json")
        .body(body.to_string().into())?)
}

fn parameters(request: &Request<Bytes>, name: &str) -> impl Iterator<Item = String> {
    form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes())
        .filter(move |(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}
