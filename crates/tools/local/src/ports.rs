//! Loopback ports for other processes to listen on.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

// A port is free from when we pick it until its process binds it, and again while that process
// restarts. These lie below the range that the kernel gives to outgoing connections, so nothing
// takes one by chance.
const FIRST: u16 = 16_384;
const COUNT: u16 = 16_384;

/// Counting from a random start keeps this process from picking one port twice, and makes it
/// unlikely that two processes pick the same.
static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(..)));

pub(crate) fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// Checks that a server could listen on `port` now.
pub(crate) fn check(port: u16) -> io::Result<()> {
    TcpListener::bind(loopback(port)).map(drop)
}

/// Picks a port that nothing listens on.
pub(crate) fn pick() -> io::Result<u16> {
    for _ in 0..COUNT {
        let port = FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT;
        match check(port) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            checked => return checked.map(|()| port),
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}
