//! Carries connections from one socket to another.

use std::fs::File;
use std::net::IpAddr;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use futures::stream::{self, BoxStream, StreamExt};
use tokio::io::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
    copy_bidirectional,
};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream, lookup_host};

const LONGEST_REQUEST: u64 = 16 << 10;
/// A failure to accept usually means that file descriptors have run out.
const AFTER_FAILURE: Duration = Duration::from_millis(100);

/// A folder of Unix sockets. A socket's path is limited to about 100 bytes, so this goes by a descriptor.
#[derive(Clone)]
pub struct Sockets(Arc<File>);

impl Sockets {
    pub fn open(dir: &Path) -> io::Result<Self> {
        Ok(Self(Arc::new(File::open(dir)?)))
    }

    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.0.as_raw_fd()).into()
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.path(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    pub fn listen(&self, name: &str) -> io::Result<BoxStream<'static, UnixStream>> {
        self.remove(name)?;
        let listener = UnixListener::bind(self.path(name))?;
        Ok(accepted(stream::poll_fn(move |cx| {
            listener.poll_accept(cx).map_ok(|(it, _)| it).map(Some)
        })))
    }

    pub async fn connect(self, name: String) -> io::Result<UnixStream> {
        UnixStream::connect(self.path(&name)).await
    }
}

pub fn tcp(listener: TcpListener) -> BoxStream<'static, TcpStream> {
    accepted(stream::poll_fn(move |cx| {
        listener.poll_accept(cx).map_ok(|(it, _)| it).map(Some)
    }))
}

fn accepted<S: Send + 'static>(
    attempts: impl futures::Stream<Item = io::Result<S>> + Send + 'static,
) -> BoxStream<'static, S> {
    let patiently = |attempt: io::Result<S>| async move {
        if attempt.is_err() {
            tokio::time::sleep(AFTER_FAILURE).await;
        }
        attempt.ok()
    };
    attempts.filter_map(patiently).boxed()
}

/// One end of a connection.
pub trait End: AsyncRead + AsyncWrite + Unpin {
    /// Small writes must not wait for an acknowledgement, or each call would take 40 ms.
    fn set_nodelay_if_tcp(&self) {}
}

impl End for UnixStream {}

impl End for TcpStream {
    fn set_nodelay_if_tcp(&self) {
        let _ = self.set_nodelay(true);
    }
}

/// Joins each connection to one that `dial` makes.
pub async fn forward<A: End, B: End, F: Future<Output = io::Result<B>>>(
    mut connections: BoxStream<'static, A>,
    dial: impl Fn() -> F,
) {
    let mut open = stream::FuturesUnordered::new();
    let join = |mut near: A, far: F| async move {
        let mut far = far.await?;
        near.set_nodelay_if_tcp();
        far.set_nodelay_if_tcp();
        copy_bidirectional(&mut near, &mut far).await
    };
    loop {
        tokio::select! {
            Some(near) = connections.next() => open.push(join(near, dial())),
            Some(_) = open.next() => {}
            else => return,
        }
    }
}

/// Serves HTTP's `CONNECT`, with `dial` for each `HOST:PORT` that is asked for.
pub async fn tunnel<F: Future<Output = io::Result<TcpStream>>>(
    mut connections: BoxStream<'static, UnixStream>,
    dial: impl Fn(String) -> F,
) {
    let mut open = stream::FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(near) = connections.next() => open.push(serve_tunnel(near, &dial)),
            Some(_) = open.next() => {}
            else => return,
        }
    }
}

async fn serve_tunnel<F: Future<Output = io::Result<TcpStream>>>(
    near: UnixStream,
    dial: &impl Fn(String) -> F,
) -> io::Result<()> {
    let mut near = BufReader::new(near);
    let mut lines = (&mut near).take(LONGEST_REQUEST).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|it| !it.is_empty()) {}
    let far = match request.split(' ').collect::<Vec<_>>()[..] {
        ["CONNECT", target, _] => dial(target.to_owned()).await.ok(),
        _ => None,
    };
    let Some(mut far) = far else {
        return near
            .write_all(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
            .await;
    };
    far.set_nodelay_if_tcp();
    near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut near, &mut far).await.map(drop)
}

/// Connects to a `HOST:PORT` that is neither this machine nor a cloud's service of credentials.
pub async fn to_other_machines(target: String) -> io::Result<TcpStream> {
    let allowed: Vec<_> = lookup_host(target)
        .await?
        .filter(|it| is_elsewhere(it.ip()) && !is_own(it.ip()))
        .collect();
    TcpStream::connect(&allowed[..]).await
}

/// Only an address of this machine can be bound.
fn is_own(address: IpAddr) -> bool {
    std::net::UdpSocket::bind((address.to_canonical(), 0)).is_ok()
}

fn is_elsewhere(address: IpAddr) -> bool {
    let is_near = match address.to_canonical() {
        // Alibaba has its metadata at 100.100.100.200.
        IpAddr::V4(it) => {
            it.is_loopback()
                || it.is_unspecified()
                || it.is_link_local()
                || it.octets() == [100, 100, 100, 200]
        }
        // AWS has its metadata at fd00:ec2::254.
        IpAddr::V6(it) => {
            it.is_loopback()
                || it.is_unspecified()
                || it.is_unicast_link_local()
                || it.segments()[..2] == [0xfd00, 0xec2]
        }
    };
    !is_near
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ports::loopback;

    #[test]
    fn only_other_machines_are_elsewhere() {
        for (addresses, expected) in [
            ("192.0.2.1 10.0.0.1 2001:db8::1", true),
            (
                "127.0.0.2 0.0.0.0 169.254.0.1 100.100.100.200 ::1 :: ::ffff:127.0.0.1 fe80::1 fd00:ec2::1",
                false,
            ),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(
                    is_elsewhere(address.parse().unwrap()),
                    expected,
                    "{address}"
                );
            }
        }
    }

    #[test]
    fn an_address_of_this_machine_is_known_as_such() {
        let are_own = ["127.0.0.1", "192.0.2.77"].map(|it| is_own(it.parse().unwrap()));
        assert_eq!(are_own, [true, false]);
    }

    #[tokio::test]
    async fn a_tunnel_carries_bytes_unless_its_target_is_refused() {
        let (dir, server) = (
            tempfile::tempdir().unwrap(),
            TcpListener::bind(loopback(0)).await.unwrap(),
        );
        let (sockets, address) = (
            Sockets::open(dir.path()).unwrap(),
            server.local_addr().unwrap(),
        );
        tokio::spawn(tunnel(sockets.listen("open").unwrap(), TcpStream::connect));
        tokio::spawn(tunnel(
            sockets.listen("guarded").unwrap(),
            to_other_machines,
        ));
        tokio::spawn(
            tcp(server).for_each(|mut it| async move { it.write_all(b"hello").await.unwrap() }),
        );
        for (socket, expected) in [("open", "200 OK\r\n\r\nhello"), ("guarded", "502")] {
            let (mut client, mut answer) = (
                sockets.clone().connect(socket.to_owned()).await.unwrap(),
                String::new(),
            );
            client
                .write_all(format!("CONNECT {address} HTTP/1.1\r\nHost: a\r\n\r\n").as_bytes())
                .await
                .unwrap();
            client.read_to_string(&mut answer).await.unwrap();
            assert!(answer.contains(expected), "{answer}");
        }
    }
}
