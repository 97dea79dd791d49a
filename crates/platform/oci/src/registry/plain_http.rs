//! Which registries may be reached without TLS.

use std::net::IpAddr;
use std::str::FromStr;

use crossplane_net::url::address;

use crate::registry::Error;
use crate::registry::repository::{check_registry, split_port};

/// `HOST` or `*.DOMAIN`, with a port or for all ports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    /// The host, or the domain with its leading dot.
    name: String,
    port: Option<String>,
}

impl FromStr for HostPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let (dot, registry) = text.strip_prefix("*.").map_or(("", text), |it| (".", it));
        if check_registry(registry).is_err() || registry.starts_with('.') {
            return Err(Error::name("HOST[:PORT] or *.DOMAIN[:PORT]", text));
        }
        let (host, port) = split_port(registry);
        Ok(Self {
            name: format!("{dot}{}", host.to_ascii_lowercase()),
            port: port.map(str::to_owned),
        })
    }
}

impl HostPattern {
    fn matches(&self, registry: &str) -> bool {
        let (host, port) = split_port(registry);
        let host = host.to_ascii_lowercase();
        let is_under = self.name.starts_with('.') && host.ends_with(&self.name);
        (is_under || host == self.name) && self.port.as_deref().is_none_or(|it| Some(it) == port)
    }
}

/// Whether plain HTTP is tried when HTTPS fails: the registry is near, or is `listed`.
pub(crate) fn is_allowed(registry: &str, listed: &[HostPattern]) -> bool {
    let (host, port) = split_port(registry);
    let is_near = match address(host) {
        Some(IpAddr::V4(address)) => address.is_loopback() || address.is_private(),
        Some(IpAddr::V6(address)) => address.is_loopback(),
        None => (host == "localhost" && port.is_some()) || host.ends_with(".localhost"),
    };
    is_near || listed.iter().any(|pattern| pattern.matches(registry))
}

/// Whether the failure of HTTPS suggests that the registry speaks plain HTTP. A Service that does
/// so on port 80 has nothing on port 443.
pub(crate) fn is_likely(registry: &str, error: &crossplane_net::Error) -> bool {
    let top_label = split_port(registry).0.rsplit('.').next();
    matches!(error, crossplane_net::Error::NotTls { .. })
        || matches!(top_label, Some("local" | "svc"))
}
