//! Elastic Container Registry.

mod keys;

use bytes::Bytes;
use reqsign_aws_v4::{PayloadChecksumMode, PayloadHash, RequestSigner};
use reqsign_core::hash::hex_sha256;
use reqsign_core::{Context, SignRequest};
use serde::Deserialize;

use super::environment::Environment;
use super::error::Failure;
use super::login::{Login, unix_time};
use crate::registry::logins::Credential;

const TARGET: &str = "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken";
const BODY: &[u8] = b"{}";

/// What comes before and after the region in a registry's name, and then in the name of its API.
const FORMS: [[&str; 4]; 11] = [
    ["dkr.ecr", "amazonaws.com", "api.ecr", "amazonaws.com"],
    ["dkr.ecr", "amazonaws.com.cn", "api.ecr", "amazonaws.com.cn"],
    ["dkr.ecr", "amazonaws.eu", "api.ecr", "amazonaws.eu"],
    ["dkr.ecr", "c2s.ic.gov", "api.ecr", "c2s.ic.gov"],
    ["dkr.ecr", "sc2s.sgov.gov", "api.ecr", "sc2s.sgov.gov"],
    ["dkr.ecr", "cloud.adc-e.uk", "api.ecr", "cloud.adc-e.uk"],
    ["dkr.ecr", "csp.hci.ic.gov", "api.ecr", "csp.hci.ic.gov"],
    ["dkr.ecr-fips", "amazonaws.com", "ecr-fips", "amazonaws.com"],
    ["dkr-ecr", "on.aws", "ecr", "api.aws"],
    ["dkr-ecr-fips", "on.aws", "ecr-fips", "api.aws"],
    [
        "dkr-ecr",
        "on.amazonwebservices.com.cn",
        "ecr",
        "api.amazonwebservices.com.cn",
    ],
];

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
        let (account, name) = registry.split_once('.')?;
        if account.len() != 12 || !account.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        FORMS
            .iter()
            .find_map(|&[service, domain, api_service, api_domain]| {
                let rest = name.strip_prefix(service)?.strip_prefix('.')?;
                let region = rest.strip_suffix(domain)?.strip_suffix('.')?;
                is_region(region).then(|| Self {
                    region,
                    api: format!("https://{api_service}.{region}.{api_domain}"),
                })
            })
    }

    pub(super) async fn login(&self, environment: &Environment) -> Result<Login, Failure> {
        let sts_region = environment.variable("AWS_DEFAULT_REGION");
        let context = environment.context(&[
            ("AWS_REGION", sts_region.unwrap_or(self.region)),
            ("AWS_STS_REGIONAL_ENDPOINTS", "regional"),
        ]);
        let request = self.signed_request(environment, &context).await?;
        let answer: Authorizations = environment
            .json(request.into(), "an authorization token")
            .await?;
        let login = answer.authorization_data.first().and_then(|authorization| {
            Some(Login {
                credential: Credential::decode(&authorization.authorization_token)?,
                expires: unix_time(authorization.expires_at),
            })
        });
        login.ok_or(Failure::InvalidEcrToken)
    }

    async fn signed_request(
        &self,
        environment: &Environment,
        context: &Context,
    ) -> Result<http::Request<Bytes>, Failure> {
        let keys = keys::find(environment, context).await?;
        let endpoint = environment
            .variable("AWS_ENDPOINT_URL_ECR")
            .or(environment.variable("AWS_ENDPOINT_URL"))
            .unwrap_or(&self.api);
        let request = http::Request::post(format!("{}/", endpoint.trim_end_matches('/')))
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", TARGET)
            // Without this, reqsign leaves the body out of the signature, which only S3 accepts.
            .extension(PayloadHash::new(hex_sha256(
                context.crypto_provider()?,
                BODY,
            )?)?)
            .body(Bytes::from_static(BODY));
        let (mut head, body) = request.map_err(|_| Failure::InvalidUrl)?.into_parts();
        RequestSigner::new("ecr", self.region)
            .with_payload_checksum_mode(PayloadChecksumMode::NoHeader)
            .sign_request(context, &mut head, Some(&keys), None)
            .await?;
        Ok(http::Request::from_parts(head, body))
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
