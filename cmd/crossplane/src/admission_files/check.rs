//! Asks each API server which files it has loaded. Nothing copies them from one to another.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use crossplane_install::admission_files::loaded::{Finding, Tally};
use crossplane_install::admission_files::servers;
use crossplane_object::text::printable;
use crossplane_runtime::describe;
use crossplane_runtime::kubeconfig;
use futures::future::join_all;
use http::{Response, Uri};
use k8s_openapi::jiff::fmt::rfc2822::DateTimeParser;
use kube::api::{Api, ListParams};
use kube::client::Body;
use kube::{Client, Config};
use serde_json::Value;
use tokio::time::timeout;

use crate::terminal::say;

const PATIENCE: Duration = Duration::from_secs(30);

pub async fn run(hash: &str, kubeconfig: Option<&Path>, typed: &[Uri]) -> Result<()> {
    let config = kubeconfig::load(kubeconfig).await?;
    ensure!(
        !config.accept_invalid_certs && config.cluster_url.scheme_str() == Some("https"),
        "the kubeconfig does not verify its server, so its credentials could go to anybody; give it \
         an https server and a certificate-authority, and drop insecure-skip-tls-verify"
    );
    let (urls, running) = match typed {
        [] => discover(&config)
            .await
            .context("cannot list the API servers; name each with --server")?,
        _ => (typed.to_vec(), 0),
    };

    let answers = join_all(
        urls.iter()
            .map(|url| metrics(&config, url, typed.contains(url))),
    );
    let findings: Vec<_> = (answers.await.into_iter())
        .map(|answer| answer.map(|(metrics, now)| Finding::new(&metrics, hash, now)))
        .collect();
    for (url, finding) in urls.iter().zip(&findings) {
        let words = match finding {
            Ok(finding) => finding.to_string(),
            Err(error) => format!("unknown: {}", describe(error.as_ref())),
        };
        let url = url.to_string();
        say(format_args!(
            "{}  {}",
            url.trim_end_matches('/'),
            printable(&words)
        ));
    }
    let Tally { sound, servers } = Tally::new(findings.iter().map(|it| it.as_ref().ok()));
    if servers < urls.len() {
        say("Some of these addresses lead to the same API server");
    }
    ensure!(
        sound == servers,
        "{sound} of {servers} API servers are known to have loaded {hash} with no fault since"
    );
    ensure!(
        running <= servers,
        "{running} API servers hold a Lease, but only {servers} could be found; name each with --server"
    );
    say(format_args!(
        "{sound} of {servers} API servers have loaded {hash}"
    ));
    Ok(())
}

/// The servers that the cluster lists, or else the kubeconfig's own, and how many are running. That
/// is more when a balancer stands in for them.
async fn discover(config: &Config) -> Result<(Vec<Uri>, usize)> {
    let client = kubeconfig::unmetered_client(config)?;
    let labelled = |labels| ListParams::default().labels(labels);
    let (slices, leases) = (
        Api::namespaced(client.clone(), "default"),
        Api::namespaced(client, "kube-system"),
    );
    let slices = promptly(slices.list(&labelled("kubernetes.io/service-name=kubernetes"))).await?;
    let identities = labelled("apiserver.kubernetes.io/identity=kube-apiserver");
    let leases = promptly(leases.list(&identities)).await?;

    let addresses = servers::addresses(&slices.items).into_iter();
    let mut urls: Vec<Uri> = addresses
        .map(|address| format!("https://{address}").parse())
        .collect::<Result<_, _>>()?;
    if urls.is_empty() {
        urls.push(config.cluster_url.clone());
    }
    Ok((urls, servers::running(&leases.items)))
}

/// Credentials follow the handshake, so a server that bears none of the names is sent none.
async fn metrics(config: &Config, url: &Uri, is_typed: bool) -> Result<(String, SystemTime)> {
    let own = config
        .tls_server_name
        .as_deref()
        .or(config.cluster_url.host());
    let names = servers::acceptable_names(
        own.context("the kubeconfig's server has no host")?,
        config.root_cert.is_some(),
        url.host().filter(|_| is_typed),
    );
    let attempts = async {
        let mut first_failure = None;
        for name in names {
            let mut config = config.clone();
            (config.cluster_url, config.tls_server_name) = (url.clone(), Some(name.to_owned()));
            match scrape(&kubeconfig::unmetered_client(&config)?).await {
                Ok(answer) => return read(answer).await,
                Err(error) => first_failure = first_failure.or(Some(error.into())),
            }
        }
        Err(first_failure.unwrap_or_else(|| anyhow!("there is no name to expect of it")))
    };
    promptly(attempts).await
}

async fn scrape(client: &Client) -> kube::Result<Response<Body>> {
    let request = http::Request::get("/metrics").body(Body::empty());
    client.send(request.map_err(kube::Error::HttpError)?).await
}

/// The metrics, and the time by the clock that they go by.
async fn read(answer: Response<Body>) -> Result<(String, SystemTime)> {
    let (head, body) = answer.into_parts();
    let body = body.collect_bytes().await?;
    if !head.status.is_success() {
        let status: Value = serde_json::from_slice(&body).unwrap_or_default();
        let why = status["message"].as_str().unwrap_or(head.status.as_str());
        bail!("it refused GET /metrics: {why}");
    }
    let date = head.headers.get(http::header::DATE);
    let date = date.and_then(|it| DateTimeParser::new().parse_timestamp(it).ok());
    let now = date.map_or_else(SystemTime::now, SystemTime::from);
    Ok((String::from_utf8_lossy(&body).into_owned(), now))
}

async fn promptly<T, E: Into<anyhow::Error>>(
    answer: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    match timeout(PATIENCE, answer).await {
        Ok(answer) => answer.map_err(Into::into),
        Err(_) => bail!("there was no answer within {PATIENCE:?}"),
    }
}
