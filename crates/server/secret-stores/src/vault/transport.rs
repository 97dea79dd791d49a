//! One request to Vault.

use std::time::Duration;

use bytes::Bytes;
use crossplane_api::secrets::VaultStore;
use crossplane_composition::store::segments;
use crossplane_object::Unstructured;
use crossplane_oci::registry::{client_tls, explain_failure};
use http::{HeaderValue, Method, Request, StatusCode, Uri, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::Error;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const IDLE_CONNECTION: Duration = Duration::from_secs(30);
/// As much as Vault itself takes in a request.
const LARGEST_ANSWER: usize = 32 << 20;

pub struct Transport {
    pool: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    server: String,
    namespace: Option<HeaderValue>,
}

pub struct Answer {
    pub status: StatusCode,
    body: Value,
    location: Option<Uri>,
}

/// A header's value that no log shows.
pub fn header_value(what: &str, text: &str) -> Result<HeaderValue, Error> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| Error::Failed(format!("{what} has a line break or a control character")))?;
    value.set_sensitive(true);
    Ok(value)
}

impl Transport {
    pub async fn new(config: &VaultStore, authorities: &str) -> Result<Self, Error> {
        let server = config.server.trim_end_matches('/');
        let is_url = server
            .parse()
            .is_ok_and(|it: Uri| matches!(it.scheme_str(), Some("http" | "https")));
        if !is_url || server.contains(['@', '?', '#']) {
            return Err(Error::because(
                "spec.vault.server must be a URL such as https://vault.example.org:8200",
            ));
        }
        let tls = client_tls(authorities.as_bytes()).await;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let namespace = config.namespace.as_deref().filter(|it| !it.is_empty());
        Ok(Self {
            pool: Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(IDLE_CONNECTION)
                .build(HttpsConnector::from((tcp, tls.map_err(Error::of)?))),
            server: server.to_owned(),
            namespace: (namespace.map(|it| header_value("spec.vault.namespace", it)))
                .transpose()?,
        })
    }

    /// A standby that does not forward requests sends them on to the active node, once.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        token: Option<&HeaderValue>,
        body: Option<&Value>,
    ) -> Result<Answer, Error> {
        let parts = segments(path).map(|it| utf8_percent_encode(it, ESCAPED).to_string());
        let url = format!("{}/v1/{}", self.server, parts.collect::<Vec<_>>().join("/"));
        let url: Uri = url.parse().map_err(Error::of)?;
        let answer = self.exchange(&method, &url, token, body).await?;
        let is_as_safe =
            |it: &&Uri| it.scheme_str() == Some("https") || it.scheme() == url.scheme();
        match answer.location.as_ref().filter(is_as_safe) {
            Some(active) if answer.status == StatusCode::TEMPORARY_REDIRECT => {
                self.exchange(&method, active, token, body).await
            }
            _ => Ok(answer),
        }
    }

    async fn exchange(
        &self,
        method: &Method,
        url: &Uri,
        token: Option<&HeaderValue>,
        body: Option<&Value>,
    ) -> Result<Answer, Error> {
        // Vault's agent can be set to refuse a request without this.
        let mut request =
            (Request::builder().method(method).uri(url)).header("x-vault-request", "true");
        for (name, value) in [
            ("x-vault-token", token),
            ("x-vault-namespace", self.namespace.as_ref()),
        ] {
            if let Some(value) = value.filter(|it| !it.is_empty()) {
                request = request.header(name, value);
            }
        }
        let body = Full::from(body.map(Value::to_string).unwrap_or_default());
        let host = url.authority().map(ToString::to_string).unwrap_or_default();
        let response = self.pool.request(request.body(body).map_err(Error::of)?);
        let (head, body) = (response.await)
            .map_err(|error| Error::of(explain_failure(host.clone(), &error)))?
            .into_parts();
        let body = (Limited::new(body, LARGEST_ANSWER).collect().await)
            .map_err(|error| Error::of(explain_failure(host, &*error)))?;
        let location = head.headers.get(header::LOCATION);
        Ok(Answer {
            status: head.status,
            body: serde_json::from_slice(&body.to_bytes()).unwrap_or_default(),
            location: location.and_then(|it| it.to_str().ok()?.parse().ok()),
        })
    }
}

impl Answer {
    /// A 404 alone does not say that an entry is absent: a wrong mount and a proxy answer so too.
    pub fn is_absence(&self) -> bool {
        let has_no_complaint = self.body["errors"].as_array().is_some_and(Vec::is_empty);
        let is_deleted_version = self.body["data"]["metadata"].is_object();
        self.status == StatusCode::NOT_FOUND && (has_no_complaint || is_deleted_version)
    }

    /// The body of a success.
    pub fn accepted(self) -> Result<Value, Error> {
        if self.status.is_success() {
            return Ok(self.body);
        }
        let said = [self.body.items(&["errors"]), self.body.items(&["warnings"])].concat();
        let words = said.iter().filter_map(Value::as_str);
        let words = words
            .flat_map(str::split_whitespace)
            .collect::<Vec<_>>()
            .join(" ");
        Err(if words.contains("check-and-set parameter did not match") {
            Error::Outdated
        } else if words.is_empty() {
            Error::Failed(format!("the server answered {}", self.status))
        } else {
            Error::Failed(format!("Vault answered {}: {words}", self.status))
        })
    }
}
