//! Where a supervisor's balancer listens, and the URL at which a private API server calls it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use http::Uri;

use crate::supervisor::Webhooks;

/// Chooses the balancer's address from what the user has stated.
///
/// `url` is where the API server of an existing cluster calls the webhooks. That server may be on
/// another machine, so only then is the default to listen on more than loopback.
pub fn listen_on(url: Option<&Uri>, ip: Option<IpAddr>, port: Option<u16>) -> Webhooks {
    let at =
        |default: Ipv4Addr, port| Webhooks::At(SocketAddr::new(ip.unwrap_or(default.into()), port));
    match (url, ip, port) {
        (Some(url), ..) => at(
            Ipv4Addr::UNSPECIFIED,
            port.or(url.port_u16()).unwrap_or(443),
        ),
        (None, None, None) => Webhooks::AnyPort,
        (None, ..) => at(Ipv4Addr::LOCALHOST, port.unwrap_or(0)),
    }
}

/// The URL at which an API server on this machine reaches a balancer that listens on `address`.
pub fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("https://{address}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_url_or_a_stated_address_opens_the_balancer_to_other_machines() {
        for (url, ip, port, expected) in [
            (None, None, None, None),
            (None, None, Some(1), Some("127.0.0.1:1")),
            (None, Some("::"), None, Some("[::]:0")),
            (Some("https://a"), None, None, Some("0.0.0.0:443")),
            (Some("https://a:2"), None, None, Some("0.0.0.0:2")),
            (Some("https://a:2"), Some("::1"), Some(1), Some("[::1]:1")),
        ] {
            let (url, ip) = (url.map(Uri::from_static), ip.map(|it| it.parse().unwrap()));
            let chosen = match listen_on(url.as_ref(), ip, port) {
                Webhooks::At(address) => Some(address.to_string()),
                Webhooks::AnyPort => None,
                Webhooks::Off => panic!("no balancer"),
            };
            assert_eq!(chosen.as_deref(), expected, "{url:?} {ip:?} {port:?}");
        }
    }
}
