//! Where images are kept, and which names may go into a URL.

use std::fmt;

use crossplane_net::url::address;

use crate::registry::Error;

/// A repository in a registry.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Repository {
    /// `host[:port]`, which is `index.docker.io` for Docker Hub.
    pub registry: String,
    /// The name within the registry, such as `crossplane-contrib/provider-nop`.
    pub path: String,
}

impl Repository {
    /// Refuses what a URL would read as anything but a host and a path.
    pub(crate) fn check(&self) -> Result<(), Error> {
        check_registry(&self.registry)?;
        if !self.path.split('/').all(is_plain) {
            return Err(Error::name("repository name", &self.path));
        }
        Ok(())
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.registry, self.path)
    }
}

pub(crate) fn check_registry(registry: &str) -> Result<(), Error> {
    let (host, port) = split_port(registry);
    let host_is_valid = is_plain(host) || (host.starts_with('[') && address(host).is_some());
    if !host_is_valid || port.is_some_and(|port| port.parse::<u16>().is_err()) {
        return Err(Error::name("registry host", registry));
    }
    Ok(())
}

pub(crate) fn check_tag(tag: &str) -> Result<(), Error> {
    if tag.len() <= 128 && is_plain(tag) {
        Ok(())
    } else {
        Err(Error::name("tag", tag))
    }
}

fn is_plain(segment: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    segment.bytes().all(allowed) && !matches!(segment, "" | "." | "..")
}

pub(crate) fn split_port(authority: &str) -> (&str, Option<&str>) {
    match authority.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') => (host, Some(port)),
        _ => (authority, None),
    }
}
