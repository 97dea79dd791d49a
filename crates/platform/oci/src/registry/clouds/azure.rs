//! Azure Container Registry.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use crossplane_net::{Request, url};
use http::Method;
use serde::Deserialize;
use serde_json::Value;

use super::domain::is_under;
use super::environment::{Environment, METADATA_ADDRESS};
use super::error::Failure;
use super::login::{Login, time_until};
use crate::registry::logins::Credential;

/// A token for this audience opens registries only, unlike one for Resource Manager.
const AUDIENCE: &str = "https://containerregistry.azure.net";
const AUTHORITY: &str = "https://login.microsoftonline.com";
/// The user name that marks a password as a refresh token.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";
/// For a refresh token that does not say when it expires.
const ASSUMED_LIFETIME: Duration = Duration::from_mins(15);

#[derive(Deserialize)]
struct EntraToken {
    access_token: String,
}

#[derive(Deserialize)]
struct Exchanged {
    refresh_token: String,
}

pub(super) fn owns(registry: &str) -> bool {
    ["azurecr.io", "azurecr.cn", "azurecr.us"]
        .iter()
        .any(|domain| is_under(registry, domain))
}

pub(super) async fn login(environment: &Environment<'_>, registry: &str) -> Result<Login, Failure> {
    let request = match environment.token_file("AZURE_FEDERATED_TOKEN_FILE").await? {
        Some(assertion) => federated(environment, &assertion)?,
        None => managed(environment)?,
    };
    let token: EntraToken = environment.json(&request, "an access token").await?;

    let mut fields = vec![
        ("grant_type", "access_token"),
        ("service", registry),
        ("access_token", &token.access_token),
    ];
    fields.extend(
        environment
            .variable("AZURE_TENANT_ID")
            .map(|tenant| ("tenant", tenant)),
    );
    let exchange = Request::form(
        environment.url(&format!("https://{registry}"), "/oauth2/exchange")?,
        &fields,
    );
    let exchanged: Exchanged = environment.json(&exchange, "a refresh token").await?;
    Ok(Login {
        credential: Credential::password(TOKEN_USER, &exchanged.refresh_token),
        lifetime: lifetime(&exchanged.refresh_token).unwrap_or(ASSUMED_LIFETIME),
    })
}

/// Only the token itself, a JWT, says when it expires.
fn lifetime(token: &str) -> Option<Duration> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?)
        .ok()?;
    time_until(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?)
}

fn federated(environment: &Environment<'_>, assertion: &str) -> Result<Request, Failure> {
    let authority = environment
        .variable("AZURE_AUTHORITY_HOST")
        .unwrap_or(AUTHORITY);
    let tenant = environment.required("AZURE_TENANT_ID")?;
    Ok(Request::form(
        environment.url(authority, &format!("/{tenant}/oauth2/v2.0/token"))?,
        &[
            ("grant_type", "client_credentials"),
            ("client_id", environment.required("AZURE_CLIENT_ID")?),
            ("scope", &format!("{AUDIENCE}/.default")),
            (
                "client_assertion_type",
                "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            ),
            ("client_assertion", assertion),
        ],
    ))
}

fn managed(environment: &Environment<'_>) -> Result<Request, Failure> {
    let mut query = vec![("api-version", "2018-02-01"), ("resource", AUDIENCE)];
    query.extend(
        environment
            .variable("AZURE_CLIENT_ID")
            .map(|id| ("client_id", id)),
    );
    let default = format!("http://{METADATA_ADDRESS}");
    let server = environment
        .variable("AZURE_POD_IDENTITY_AUTHORITY_HOST")
        .unwrap_or(&default);
    let path = format!("/metadata/identity/oauth2/token?{}", url::encode(&query));
    Ok(environment
        .metadata(Method::GET, server, &path)?
        .secret_header("metadata", "true")?)
}
