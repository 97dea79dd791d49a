use std::sync::Arc;
use std::time::Duration;

use crossplane_pki::{Authority, Profile};
use http::{Method, Uri};
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::{BodyError, Client, Error, Proxy, Redirects, Request, Settings, tls};

const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello";
const HALF: &str = "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf";

/// Answers the first request of each connection with the same bytes, and records its head.
struct Server {
    address: String,
    heads: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Then {
    Close,
    Hang,
}

impl Server {
    async fn start(tls: Option<TlsAcceptor>, reply: &str, then: Then) -> Self {
        let (listener, address) = listen().await;
        let (heads, reply) = (Arc::<Mutex<Vec<_>>>::default(), reply.to_owned());
        let log = Arc::clone(&heads);
        let task = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let Some(tls) = &tls else {
                    serve(stream, &reply, then, &log).await;
                    continue;
                };
                if let Ok(stream) = tls.accept(stream).await {
                    serve(stream, &reply, then, &log).await;
                }
            }
        });
        Self {
            address,
            heads,
            _task: AbortOnDropHandle::new(task),
        }
    }

    async fn redirecting_to(location: &str) -> Self {
        let reply =
            format!("HTTP/1.1 307 Elsewhere\r\nlocation: {location}\r\nconnection: close\r\n\r\n");
        Self::start(None, &reply, Then::Close).await
    }

    fn url(&self) -> Uri {
        format!("http://{}/?signature=secret", self.address)
            .parse()
            .unwrap()
    }
}

async fn serve(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    reply: &str,
    then: Then,
    log: &Mutex<Vec<String>>,
) {
    let head = read_head(&mut stream).await;
    log.lock().push(head);
    stream.write_all(reply.as_bytes()).await.unwrap();
    if then == Then::Close {
        stream.shutdown().await.unwrap();
    }
    stream.read_to_end(&mut Vec::new()).await.ok();
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().into());
    }
    head
}

/// A server with a certificate for `server.test`, and settings that trust its authority.
async fn https_server() -> (Server, impl Fn() -> Settings) {
    let authority = Authority::generate("root").unwrap();
    let leaf = authority.issue(&Profile::server(["server.test"])).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_slice(leaf.cert_pem.as_bytes()).unwrap()],
            PrivateKeyDer::from_pem_slice(leaf.key_pem.as_bytes()).unwrap(),
        );
    let server = Server::start(Some(Arc::new(config.unwrap()).into()), OK, Then::Close).await;
    let trusting = move || Settings {
        tls: tls::trusting_only(authority.cert_pem().as_bytes()),
        ..Settings::default()
    };
    (server, trusting)
}

async fn send(request: &Request) -> Result<crate::Response, Error> {
    Client::new(Settings::default()).send(request).await
}

#[tokio::test]
async fn a_token_follows_a_redirect_to_another_origin_only_if_asked_to() {
    let reads = Redirects::Reads {
        may_drop_tls: false,
    };
    for (redirects, is_passed_on) in [(reads, false), (Redirects::OnceWithCredentials, true)] {
        let second = Server::start(None, OK, Then::Close).await;
        let first = Server::redirecting_to(&second.url().to_string()).await;
        let request = Request::get(first.url())
            .accept("text/plain")
            .redirects(redirects);
        let request = request.secret_header("x-token", "hunter22").unwrap();
        let mut response = send(&request).await.unwrap();
        assert_eq!(response.host(), second.address);
        assert_eq!(response.bytes(5).await.unwrap(), b"hello");
        assert!(first.heads.lock()[0].contains("x-token: hunter22"));
        let head = second.heads.lock()[0].clone();
        assert_eq!(head.contains("hunter22"), is_passed_on, "{head}");
        assert!(head.contains("accept: text/plain"), "{head}");
    }
}

#[tokio::test]
async fn redirects_end() {
    let server = Server::redirecting_to("/again").await;
    let error = send(&Request::get(server.url())).await.err().unwrap();
    assert_eq!(
        error.to_string(),
        format!("{} redirects without end", server.address)
    );
    assert_eq!(server.heads.lock().len(), 11);
}

