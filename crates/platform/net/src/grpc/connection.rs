//! One HTTP/2 connection, and unary gRPC calls on it.
//!
//! It sends no pings: gRPC servers hang up on clients that ping more than once in minutes.

use std::net::SocketAddr;
use std::sync::Arc;

use http::Uri;
use http::uri::PathAndQuery;
use hyper::client::conn::http2;
use hyper::client::conn::http2::SendRequest;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tonic::body::Body;
use tonic::client::Grpc;
use tonic::metadata::MetadataMap;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;
use tower::BoxError;

use super::{Endpoint, Identify};
use crate::{tls, trace};

/// An error's message travels in a header, and one past this size breaks the connection. hyper's
/// default of 16 KiB is less than a stack trace. This is grpc-go's.
const LARGEST_HEADERS: u32 = 16 << 20;
/// How many bytes are kept from each end of a long error message, which ends up in a condition.
const KEPT_OF_EACH_END: usize = 2 << 10;

/// A connection, which closes when its last clone is dropped.
#[derive(Clone)]
pub struct Connection {
    sender: SendRequest<Body>,
    origin: Uri,
    task: Arc<AbortOnDropHandle<hyper::Result<()>>>,
}

impl Connection {
    /// Connects to one of an endpoint's addresses.
    pub(super) async fn dial(
        address: SocketAddr,
        endpoint: &Endpoint,
        identify: &Identify,
    ) -> Result<Self, BoxError> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let Some(name) = &endpoint.server_name else {
            return Self::over(stream, &format!("http://{}", endpoint.authority)).await;
        };
        let mut config = identify().await?.client_config()?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        let stream = tls::handshake(stream, name, config).await?;
        Self::over(stream, &format!("https://{}", endpoint.authority)).await
    }

    /// Speaks HTTP/2 on a stream that is open already, such as a Unix socket.
    pub async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        origin: &str,
    ) -> Result<Self, BoxError> {
        let (sender, driver) = http2::Builder::new(TokioExecutor::new())
            .max_header_list_size(LARGEST_HEADERS)
            .handshake(TokioIo::new(stream))
            .await?;
        Ok(Self {
            sender,
            origin: origin.parse()?,
            task: Arc::new(AbortOnDropHandle::new(tokio::spawn(driver))),
        })
    }

    pub fn is_open(&self) -> bool {
        !self.sender.is_closed()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.task, &other.task)
    }

    /// The server is told of the `deadline`, which the caller must enforce.
    pub async fn call<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        method: &'static str,
        message: Q,
        deadline: Instant,
        largest_response: usize,
    ) -> Result<A, Status> {
        let mut sender = self.sender.clone();
        let service = tower::service_fn(move |request| sender.send_request(request));
        let mut request = Request::new(message);
        *request.metadata_mut() = MetadataMap::from_headers(trace::headers());
        request.set_timeout(deadline.saturating_duration_since(Instant::now()));
        let path = PathAndQuery::from_static(method);
        Grpc::with_origin(service, self.origin.clone())
            .max_decoding_message_size(largest_response)
            .unary(request, path, ProstCodec::default())
            .await
            .map(Response::into_inner)
            .map_err(shortened)
    }
}

/// Cuts the middle out of a long message. A stack trace has its cause at one end or the other.
fn shortened(status: Status) -> Status {
    let message = status.message();
    if message.len() <= 2 * KEPT_OF_EACH_END {
        return status;
    }
    let head = &message[..message.floor_char_boundary(KEPT_OF_EACH_END)];
    let tail = &message[message.ceil_char_boundary(message.len() - KEPT_OF_EACH_END)..];
    let left_out = message.len() - head.len() - tail.len();
    Status::new(
        status.code(),
        format!("{head} [{left_out} bytes left out] {tail}"),
    )
}
