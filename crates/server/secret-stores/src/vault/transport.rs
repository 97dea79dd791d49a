//! One request to Vault.

use std::time::Duration;

use crossplane_api::secrets::VaultStore;
use crossplane_composition::store::segments;
use crossplane_net::tls::CaBundle;
use crossplane_net::{Client, Redirects, Request, Settings, retry, sensitive};
use crossplane_object::Unstructured;
use http::{HeaderValue, Method, StatusCode, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::time::sleep;

use crate::Error;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// As much as Vault itself takes in a request.
const LARGEST_ANSWER: usize = 32 << 20;
/// These attempts take about 3 s, which is well within the limit for a read or write.
const ATTEMPTS_AT_LAGGING_STANDBY: usize = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(50);

pub struct Transport {
    client: Client,
    server: String,
    namespace: Option<HeaderValue>,
}

pub struct Answer {
    pub status: StatusCode,
    body: Value,
}

/// A header's value that no log shows.
pub fn header_value(what: &str, text: &str) -> Result<HeaderValue, Error> {
    sensitive(text)
        .map_err(|_| Error::Failed(format!("{what} has a line break or a control character")))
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
        let bundle = CaBundle::parse(authorities.as_bytes()).map_err(Error::of)?;
        let namespace = config.namespace.as_deref().filter(|it| !it.is_empty());
        let namespace = namespace.map(|it| header_value("spec.vault.namespace", it));
        Ok(Self {
            client: Client::new(Settings {
                tls: bundle.with_system_roots().await,
                // The whole read or write has one limit, and so one message.
                connect_timeout: None,
                timeout: None,
                ..Settings::default()
            }),
            server: server.to_owned(),
            namespace: namespace.transpose()?,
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
        let mut request = Request::new(method, url.parse().map_err(Error::of)?)
            .redirects(Redirects::OnceWithCredentials)
            // Vault's agent can be set to refuse a request without this.
            .header("x-vault-request", HeaderValue::from_static("true"));
        for (name, value) in [
            ("x-vault-token", token),
            ("x-vault-namespace", self.namespace.as_ref()),
        ] {
            if let Some(value) = value.filter(|it| !it.is_empty()) {
                request = request.header(name, value.clone());
            }
        }
        if let Some(body) = body {
            request = request.body("application/json", body.to_string());
        }
        // A performance standby answers 412, and does nothing, until a new token has reached it.
        let mut pauses = retry::doubling(ATTEMPTS_AT_LAGGING_STANDBY, FIRST_PAUSE);
        loop {
            let answer = self.send_once(&request).await?;
            match pauses.next() {
                Some(pause) if answer.status == StatusCode::PRECONDITION_FAILED => {
                    sleep(pause).await;
                }
                _ => return Ok(answer),
            }
        }
    }

    async fn send_once(&self, request: &Request) -> Result<Answer, Error> {
        let mut response = self.client.send(request).await.map_err(Error::of)?;
        let body = response.bytes(LARGEST_ANSWER).await.map_err(Error::of)?;
        Ok(Answer {
            status: response.status(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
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
