//! A replica's ports. All are taken before anything starts, so that a port in use ends the process at once.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use crate::cli::{Addresses, Listen};
use crate::version::VERSION;

/// The first takes both families. The second is for a host without IPv6.
const EVERYWHERE: [IpAddr; 2] = [
    IpAddr::V6(Ipv6Addr::UNSPECIFIED),
    IpAddr::V4(Ipv4Addr::UNSPECIFIED),
];

pub struct Listeners {
    pub webhooks: Option<TcpListener>,
    pub probes: TcpListener,
    pub metrics: Option<TcpListener>,
}

impl Listeners {
    pub async fn bind(addresses: Addresses) -> Result<Self> {
        let optional = async |listen: Option<Listen>| match listen {
            Some(listen) => bind(listen, &EVERYWHERE).await.map(Some),
            None => Ok(None),
        };
        let listeners = Self {
            webhooks: optional(addresses.webhooks).await?,
            probes: bind(addresses.probes, &EVERYWHERE).await?,
            metrics: optional(addresses.metrics).await?,
        };
        let [webhooks, probes, metrics] = [
            describe(listeners.webhooks.as_ref())?,
            describe(Some(&listeners.probes))?,
            describe(listeners.metrics.as_ref())?,
        ];
        tracing::info!(
            version = VERSION,
            "Listening: webhooks {webhooks}, probes {probes}, metrics {metrics}"
        );
        Ok(listeners)
    }
}

/// Without a stated address, binds the first of `defaults` that the host has.
async fn bind(Listen { flag, ip, port }: Listen, defaults: &[IpAddr]) -> Result<TcpListener> {
    let ips = ip.as_ref().map_or(defaults, std::slice::from_ref);
    let addresses: Vec<_> = ips.iter().map(|ip| SocketAddr::new(*ip, port)).collect();
    let at = ip.map(|ip| format!(" of {ip}")).unwrap_or_default();
    TcpListener::bind(&addresses[..]).await.with_context(|| {
        format!(
            "cannot listen on port {port}{at}; stop what uses it, or choose another with {flag}"
        )
    })
}

fn describe(listener: Option<&TcpListener>) -> Result<String> {
    Ok(match listener {
        Some(listener) => listener.local_addr()?.to_string(),
        None => "off".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANY: Listen = Listen {
        flag: "--port",
        ip: None,
        port: 0,
    };

    #[tokio::test]
    async fn the_default_answers_on_each_family_that_the_host_has() -> Result<()> {
        let listener = bind(ANY, &EVERYWHERE).await?;
        for loopback in [
            IpAddr::from(Ipv4Addr::LOCALHOST),
            Ipv6Addr::LOCALHOST.into(),
        ] {
            let is_there = TcpListener::bind((loopback, 0)).await.is_ok();
            let answer =
                tokio::net::TcpStream::connect((loopback, listener.local_addr()?.port())).await;
            assert_eq!(answer.is_ok(), is_there, "{loopback}");
        }
        Ok(())
    }

    /// An address from the range for documentation fails to bind as all do on a host without IPv6.
    #[tokio::test]
    async fn a_host_without_ipv6_listens_on_ipv4() -> Result<()> {
        let listener = bind(ANY, &["2001:db8::1".parse()?, EVERYWHERE[1]]).await?;
        assert!(listener.local_addr()?.is_ipv4());
        Ok(())
    }
}
