use super::server::{Server, ok};
use super::*;
use crate::registry::Digest;

#[test]
fn plain_http_is_only_for_near_registries() {
    let near = "localhost:5000 reg.localhost reg.localhost:5000 127.0.0.1:5000 127.0.0.2:5000 10.1.2.3 172.16.0.1:5000 172.31.255.1 192.168.1.1:443 [::1]:5000";
    let far = "localhost reg.local reg.local:5000 reg.pottery.svc.cluster.local:5000 localhost.example.org 127.0.0.1.example.org 10.example.org notlocalhost:5000 172.32.0.1 192.0.2.1 [2001:db8::1]:5000";
    for (hosts, allowed) in [(near, true), (far, false)] {
        for host in hosts.split(' ') {
            assert_eq!(
                repository(host, PATH).allows_plain_http(),
                allowed,
                "{host}"
            );
        }
    }
}

#[test]
fn digests_are_lower_case_sha256() {
    let hex = "ab".repeat(32);
    let digest: Digest = format!("sha256:{hex}").parse().unwrap();
    assert_eq!(
        (digest.hex(), digest.to_string()),
        (hex.as_str(), format!("sha256:{hex}"))
    );
    for text in [
        hex.clone(),
        format!("sha256:{hex}0"),
        format!("sha512:{hex}"),
        format!("sha256:{}", hex.to_uppercase()),
    ] {
        assert!(text.parse::<Digest>().is_err(), "{text}");
    }
}

#[tokio::test]
async fn names_cannot_change_the_url() {
    let server = Server::plain(|_| ok("{}")).await;
    let address = &server.address;
    for path in [
        "",
        "a/../b",
        "..",
        "a//b",
        "/a",
        "a/",
        "a?b",
        "a#b",
        "a/%2e%2e/b",
        "a b",
        "a\\b",
    ] {
        let session = trusting("").open(repository(address, path), Logins::default());
        assert!(
            matches!(session.tags().await, Err(Error::Name { .. })),
            "{path}"
        );
    }
    for host in [
        format!("user@{address}"),
        format!("{address}/a"),
        format!("{address}?"),
        String::new(),
    ] {
        assert!(
            matches!(anonymous(&host).tags().await, Err(Error::Name { .. })),
            "{host}"
        );
    }
    for tag in [
        "",
        "..",
        "../../b/manifests/v1",
        "v1?a",
        "sha256:../a",
        &"v".repeat(129),
    ] {
        assert!(
            matches!(
                anonymous(address).resolve(tag).await,
                Err(Error::Name { .. })
            ),
            "{tag}"
        );
        assert!(
            matches!(
                anonymous(address).manifest(tag).await,
                Err(Error::Name { .. })
            ),
            "{tag}"
        );
    }
    assert!(server.seen().is_empty());
}
