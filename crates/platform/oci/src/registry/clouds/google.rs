//! Artifact Registry and Container Registry.

use std::time::Duration;

use http::Method;
use serde::Deserialize;

use super::domain::is_under;
use super::environment::{Environment, METADATA_ADDRESS};
use super::error::Failure;
use super::login::Login;
use crate::registry::logins::Credential;

const TOKEN_PATH: &str = "/computeMetadata/v1/instance/service-accounts/default/token";

#[derive(Deserialize)]
struct Token {
    access_token: String,
    expires_in: u64,
}

pub(super) fn owns(registry: &str) -> bool {
    registry == "gcr.io" || is_under(registry, "gcr.io") || is_under(registry, "pkg.dev")
}

pub(super) async fn login(environment: &Environment<'_>) -> Result<Login, Failure> {
    let host = environment
        .variable("GCE_METADATA_HOST")
        .unwrap_or(METADATA_ADDRESS);
    let request = environment
        .metadata(Method::GET, &format!("http://{host}"), TOKEN_PATH)?
        .secret_header("metadata-flavor", "Google")?;
    let token: Token = environment.json(&request, "an access token").await?;
    Ok(Login {
        credential: Credential::password("oauth2accesstoken", &token.access_token),
        lifetime: Duration::from_secs(token.expires_in),
    })
}
