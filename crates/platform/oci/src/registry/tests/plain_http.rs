use super::server::{Server, ok};
use super::*;
use crate::registry::HostPattern;
use crate::registry::plain_http::{is_allowed, is_likely};

fn patterns(list: &str) -> Vec<HostPattern> {
    list.split_whitespace()
        .map(|it| it.parse().unwrap())
        .collect()
}

#[test]
fn plain_http_is_only_for_near_and_listed_registries() {
    let near = "localhost:5000 reg.localhost reg.localhost:5000 127.0.0.1:5000 127.0.0.2:5000 10.1.2.3 172.16.0.1:5000 172.31.255.1 192.168.1.1:443 [::1]:5000";
    let far = "localhost reg.local reg.local:5000 reg.pottery.svc.cluster.local:5000 localhost.example.org 127.0.0.1.example.org 10.example.org notlocalhost:5000 172.32.0.1 192.0.2.1 [2001:db8::1]:5000";
    let list = "*.svc.cluster.local Mirror.test:5000 [2001:db8::1]";
    let listed = "reg.pottery.svc.cluster.local reg.pottery.svc.cluster.local:5000 mirror.TEST:5000 [2001:db8::1]:80";
    let unlisted = "svc.cluster.local notsvc.cluster.local reg.svc.cluster.local.example.org mirror.test mirror.test:5001 a.mirror.test:5000";
    for (list, hosts, allowed) in [
        ("", near, true),
        ("", far, false),
        (list, listed, true),
        (list, unlisted, false),
    ] {
        for host in hosts.split(' ') {
            assert_eq!(is_allowed(host, &patterns(list)), allowed, "{host}");
        }
    }
    for text in [
        "",
        "*",
        "*.",
        ".local",
        "a.*.local",
        "http://a.local",
        "a.local/b",
        "a.local:http",
    ] {
        assert!(text.parse::<HostPattern>().is_err(), "{text}");
    }
}

#[test]
fn the_flag_is_not_suggested_for_an_outage_outside_the_cluster() {
    for (host, is_suggested) in [
        ("reg.pottery.svc.cluster.local", true),
        ("reg.pottery.svc:5000", true),
        ("registry.example.org", false),
    ] {
        let refused = crossplane_net::Error::Unreachable {
            host: host.into(),
            cause: "connection refused".into(),
        };
        assert_eq!(is_likely(host, &refused), is_suggested, "{host}");
    }
}

#[tokio::test]
async fn a_registry_is_reached_by_plain_http_once_it_is_listed() {
    let server = Server::plain(|_| ok(r#"{"tags": ["v1"]}"#)).await;
    // This spelling resolves to loopback, but does not count as near.
    let registry = server.address.replace("127.0.0.1", "LOCALHOST");
    let tags = async |list| {
        let registries = with_settings(Settings {
            plain_http: patterns(list),
            ..Settings::default()
        });
        let session = registries.open(repository(&registry, PATH), Logins::default());
        session.tags().await
    };
    assert_eq!(
        message(tags("other.test").await),
        format!(
            "{registry} does not speak TLS; if the registry speaks plain HTTP, list it in --plain-http-registries"
        )
    );
    assert!(server.seen().is_empty());
    assert_eq!(tags("localhost").await.unwrap(), ["v1"]);
}
