//! Where a gRPC server listens.

use std::fmt;
use std::net::IpAddr;

use http::uri::Authority;

/// How gRPC spells "look this name up", which is what we do with any name.
const DNS_SCHEME: &str = "dns:///";

/// A host and a port, and the name to expect on the certificate there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// The address as it was written, which metrics show.
    text: String,
    pub(super) authority: Authority,
    /// `None` means that the server speaks no TLS.
    pub(super) server_name: Option<String>,
}

/// Text that is no address.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not an address of the form HOST:PORT")]
pub struct BadAddress(String);

impl Endpoint {
    /// A server with a certificate for its host's name.
    pub fn parse(text: &str) -> Result<Self, BadAddress> {
        let address = text.strip_prefix(DNS_SCHEME).unwrap_or(text);
        let authority = address
            .parse::<Authority>()
            .ok()
            .filter(|it| it.port_u16().is_some_and(|port| port != 0))
            .filter(|it| !it.host().is_empty() && !it.as_str().contains('@'))
            .ok_or_else(|| BadAddress(text.to_owned()))?;
        Ok(Self {
            text: text.to_owned(),
            server_name: Some(authority.host().to_owned()),
            authority,
        })
    }

    /// The same address, for a server with a certificate for this name.
    #[must_use]
    pub fn known_as(self, server_name: String) -> Self {
        Self {
            server_name: Some(server_name),
            ..self
        }
    }

    /// The same server, reached at an address on this machine. Any other `address` is ignored.
    #[must_use]
    pub fn via(self, address: Option<&str>) -> Self {
        match address
            .and_then(|it| Self::parse(it).ok())
            .filter(Self::is_loopback)
        {
            Some(Self { authority, .. }) => Self { authority, ..self },
            None => self,
        }
    }

    /// The same address, for a server that speaks no TLS.
    #[must_use]
    pub fn without_tls(self) -> Self {
        Self {
            server_name: None,
            ..self
        }
    }

    /// Whether calls to this endpoint cannot leave this machine.
    pub fn is_loopback(&self) -> bool {
        let host = self.authority.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        for (text, is_loopback) in [
            ("localhost:9443", Some(true)),
            ("127.0.0.2:1", Some(true)),
            ("[::1]:9443", Some(true)),
            ("dns:///localhost:9443", Some(true)),
            ("dns:///fn.crossplane-system:9443", Some(false)),
            ("localhost.example.org:9443", Some(false)),
            ("0.0.0.0:9443", Some(false)),
            ("localhost", None),
            (":9443", None),
            ("localhost:0", None),
            ("localhost:70000", None),
            ("localhost:1@example.org:9443", None),
            ("http://localhost:9443", None),
        ] {
            let endpoint = Endpoint::parse(text).ok();
            assert_eq!(endpoint.map(|it| it.is_loopback()), is_loopback, "{text}");
        }
    }
}
