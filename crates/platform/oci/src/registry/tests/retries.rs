use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crossplane_testkit::Registry;

use super::server::{Server, challenge, ok, reply};
use super::*;

const TAGS: &str = r#"{"tags": ["v1"]}"#;
const AT_ONCE: &[(&str, &str)] = &[("retry-after", "0")];

#[tokio::test]
async fn only_a_transient_status_is_tried_again() {
    let transient = [408, 429, 499, 500, 502, 503, 504, 522].map(|status| (status, 4));
    for (status, requests) in transient.into_iter().chain([(404, 1), (410, 1), (501, 1)]) {
        let server = Server::plain(move |_| reply(status, AT_ONCE, "")).await;
        anonymous(&server.address).tags().await.unwrap_err();
        assert_eq!(server.seen().len(), requests, "{status}");
    }
}

#[tokio::test]
async fn a_pull_outlasts_a_fault_of_the_registry_and_of_its_token_service() {
    for entry in [
        json!({"password": "right"}),
        json!({"identitytoken": "right"}),
    ] {
        let count = AtomicUsize::new(0);
        let server = Server::plain(move |seen| {
            let is_first_attempt = count.fetch_add(1, Ordering::Relaxed).is_multiple_of(2);
            match (seen.path(), seen.header("authorization")) {
                _ if is_first_attempt => reply(502, &[], ""),
                ("/token", _) => ok(r#"{"token": "earned"}"#),
                (_, "Bearer earned") => ok(TAGS),
                _ => challenge("Bearer realm=\"/token\""),
            }
        })
        .await;
        let logins = logins(&server.address, &[entry]);
        let session = trusting("").open(repository(&server.address, PATH), logins);
        assert_eq!(session.tags().await.unwrap(), ["v1"]);
        assert_eq!(server.seen().len(), 6);
    }
}

#[tokio::test]
async fn retry_after_is_honoured_within_bounds() {
    let registry = Registry::start().await.unwrap();
    registry.put_manifest(PATH, "v1", MANIFEST, "{}");
    let resolve = async || anonymous(&registry.address()).resolve("v1").await;
    let start = Instant::now();
    registry.throttle(1, "1");
    resolve().await.unwrap();
    assert!(start.elapsed() >= Duration::from_secs(1));

    for (retry_after, requests) in [
        ("0", 4),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 4),
        ("3600", 1),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 1),
    ] {
        registry.throttle(10, retry_after);
        let before = registry.requests();
        let error = resolve().await.unwrap_err();
        assert!(error.retry_after().is_some(), "{error}");
        assert_eq!(registry.requests() - before, requests, "{retry_after}");
    }
}

#[tokio::test]
async fn a_limit_holds_back_only_that_registry_with_those_logins() {
    let limited = Server::plain(|seen| match (seen.path(), seen.header("authorization")) {
        ("/v2/", "") => challenge("Basic"),
        // `:paid`
        (_, "Basic OnBhaWQ=") => ok(TAGS),
        _ => reply(429, &[("retry-after", "3600")], ""),
    })
    .await;
    let other = Server::plain(|_| ok(TAGS)).await;
    let registries = trusting("");
    let tags = async |server: &Server, path: &str, password: &str| {
        let logins = logins(&server.address, &[json!({"password": password})]);
        let session = registries.open(repository(&server.address, path), logins);
        session.tags().await
    };
    for password in ["", "spent"] {
        let before = limited.seen().len();
        let said = message(tags(&limited, PATH, password).await);
        assert!(said.ends_with("(429 Too Many Requests)"), "{said}");
        let asked = limited.seen().len();
        assert!(asked > before, "{password:?} was held back for another");
        assert_eq!(message(tags(&limited, "acme/glaze", password).await), said);
        assert_eq!(limited.seen().len(), asked);
    }
    assert_eq!(tags(&limited, PATH, "paid").await.unwrap(), ["v1"]);
    assert_eq!(tags(&other, PATH, "").await.unwrap(), ["v1"]);
}
