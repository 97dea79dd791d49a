//! Serves the stand-ins on loopback.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};
use tokio::net::TcpListener;

use super::certificate_authority::CertificateAuthority;
use super::log::Log;
use super::{ISSUER, SUBJECT, certificate_authority, decode};

/// How the services behave. By default, they behave well.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conduct {
    /// Whether certificates lack the proof that they are logged.
    pub omits_sct: bool,
    /// Whom certificates name, if not the usual subject.
    pub subject: Option<&'static str>,
    /// How long ago certificates are issued.
    pub certificate_age: Duration,
    /// How long ago entries are logged.
    pub entry_age: Duration,
}

/// A certificate authority and a transparency log.
pub struct Sigstore {
    /// Where both answer.
    pub url: String,
    /// How they behave.
    pub conduct: Mutex<Conduct>,
    authority: CertificateAuthority,
    log: Log,
}

impl Sigstore {
    /// The server ends with the test's runtime.
    pub async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let sigstore = Arc::new(Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            conduct: Mutex::default(),
            authority: CertificateAuthority::new(),
            log: Log::new(),
        });
        let server = sigstore.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let server = server.clone();
                let service = service_fn(move |request| server.clone().answer(request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        sigstore
    }

    /// The `trusted_root.json` that trusts them.
    pub fn trusted_root(&self) -> Value {
        let (authority, certificate_log) = self.authority.describe(&self.url);
        json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "tlogs": [self.log.describe(&self.url)],
            "certificateAuthorities": [authority],
            "ctlogs": [certificate_log],
        })
    }

    /// The `signing_config.json` that uses them.
    pub fn signing_config(&self) -> Value {
        let service = json!([{
            "url": self.url,
            "majorApiVersion": 1,
            "validFor": {"start": "2020-01-01T00:00:00Z"},
            "operator": "test",
        }]);
        json!({
            "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
            "caUrls": service,
            "oidcUrls": service,
            "rekorTlogUrls": service,
            "rekorTlogConfig": {"selector": "ANY"},
            "tsaConfig": {"selector": "ANY"},
        })
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let response = Response::builder().header("content-type", "application/json");
        let (response, text) = match head.uri.path() {
            "/api/v1/signingCert" => {
                let key = String::from_utf8(decode(&body["publicKey"]["content"])).unwrap();
                (
                    response.status(StatusCode::CREATED),
                    self.issue(&key).concat(),
                )
            }
            "/api/v2/signingCert" => {
                let key = &body["publicKeyRequest"]["publicKey"]["content"];
                let chain = json!({"certificates": self.issue(key.as_str().unwrap())});
                let issued = json!({"signedCertificateEmbeddedSct": {"chain": chain}});
                (response, issued.to_string())
            }
            "/api/v1/log/entries" => {
                let time = OffsetDateTime::now_utc() - self.conduct.lock().entry_age;
                let (uuid, entry) = self.log.add(body, time.unix_timestamp());
                let response = response.status(StatusCode::CREATED).header("etag", &uuid);
                (response, json!({uuid: entry}).to_string())
            }
            _ => (response.status(StatusCode::NOT_FOUND), String::new()),
        };
        Ok(response.body(text.into()).unwrap())
    }

    fn issue(&self, key_pem: &str) -> [String; 3] {
        let conduct = *self.conduct.lock();
        self.authority.issue(&certificate_authority::Request {
            key_pem,
            issuer: ISSUER,
            subject: conduct.subject.unwrap_or(SUBJECT),
            issued: OffsetDateTime::now_utc() - conduct.certificate_age,
            with_sct: !conduct.omits_sct,
        })
    }
}
