use std::time::Duration;

use crossplane_testkit::Registry;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::server::{Seen, Server, issued, listen, ok, reply, self_signed};
use super::*;
use crate::registry::Digest;

#[tokio::test]
async fn an_outage_always_reads_the_same() {
    let registry = Registry::start().await.unwrap();
    let address = registry.address();
    registry.put_manifest(PATH, "v1", MANIFEST, "{}");
    let warm = anonymous(&address);
    warm.resolve("v1").await.unwrap();
    registry.set_down(true);
    for session in [&warm, &anonymous(&address), &warm] {
        assert_eq!(
            message(session.resolve("v1").await),
            format!("{address} is unreachable: the connection was closed")
        );
    }
    registry.set_down(false);
    warm.resolve("v1").await.unwrap();

    // A socket that does not listen keeps its port from other tests.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    assert_eq!(
        message(anonymous(&address).tags().await),
        format!("{address} is unreachable: connection refused")
    );
}

#[tokio::test]
async fn a_failure_gives_its_code_but_not_its_prose() {
    let body = r#"{"errors": [{"code": "UNKNOWN", "message": "request 81f3"}]}"#;
    let server = Server::plain(|_| reply(500, &[("retry-after", "0")], body)).await;
    assert_eq!(
        message(anonymous(&server.address).resolve("v1").await),
        format!(
            "{} answered 500 Internal Server Error (UNKNOWN) when asked for manifest v1",
            server.address
        )
    );
}

#[tokio::test]
async fn a_tag_is_resolved_with_get_when_head_does_not_tell() {
    for status in [200, 403, 405] {
        let server = Server::plain(move |seen| {
            reply(
                if seen.0.method() == "HEAD" {
                    status
                } else {
                    200
                },
                &[],
                "{}",
            )
        })
        .await;
        assert_eq!(
            anonymous(&server.address).resolve("v1").await.unwrap(),
            Digest::of(b"{}")
        );
    }
}

#[tokio::test]
async fn silence_and_broken_bodies_end_a_call() {
    const PARTIAL: &str = "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf";
    let digest = Digest::of(b"");
    let blob = serde_json::from_value(json!({"digest": digest.to_string(), "size": 9})).unwrap();
    for (sent, closes, expected) in [
        ("", false, "is unreachable: timed out".to_owned()),
        (
            PARTIAL,
            false,
            format!("timed out while sending blob {digest}"),
        ),
        (PARTIAL, true, format!("blob {digest} is truncated")),
    ] {
        let (listener, address) = listen().await;
        let _server = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut open = Vec::new();
            while let Ok((mut stream, _)) = listener.accept().await {
                let mut request = [0; 4096];
                if stream.read(&mut request).await.is_ok() && request.starts_with(b"GET") {
                    stream.write_all(sent.as_bytes()).await.unwrap();
                    open.extend((!closes).then_some(stream));
                }
            }
        }));
        let registries =
            over(Transport::new("test", b"", Proxy::default(), Duration::from_secs(2)).unwrap());
        let session = registries.open(repository(&address, PATH), Logins::default());
        let message = message(session.blob(&blob, LIMIT).await);
        assert!(message.ends_with(&expected), "{message}");
    }
}

#[tokio::test]
async fn redirects_and_documents_are_bounded() {
    let server = Server::plain(|seen| match seen.path() {
        "/v2/acme/clay/manifests/large" => ok(&" ".repeat(5 << 20)),
        _ => reply(302, &[("location", "again")], ""),
    })
    .await;
    let session = anonymous(&server.address);
    assert!(message(session.tags().await).ends_with("redirects without end"));
    assert_eq!(
        message(session.manifest("large").await),
        "manifest large is past the limit of 4194304 bytes"
    );
}

#[tokio::test]
async fn certificates_are_judged_by_the_bundle() {
    const UNKNOWN: &str = "its issuer is in neither the system's roots nor the CA bundle";
    let (_, unrelated) = self_signed("127.0.0.1", 2999);
    for ((tls, own), in_bundle, fault) in [
        (issued("127.0.0.1"), true, None),
        (self_signed("127.0.0.1", 2999), true, None),
        (issued("127.0.0.1"), false, Some("")),
        (self_signed("127.0.0.1", 2999), false, Some(UNKNOWN)),
        (self_signed("127.0.0.1", 2001), true, Some("it has expired")),
        (
            self_signed("other.test", 2999),
            true,
            Some("not valid for name"),
        ),
    ] {
        let server = Server::start(tls, |_| ok("{}")).await;
        let registries = trusting(if in_bundle { &own } else { &unrelated });
        match (
            registries
                .open(repository(&server.address, PATH), Logins::default())
                .tags()
                .await,
            fault,
        ) {
            (Ok(_), None) => {}
            (Err(Error::Http(crossplane_net::Error::Untrusted { cause, .. })), Some(fault)) => {
                assert!(cause.contains(fault), "{cause}");
            }
            (outcome, _) => panic!("{outcome:?}, but expected {fault:?}"),
        }
    }
}

#[test]
fn a_bundle_must_hold_a_certificate() {
    let garbage = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for (bundle, valid) in [("", true), ("text", false), (garbage, false)] {
        let settings = Settings {
            extra_roots_pem: bundle.into(),
            ..Settings::default()
        };
        assert_eq!(Registries::new(settings).is_ok(), valid, "{bundle}");
    }
}

#[tokio::test]
async fn https_goes_through_the_proxy() {
    let (tls, authority) = issued("registry.test");
    let server = Server::start(tls, |_| ok("{}")).await;
    let (listener, address) = listen().await;
    let target = server.address.clone();
    let proxy = tokio::spawn(async move {
        let (mut client, _) = listener.accept().await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(client.read_u8().await.unwrap().into());
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        let mut server = TcpStream::connect(target).await.unwrap();
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        head
    });
    let route = Proxy::for_https(&format!("http://u:p@{address}"), "");
    let registries = over(Transport::new("test", authority.as_bytes(), route, TIMEOUT).unwrap());
    registries
        .open(repository("registry.test", PATH), Logins::default())
        .tags()
        .await
        .unwrap();

    let head = proxy.await.unwrap();
    assert!(
        head.starts_with("CONNECT registry.test:443 ") && head.contains("Basic dTpw"),
        "{head}"
    );
    let seen = server.seen();
    assert_eq!(
        seen.iter().map(Seen::line).collect::<Vec<_>>(),
        ["GET /v2/acme/clay/tags/list"]
    );
    assert_eq!(
        (
            seen[0].header("proxy-authorization"),
            seen[0].header("user-agent")
        ),
        ("", "test")
    );
}
