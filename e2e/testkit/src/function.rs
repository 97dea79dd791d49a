//! A gRPC server on loopback that plays a function.

mod inspector;
mod sdk;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use crossplane_api::protocol::function::{RunFunctionRequest, RunFunctionResponse};
use crossplane_pki::Authority;
use futures::future::BoxFuture;
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;
pub use tonic::Status;
use tonic::body::Body;

pub use self::inspector::Inspector;
pub use self::sdk::{RequestExt, ResponseExt};
use crate::grpc::{mutual_tls, serve, unary};

type Logic = Arc<dyn Fn(RunFunctionRequest) -> BoxFuture<'static, Answer> + Send + Sync>;

/// What a function answers.
pub type Answer = Result<RunFunctionResponse, Status>;

/// A function's process. It ends when this is dropped.
pub struct Function {
    address: SocketAddr,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<()>,
}

struct Shared {
    logic: Mutex<Logic>,
    version: Mutex<&'static str>,
    requests: Mutex<Vec<RunFunctionRequest>>,
    traceparents: Mutex<Vec<String>>,
    unserved: AtomicUsize,
    connections: AtomicUsize,
    frozen: watch::Sender<bool>,
}

impl Function {
    /// Starts one without TLS that wants what the step before it wanted.
    pub async fn start() -> Result<Self> {
        Self::listen(TcpListener::bind("127.0.0.1:0").await?, None)
    }

    /// Starts one with a certificate for `name`, which takes only clients of the same authority.
    pub async fn with_tls(authority: &Authority, name: &str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Self::listen(listener, Some(mutual_tls(authority, name)?))
    }

    fn listen(listener: TcpListener, tls: Option<TlsAcceptor>) -> Result<Self> {
        let shared = Arc::new(Shared {
            logic: Mutex::new(Arc::new(|request| {
                Box::pin(async move { Ok(request.reply()) })
            })),
            version: Mutex::new("v1"),
            requests: Mutex::default(),
            traceparents: Mutex::default(),
            unserved: AtomicUsize::new(0),
            connections: AtomicUsize::new(0),
            frozen: watch::Sender::new(false),
        });
        let (address, state) = (listener.local_addr()?, Arc::clone(&shared));
        let server = async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).ok();
                state.connections.fetch_add(1, Ordering::Relaxed);
                let (state, tls) = (Arc::clone(&state), tls.clone());
                connections.spawn(async move {
                    state.thawed().await;
                    let handle = |request| Arc::clone(&state).handle(request);
                    match tls {
                        Some(tls) => serve(tls.accept(stream).await.ok()?, handle).await,
                        None => serve(stream, handle).await,
                    }
                });
            }
        };
        Ok(Self {
            address,
            shared,
            _server: AbortOnDropHandle::new(tokio::spawn(server)),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The flag that sends the calls of the function `name` here.
    pub fn flag(&self, name: &str) -> String {
        format!("--function-endpoint={name}={}", self.address)
    }

    /// Replaces the function's logic.
    pub fn answer(&self, logic: impl Fn(&RunFunctionRequest) -> Answer + Send + Sync + 'static) {
        self.answer_later(move |request| std::future::ready(logic(&request)));
    }

    /// The same, for something that takes time.
    pub fn answer_later<F: Future<Output = Answer> + Send + 'static>(
        &self,
        logic: impl Fn(RunFunctionRequest) -> F + Send + Sync + 'static,
    ) {
        *self.shared.logic.lock() = Arc::new(move |request| Box::pin(logic(request)));
    }

    /// Makes it serve only this version of the protocol.
    pub fn speak(&self, version: &'static str) {
        *self.shared.version.lock() = version;
    }

    /// While it is frozen it neither shakes hands nor answers, and closes nothing.
    pub fn freeze(&self, frozen: bool) {
        self.shared.frozen.send_replace(frozen);
    }

    /// The requests that the function has received.
    pub fn requests(&self) -> Vec<RunFunctionRequest> {
        self.shared.requests.lock().clone()
    }

    /// The `traceparent` of each call that had one.
    pub fn traceparents(&self) -> Vec<String> {
        self.shared.traceparents.lock().clone()
    }

    /// How many calls were in a version that it does not serve.
    pub fn unserved(&self) -> usize {
        self.shared.unserved.load(Ordering::Relaxed)
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::Relaxed)
    }
}

impl Shared {
    async fn thawed(&self) {
        self.frozen
            .subscribe()
            .wait_for(|frozen| !frozen)
            .await
            .ok();
    }

    async fn handle(self: Arc<Self>, request: http::Request<Incoming>) -> http::Response<Body> {
        let version = *self.version.lock();
        let method = format!("/apiextensions.fn.proto.{version}.FunctionRunnerService/RunFunction");
        if request.uri().path() != method {
            self.unserved.fetch_add(1, Ordering::Relaxed);
            return Status::unimplemented("unknown service").into_http();
        }
        let traceparent = request.headers().get("traceparent");
        let traceparent = traceparent.and_then(|it| it.to_str().ok());
        self.traceparents
            .lock()
            .extend(traceparent.map(String::from));
        unary(request, async move |message: RunFunctionRequest| {
            self.requests.lock().push(message.clone());
            self.thawed().await;
            let logic = Arc::clone(&self.logic.lock());
            logic(message).await
        })
        .await
    }
}
