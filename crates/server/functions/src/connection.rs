//! One HTTP/2 connection, and unary gRPC calls on it.
//!
//! It sends no pings: gRPC servers hang up on clients that ping more than once in minutes.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use http::Uri;
use http::uri::PathAndQuery;
use hyper::client::conn::http2;
use hyper::client::conn::http2::SendRequest;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;
use tonic::body::Body;
use tonic::client::Grpc;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

use crate::verifier::Verifier;
use crate::{Cause, Endpoint};

/// Core's side of mutual TLS, as PEM.
pub struct Identity {
    /// Its certificate.
    pub certificate: Vec<u8>,
    /// Its private key.
    pub key: Vec<u8>,
    /// The authorities that sign functions' certificates.
    pub authorities: Vec<u8>,
}

/// Reads the identity. It is asked for each new connection, so a renewed one needs no restart.
pub type Identify = Arc<dyn Fn() -> BoxFuture<'static, Result<Identity, Cause>> + Send + Sync>;

impl Identity {
    fn connector(&self) -> Result<TlsConnector, Cause> {
        let certificates = |pem| CertificateDer::pem_slice_iter(pem).flatten();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(&self.authorities));
        // The parser's error can quote the key.
        let key = PrivateKeyDer::from_pem_slice(&self.key)
            .map_err(|_| "core's client certificate has no whole PEM private key")?;
        let provider = default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { roots, algorithms }))
            .with_client_auth_cert(certificates(&self.certificate).collect(), key)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Arc::new(config).into())
    }
}

/// It is closed when its last clone is dropped.
#[derive(Clone)]
pub struct Connection {
    sender: SendRequest<Body>,
    origin: Uri,
    task: Arc<AbortOnDropHandle<hyper::Result<()>>>,
}

impl Connection {
    /// Connects to one of an endpoint's addresses.
    pub async fn dial(
        address: SocketAddr,
        endpoint: &Endpoint,
        identify: &Identify,
    ) -> Result<Self, Cause> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let Some(name) = endpoint.server_name.clone() else {
            return Self::over(stream, &format!("http://{}", endpoint.authority)).await;
        };
        let connector = identify().await?.connector()?;
        let stream = (connector.connect(ServerName::try_from(name)?, stream)).await?;
        Self::over(stream, &format!("https://{}", endpoint.authority)).await
    }

    pub async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        origin: &str,
    ) -> Result<Self, Cause> {
        let (sender, driver) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
        Ok(Self {
            sender,
            origin: origin.parse()?,
            task: Arc::new(AbortOnDropHandle::new(tokio::spawn(driver))),
        })
    }

    pub fn is_open(&self) -> bool {
        !self.sender.is_closed()
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.task, &other.task)
    }

    /// The server is told of the `time_left`, which the caller must enforce.
    pub async fn call<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        method: &'static str,
        message: Q,
        time_left: Duration,
        largest_answer: usize,
    ) -> Result<A, Status> {
        let mut sender = self.sender.clone();
        let service = tower::service_fn(move |request| sender.send_request(request));
        let mut request = Request::new(message);
        request.set_timeout(time_left);
        let path = PathAndQuery::from_static(method);
        Grpc::with_origin(service, self.origin.clone())
            .max_decoding_message_size(largest_answer)
            .unary(request, path, ProstCodec::default())
            .await
            .map(Response::into_inner)
    }
}
