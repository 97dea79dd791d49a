//! Every cloud here is `Clouds::mocked`, which sends all that it asks to one server on loopback.

mod aws;
mod azure;

use std::io::Write;

use crossplane_net::Request;
use http::Method;
use tempfile::NamedTempFile;

use super::server::{Reply, Seen, Server, challenge, ok, reply};
use super::*;
use crate::registry::access::Access;
use crate::registry::logins::Credential;

/// Stands for the path of a file that holds `projected`.
const FILE: &str = "FILE";

struct Cloud {
    server: Server,
    registries: Registries,
    _file: NamedTempFile,
}

impl Cloud {
    async fn start(
        variables: &[(&str, &str)],
        script: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let mut file = NamedTempFile::new().unwrap();
        writeln!(file, "projected").unwrap();
        let path = file.path().to_str().unwrap();
        let variables = variables
            .iter()
            .map(|(name, value)| ((*name).to_owned(), value.replace(FILE, path)));
        let server = Server::plain(script).await;
        let clouds = Clouds::mocked(variables.collect(), format!("http://{}", server.address));
        Self {
            server,
            registries: Registries {
                clouds,
                ..trusting("")
            },
            _file: file,
        }
    }

    async fn login(&self, registry: &str) -> Result<String, String> {
        match self
            .registries
            .clouds
            .login(&self.registries.transport, registry)
            .await
            .unwrap()
            .map_err(|error| error.to_string())?
        {
            Credential::Password { user, password } => Ok(format!("{user}:{password}")),
            _ => panic!("clouds give passwords"),
        }
    }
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
        123456789012.dkr.ecr.eusc-de-east-1.amazonaws.eu 123456789012.dkr-ecr.cn-north-1.on.amazonwebservices.com.cn";
    let foreign = "notgcr.io gcr.io.example.org gcr.io:8443 pkg.dev apkg.dev example.org/.gcr.io .gcr.io azurecr.io \
        acme.azurecr.io.example.org acme-azurecr.io 123456789012.dkr.ecr.eu-west-1.amazonaws.com.example.org \
        123456789012.dkr.ecr.s3.amazonaws.com 123456789012.dkr.ecr.s3-us-west-2.amazonaws.com \
        12345.dkr.ecr.eu-west-1.amazonaws.com public.ecr.aws";
    let clouds = Clouds::mocked([].into(), String::new());
    for (hosts, served) in [(own, true), (foreign, false)] {
        for host in hosts.split_whitespace() {
            assert_eq!(clouds.serves(host), served, "{host}");
            assert!(!Clouds::default().serves(host));
        }
    }
}

fn google(seen: &Seen, lifetime: u32) -> Reply {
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
        let cloud = Cloud::start(&[], move |seen| google(seen, lifetime)).await;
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
            Arc::clone(&cloud.registries.transport),
            cloud.registries.clouds.clone(),
            repository("gcr.io", PATH),
            Vec::new(),
        );
        access
            .send(&call)
            .await
            .map(|answer| answer.status().as_u16())
    };
    let working = Cloud::start(&[], |seen| google(seen, 3599)).await;
    assert_eq!(get(&working, "/private").await.unwrap(), 200);
    let broken = Cloud::start(&[], |_| reply(404, &[], "")).await;
    assert_eq!(get(&broken, "/public").await.unwrap(), 200);
    assert_eq!(
        message(get(&broken, "/private").await),
        format!(
            "gcr.io refused anonymous access, and no pull Secret has credentials for {PATH} (workload identity \
             on Google Cloud failed: {} answered 404 Not Found when asked for an access token)",
            broken.server.address
        )
    );
}
