//! The workload's AWS keys, from the first source that is configured, in the order of AWS's SDK for Go.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crossplane_net::url::{address, is_https};
use http::Uri;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider,
    ECSCredentialProvider, EnvCredentialProvider, IMDSv2CredentialProvider,
    ProcessCredentialProvider, Profile, ProfileCredentialProvider, SSOCredentialProvider,
    SharedConfig,
};
use reqsign_core::Context;

use crate::registry::clouds::environment::Environment;
use crate::registry::clouds::error::Failure;

/// The agents of ECS and of EKS Pod Identity.
const AGENTS: [IpAddr; 3] = [
    IpAddr::V4(Ipv4Addr::new(169, 254, 170, 2)),
    IpAddr::V4(Ipv4Addr::new(169, 254, 170, 23)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
];

/// A profile that has none of these is taken to be misspelt. One with only a region means the node.
const PROFILE_SETTINGS: [&str; 5] = [
    "aws_access_key_id",
    "role_arn",
    "sso_role_name",
    "credential_process",
    "region",
];

pub(super) async fn find(
    environment: &Environment,
    context: &Context,
) -> Result<Credential, Failure> {
    // reqsign would pass over a source that is half configured.
    if environment.variable("AWS_ACCESS_KEY_ID").is_some() {
        environment.required("AWS_SECRET_ACCESS_KEY")?;
    } else if environment
        .variable("AWS_WEB_IDENTITY_TOKEN_FILE")
        .is_some()
    {
        environment.required("AWS_ROLE_ARN")?;
    }
    let fixed = EnvCredentialProvider::new();
    let web_identity = web_identity(environment);
    if let Some(keys) = environment
        .first_of(context, &[&fixed, &web_identity])
        .await?
    {
        return Ok(keys);
    }

    let (container, instance) = (container(environment)?, instance(environment));
    let profile = profile(environment, context).await?;
    let found = if profile.get("role_arn").is_some() {
        // Only this provider assumes a profile's role. It tries nothing else if that fails.
        let role = DefaultCredentialProvider::builder()
            .ecs(container)
            .imds(instance);
        environment.first_of(context, &[&role.build()]).await?
    } else {
        let stored = ProfileCredentialProvider::new();
        let (sso, process) = (
            SSOCredentialProvider::new(),
            ProcessCredentialProvider::new(),
        );
        environment
            .first_of(context, &[&stored, &sso, &process, &container, &instance])
            .await?
    };
    found.ok_or(Failure::NoCredentials)
}

/// reqsign takes an unreadable file for an empty one and a broken profile for none, and would pull as the node.
async fn profile(environment: &Environment, context: &Context) -> Result<Profile, Failure> {
    for variable in ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"] {
        if let Some(path) = environment
            .variable(variable)
            .and_then(|it| context.expand_home_dir(it))
        {
            context.file_read(&path).await?;
        }
    }
    let profile = SharedConfig::new().load(context).await?;
    let has = |setting: &str| profile.get(setting).is_some();
    let is_missing = profile.name() != "default" && !PROFILE_SETTINGS.into_iter().any(has);
    if is_missing || has("aws_access_key_id") != has("aws_secret_access_key") {
        return Err(Failure::IncompleteProfile(profile.name().to_owned()));
    }
    Ok(profile)
}

fn web_identity(environment: &Environment) -> AssumeRoleWithWebIdentityCredentialProvider {
    let source = AssumeRoleWithWebIdentityCredentialProvider::new();
    if environment
        .variable("AWS_WEB_IDENTITY_TOKEN_FILE")
        .is_none()
    {
        // A profile names its own session.
        return source;
    }
    let session = environment.variable("AWS_ROLE_SESSION_NAME");
    source.with_role_session_name(session.unwrap_or("crossplane").to_owned())
}

fn container(environment: &Environment) -> Result<ECSCredentialProvider, Failure> {
    let mut source = ECSCredentialProvider::new();
    if let Some(path) = environment.variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") {
        source = source.with_relative_uri(path);
    } else if let Some(agent) = environment.variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
        && !agent.parse().is_ok_and(|agent| may_see_token(&agent))
    {
        return Err(Failure::UntrustedAgent);
    }
    if let Some(path) = environment.variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
        source = source.with_auth_token_file(path);
    }
    Ok(source)
}

fn may_see_token(agent: &Uri) -> bool {
    let host = agent.host().unwrap_or_default();
    is_https(agent)
        || host == "localhost"
        || address(host).is_some_and(|address| address.is_loopback() || AGENTS.contains(&address))
}

fn instance(environment: &Environment) -> IMDSv2CredentialProvider {
    let mut source = IMDSv2CredentialProvider::new();
    if let Some(server) = environment.variable("AWS_EC2_METADATA_SERVICE_ENDPOINT") {
        source = source.with_endpoint(server.trim_end_matches('/'));
    }
    match environment.variable("AWS_EC2_METADATA_V1_DISABLED") {
        Some(value) if value.eq_ignore_ascii_case("true") => source,
        _ => source.with_imdsv1_fallback(),
    }
}
