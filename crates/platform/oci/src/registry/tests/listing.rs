use crossplane_testkit::Registry;

use super::server::{Server, ok, reply};
use super::*;
use crate::registry::Digest;
use crate::registry::listing::next_link;
use crate::registry::manifest::INDEX;

#[tokio::test]
async fn tags_are_read_from_every_page() {
    let registry = Registry::start().await.unwrap();
    let session = anonymous(&registry.address());
    assert!(matches!(session.tags().await, Err(Error::NoRepository(_))));
    let tags = ["v1", "v2", "v3", "v4", "v5"];
    for tag in tags {
        registry.put_manifest(PATH, tag, MANIFEST, "{}");
    }
    registry.set_page_size(2);
    assert_eq!(session.tags().await.unwrap(), tags);
}

#[tokio::test]
async fn a_full_page_without_a_link_is_not_the_end() {
    for (honours_last, expected) in [(true, 1001), (false, 1000)] {
        let server = Server::plain(move |seen| {
            let range = if honours_last && seen.field("last") == "1999" {
                2000..2001
            } else {
                1000..2000
            };
            ok(
                &json!({"tags": range.map(|tag: u32| tag.to_string()).collect::<Vec<_>>()})
                    .to_string(),
            )
        })
        .await;
        assert_eq!(
            anonymous(&server.address).tags().await.unwrap().len(),
            expected
        );
    }
}

#[tokio::test]
async fn an_endless_list_is_refused() {
    let server = Server::plain(|seen| {
        let next = seen.field("page").parse().unwrap_or(0) + 1;
        reply(
            200,
            &[("link", &format!("<?page={next}>; rel=\"next\""))],
            r#"{"tags": null}"#,
        )
    })
    .await;
    let outcome = anonymous(&server.address).tags().await;
    assert_eq!(
        message(outcome),
        "the list of tags is past the limit of 1000 pages"
    );
}

#[tokio::test]
async fn the_limit_on_the_size_of_a_list_is_exact() {
    for (last_page, expected) in [
        (2 << 20, "v0 v1 v2 v3"),
        (
            (2 << 20) + 1,
            "the list of tags is past the limit of 8388608 bytes",
        ),
    ] {
        let server = Server::plain(move |seen| {
            let page: u8 = seen.field("page").parse().unwrap_or(0);
            let tags = json!({"tags": [format!("v{page}")]}).to_string();
            let padded = |size: usize| tags.clone() + &" ".repeat(size - tags.len());
            let link = format!("<?page={}>; rel=next", page + 1);
            match page {
                3 => ok(&padded(last_page)),
                _ => reply(200, &[("link", &link)], &padded(2 << 20)),
            }
        })
        .await;
        let outcome = anonymous(&server.address).tags().await;
        let outcome = outcome.map_or_else(|error| error.to_string(), |tags| tags.join(" "));
        assert_eq!(outcome, expected);
    }
}

#[tokio::test]
async fn what_could_not_be_pulled_is_not_listed() {
    let long = format!("v3.0.0-{}", "a".repeat(122));
    let tags = json!({"tags": ["v1.0.0", "v2.0.0+build", long, ""]}).to_string();
    let server = Server::plain(move |_| ok(&tags)).await;
    assert_eq!(anonymous(&server.address).tags().await.unwrap(), ["v1.0.0"]);
}

#[test]
fn only_the_next_link_is_followed() {
    for (header, expected) in [
        (r#"</a?b=c,d>; rel="next""#, Some("/a?b=c,d")),
        (
            r#"</a>; rel="prev", </b>;title=x;REL=next, </c>; rel=last"#,
            Some("/b"),
        ),
        (r#"</a>; rel="last next""#, Some("/a")),
        (r#"</a>; rel="prev""#, None),
        ("<", None),
    ] {
        assert_eq!(next_link(header), expected, "{header}");
    }
}

#[tokio::test]
async fn referrers_come_from_the_api_or_else_the_tag() {
    let registry = Registry::start().await.unwrap();
    let (session, subject) = (anonymous(&registry.address()), Digest::of(b"image"));
    let signature =
        json!({"artifactType": "signature", "subject": {"digest": subject.to_string(), "size": 5}});
    let digest = registry.put_manifest(PATH, "signature", MANIFEST, signature.to_string());
    let found = session.referrers(&subject).await.unwrap();
    assert_eq!(
        (found.len(), found[0].digest.to_string()),
        (1, digest.clone())
    );
    assert_eq!(found[0].artifact_type.as_deref(), Some("signature"));

    registry.set_referrers_api(false);
    assert_eq!(session.referrers(&subject).await.unwrap(), []);
    let tag = format!("sha256-{}", subject.hex());
    registry.put_manifest(PATH, &tag, INDEX, r#"{"manifests": 7}"#);
    assert_eq!(session.referrers(&subject).await.unwrap(), []);
    registry.put_manifest(
        PATH,
        &tag,
        INDEX,
        json!({"manifests": [{"digest": digest, "size": 1}]}).to_string(),
    );
    assert_eq!(
        session.referrers(&subject).await.unwrap()[0]
            .digest
            .to_string(),
        digest
    );
}
