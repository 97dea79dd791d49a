use crossplane_testkit::{Image, Registry};

use super::server::{Seen, Server, challenge, issued, ok, reply};
use super::*;

/// `potter:right`
const BASIC: &str = "Basic cG90dGVyOnJpZ2h0";
const TAGS: &str = r#"{"tags": ["v1"]}"#;

async fn locked() -> Registry {
    let registry = Registry::start().await.unwrap();
    Image::package("a: b")
        .push(&format!("{}/{PATH}:v1", registry.address()))
        .await
        .unwrap();
    registry.require_login("potter", "right");
    registry
}

#[tokio::test]
async fn every_login_is_tried_and_the_token_is_kept_until_it_is_void() {
    let registry = locked().await;
    let session = with_passwords(&registry.address(), &["wrong", "right"]);
    let digest = session.resolve("v1").await.unwrap();
    let before = registry.requests();
    session.package(&digest, LIMIT).await.unwrap();
    assert_eq!(session.manifest("absent").await.unwrap(), None);
    assert_eq!(registry.requests() - before, 3);

    registry.require_login("potter", "right");
    session.package(&digest, LIMIT).await.unwrap();
}

#[tokio::test]
async fn a_refusal_says_what_was_offered() {
    let registry = locked().await;
    let address = registry.address();
    for (passwords, offered) in [
        (
            &[][..],
            "anonymous access, and no pull Secret has credentials",
        ),
        (&["wrong"], "the credentials of the pull Secret"),
        (&["wrong", "worse"], "all 2 credentials of the pull Secrets"),
    ] {
        let outcome = with_passwords(&address, passwords).resolve("v1").await;
        assert_eq!(
            message(outcome),
            format!("{address} refused {offered} for {PATH}")
        );
    }
    let outcome = with_passwords(&address, &["right", "wrong"])
        .resolve("v2")
        .await;
    assert_eq!(message(outcome), format!("{address}/{PATH} has no tag v2"));
}

#[tokio::test]
async fn a_registry_that_hides_repositories_is_shown_every_login() {
    let server = Server::plain(|seen| match (seen.path(), seen.header("authorization")) {
        ("/v2/", _) => challenge("Basic realm=\"Registry\""),
        (_, BASIC) => ok(TAGS),
        _ => reply(404, &[], ""),
    })
    .await;
    assert_eq!(
        with_passwords(&server.address, &["wrong", "right"])
            .tags()
            .await
            .unwrap(),
        ["v1"]
    );
}

#[tokio::test]
async fn each_kind_of_credential_earns_a_bearer_token() {
    let server = Server::plain(|seen| {
        let is_asked =
            seen.field("scope") == "repository:acme/clay:pull" && seen.field("service") == "a, b";
        let is_refresh =
            seen.field("grant_type") == "refresh_token" && seen.field("refresh_token") == "a&b";
        match (seen.line().as_str(), seen.header("authorization")) {
            ("GET /token", "" | BASIC) if is_asked => ok(r#"{"token": "open"}"#),
            ("POST /token", "") if is_asked && is_refresh => ok(r#"{"access_token": "open"}"#),
            (_, "Bearer open") => ok(TAGS),
            _ => challenge(&format!(
                r#"Basic realm="x", BEARER Realm="http://{}/token",service="a, b""#,
                seen.header("host")
            )),
        }
    })
    .await;
    for entry in [
        json!({}),
        json!({"username": "potter", "password": "right"}),
        json!({"identitytoken": "a&b"}),
        json!({"registrytoken": "open"}),
    ] {
        let session = trusting("").open(
            repository(&server.address, PATH),
            logins(&server.address, &[entry]),
        );
        assert_eq!(session.tags().await.unwrap(), ["v1"]);
    }
}

#[tokio::test]
async fn credentials_do_not_follow_redirects_or_links() {
    for (status, header, form) in [(307, "location", "URL"), (200, "link", "<URL>; rel=next")] {
        for demands_login in [false, true] {
            let other = Server::plain(move |seen| {
                if demands_login {
                    challenge(&format!(
                        "Bearer realm=\"http://{}/token\"",
                        seen.header("host")
                    ))
                } else {
                    ok(TAGS)
                }
            })
            .await;
            let pointer = form.replace(
                "URL",
                &format!("http://{}/next?signature=secret", other.address),
            );
            let server = Server::plain(move |seen| match seen.header("authorization") {
                BASIC => reply(status, &[(header, &pointer)], TAGS),
                _ => challenge("Basic realm=\"Registry\""),
            })
            .await;

            let outcome = with_passwords(&server.address, &["right"]).tags().await;
            if demands_login {
                let expected = format!(
                    "{} answered 401 Unauthorized when asked for the list of tags",
                    other.address
                );
                assert_eq!(message(outcome), expected);
            } else {
                assert_eq!(outcome.unwrap(), ["v1"]);
            }
            let seen = other.seen();
            assert_eq!(
                seen.iter().map(Seen::line).collect::<Vec<_>>(),
                ["GET /next"]
            );
            assert_eq!(seen[0].header("authorization"), "");
        }
    }
}

#[tokio::test]
async fn an_https_registry_cannot_name_a_plain_token_service() {
    let service = Server::plain(|_| ok(r#"{"token": "open"}"#)).await;
    let header = format!("Bearer realm=\"http://{}/token\"", service.address);
    let (tls, authority) = issued("127.0.0.1");
    let server = Server::start(tls, move |_| challenge(&header)).await;
    let logins = logins(&server.address, &[json!({"password": "right"})]);
    let outcome = trusting(&authority)
        .open(repository(&server.address, PATH), logins)
        .tags()
        .await;
    assert_eq!(
        message(outcome),
        format!(
            "{} names a plain-HTTP URL as its token service",
            server.address
        )
    );
    assert!(service.seen().is_empty());
}
