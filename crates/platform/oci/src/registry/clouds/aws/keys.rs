//! The workload's AWS keys, from the first source that is configured, in the order of AWS's SDKs.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crossplane_net::url::address;
use crossplane_net::{Request, url};
use http::{Method, Uri};
use serde::Deserialize;

use super::endpoint::endpoint;
use crate::registry::clouds::environment::{Environment, METADATA_ADDRESS};
use crate::registry::clouds::error::Failure;

const ECS_AGENT: Ipv4Addr = Ipv4Addr::new(169, 254, 170, 2);
const AGENTS: [IpAddr; 3] = [
    IpAddr::V4(ECS_AGENT),
    // EKS Pod Identity
    IpAddr::V4(Ipv4Addr::new(169, 254, 170, 23)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
];
const ROLES_PATH: &str = "/latest/meta-data/iam/security-credentials/";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Keys {
    pub(super) access_key_id: String,
    pub(super) secret_access_key: String,
    pub(super) token: Option<String>,
}

pub(super) async fn find(environment: &Environment<'_>, region: &str) -> Result<Keys, Failure> {
    if let Some(id) = environment.variable("AWS_ACCESS_KEY_ID") {
        return Ok(Keys {
            access_key_id: id.to_owned(),
            secret_access_key: environment.required("AWS_SECRET_ACCESS_KEY")?.to_owned(),
            token: environment.variable("AWS_SESSION_TOKEN").map(str::to_owned),
        });
    }
    if let Some(token) = environment
        .token_file("AWS_WEB_IDENTITY_TOKEN_FILE")
        .await?
    {
        return assume_role(environment, region, &token).await;
    }
    if let Some(path) = environment.variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") {
        return from_agent(environment, &format!("http://{ECS_AGENT}{path}")).await;
    }
    if let Some(agent) = environment.variable("AWS_CONTAINER_CREDENTIALS_FULL_URI") {
        return from_agent(environment, agent).await;
    }
    let disabled = environment.variable("AWS_EC2_METADATA_DISABLED");
    if disabled.is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Err(Failure::NoCredentials);
    }
    from_instance(environment).await
}

async fn assume_role(
    environment: &Environment<'_>,
    registry_region: &str,
    token: &str,
) -> Result<Keys, Failure> {
    let region = environment
        .variable("AWS_REGION")
        .or(environment.variable("AWS_DEFAULT_REGION"))
        .unwrap_or(registry_region);
    let domain = match region.split('-').next() {
        Some("cn") => "com.cn",
        Some("eusc") => "eu",
        _ => "com",
    };
    let regional = format!("https://sts.{region}.amazonaws.{domain}");
    let request = Request::form(
        environment.url(
            endpoint(environment, "AWS_ENDPOINT_URL_STS", &regional),
            "/",
        )?,
        &[
            ("Action", "AssumeRoleWithWebIdentity"),
            ("Version", "2011-06-15"),
            ("RoleArn", environment.required("AWS_ROLE_ARN")?),
            (
                "RoleSessionName",
                environment
                    .variable("AWS_ROLE_SESSION_NAME")
                    .unwrap_or("crossplane"),
            ),
            ("WebIdentityToken", token),
        ],
    );
    let xml = environment.text(&request, "the role's keys").await?;
    // The values are base64, in which XML escapes nothing.
    let element = |name: &'static str| {
        xml.split_once(&format!("<{name}>"))
            .and_then(|(_, rest)| Some(rest.split_once('<')?.0.trim().to_owned()))
            .ok_or_else(|| Failure::Incomplete {
                server: "STS".into(),
                what: name,
            })
    };
    Ok(Keys {
        access_key_id: element("AccessKeyId")?,
        secret_access_key: element("SecretAccessKey")?,
        token: Some(element("SessionToken")?),
    })
}

async fn from_agent(environment: &Environment<'_>, agent: &str) -> Result<Keys, Failure> {
    if !agent.parse().is_ok_and(|agent| may_see_token(&agent)) {
        return Err(Failure::UntrustedAgent);
    }
    let mut request = environment.metadata(Method::GET, agent, "")?;
    let from_file = environment
        .token_file("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
        .await?;
    if let Some(token) = from_file
        .as_deref()
        .or(environment.variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"))
    {
        request = request.secret_header("authorization", token)?;
    }
    environment.json(&request, "the container's keys").await
}

fn may_see_token(agent: &Uri) -> bool {
    let host = agent.host().unwrap_or_default();
    url::is_https(agent)
        || host == "localhost"
        || address(host).is_some_and(|address| address.is_loopback() || AGENTS.contains(&address))
}

async fn from_instance(environment: &Environment<'_>) -> Result<Keys, Failure> {
    let default = format!("http://{METADATA_ADDRESS}");
    let server = environment
        .variable("AWS_EC2_METADATA_SERVICE_ENDPOINT")
        .unwrap_or(&default);
    let open = environment
        .metadata(Method::PUT, server, "/latest/api/token")?
        .secret_header("x-aws-ec2-metadata-token-ttl-seconds", "60")?;
    let token = environment.text(&open, "a metadata token").await?;
    let read = |role: &str| -> Result<Request, Failure> {
        let request = environment.metadata(Method::GET, server, &format!("{ROLES_PATH}{role}"))?;
        Ok(request.secret_header("x-aws-ec2-metadata-token", &token)?)
    };
    let roles = environment.text(&read("")?, "the instance's role").await?;
    let role = roles.lines().next().unwrap_or_default();
    environment.json(&read(role)?, "the instance's keys").await
}
