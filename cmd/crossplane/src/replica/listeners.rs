//! A replica's ports. All are taken before anything starts, so that one in use ends it at once.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use crate::cli::Ports;

/// The first takes both families. The second is for a host without IPv6.
const EVERYWHERE: [IpAddr; 2] = [
    IpAddr::V6(Ipv6Addr::UNSPECIFIED),
    IpAddr::V4(Ipv4Addr::UNSPECIFIED),
];

pub struct Listeners {
    pub webhooks: Option<TcpListener>,
    pub probes: TcpListener,
    pub metrics: TcpListener,
}

impl Listeners {
    pub async fn bind(ports: &Ports, webhooks: bool) -> Result<Self> {
        let ips = ports
            .bind_address
            .as_ref()
            .map_or(&EVERYWHERE[..], std::slice::from_ref);
        let bind = async |port: u16, flag: &str| {
            let addresses: Vec<_> = ips.iter().map(|ip| SocketAddr::new(*ip, port)).collect();
            TcpListener::bind(&addresses[..]).await.with_context(|| {
                format!(
                    "cannot listen on port {port}; stop what uses it, or choose another with {flag}"
                )
            })
        };
        Ok(Self {
            webhooks: if webhooks {
                Some(bind(ports.of_webhooks(), "--webhook-port").await?)
            } else {
                None
            },
            probes: bind(ports.of_probes(), "--health-probe-port").await?,
            metrics: bind(ports.of_metrics(), "--metrics-port").await?,
        })
    }

    pub fn describe(&self) -> Result<String> {
        let webhooks = match &self.webhooks {
            Some(listener) => listener.local_addr()?.to_string(),
            None => "off".to_owned(),
        };
        let (probes, metrics) = (self.probes.local_addr()?, self.metrics.local_addr()?);
        Ok(format!(
            "webhooks {webhooks}, probes {probes}, metrics {metrics}"
        ))
    }
}
