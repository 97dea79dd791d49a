//! Stands in for the webhooks' Service: passes each TCP connection to a ready replica.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::health::{Health, Probe};
use super::listen_ports::free_port;
use super::{Error, Webhooks};
use crate::ports::loopback;

/// How long a connection waits for a replica to be ready: the API server's default patience with a
/// webhook.
const WAIT_FOR_REPLICA: Duration = Duration::from_secs(10);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);

/// A replica, as the balancer sees it.
#[derive(Clone)]
pub(super) struct Backend {
    pub(super) port: u16,
    pub(super) probe: Probe,
    pub(super) health: watch::Receiver<Health>,
}

pub(super) async fn bind(webhooks: Webhooks) -> Result<Option<(TcpListener, SocketAddr)>, Error> {
    let purpose = "webhooks";
    let address = match webhooks {
        Webhooks::Off => return Ok(None),
        Webhooks::AnyPort => loopback(free_port(purpose)?),
        Webhooks::At(address) => address,
    };
    let bound = TcpListener::bind(address).await.and_then(|listener| {
        let address = listener.local_addr()?;
        Ok(Some((listener, address)))
    });
    bound.map_err(|source| Error::Port {
        purpose,
        address,
        source,
    })
}

/// Serves until it is dropped, which closes every connection.
pub(super) async fn serve(listener: Option<TcpListener>, mut backends: Vec<Backend>) -> Infallible {
    let Some(listener) = listener.filter(|_| !backends.is_empty()) else {
        return std::future::pending().await;
    };
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((caller, _)) => {
                    connections.spawn(forward(caller, backends.clone()));
                    backends.rotate_left(1);
                }
                // Out of file descriptors, most likely, until some connection ends.
                Err(_) => sleep(RETRY_INTERVAL).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn forward(mut caller: TcpStream, backends: Vec<Backend>) {
    let Ok((mut replica, mut health)) = timeout(WAIT_FOR_REPLICA, connect(&backends)).await else {
        return;
    };
    for stream in [&caller, &replica] {
        let _ = stream.set_nodelay(true);
    }
    // A replica that is merely unready keeps its connections, so that it can drain them. A frozen
    // one must lose them, or the API server would go on sending it calls.
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut caller, &mut replica) => {}
        _ = health.wait_for(|health| *health == Health::Silent) => {}
    }
}

async fn connect(backends: &[Backend]) -> (TcpStream, watch::Receiver<Health>) {
    loop {
        for backend in backends {
            // The kernel accepts connections for a replica that froze since the last probe, so ask
            // again. New connections are rare: the API server keeps them open.
            if *backend.health.borrow() == Health::Ready
                && backend.probe.ask().await == Some(true)
                && let Ok(stream) = TcpStream::connect(loopback(backend.port)).await
            {
                return (stream, backend.health.clone());
            }
        }
        sleep(RETRY_INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

    use super::*;
    use crate::ports;
    use crate::testing::eventually;

    /// A replica whose webhook port answers each byte with its name.
    struct Fake {
        /// The status of its probes, or `None` while it is frozen.
        status: watch::Sender<Option<u16>>,
        backend: Backend,
        _tasks: JoinSet<()>,
    }

    async fn listen() -> (TcpListener, u16) {
        let port = ports::pick().unwrap();
        (TcpListener::bind(loopback(port)).await.unwrap(), port)
    }

    async fn answer_probes(listener: TcpListener, mut status: watch::Receiver<Option<u16>>) {
        while let Ok((stream, _)) = listener.accept().await {
            let mut lines = BufReader::new(stream).lines();
            while matches!(lines.next_line().await, Ok(Some(line)) if !line.is_empty()) {}
            let code = status.wait_for(Option::is_some).await.unwrap().unwrap();
            let answer = format!("HTTP/1.1 {code} -\r\nconnection: close\r\n\r\n");
            let _ = lines.get_mut().write_all(answer.as_bytes()).await;
        }
    }

    async fn answer_calls(listener: TcpListener, name: u8) {
        let mut calls = JoinSet::new();
        while let Ok((mut stream, _)) = listener.accept().await {
            calls.spawn(async move {
                while stream.read_u8().await.is_ok() && stream.write_u8(name).await.is_ok() {}
            });
        }
    }

    impl Fake {
        async fn start(name: u8, code: u16) -> Self {
            let ((calls, port), (probes, probe_port)) = (listen().await, listen().await);
            let status = watch::Sender::new(Some(code));
            let (found, health) = watch::channel(Health::Unready);
            let probe = Probe::new(probe_port);
            let backend = Backend {
                port,
                probe: probe.clone(),
                health,
            };
            let mut tasks = JoinSet::new();
            tasks.spawn(answer_calls(calls, name));
            tasks.spawn(answer_probes(probes, status.subscribe()));
            tasks.spawn(async move {
                probe.follow(|health| _ = found.send(health)).await;
            });
            Self {
                status,
                backend,
                _tasks: tasks,
            }
        }

        async fn until(&self, expected: Health) {
            let is_found = async || *self.backend.health.borrow() == expected;
            eventually("the probes notice", is_found).await;
        }
    }

    async fn balance(replicas: &[&Fake]) -> SocketAddr {
        let (listener, address) = bind(Webhooks::AnyPort).await.unwrap().unwrap();
        let backends = replicas.iter().map(|fake| fake.backend.clone()).collect();
        tokio::spawn(serve(Some(listener), backends));
        address
    }

    async fn call(connection: &mut TcpStream) -> Option<u8> {
        connection.write_u8(0).await.ok()?;
        connection.read_u8().await.ok()
    }

    async fn who_answers(address: SocketAddr, connections: usize) -> BTreeSet<u8> {
        let mut names = BTreeSet::new();
        for _ in 0..connections {
            let mut connection = TcpStream::connect(address).await.unwrap();
            names.insert(call(&mut connection).await.unwrap());
        }
        names
    }

    #[tokio::test]
    async fn connections_spread_over_ready_replicas_and_avoid_the_rest_at_once() {
        let (a, b) = (Fake::start(b'a', 200).await, Fake::start(b'b', 200).await);
        let (c, d) = (Fake::start(b'c', 200).await, Fake::start(b'd', 200).await);
        let address = balance(&[&a, &b, &c, &d]).await;
        let all_answer = async || who_answers(address, 4).await == BTreeSet::from(*b"abcd");
        eventually("all four get connections", all_answer).await;

        a.status.send_replace(Some(503));
        b.status.send_replace(None);
        drop(c);
        assert_eq!(who_answers(address, 4).await, BTreeSet::from(*b"d"));
    }

    #[tokio::test]
    async fn a_connection_waits_for_a_replica_outlasts_its_draining_and_not_its_freezing() {
        let replica = Fake::start(b'a', 503).await;
        let address = balance(&[&replica]).await;
        let mut connection = TcpStream::connect(address).await.unwrap();
        replica.status.send_replace(Some(200));
        assert_eq!(call(&mut connection).await, Some(b'a'));

        replica.status.send_replace(Some(503));
        replica.until(Health::Unready).await;
        assert_eq!(call(&mut connection).await, Some(b'a'));

        replica.status.send_replace(None);
        replica.until(Health::Silent).await;
        let is_closed = async || call(&mut connection).await.is_none();
        eventually("the connection is closed", is_closed).await;
    }
}
