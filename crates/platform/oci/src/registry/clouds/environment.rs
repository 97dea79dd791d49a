//! The variables, files and endpoints from which an identity is read.

use std::collections::HashMap;
use std::time::Duration;

use crossplane_net::Request;
use http::{Method, Uri};
use serde::de::DeserializeOwned;

use super::error::Failure;
use crate::registry::transport::Transport;

/// Where all three clouds have their metadata server.
pub(super) const METADATA_ADDRESS: &str = "169.254.169.254";
/// A metadata server is on the same machine, or absent.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Environment<'a> {
    pub(super) transport: &'a Transport,
    pub(super) variables: &'a HashMap<String, String>,
    pub(super) mock_url: Option<&'a str>,
}

impl Environment<'_> {
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub(super) fn required(&self, name: &'static str) -> Result<&str, Failure> {
        self.variable(name).ok_or(Failure::Unset(name))
    }

    /// The token in the file that a variable names. The kubelet replaces it, so it is read each time.
    pub(super) async fn token_file(
        &self,
        variable: &'static str,
    ) -> Result<Option<String>, Failure> {
        let Some(path) = self.variable(variable) else {
            return Ok(None);
        };
        match tokio::fs::read_to_string(path).await {
            Ok(token) => Ok(Some(token.trim().to_owned())),
            Err(error) => Err(Failure::TokenFile {
                variable,
                path: path.to_owned(),
                kind: error.kind(),
            }),
        }
    }

    /// Every URL of a cloud is made here, so that in tests none escapes the mock.
    pub(super) fn url(&self, base: &str, path: &str) -> Result<Uri, Failure> {
        let url = match path {
            "" => base.to_owned(),
            path => format!("{}{path}", base.trim_end_matches('/')),
        };
        let url = match self.mock_url {
            Some(mock) => format!("{mock}/{}", url.replacen("://", "/", 1)),
            None => url,
        };
        url.parse().map_err(|_| Failure::InvalidUrl)
    }

    pub(super) fn metadata(
        &self,
        method: Method,
        base: &str,
        path: &str,
    ) -> Result<Request, Failure> {
        Ok(Request::new(method, self.url(base, path)?).timeout(METADATA_TIMEOUT))
    }

    pub(super) async fn json<T: DeserializeOwned>(
        &self,
        request: &Request,
        what: &str,
    ) -> Result<T, Failure> {
        Ok(self.transport.send(request).await?.json(what).await?)
    }

    pub(super) async fn text(&self, request: &Request, what: &str) -> Result<String, Failure> {
        let body = self.transport.send(request).await?.document(what).await?;
        Ok(String::from_utf8_lossy(&body).trim().to_owned())
    }
}
