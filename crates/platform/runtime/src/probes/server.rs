//! A plain HTTP server for small, read-only answers.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

/// How long a connection may go without sending a request. Prometheus keeps its connection open
/// between scrapes, which are a minute apart by default.
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);

/// Accepting fails when file descriptors run out, and goes on failing until some are closed.
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);

pub(crate) struct Reply {
    pub status: StatusCode,
    pub content_type: &'static str,
    pub body: String,
}

impl Reply {
    pub fn text(status: StatusCode, body: impl Into<String>) -> Self {
        Self {
            status,
            content_type: "text/plain; charset=utf-8",
            body: body.into(),
        }
    }

    pub fn not_found(instead: &str) -> Self {
        Self::text(
            StatusCode::NOT_FOUND,
            format!("not found: there are {instead}\n"),
        )
    }
}

/// Answers GET and HEAD requests until dropped, which also closes every connection.
pub(crate) async fn serve(
    listener: TcpListener,
    answer: impl Fn(&Uri) -> Reply + Send + Sync + 'static,
) -> Infallible {
    let answer = Arc::new(answer);
    let mut connections = JoinSet::new();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "Cannot accept a connection for probes or metrics");
                tokio::time::sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
                continue;
            }
        };
        while connections.try_join_next().is_some() {}

        let answer = Arc::clone(&answer);
        let service =
            service_fn(move |request| ready(Ok::<_, Infallible>(respond(&request, &*answer))));
        // A connection's error is its client's business: a TCP probe hangs up without a word.
        connections.spawn(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(IDLE_TIMEOUT)
                .serve_connection(TokioIo::new(stream), service),
        );
    }
}

fn respond<B>(request: &Request<B>, answer: impl Fn(&Uri) -> Reply) -> Response<Full<Bytes>> {
    let reply = if matches!(*request.method(), Method::GET | Method::HEAD) {
        answer(request.uri())
    } else {
        Reply::text(StatusCode::METHOD_NOT_ALLOWED, "use GET\n")
    };
    let mut response = Response::new(Full::from(reply.body));
    *response.status_mut() = reply.status;
    let headers = response.headers_mut();
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static(reply.content_type),
    );
    headers.insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    async fn exchange(address: SocketAddr, request_line: &str) -> String {
        let mut stream = TcpStream::connect(address).await.unwrap();
        let request = format!("{request_line}\r\nHost: test\r\nConnection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        response
    }

    #[tokio::test]
    async fn silent_and_malformed_clients_harm_no_other() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, |uri| {
            Reply::text(StatusCode::OK, uri.path())
        }));

        let _silent = TcpStream::connect(address).await.unwrap();
        assert!(
            exchange(address, "nonsense")
                .await
                .starts_with("HTTP/1.1 400")
        );
        assert!(
            exchange(address, "POST /a HTTP/1.1")
                .await
                .starts_with("HTTP/1.1 405")
        );

        let response = exchange(address, "GET /a HTTP/1.1").await;
        assert!(response.starts_with("HTTP/1.1 200") && response.ends_with("\r\n\r\n/a"));
        let response = exchange(address, "HEAD /a HTTP/1.1").await;
        assert!(response.starts_with("HTTP/1.1 200") && response.ends_with("\r\n\r\n"));
    }
}
