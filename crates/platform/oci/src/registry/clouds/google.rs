//! Artifact Registry and Container Registry, with Application Default Credentials.

use reqsign_core::time::Timestamp;
use reqsign_google::{
    EnvCredentialProvider, ServiceAccountTokenCredentialProvider, VmMetadataCredentialProvider,
    WellKnownCredentialProvider,
};

use super::domain::is_under;
use super::environment::{Environment, METADATA_ADDRESS};
use super::error::Failure;
use super::login::Login;
use crate::registry::logins::Credential;

pub(super) fn owns(registry: &str) -> bool {
    registry == "gcr.io" || is_under(registry, "gcr.io") || is_under(registry, "pkg.dev")
}

pub(super) async fn login(environment: &Environment) -> Result<Login, Failure> {
    let context = environment.context(&[("GCE_METADATA_HOST", METADATA_ADDRESS)]);
    let (named, of_gcloud) = (
        EnvCredentialProvider::new(),
        WellKnownCredentialProvider::new(),
    );
    let metadata = VmMetadataCredentialProvider::new();
    let mut found = environment
        .first_of(&context, &[&named, &of_gcloud, &metadata])
        .await?;

    // A service account's key is the one source that has yet to be exchanged for a token.
    if let Some(account) = found.as_ref().and_then(|it| it.service_account()) {
        let mut exchange = ServiceAccountTokenCredentialProvider::new(account.clone());
        if let Some(url) = account.token_uri() {
            exchange = exchange.with_token_uri(url)?;
        }
        found = environment.first_of(&context, &[&exchange]).await?;
    }
    let token = found.as_ref().and_then(|it| it.token());
    let token = token.ok_or(Failure::NoCredentials)?;
    Ok(Login {
        credential: Credential::password("oauth2accesstoken", token.access_token()),
        expires: token.expires_at().map(Timestamp::as_system_time),
    })
}
