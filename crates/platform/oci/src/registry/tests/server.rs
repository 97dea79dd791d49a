//! A server on loopback that answers as a test tells it to.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tokio_util::task::AbortOnDropHandle;

pub(super) type Reply = Response<Full<Bytes>>;

#[derive(Clone, Debug)]
pub(super) struct Seen(pub(super) Request<String>);

impl Seen {
    pub(super) fn path(&self) -> &str {
        self.0.uri().path()
    }

    /// Such as `GET /v2/`.
    pub(super) fn line(&self) -> String {
        format!("{} {}", self.0.method(), self.path())
    }

    pub(super) fn header(&self, name: &str) -> &str {
        self.0
            .headers()
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    /// A field of the query or the form.
    pub(super) fn field(&self, name: &str) -> String {
        let text = self.0.uri().query().unwrap_or(self.0.body());
        let fields: HashMap<_, _> = form_urlencoded::parse(text.as_bytes()).collect();
        fields
            .get(name)
            .map(ToString::to_string)
            .unwrap_or_default()
    }
}

pub(super) struct Server {
    pub(super) address: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    pub(super) async fn plain(script: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(None, script).await
    }

    pub(super) async fn start(
        tls: Option<TlsAcceptor>,
        script: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let (listener, address) = listen().await;
        let seen = Arc::new(Mutex::new(Vec::new()));
        let (log, script) = (Arc::clone(&seen), Arc::new(script));
        let service = service_fn(move |request: Request<Incoming>| {
            let (log, script) = (Arc::clone(&log), Arc::clone(&script));
            async move {
                let (head, body) = request.into_parts();
                let body = String::from_utf8(body.collect().await?.to_bytes().into())?;
                let seen = Seen(Request::from_parts(head, body));
                log.lock().push(seen.clone());
                anyhow::Ok(script(&seen))
            }
        });
        let task = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, service) = (tls.clone(), service.clone());
                tokio::spawn(async move {
                    let stream = match tls {
                        Some(tls) => Either::Left(tls.accept(stream).await?),
                        None => Either::Right(stream),
                    };
                    anyhow::Ok(
                        http1::Builder::new()
                            .serve_connection(TokioIo::new(stream), service)
                            .await?,
                    )
                });
            }
        });
        Self {
            address,
            seen,
            _task: AbortOnDropHandle::new(task),
        }
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }
}

pub(super) async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

pub(super) fn reply(status: u16, headers: &[(&str, &str)], body: &str) -> Reply {
    let mut response = Response::builder().status(status);
    for (name, value) in headers {
        response = response.header(*name, *value);
    }
    response.body(body.to_owned().into()).unwrap()
}

pub(super) fn ok(body: &str) -> Reply {
    reply(200, &[], body)
}

pub(super) fn challenge(header: &str) -> Reply {
    reply(401, &[("www-authenticate", header)], "")
}

/// A certificate like that of `openssl req -x509`, and its PEM form.
pub(super) fn self_signed(name: &str, expiry_year: i32) -> (Option<TlsAcceptor>, String) {
    let key = KeyPair::generate().unwrap();
    let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.not_after = rcgen::date_time_ymd(expiry_year, 1, 1);
    let certificate = parameters.self_signed(&key).unwrap();
    (Some(acceptor(&certificate, key)), certificate.pem())
}

/// A certificate from a private authority, and the authority's PEM form.
pub(super) fn issued(name: &str) -> (Option<TlsAcceptor>, String) {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority =
        rcgen::CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new([name.to_owned()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    (Some(acceptor(&certificate, key)), authority.pem())
}

fn acceptor(certificate: &rcgen::Certificate, key: KeyPair) -> TlsAcceptor {
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key.into());
    Arc::new(config.unwrap()).into()
}
