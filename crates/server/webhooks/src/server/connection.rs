//! One connection, from its handshake to its retirement.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::header::CONNECTION;
use http::{HeaderValue, Version};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::server::TlsStream;
use tracing::debug;

use super::call;
use super::shared::Shared;

/// How long open calls get once their connection is closing. The API server waits no longer.
const CLOSE_GRACE: Duration = Duration::from_secs(10);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub(super) async fn serve(stream: TcpStream, peer: SocketAddr, shared: Arc<Shared>) {
    let served = async {
        stream.set_nodelay(true)?;
        let handshake = timeout(shared.settings.read_timeout, shared.tls.accept(stream));
        match shared.stopping.run_until_cancelled(handshake).await {
            Some(stream) => answer_calls(stream??, &shared).await,
            None => Ok(()),
        }
    };
    // TCP probes and port scans end up here too, so this is no cause for a warning.
    if let Err(error) = served.await {
        debug!(%peer, %error, "a webhook connection failed");
    }
}

async fn answer_calls(stream: TlsStream<TcpStream>, shared: &Arc<Shared>) -> Result<(), BoxError> {
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    let called = Notify::new();
    let service = service_fn(|request: http::Request<_>| {
        *shared.last_call.lock() = Instant::now();
        called.notify_one();
        let shared = Arc::clone(shared);
        async move {
            let is_http1 = request.version() < Version::HTTP_2;
            let mut response = call::answer(request, &shared).await;
            if is_http1 && shared.draining.is_cancelled() {
                response
                    .headers_mut()
                    .insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        }
    });
    let builder = auto::Builder::new(TokioExecutor::new());
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let mut is_used = false;
    loop {
        tokio::select! {
            result = &mut connection => return result,
            () = called.notified() => is_used = true,
            () = sleep(shared.settings.idle_timeout) => break,
            // HTTP/2 says which calls it took when it closes, so it need not wait for a reply.
            // But a new connection was dialled for a call, and must be left open for that one.
            () = shared.draining.cancelled(), if is_http2 && is_used => break,
            () = shared.stopping.cancelled() => break,
        }
    }
    connection.as_mut().graceful_shutdown();
    timeout(CLOSE_GRACE, connection).await?
}
