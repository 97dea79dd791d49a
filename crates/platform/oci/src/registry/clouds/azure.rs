//! Azure Container Registry.

use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use crossplane_net::Request;
use reqsign_azure_storage::{
    ClientSecretCredentialProvider, Credential as EntraCredential, ImdsCredentialProvider,
    WorkloadIdentityCredentialProvider,
};
use reqsign_core::{Context, ProvideCredentialDyn};
use serde::Deserialize;
use serde_json::Value;

use super::domain::is_under;
use super::environment::Environment;
use super::error::Failure;
use super::login::{Login, unix_time};
use crate::registry::logins::Credential;

/// A token for this audience opens registries only, unlike one for Resource Manager.
const AUDIENCE: &str = "https://containerregistry.azure.net";
const SCOPE: &str = "https://containerregistry.azure.net/.default";
/// The user name that marks a password as a refresh token.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

type Source = Box<dyn ProvideCredentialDyn<Credential = EntraCredential>>;

#[derive(Deserialize)]
struct Exchanged {
    refresh_token: String,
}

pub(super) fn owns(registry: &str) -> bool {
    ["azurecr.io", "azurecr.cn", "azurecr.us"]
        .iter()
        .any(|domain| is_under(registry, domain))
}

pub(super) async fn login(environment: &Environment, registry: &str) -> Result<Login, Failure> {
    let context = environment.context(&[]);
    let source = source(environment, &context).await?;
    let found = environment.first_of(&context, &[&*source]).await?;
    let Some(EntraCredential::BearerToken { token, .. }) = found else {
        return Err(Failure::NoCredentials);
    };

    let mut fields = vec![
        ("grant_type", "access_token"),
        ("service", registry),
        ("access_token", &token),
    ];
    let tenant = environment.variable("AZURE_TENANT_ID");
    fields.extend(tenant.map(|tenant| ("tenant", tenant)));
    let url = format!("https://{registry}/oauth2/exchange").parse();
    let exchange = Request::form(url.map_err(|_| Failure::InvalidUrl)?, &fields);
    let Exchanged { refresh_token } = environment.json(exchange, "a refresh token").await?;
    Ok(Login {
        credential: Credential::password(TOKEN_USER, &refresh_token),
        expires: expiry(&refresh_token),
    })
}

/// A client secret, else a federated token, else the managed identity.
async fn source(environment: &Environment, context: &Context) -> Result<Source, Failure> {
    if environment.variable("AZURE_CLIENT_SECRET").is_some() {
        let source = ClientSecretCredentialProvider::new().with_scope(SCOPE);
        return Ok(Box::new(
            source.with_authority_host(authority(environment)?),
        ));
    }
    // reqsign would take a file that it cannot read for one that is not configured.
    let federated = match (
        environment.variable("AZURE_FEDERATED_TOKEN"),
        environment.variable("AZURE_FEDERATED_TOKEN_FILE"),
    ) {
        (Some(token), _) => Some(token.to_owned()),
        (None, Some(path)) => Some(context.file_read_as_string(path).await?),
        (None, None) => None,
    };
    if let Some(token) = federated {
        let source = WorkloadIdentityCredentialProvider::new()
            .with_scope(SCOPE)
            .with_subject_token(token.trim());
        return Ok(Box::new(
            source.with_authority_host(authority(environment)?),
        ));
    }
    let mut source = ImdsCredentialProvider::new().with_resource(AUDIENCE);
    if let Some(server) = environment.variable("AZURE_POD_IDENTITY_AUTHORITY_HOST") {
        let server = server.trim_end_matches('/');
        source = source.with_endpoint(format!("{server}/metadata/identity/oauth2/token"));
    }
    Ok(Box::new(source))
}

/// Where an application logs in, if the variables name it in full.
fn authority(environment: &Environment) -> Result<&str, Failure> {
    environment.required("AZURE_TENANT_ID")?;
    environment.required("AZURE_CLIENT_ID")?;
    if let Some(host) = environment.variable("AZURE_AUTHORITY_HOST") {
        return Ok(host);
    }
    let cloud = environment.variable("AZURE_ENVIRONMENT");
    match cloud.map(str::to_ascii_lowercase).as_deref() {
        None | Some("azurecloud" | "azurepubliccloud") => Ok("https://login.microsoftonline.com"),
        Some("azurechinacloud") => Ok("https://login.chinacloudapi.cn"),
        Some("azureusgovernment" | "azureusgovernmentcloud") => {
            Ok("https://login.microsoftonline.us")
        }
        Some(_) => Err(Failure::UnknownAzureCloud),
    }
}

/// Only the token itself, a JWT, says when it expires.
fn expiry(token: &str) -> Option<SystemTime> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?)
        .ok()?;
    unix_time(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?)
}
