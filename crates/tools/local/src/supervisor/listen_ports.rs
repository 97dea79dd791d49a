//! Choosing the ports that the replicas and the balancer listen on.

use super::Error;
use crate::ports;

/// The port of the replica at `index`, counted up from `first`, or else any free one.
pub(super) fn port(purpose: &'static str, first: Option<u16>, index: usize) -> Result<u16, Error> {
    // To the kernel, port 0 means any port too.
    let Some(first) = first.filter(|port| *port != 0) else {
        return free_port(purpose);
    };
    let port = u16::try_from(usize::from(first) + index);
    let port = port.map_err(|_| Error::PortRange(purpose, first))?;
    ports::check(port).map_err(|source| Error::Port {
        purpose,
        address: ports::loopback(port),
        source,
    })?;
    Ok(port)
}

pub(super) fn free_port(purpose: &'static str) -> Result<u16, Error> {
    ports::pick().map_err(|source| Error::Port {
        purpose,
        address: ports::loopback(0),
        source,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_do_not_wrap_around() {
        let error = port("metrics", Some(u16::MAX), 1).unwrap_err();
        assert!(matches!(error, Error::PortRange("metrics", u16::MAX)));
    }
}
