//! Balancing and mutual TLS are tested with the functions that use them.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tonic::server::Grpc;
use tonic::{Code, Status};
use tonic_prost::ProstCodec;

use crate::grpc::{CallOptions, Channel, Delivery, Endpoint, Error, Network};

/// Echoes a request, unless the request is `crash`, `hang`, `refuse` or a length of error. Counts the requests.
fn serve(listener: TcpListener) -> (Arc<AtomicUsize>, AbortOnDropHandle<()>) {
    let requests = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&requests);
    let task = tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (count, crashed) = (Arc::clone(&count), CancellationToken::new());
            let crash = crashed.clone();
            let service = service_fn(move |request| {
                count.fetch_add(1, Ordering::Relaxed);
                respond(request, crash.clone())
            });
            let server = http2::Builder::new(TokioExecutor::new());
            let connection = server.serve_connection(TokioIo::new(stream), service);
            tokio::spawn(crashed.run_until_cancelled_owned(connection));
        }
    });
    (requests, AbortOnDropHandle::new(task))
}

async fn respond(
    request: http::Request<Incoming>,
    crash: CancellationToken,
) -> Result<http::Response<tonic::body::Body>, Infallible> {
    let echo = tower::service_fn(|request: tonic::Request<String>| {
        let text = request.into_inner();
        if text == "crash" {
            crash.cancel();
        }
        async move {
            match text.as_str() {
                "crash" | "hang" => std::future::pending().await,
                "refuse" => Err(Status::unavailable("not now")),
                _ => match text.parse() {
                    Ok(length) => Err(Status::internal(format!("first{}last", "é".repeat(length)))),
                    Err(_) => Ok(tonic::Response::new(text)),
                },
            }
        }
    });
    Ok(Grpc::new(ProstCodec::default()).unary(echo, request).await)
}

/// A channel to a port that is reserved, but refuses connections until the socket listens.
fn channel() -> (Channel, TcpSocket) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let endpoint = Endpoint::parse(&socket.local_addr().unwrap().to_string()).unwrap();
    let network = Network::new(Arc::new(|| Box::pin(async { Err("no TLS here".into()) })));
    (Channel::new(endpoint.without_tls(), network), socket)
}

async fn call(channel: &Channel, text: &str, delivery: Delivery) -> Result<String, Error> {
    let options = CallOptions {
        delivery,
        timeout: Duration::from_secs(if text == "hang" { 1 } else { 60 }),
        largest_response: 10,
    };
    channel
        .call("/test.Echo/Echo", &text.to_owned(), options)
        .await
}

#[tokio::test]
async fn only_an_idempotent_request_is_sent_again_when_its_server_dies() {
    for (delivery, sends) in [
        (Delivery::Once, 1),
        (Delivery::OnceWhenReady, 1),
        (Delivery::Idempotent, 3),
    ] {
        let (channel, socket) = channel();
        let (requests, _server) = serve(socket.listen(8).unwrap());
        let error = call(&channel, "crash", delivery).await.unwrap_err();
        assert!(matches!(error, Error::Unreachable { .. }), "{error}");
        assert_eq!(requests.load(Ordering::Relaxed), sends, "{delivery:?}");
        assert_eq!(call(&channel, "again", delivery).await.unwrap(), "again");
    }
}

#[tokio::test]
async fn a_refusal_a_large_response_and_a_timeout_are_told_apart_and_not_sent_again() {
    let (channel, socket) = channel();
    let (requests, _server) = serve(socket.listen(8).unwrap());
    for (text, expected) in [
        ("refuse", Error::Status(Code::Unavailable, "not now".into())),
        (
            "ten bytes.",
            Error::TooLarge {
                size: 12,
                limit: 10,
            },
        ),
        ("hang", Error::Timeout(Duration::from_secs(1))),
    ] {
        assert_eq!(
            call(&channel, text, Delivery::Idempotent).await,
            Err(expected)
        );
    }
    assert!(requests.load(Ordering::Relaxed) <= 3);
}

#[tokio::test]
async fn only_a_call_that_waits_outlasts_a_server_that_is_down() {
    let (channel, socket) = channel();
    let start = async {
        for delivery in [Delivery::Once, Delivery::Idempotent] {
            let error = call(&channel, "early", delivery).await.unwrap_err();
            assert!(matches!(error, Error::Unreachable { .. }), "{error}");
        }
        serve(socket.listen(8).unwrap())
    };
    let waiting = call(&channel, "patient", Delivery::OnceWhenReady);
    let (response, _server) = tokio::join!(biased; waiting, start);
    assert_eq!(response.unwrap(), "patient");
}

#[tokio::test]
async fn a_long_error_is_the_servers_own_and_keeps_both_its_ends() {
    let (channel, socket) = channel();
    let (requests, _server) = serve(socket.listen(8).unwrap());
    let (head, tail) = ("é".repeat(1021), "é".repeat(1022));
    for (length, middle) in [
        ("2043", String::new()),
        ("10000", " [15914 bytes left out] ".into()),
        ("500000", " [995914 bytes left out] ".into()),
    ] {
        let message = format!("first{head}{middle}{tail}last");
        assert_eq!(
            call(&channel, length, Delivery::Idempotent).await,
            Err(Error::Status(Code::Internal, message))
        );
    }
    assert_eq!(requests.load(Ordering::Relaxed), 3);
}
