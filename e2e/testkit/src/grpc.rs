//! As much of a gRPC server as functions, inspectors and plugins need.

use std::sync::Arc;

use anyhow::Result;
use crossplane_api::protocol::Message;
use crossplane_pki::{Authority, Profile};
use futures::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tonic::Status;
use tonic::body::Body;
use tonic_prost::ProstCodec;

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

/// Serves one connection until it ends.
pub(crate) async fn serve<F: Future<Output = http::Response<Body>> + Send + 'static>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handle: impl Fn(http::Request<Incoming>) -> F,
) -> Option<()> {
    let service = hyper::service::service_fn(|request| handle(request).never_error());
    let connection =
        http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service);
    connection.await.ok()
}

/// Answers a call of one message with one message.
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
