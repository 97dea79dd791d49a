//! The variables, files, programs and endpoints from which reqsign reads an identity.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use crossplane_net::{Request, url};
use http::Uri;
use parking_lot::Mutex;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, FileRead, HttpSend, ProvideCredentialDyn, StaticEnv,
};
use serde::de::DeserializeOwned;

use super::crypto::AwsLc;
use super::error::Failure;
use crate::registry::Error;
use crate::registry::process::Variables;
use crate::registry::transport::Transport;

/// Where all three clouds have their metadata server.
pub(super) const METADATA_ADDRESS: &str = "169.254.169.254";
/// A metadata server is on the same machine, or absent.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);

/// All that one login can reach.
#[derive(Clone)]
pub(super) struct Environment {
    transport: Arc<Transport>,
    variables: Arc<Variables>,
    mock_url: Option<String>,
    /// Why the latest request failed. reqsign drops that cause in some sources, and quotes the
    /// server's prose in others.
    request_failure: Arc<Mutex<Option<Error>>>,
}

impl Environment {
    pub(super) fn new(
        transport: Arc<Transport>,
        variables: Arc<Variables>,
        mock_url: Option<String>,
    ) -> Self {
        Self {
            transport,
            variables,
            mock_url,
            request_failure: Arc::default(),
        }
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name)
    }

    pub(super) fn required(&self, name: &'static str) -> Result<&str, Failure> {
        self.variable(name).ok_or(Failure::Unset(name))
    }

    /// The way for reqsign to reach all this. `defaults` stand in for variables that are not set.
    pub(super) fn context(&self, defaults: &[(&str, &str)]) -> Context {
        let mut envs = self.variables.to_map();
        for &(name, value) in defaults {
            envs.entry(name.into()).or_insert_with(|| value.into());
        }
        let home_dir = self.variable("HOME").map(PathBuf::from);
        Context::new()
            .with_env(StaticEnv { home_dir, envs })
            .with_crypto(AwsLc)
            .with_file_read(self.clone())
            .with_command_execute(self.clone())
            .with_http_send(self.clone())
    }

    /// The credential of the first source that is configured.
    ///
    /// A source that fails ends the search. reqsign's own chains would go on, and so pull as the
    /// node when the pod's own identity is misconfigured.
    pub(super) async fn first_of<C: Send + Sync + Unpin + 'static>(
        &self,
        context: &Context,
        sources: &[&dyn ProvideCredentialDyn<Credential = C>],
    ) -> Result<Option<C>, Failure> {
        for source in sources {
            let outcome = source.provide_credential_dyn(context).await;
            match (outcome, self.request_failure.lock().take()) {
                (Ok(Some(credential)), _) => return Ok(Some(credential)),
                (_, Some(failure)) => return Err(failure.into()),
                (Err(error), None) => return Err(error.into()),
                (Ok(None), None) => {}
            }
        }
        Ok(None)
    }

    pub(super) async fn json<T: DeserializeOwned>(
        &self,
        request: Request,
        what: &str,
    ) -> Result<T, Failure> {
        let request = self.route(request)?;
        Ok(self.transport.send(&request).await?.json(what).await?)
    }

    /// Every request to a cloud passes here, so that in tests none escapes the mock.
    fn route(&self, mut request: Request) -> Result<Request, Error> {
        // Only metadata servers and agents on the node speak plain HTTP.
        if !url::is_https(request.url()) {
            request = request.timeout(METADATA_TIMEOUT);
        }
        let Some(mock) = &self.mock_url else {
            return Ok(request);
        };
        let url = request.url().to_string().replacen("://", "/", 1);
        let url: Result<Uri, _> = format!("{mock}/{url}").parse();
        Ok(request.at(url.map_err(|_| Error::name("mock", mock))?))
    }

    async fn fetch(&self, request: Request) -> Result<Vec<u8>, Error> {
        let answer = self.transport.send(&self.route(request)?).await?;
        answer.document("credentials").await
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Environment")
    }
}

impl HttpSend for Environment {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> reqsign_core::Result<http::Response<Bytes>> {
        let outcome = self.fetch(request.into()).await;
        *self.request_failure.lock() = outcome.as_ref().err().cloned();
        let response = http::Response::builder();
        match outcome {
            // An instance's role is read as text, and put into a URL.
            Ok(body) => Ok(response.body(Bytes::copy_from_slice(body.trim_ascii_end()))?),
            // The status decides whether IMDSv1 is tried.
            Err(Error::Status { status, .. }) => Ok(response.status(status).body(Bytes::new())?),
            Err(error) => Err(reqsign_core::Error::unexpected(error.to_string())),
        }
    }
}

impl FileRead for Environment {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        tokio::fs::read(path).await.map_err(|error| {
            let message = format!("cannot read {path}: {}", error.kind());
            reqsign_core::Error::config_invalid(message).with_source(error)
        })
    }
}

impl CommandExecute for Environment {
    async fn command_execute(
        &self,
        program: &str,
        args: &[&str],
    ) -> reqsign_core::Result<CommandOutput> {
        let output = self.variables.run(program, args, "").await;
        let output = output.map_err(|error| {
            reqsign_core::Error::unexpected(format!("cannot run {program}: {}", error.kind()))
        })?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}
