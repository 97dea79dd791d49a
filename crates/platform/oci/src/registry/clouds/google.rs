//! Artifact Registry and Container Registry.

use std::time::Duration;

use http::Method;
use serde::Deserialize;

use super::surroundings::{Failure, METADATA_ADDRESS, Surroundings};
use super::{Lease, is_under};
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

pub(super) async fn login(surroundings: &Surroundings<'_>) -> Result<Lease, Failure> {
    let host = surroundings
        .variable("GCE_METADATA_HOST")
        .unwrap_or(METADATA_ADDRESS);
    let call = surroundings
        .metadata(Method::GET, &format!("http://{host}"), TOKEN_PATH)?
        .with("metadata-flavor", "Google")?;
    let token: Token = surroundings.json(&call, "an access token").await?;
    Ok(Lease {
        credential: Credential::password("oauth2accesstoken", &token.access_token),
        lifetime: Duration::from_secs(token.expires_in),
    })
}
