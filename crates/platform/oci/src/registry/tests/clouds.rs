//! Every cloud here is `Clouds::mocked`, which sends all that it asks to one server on loopback.

mod aws;
mod azure;
mod google;

use std::fs;

use crossplane_net::Request;
use http::Method;
use tempfile::TempDir;

use super::server::{Reply, Seen, Server, challenge, ok, reply};
use super::*;
use crate::registry::Clouds;
use crate::registry::access::Access;
use crate::registry::logins::Credential;

/// A file that holds `projected`. In variables and files, `~` stands for a cloud's own `HOME`.
const FILE: &str = "~/token";

struct Cloud {
    server: Server,
    registries: Registries,
    home: TempDir,
}

impl Cloud {
    async fn start(
        variables: &[(&str, &str)],
        script: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let home = TempDir::new().unwrap();
        let variables = [("HOME", "~")].iter().chain(variables);
        let variables = variables.map(|(name, value)| ((*name).to_owned(), expand(value, &home)));
        let server = Server::plain(script).await;
        let registries = with_settings(Settings {
            clouds: Clouds::mocked(variables.collect(), format!("http://{}", server.address)),
            ..Settings::default()
        });
        let cloud = Self {
            server,
            registries,
            home,
        };
        cloud.write(FILE, "projected\n");
        cloud
    }

    fn write(&self, path: &str, content: &str) {
        let path = expand(path, &self.home);
        fs::create_dir_all(path.rsplit_once('/').unwrap().0).unwrap();
        fs::write(path, expand(content, &self.home)).unwrap();
    }

    /// Asserts the login, or the end of the reason why there is none.
    async fn assert_login(&self, registry: &str, expected: Result<&str, &str>) {
        match (self.login(registry).await, expected) {
            (Err(said), Err(cause)) => {
                assert!(said.ends_with(&expand(cause, &self.home)), "{said}");
                assert!(!said.contains("s3cret"), "{said}");
            }
            (outcome, _) => assert_eq!(outcome.as_deref().map_err(String::as_str), expected),
        }
    }

    async fn login(&self, registry: &str) -> Result<String, String> {
        let shared = &self.registries.shared;
        match shared
            .clouds
            .login(&shared.transport, registry)
            .await
            .unwrap()
            .map_err(|error| error.to_string())?
        {
            Credential::Password { user, password } => Ok(format!("{user}:{password}")),
            _ => panic!("clouds give passwords"),
        }
    }
}

fn expand(text: &str, home: &TempDir) -> String {
    text.replace('~', home.path().to_str().unwrap())
}

fn has(seen: &Seen, fields: &[(&str, &str)]) -> bool {
    fields
        .iter()
        .all(|(name, value)| seen.field(name) == *value)
}

fn in_seconds(seconds: i64) -> i64 {
    jiff::Timestamp::now().as_second() + seconds
}

#[test]
fn only_the_clouds_own_hosts_get_their_identity() {
    let own = "gcr.io eu.gcr.io europe-west1-docker.pkg.dev acme.azurecr.io acme.azurecr.cn acme.azurecr.us \
        123456789012.dkr.ecr.eu-west-1.amazonaws.com 123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn \
        123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com 123456789012.dkr-ecr.us-east-1.on.aws \
        123456789012.dkr.ecr.eusc-de-east-1.amazonaws.eu 123456789012.dkr-ecr.cn-north-1.on.amazonwebservices.com.cn \
        123456789012.dkr.ecr.us-iso-east-1.c2s.ic.gov";
    let foreign = "notgcr.io gcr.io.example.org gcr.io:8443 pkg.dev apkg.dev example.org/.gcr.io .gcr.io azurecr.io \
        acme.azurecr.io.example.org acme-azurecr.io 123456789012.dkr.ecr.eu-west-1.amazonaws.com.example.org \
        123456789012.dkr.ecr.s3.amazonaws.com 123456789012.dkr.ecr.s3-us-west-2.amazonaws.com \
        123456789012.dkr.ecr.eu-west-1.s3.amazonaws.com 12345.dkr.ecr.eu-west-1.amazonaws.com public.ecr.aws";
    let clouds = Clouds::mocked(std::iter::empty().collect(), String::new());
    for (hosts, served) in [(own, true), (foreign, false)] {
        for host in hosts.split_whitespace() {
            assert_eq!(clouds.serves(host), served, "{host}");
            assert!(!Clouds::default().serves(host));
        }
    }
}

fn metadata(seen: &Seen, lifetime: u32) -> Reply {
    let line =
        "GET /http/169.254.169.254/computeMetadata/v1/instance/service-accounts/default/token";
    if seen.line() == line && seen.header("metadata-flavor") == "Google" {
        ok(
            &json!({"access_token": "ya29", "expires_in": lifetime, "token_type": "Bearer"})
                .to_string(),
        )
    } else {
        reply(403, &[], "")
    }
}

#[tokio::test]
async fn a_google_token_is_shared_until_it_nears_expiry() {
    for (lifetime, requests) in [(3599, 1), (200, 2)] {
        let cloud = Cloud::start(&[], move |seen| metadata(seen, lifetime)).await;
        let (one, other) = tokio::join!(cloud.login("gcr.io"), cloud.login("gcr.io"));
        assert_eq!(
            (one.as_deref(), &other),
            (Ok("oauth2accesstoken:ya29"), &one)
        );
        assert_eq!(cloud.server.seen().len(), requests);
    }
}

#[tokio::test]
async fn a_failed_identity_leaves_anonymous_access_and_is_mentioned() {
    let registry = Server::plain(|seen| match (seen.path(), seen.header("authorization")) {
        ("/token", "") => ok(r#"{"token": "anonymous"}"#),
        ("/token", _) => ok(r#"{"token": "known"}"#),
        ("/public", "Bearer anonymous") | (_, "Bearer known") => ok(""),
        _ => challenge(&format!(
            "Bearer realm=\"http://{}/token\"",
            seen.header("host")
        )),
    })
    .await;
    // The repository has a cloud's name, but the calls go to loopback.
    let get = async |cloud: &Cloud, path: &str| {
        let call = Request::new(
            Method::GET,
            format!("http://{}{path}", registry.address)
                .parse()
                .unwrap(),
        );
        let access = Access::new(
            cloud.registries.shared.clone(),
            repository("gcr.io", PATH),
            Vec::new(),
        );
        access
            .send(&call)
            .await
            .map(|answer| answer.status().as_u16())
    };
    let working = Cloud::start(&[], |seen| metadata(seen, 3599)).await;
    assert_eq!(get(&working, "/private").await.unwrap(), 200);
    let broken = Cloud::start(&[], |_| reply(404, &[], "")).await;
    assert_eq!(get(&broken, "/public").await.unwrap(), 200);
    assert_eq!(
        message(get(&broken, "/private").await),
        format!(
            "gcr.io refused anonymous access, and no pull Secret has credentials for {PATH} (workload identity \
             on Google Cloud failed: {} answered 404 Not Found when asked for credentials)",
            broken.server.address
        )
    );
}