#[tokio::test]
async fn only_a_read_is_sent_again_after_a_hang_up_and_errors_show_only_the_host() {
    for (method, sends) in [(Method::GET, 2), (Method::POST, 1), (Method::DELETE, 1)] {
        let server = Server::start(None, "", Then::Close).await;
        let error = send(&Request::new(method, server.url()))
            .await
            .err()
            .unwrap();
        let expected = format!(
            "{} is unreachable: the connection was closed",
            server.address
        );
        assert_eq!(
            (error.to_string(), server.heads.lock().len()),
            (expected, sends)
        );
    }
}

#[tokio::test]
async fn a_body_is_limited_in_size_and_in_time() {
    let read = async |reply, then, limit| {
        let server = Server::start(None, reply, then).await;
        let request = Request::get(server.url()).timeout(Duration::from_secs(2));
        send(&request)
            .await
            .unwrap()
            .bytes(limit)
            .await
            .unwrap_err()
    };
    let error = read(OK, Then::Close, 4).await;
    assert!(
        matches!(error, BodyError::TooLarge { limit: 4, .. }),
        "{error}"
    );
    let error = read(HALF, Then::Close, 9).await;
    assert!(matches!(error, BodyError::Truncated(_)), "{error}");
    let error = read(HALF, Then::Hang, 9).await;
    assert!(matches!(error, BodyError::Stalled { .. }), "{error}");
}

#[tokio::test]
async fn a_server_is_sent_nothing_unless_its_authority_and_its_name_are_the_expected_ones() {
    let (server, trusting) = https_server().await;
    let request = Request::get(format!("https://{}", server.address).parse().unwrap());
    let expecting = |name: &'static str, settings| Settings {
        server_name: Some(name.try_into().unwrap()),
        ..settings
    };
    for settings in [
        trusting(),
        expecting("other.test", trusting()),
        expecting("server.test", Settings::default()),
    ] {
        let error = Client::new(settings).send(&request).await.err().unwrap();
        assert!(matches!(error, Error::Untrusted { .. }), "{error}");
    }
    assert!(server.heads.lock().is_empty());
    let client = Client::new(expecting("server.test", trusting()));
    assert_eq!(client.send(&request).await.unwrap().status(), 200);
}

/// Plays a SOCKS5 proxy that asks for a login, and returns all that the client has sent.
async fn socks_handshake(client: &mut TcpStream) -> String {
    let mut received = Vec::new();
    for reply in [&[5, 2][..], &[1, 0], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
        let mut message = [0; 256];
        let length = client.read(&mut message).await.unwrap();
        received.extend_from_slice(&message[..length]);
        client.write_all(reply).await.unwrap();
    }
    String::from_utf8_lossy(&received).into_owned()
}

#[tokio::test]
async fn a_proxy_gets_its_login_and_the_name_but_not_the_request() {
    for (scheme, expected) in [
        ("http", ["CONNECT server.test:443 ", "Basic dXNlcjpwYXNz"]),
        ("socks5", ["server.test", "user\u{4}pass"]),
    ] {
        let (server, trusting) = https_server().await;
        let (listener, address) = listen().await;
        let target = server.address.clone();
        let proxy = tokio::spawn(async move {
            let (mut client, _) = listener.accept().await.unwrap();
            let received = if scheme == "http" {
                let head = read_head(&mut client).await;
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                head
            } else {
                socks_handshake(&mut client).await
            };
            let mut server = TcpStream::connect(target).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            received
        });
        let client = Client::new(Settings {
            proxy: Proxy::for_https(&format!("{scheme}://user:pass@{address}"), ""),
            ..trusting()
        });
        let request = Request::get(Uri::from_static("https://server.test/private"));
        assert_eq!(client.send(&request).await.unwrap().status(), 200);
        let received = proxy.await.unwrap();
        assert!(
            expected.iter().all(|it| received.contains(it)),
            "{received:?}"
        );
        assert!(!received.contains("private"), "{received:?}");
        assert!(!server.heads.lock()[0].contains("proxy-authorization"));
    }
}
