//! A running server for tests, and a client that speaks to it as the API server does.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::{Certificates, Metrics, Readiness, Routes, Server, Settings};

/// Longer than any awaited condition takes on a loaded machine.
pub const PATIENCE: Duration = Duration::from_mins(1);

pub type Body = BoxBody<Bytes, std::convert::Infallible>;

pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    assert!(
        tokio::time::timeout(PATIENCE, poll).await.is_ok(),
        "gave up waiting until {what}"
    );
}

/// A self-signed certificate for the loopback address, and its key.
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

impl Pair {
    pub fn generate() -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        Self {
            certificate: made.cert.pem(),
            key: made.signing_key.serialize_pem(),
        }
    }
}

pub struct TestServer {
    pub address: SocketAddr,
    pub pair: Pair,
    pub certificates: Certificates,
    pub readiness: Readiness,
    pub shutdown: CancellationToken,
    pub running: AbortOnDropHandle<()>,
    registry: Registry,
}

impl TestServer {
    pub async fn start(routes: Routes, settings: Settings) -> Self {
        let server = Self::without_certificate(routes, settings).await;
        let Pair { certificate, key } = &server.pair;
        server
            .certificates
            .install(certificate.as_bytes(), key.as_bytes())
            .unwrap();
        server
    }

    pub async fn without_certificate(routes: Routes, settings: Settings) -> Self {
        let mut registry = Registry::default();
        let metrics = Metrics::register(&mut registry);
        let certificates = Certificates::new(&metrics);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let server = Server::new(listener, certificates.clone(), routes, settings, metrics);
        let readiness = server.readiness();
        let shutdown = CancellationToken::new();
        let running =
            AbortOnDropHandle::new(tokio::spawn(server.run(shutdown.clone().cancelled_owned())));
        Self {
            address,
            pair: Pair::generate(),
            certificates,
            readiness,
            shutdown,
            running,
            registry,
        }
    }

    /// The value of a series, written as it is exposed.
    pub fn metric(&self, series: &str) -> u64 {
        let mut exposed = String::new();
        text::encode(&mut exposed, &self.registry).unwrap();
        let value = exposed
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value
            .unwrap_or_else(|| panic!("no {series} in {exposed}"))
            .parse()
            .unwrap()
    }

    /// Connects as a client that trusts only `pair`.
    pub async fn handshake(
        &self,
        pair: &Pair,
        protocol: Protocol,
    ) -> std::io::Result<TlsStream<TcpStream>> {
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_slice(pair.certificate.as_bytes()).unwrap())
            .unwrap();
        let mut config =
            ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_root_certificates(roots)
                .with_no_client_auth();
        config.alpn_protocols = match protocol {
            Protocol::Http1 => vec![b"http/1.1".to_vec()],
            Protocol::Http2 => vec![b"h2".to_vec()],
        };
        let stream = TcpStream::connect(self.address).await?;
        TlsConnector::from(Arc::new(config))
            .connect(self.address.ip().into(), stream)
            .await
    }

    pub async fn connect(&self, protocol: Protocol) -> Connection {
        let io = TokioIo::new(self.handshake(&self.pair, protocol).await.unwrap());
        match protocol {
            Protocol::Http1 => {
                let (sender, driver) = http1::handshake(io).await.unwrap();
                Connection {
                    sender: Sender::Http1(sender),
                    closed: tokio::spawn(driver),
                }
            }
            Protocol::Http2 => {
                let (sender, driver) = http2::handshake(TokioExecutor::new(), io).await.unwrap();
                Connection {
                    sender: Sender::Http2(sender),
                    closed: tokio::spawn(driver),
                }
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Protocol {
    Http1,
    Http2,
}

enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

/// One connection. It never dials again, so a second call proves that it was kept alive.
pub struct Connection {
    sender: Sender,
    pub closed: JoinHandle<hyper::Result<()>>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    /// The `response` of the review that was sent back.
    pub fn response(&self) -> Value {
        assert_eq!(self.status, StatusCode::OK, "{}", self.body);
        serde_json::from_str::<Value>(&self.body).unwrap()["response"].take()
    }
}

pub fn post(path: &str, body: impl Into<Bytes>) -> http::Request<Body> {
    http::Request::post(format!("https://127.0.0.1{path}?timeout=10s"))
        .header(CONTENT_TYPE, "application/json")
        .body(Full::new(body.into()).boxed())
        .unwrap()
}

impl Connection {
    pub async fn send(&mut self, request: http::Request<Body>) -> Reply {
        let response = match &mut self.sender {
            Sender::Http1(sender) => {
                sender.ready().await.unwrap();
                sender.send_request(request).await
            }
            Sender::Http2(sender) => sender.send_request(request).await,
        };
        let (head, body) = response.unwrap().into_parts();
        let body = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        Reply {
            status: head.status,
            headers: head.headers,
            body,
        }
    }
}
