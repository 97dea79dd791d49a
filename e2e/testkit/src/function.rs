//! A gRPC server on loopback that plays a function.

mod inspector;
mod sdk;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use crossplane_pki::{Authority, Profile};
use crossplane_protocol::Message;
use crossplane_protocol::function::{RunFunctionRequest, RunFunctionResponse};
use futures::future::{BoxFuture, FutureExt};
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, crypto::aws_lc_rs};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;
pub use tonic::Status;
use tonic::body::Body;
use tonic_prost::ProstCodec;

pub use self::inspector::Inspector;
pub use self::sdk::{RequestExt, ResponseExt};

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

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The flag that sends the calls of the function `name` here.
    pub fn flag(&self, name: &str) -> String {
        format!("--function-endpoint={name}={}", self.address)
    }

    /// Changes what it does.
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

    /// The requests that it has received.
    pub fn requests(&self) -> Vec<RunFunctionRequest> {
        self.shared.requests.lock().clone()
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
        unary(request, async move |message: RunFunctionRequest| {
            self.requests.lock().push(message.clone());
            self.thawed().await;
            let logic = Arc::clone(&self.logic.lock());
            logic(message).await
        })
        .await
    }
}

/// TLS with a certificate for `name`, which takes only clients of the same authority.
pub(crate) fn mutual_tls(authority: &Authority, name: &str) -> Result<TlsAcceptor> {
    let leaf = authority.issue(&Profile::server([name]))?;
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(
        authority.cert_pem().as_bytes(),
    )?)?;
    let provider = Arc::new(aws_lc_rs::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients.build()?)
        .with_single_cert(
            vec![CertificateDer::from_pem_slice(leaf.cert_pem.as_bytes())?],
            PrivateKeyDer::from_pem_slice(leaf.key_pem.as_bytes())?,
        )?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(Arc::new(config).into())
}

pub(crate) async fn serve<F: Future<Output = http::Response<Body>> + Send + 'static>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handle: impl Fn(http::Request<Incoming>) -> F,
) -> Option<()> {
    let service = hyper::service::service_fn(|request| handle(request).never_error());
    let connection =
        http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service);
    connection.await.ok()
}

pub(crate) async fn unary<Q, A, F>(
    request: http::Request<Incoming>,
    answer: impl FnOnce(Q) -> F,
) -> http::Response<Body>
where
    Q: Message + Default + 'static,
    A: Message + 'static,
    F: Future<Output = Result<A, Status>>,
{
    let mut answer = Some(answer);
    let service = tower::service_fn(move |request: tonic::Request<Q>| {
        let answering = answer.take().map(|answer| answer(request.into_inner()));
        async move {
            answering
                .ok_or(Status::internal("called twice"))?
                .await
                .map(tonic::Response::new)
        }
    });
    let mut server =
        tonic::server::Grpc::new(ProstCodec::default()).max_decoding_message_size(usize::MAX);
    server.unary(service, request).await
}
