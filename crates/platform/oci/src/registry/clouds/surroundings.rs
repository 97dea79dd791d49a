//! The variables, files and endpoints from which an identity is read.

use std::collections::HashMap;
use std::time::Duration;

use http::{Method, Uri};
use serde::de::DeserializeOwned;

use crate::registry::Error;
use crate::registry::transport::{Call, Transport};

/// Where all three clouds have their metadata server.
pub(super) const METADATA_ADDRESS: &str = "169.254.169.254";
/// It is on the same machine, or absent.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);

/// Why a cloud gave no login.
pub(super) struct Failure(pub(super) String);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

pub(super) struct Surroundings<'a> {
    pub(super) transport: &'a Transport,
    pub(super) variables: &'a HashMap<String, String>,
    pub(super) detour: Option<&'a str>,
}

impl Surroundings<'_> {
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub(super) fn required(&self, name: &str) -> Result<&str, Failure> {
        self.variable(name)
            .ok_or_else(|| Failure(format!("{name} is not set")))
    }

    /// The token in the file that a variable names. The kubelet replaces it, so it is read each time.
    pub(super) async fn token_file(&self, variable: &str) -> Result<Option<String>, Failure> {
        let Some(path) = self.variable(variable) else {
            return Ok(None);
        };
        match tokio::fs::read_to_string(path).await {
            Ok(token) => Ok(Some(token.trim().to_owned())),
            Err(error) => Err(Failure(format!(
                "cannot read {variable} {path}: {}",
                error.kind()
            ))),
        }
    }

    /// Every URL of a cloud is made here, so that none escapes the detour.
    pub(super) fn url(&self, base: &str, path: &str) -> Result<Uri, Failure> {
        let url = match path {
            "" => base.to_owned(),
            path => format!("{}{path}", base.trim_end_matches('/')),
        };
        let url = match self.detour {
            Some(mock) => format!("{mock}/{}", url.replacen("://", "/", 1)),
            None => url,
        };
        url.parse()
            .map_err(|_| Failure("a variable holds an invalid URL".into()))
    }

    pub(super) fn metadata(&self, method: Method, base: &str, path: &str) -> Result<Call, Failure> {
        let mut call = Call::new(method, self.url(base, path)?);
        call.timeout = Some(METADATA_TIMEOUT);
        Ok(call)
    }

    pub(super) async fn json<T: DeserializeOwned>(
        &self,
        call: &Call,
        what: &str,
    ) -> Result<T, Failure> {
        Ok(self.transport.send(call).await?.json(what).await?)
    }

    pub(super) async fn text(&self, call: &Call, what: &str) -> Result<String, Failure> {
        let body = self.transport.send(call).await?.document(what).await?;
        Ok(String::from_utf8_lossy(&body).trim().to_owned())
    }
}
