use super::server::{Server, ok};
use super::*;
use crate::registry::Digest;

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
