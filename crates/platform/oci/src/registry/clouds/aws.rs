//! Elastic Container Registry.

mod endpoint;
mod keys;
mod signature;

use crossplane_net::{Request, url};
use http::Method;
use serde::Deserialize;

use self::endpoint::endpoint;
use self::signature::Signable;
use super::environment::Environment;
use super::error::Failure;
use super::login::{Login, time_until};
use crate::registry::logins::Credential;

const CONTENT_TYPE: &str = "application/x-amz-json-1.1";
const TARGET: &str = "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken";
const BODY: &str = "{}";

/// The API behind a registry's host name.
pub(super) struct Ecr<'a> {
    region: &'a str,
    api: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Authorizations {
    authorization_data: Vec<Authorization>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Authorization {
    authorization_token: String,
    expires_at: f64,
}

impl<'a> Ecr<'a> {
    pub(super) fn at(registry: &'a str) -> Option<Self> {
        let labels: Vec<_> = registry.split('.').collect();
        let (account, region, service, domain) = match labels[..] {
            [account, "dkr", "ecr", region, "amazonaws", "com"] => {
                (account, region, "api.ecr", "amazonaws.com")
            }
            [account, "dkr", "ecr", region, "amazonaws", "com", "cn"] => {
                (account, region, "api.ecr", "amazonaws.com.cn")
            }
            [account, "dkr", "ecr-fips", region, "amazonaws", "com"] => {
                (account, region, "ecr-fips", "amazonaws.com")
            }
            [account, "dkr-ecr", region, "on", "aws"] => (account, region, "ecr", "api.aws"),
            [account, "dkr-ecr-fips", region, "on", "aws"] => {
                (account, region, "ecr-fips", "api.aws")
            }
            [account, "dkr", "ecr", region, "amazonaws", "eu"] => {
                (account, region, "api.ecr", "amazonaws.eu")
            }
            [
                account,
                "dkr-ecr",
                region,
                "on",
                "amazonwebservices",
                "com",
                "cn",
            ] => (account, region, "ecr", "api.amazonwebservices.com.cn"),
            _ => return None,
        };
        let is_account = account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit());
        (is_account && is_region(region)).then(|| Self {
            region,
            api: format!("https://{service}.{region}.{domain}"),
        })
    }

    pub(super) async fn login(&self, environment: &Environment<'_>) -> Result<Login, Failure> {
        let keys = keys::find(environment, self.region).await?;
        let endpoint = environment.url(
            endpoint(environment, "AWS_ENDPOINT_URL_ECR", &self.api),
            "/",
        )?;
        let host = url::host(&endpoint);
        let time = jiff::Timestamp::now()
            .strftime("%Y%m%dT%H%M%SZ")
            .to_string();
        let mut headers = vec![
            ("content-type", CONTENT_TYPE),
            ("host", &host),
            ("x-amz-date", &time),
        ];
        headers.extend(
            keys.token
                .as_deref()
                .map(|token| ("x-amz-security-token", token)),
        );
        headers.push(("x-amz-target", TARGET));
        let signable = Signable {
            region: self.region,
            service: "ecr",
            time: &time,
            path: endpoint.path(),
            headers: &headers,
            body: BODY,
        };

        let mut request = Request::new(Method::POST, endpoint.clone())
            .body(CONTENT_TYPE, BODY)
            .secret_header("authorization", &signable.authorization(&keys))?;
        for (name, value) in &headers {
            request = request.secret_header(name, value)?;
        }
        let answer: Authorizations = environment.json(&request, "an authorization token").await?;
        let login = answer.authorization_data.first().and_then(|authorization| {
            Some(Login {
                credential: Credential::decode(&authorization.authorization_token)?,
                lifetime: time_until(authorization.expires_at)?,
            })
        });
        login.ok_or(Failure::Incomplete {
            server: host,
            what: "valid authorization token",
        })
    }
}

/// Anyone can have a name under `s3.amazonaws.com` or `s3-us-west-2.amazonaws.com`, so the label
/// must have a region's form: words and then a number.
fn is_region(label: &str) -> bool {
    let all =
        |part: &str, test: fn(&u8) -> bool| !part.is_empty() && part.as_bytes().iter().all(test);
    label.rsplit_once('-').is_some_and(|(words, number)| {
        words.contains('-')
            && words
                .split('-')
                .all(|word| all(word, u8::is_ascii_lowercase))
            && all(number, u8::is_ascii_digit)
    })
}
