//! What a replica shows to the outside: its process id, its ports, its probes and its metrics.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use crossplane_net::{Client, Request, Settings};
use crossplane_testkit::eventually;
use rustix::process::Signal;

use crate::process::send_signal;

/// Where a replica can be reached.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Endpoints {
    pub pid: u32,
    /// `None` while webhooks are off.
    pub webhooks: Option<SocketAddr>,
    /// Where `/healthz` and `/readyz` are served.
    pub probes: SocketAddr,
    pub metrics: SocketAddr,
}

impl Endpoints {
    /// Reads `webhooks ADDRESS, probes ADDRESS, metrics ADDRESS`, as the program prints it.
    pub(crate) fn parse(pid: u32, line: &str) -> Result<Self> {
        let address = |name: &str| {
            let mut fields = line.split(", ");
            fields.find_map(|field| field.strip_prefix(name)?.trim().parse().ok())
        };
        let required = |name| address(name).with_context(|| format!("no {name} in {line:?}"));
        Ok(Self {
            pid,
            webhooks: address("webhooks"),
            probes: required("probes")?,
            metrics: required("metrics")?,
        })
    }

    /// Sends the replica a signal.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        send_signal(self.pid, signal)
    }

    /// The status and the body of a probe, such as `/readyz?verbose`.
    pub async fn probe(&self, path: &str) -> Result<(u16, String)> {
        http_get(self.probes, path).await
    }

    pub async fn metrics(&self) -> Result<Metrics> {
        let (status, text) = http_get(self.metrics, "/metrics").await?;
        ensure!(status == 200, "/metrics answered {status}: {text}");
        Ok(Metrics(text))
    }

    /// Waits until the replica says that it leads, or that it does not.
    pub async fn until_leading(&self, leading: bool) -> Result<()> {
        eventually(
            &format!("process {} to have leading={leading}", self.pid),
            || async {
                ensure!(
                    (self
                        .metrics()
                        .await?
                        .sum("leader_election_master_status", &[])
                        > 0.0)
                        == leading
                );
                Ok(())
            },
        )
        .await
    }

    /// Waits until a probe passes or fails, and returns its answer.
    pub async fn until_probe(&self, path: &str, passes: bool) -> Result<String> {
        eventually(
            &format!("{path} of process {} to have passes={passes}", self.pid),
            || async {
                let (status, body) = self.probe(path).await?;
                ensure!((status == 200) == passes, "it answers {status}: {body}");
                Ok(body)
            },
        )
        .await
    }
}

/// The status and the body of the answer to a plain GET.
pub async fn http_get(address: SocketAddr, path: &str) -> Result<(u16, String)> {
    let client = Client::new(Settings {
        timeout: None,
        ..Settings::default()
    });
    let request = Request::get(format!("http://{address}{path}").parse()?);
    let mut response = client.send(&request).await?;
    let body = response.bytes(usize::MAX).await?;
    Ok((response.status().as_u16(), String::from_utf8(body)?))
}

/// One scrape, in Prometheus' text format.
#[derive(Clone, Debug)]
pub struct Metrics(pub String);

impl Metrics {
    /// The sum of the series of a metric that have all these labels; zero if there is none.
    pub fn sum(&self, metric: &str, labels: &[(&str, &str)]) -> f64 {
        let sample = |line: &str| {
            let (series, value) = line.rsplit_once(' ')?;
            let (name, present) = series.split_once('{').unwrap_or((series, ""));
            let has = |(label, value): &(&str, &str)| {
                let wanted = format!("{label}=\"{value}\"");
                present.split([',', '}']).any(|pair| pair == wanted)
            };
            (name == metric && labels.iter().all(has)).then(|| value.parse::<f64>().ok())?
        };
        self.0.lines().filter_map(sample).sum()
    }

    /// How many reconciles a controller has finished, whatever their result.
    pub fn reconciles(&self, controller: &str) -> f64 {
        self.sum(
            "controller_runtime_reconcile_total",
            &[("controller", controller)],
        )
    }
}
