//! Asks each API server which files it has loaded. Nothing copies the files from one server to another.

use std::time::{Duration, SystemTime};

use crossplane_object::text::printable;
use crossplane_runtime::kubeconfig::unmetered_client;
use crossplane_runtime::{ConnectError, describe};
use futures::future::join_all;
use http::{Response, Uri};
use k8s_openapi::jiff::fmt::rfc2822::DateTimeParser;
use kube::api::{Api, ListParams};
use kube::client::Body;
use kube::{Client, Config};
use serde_json::Value;
use tokio::time::timeout;

use crate::admission_files::loaded::{Finding, Tally};
use crate::admission_files::servers;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Why the check could not be made, or has failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the kubeconfig does not verify its server, so its credentials could go to anybody; give it \
         an https server and a certificate-authority, and drop insecure-skip-tls-verify"
    )]
    UnverifiedServer,
    #[error("cannot list the API servers; name each with --server")]
    Discovery(#[source] Box<RequestError>),
    #[error("{sound} of {servers} API servers are known to have loaded {hash} with no fault since")]
    NotLoaded {
        sound: usize,
        servers: usize,
        hash: String,
    },
    #[error(
        "{running} API servers hold a Lease, but only {found} could be found; name each with --server"
    )]
    ServersMissing { running: usize, found: usize },
}

/// Why an API server gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Request(#[from] kube::Error),
    #[error(transparent)]
    Address(#[from] http::uri::InvalidUri),
    #[error("the kubeconfig's server has no host")]
    NoHost,
    #[error("it refused GET /metrics: {message}")]
    Refused { message: String },
    #[error("there was no answer within {TIMEOUT:?}")]
    Timeout,
}

/// What each API server has answered.
pub struct Report {
    hash: String,
    answers: Vec<(Uri, Result<Finding, RequestError>)>,
    /// How many servers hold a Lease. That is more than were asked if a balancer hides some.
    running: usize,
}

/// Asks the `named` servers, or else all that the cluster lists, whether they have the files with this hash.
pub async fn run(config: &Config, hash: &str, named: &[Uri]) -> Result<Report, Error> {
    if config.accept_invalid_certs || config.cluster_url.scheme_str() != Some("https") {
        return Err(Error::UnverifiedServer);
    }
    let (urls, running) = match named {
        [] => discover(config)
            .await
            .map_err(|error| Error::Discovery(error.into()))?,
        _ => (named.to_vec(), 0),
    };
    let ask = async |url: Uri| {
        let answer = within_timeout(metrics(config, &url, named.contains(&url))).await;
        let finding = answer.map(|(metrics, now)| Finding::new(&metrics, hash, now));
        (url, finding)
    };
    Ok(Report {
        hash: hash.to_owned(),
        answers: join_all(urls.into_iter().map(ask)).await,
        running,
    })
}

impl Report {
    /// A line for each address, and a summary if the check has passed.
    pub fn lines(&self) -> Vec<String> {
        let line = |(url, answer): &(Uri, Result<Finding, RequestError>)| {
            let state = match answer {
                Ok(finding) => finding.to_string(),
                Err(error) => format!("unknown: {}", describe(error)),
            };
            let url = url.to_string();
            format!("{}  {}", url.trim_end_matches('/'), printable(&state))
        };
        let mut lines: Vec<_> = self.answers.iter().map(line).collect();
        let Tally { sound, servers } = self.tally();
        if servers < self.answers.len() {
            lines.push("Some of these addresses lead to the same API server".to_owned());
        }
        if self.verdict().is_ok() {
            let hash = &self.hash;
            lines.push(format!(
                "{sound} of {servers} API servers have loaded {hash}"
            ));
        }
        lines
    }

    /// Passes only if every running API server was asked, and has loaded the files.
    pub fn verdict(&self) -> Result<(), Error> {
        let Tally { sound, servers } = self.tally();
        if sound != servers {
            let hash = self.hash.clone();
            return Err(Error::NotLoaded {
                sound,
                servers,
                hash,
            });
        }
        if self.running > servers {
            return Err(Error::ServersMissing {
                running: self.running,
                found: servers,
            });
        }
        Ok(())
    }

    fn tally(&self) -> Tally {
        Tally::new(self.answers.iter().map(|(_, answer)| answer.as_ref().ok()))
    }
}

/// The servers that the cluster lists, or else the kubeconfig's own, and how many are running.
async fn discover(config: &Config) -> Result<(Vec<Uri>, usize), RequestError> {
    let client = unmetered_client(config)?;
    let labelled = |labels| ListParams::default().labels(labels);
    let slices = Api::namespaced(client.clone(), "default");
    let of_service = labelled("kubernetes.io/service-name=kubernetes");
    let slices = within_timeout(slices.list(&of_service)).await?;
    let leases = Api::namespaced(client, "kube-system");
    let identities = labelled("apiserver.kubernetes.io/identity=kube-apiserver");
    let leases = within_timeout(leases.list(&identities)).await?;

    let addresses = servers::addresses(&slices.items).into_iter();
    let mut urls: Vec<Uri> = addresses
        .map(|address| format!("https://{address}").parse())
        .collect::<Result<_, _>>()?;
    if urls.is_empty() {
        urls.push(config.cluster_url.clone());
    }
    Ok((urls, servers::running(&leases.items)))
}

/// Credentials are sent after the TLS handshake, so a server without an acceptable name gets none.
async fn metrics(
    config: &Config,
    url: &Uri,
    is_named: bool,
) -> Result<(String, SystemTime), RequestError> {
    let in_kubeconfig = config.tls_server_name.as_deref();
    let in_kubeconfig = in_kubeconfig.or(config.cluster_url.host());
    let names = servers::acceptable_names(
        in_kubeconfig.ok_or(RequestError::NoHost)?,
        config.root_cert.is_some(),
        url.host().filter(|_| is_named),
    );
    let mut first_failure = None;
    for name in names {
        let mut config = config.clone();
        (config.cluster_url, config.tls_server_name) = (url.clone(), Some(name.to_owned()));
        match scrape(&unmetered_client(&config)?).await {
            Ok(answer) => return read(answer).await,
            Err(error) => first_failure = first_failure.or(Some(error)),
        }
    }
    Err(first_failure.map_or(RequestError::NoHost, RequestError::Request))
}

async fn scrape(client: &Client) -> kube::Result<Response<Body>> {
    let request = http::Request::get("/metrics").body(Body::empty());
    client.send(request.map_err(kube::Error::HttpError)?).await
}

/// The metrics, and the time by the server's clock, on which their timestamps are based.
async fn read(answer: Response<Body>) -> Result<(String, SystemTime), RequestError> {
    let (head, body) = answer.into_parts();
    let body = body.collect_bytes().await?;
    if !head.status.is_success() {
        let status: Value = serde_json::from_slice(&body).unwrap_or_default();
        let message = status["message"].as_str().unwrap_or(head.status.as_str());
        let message = message.to_owned();
        return Err(RequestError::Refused { message });
    }
    let date = head.headers.get(http::header::DATE);
    let date = date.and_then(|it| DateTimeParser::new().parse_timestamp(it).ok());
    let now = date.map_or_else(SystemTime::now, SystemTime::from);
    Ok((String::from_utf8_lossy(&body).into_owned(), now))
}

async fn within_timeout<T, E: Into<RequestError>>(
    request: impl Future<Output = Result<T, E>>,
) -> Result<T, RequestError> {
    match timeout(TIMEOUT, request).await {
        Ok(answer) => answer.map_err(Into::into),
        Err(_) => Err(RequestError::Timeout),
    }
}
