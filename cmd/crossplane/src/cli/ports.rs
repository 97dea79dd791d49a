//! The flags that say where a replica listens.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

const HEADING: &str = "Ports (0 is any free one, which is a supervisor's default)";

/// The value of a bind address flag, either half of which may be left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bind {
    ip: Option<IpAddr>,
    port: Option<u16>,
}

fn bind(text: &str) -> Result<Bind> {
    let (ip, port) = match (
        text.parse::<SocketAddr>(),
        text.parse(),
        text.strip_prefix(':'),
    ) {
        (Ok(both), ..) => (Some(both.ip()), Some(both.port())),
        (_, Ok(ip), _) => (Some(ip), None),
        (.., port) => {
            let port = port.and_then(|port| port.parse().ok());
            (
                None,
                Some(port.context("write it as 10.0.0.1, ::1, :8080 or [::1]:8080")?),
            )
        }
    };
    Ok(Bind { ip, port })
}

/// Where one server listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listen {
    /// The flag of its port, for messages.
    pub flag: &'static str,
    /// `None` is every address of both families.
    pub ip: Option<IpAddr>,
    pub port: u16,
}

/// Where a replica listens.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    pub webhooks: Option<Listen>,
    pub probes: Listen,
    pub metrics: Option<Listen>,
}

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct WebhookPort {
    /// The port for webhooks; under a supervisor, its balancer's [default: 9443]
    #[arg(long, env = "WEBHOOK_PORT", value_name = "PORT")]
    pub webhook_port: Option<u16>,

    /// The address for webhooks, with or without their port [default: --bind-address]
    #[arg(long, env = "WEBHOOK_BIND_ADDRESS", value_name = "ADDRESS", value_parser = bind)]
    webhook_bind_address: Option<Bind>,
}

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct Ports {
    /// The port for /metrics; supervised replicas count up from it [default: 8080]
    #[arg(long, env = "METRICS_PORT", value_name = "PORT")]
    pub metrics_port: Option<u16>,

    /// The address for /metrics, with or without its port [default: --bind-address]
    #[arg(long, env = "METRICS_BIND_ADDRESS", value_name = "ADDRESS", value_parser = bind)]
    metrics_bind_address: Option<Bind>,

    /// Serve /metrics
    #[arg(long, env = "ENABLE_METRICS", default_value = "true")]
    enable_metrics: bool,

    /// The port for /healthz and /readyz; supervised replicas count up from it [default: 8081]
    #[arg(long, env = "HEALTH_PROBE_PORT", value_name = "PORT")]
    pub health_probe_port: Option<u16>,

    /// The address for /healthz and /readyz, with or without their port [default: --bind-address]
    #[arg(long, env = "HEALTH_PROBE_BIND_ADDRESS", value_name = "ADDRESS", value_parser = bind)]
    health_probe_bind_address: Option<Bind>,

    /// The address to listen on [default: all; for a supervisor without --webhook-url, loopback]
    #[arg(long, value_name = "IP")]
    pub bind_address: Option<IpAddr>,
}

impl Ports {
    /// Where a single replica listens, given its flags for webhooks if it serves any.
    pub fn addresses(&self, webhooks: Option<&WebhookPort>) -> Result<Addresses> {
        let listen = |flag, port: Option<u16>, bind: Option<Bind>, default| {
            let bind = bind.unwrap_or_default();
            if let Some((one, other)) = port.zip(bind.port) {
                ensure!(
                    one == other,
                    "{flag} says {one} and its bind address says {other}: give the port once"
                );
            }
            Ok(Listen {
                flag,
                ip: bind.ip.or(self.bind_address),
                port: port.or(bind.port).unwrap_or(default),
            })
        };
        let webhooks = webhooks.map(|it| {
            listen(
                "--webhook-port",
                it.webhook_port,
                it.webhook_bind_address,
                9443,
            )
        });
        let metrics = self.enable_metrics.then(|| {
            listen(
                "--metrics-port",
                self.metrics_port,
                self.metrics_bind_address,
                8080,
            )
        });
        let addresses = Addresses {
            webhooks: webhooks.transpose()?,
            metrics: metrics.transpose()?,
            probes: listen(
                "--health-probe-port",
                self.health_probe_port,
                self.health_probe_bind_address,
                8081,
            )?,
        };
        let open = [
            addresses.webhooks,
            addresses.metrics,
            Some(addresses.probes),
        ];
        check_distinct(
            open.into_iter()
                .flatten()
                .map(|it| (it.flag, Some(it.port), 1)),
        )?;
        Ok(addresses)
    }
}

/// Refuses ranges of ports that overlap. Each is a flag, its first port and how many follow from it.
pub fn check_distinct(
    ranges: impl IntoIterator<Item = (&'static str, Option<u16>, usize)>,
) -> Result<()> {
    let mut taken = Vec::new();
    for (flag, first, count) in ranges {
        let Some(first) = first.filter(|port| *port != 0) else {
            continue;
        };
        for port in (usize::from(first)..).take(count) {
            if let Some((other, _)) = taken.iter().find(|(_, used)| *used == port) {
                bail!("{other} and {flag} would both use port {port}: move one of them");
            }
            taken.push((flag, port));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bind_address_may_leave_out_either_half() {
        for (text, ip, port) in [
            ("10.0.0.1", Some("10.0.0.1"), None),
            ("::1", Some("::1"), None),
            (":8080", None, Some(8080)),
            ("[::]:8080", Some("::"), Some(8080)),
        ] {
            let ip = ip.map(|ip| ip.parse().unwrap());
            assert_eq!(bind(text).unwrap(), Bind { ip, port });
        }
        for wrong in ["", "8080", "localhost:1", ":99999"] {
            assert!(bind(wrong).is_err(), "{wrong}");
        }
    }
}
