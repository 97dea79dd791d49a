//! Logging in to Vault, and staying so.

use std::sync::Arc;
use std::time::Duration;

use crossplane_api::secrets::{VaultAuth, VaultAuthMethod};
use crossplane_object::Unstructured;
use http::{HeaderValue, Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::transport::{Answer, Transport, header_value};
use crate::error::{Error, LIMIT};

const RENEW: &str = "auth/token/renew-self";
const LOOK_UP: &str = "auth/token/lookup-self";

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// After Vault was away or sealed.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// Also the pause for a token that cannot be renewed.
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

pub struct Session {
    transport: Transport,
    login: Login,
}

enum Login {
    Token(HeaderValue),
    Kubernetes {
        path: String,
        request: Value,
        /// Locked during a login, so that a hundred workers make one.
        token: Mutex<Option<HeaderValue>>,
    },
}

impl Session {
    pub fn new(transport: Transport, auth: &VaultAuth, token: &str) -> Result<Self, Error> {
        let login = match &auth.kubernetes {
            Some(settings) if auth.method == VaultAuthMethod::Kubernetes => {
                let mount = settings.mount_path.as_deref().filter(|it| !it.is_empty());
                Login::Kubernetes {
                    path: format!("auth/{}/login", mount.unwrap_or("kubernetes")),
                    request: json!({"role": settings.role, "jwt": token}),
                    token: Mutex::default(),
                }
            }
            _ => Login::Token(header_value("the token", token)?),
        };
        Ok(Self { transport, login })
    }

    /// Sends a request, again after a new login if the token has expired or been revoked.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Answer, Error> {
        let (transport, token) = (&self.transport, self.token(None).await?);
        let answer = transport.send(method.clone(), path, Some(&token), body);
        let answer = answer.await?;
        if answer.status != StatusCode::FORBIDDEN || matches!(self.login, Login::Token(_)) {
            return Ok(answer);
        }
        // If a policy refuses, each new login would only leave one more token behind.
        let known = transport.send(Method::GET, LOOK_UP, Some(&token), None);
        if known.await?.status != StatusCode::FORBIDDEN {
            return Ok(answer);
        }
        let token = self.token(Some(&token)).await?;
        transport.send(method, path, Some(&token), body).await
    }

    /// Renews the token whenever half of its time has passed. Never returns.
    pub async fn keep_alive(self: Arc<Self>) {
        loop {
            let renewal = timeout(LIMIT, self.renew()).await;
            let pause = renewal
                .unwrap_or(Err(Error::Silent))
                .unwrap_or_else(|error| {
                    tracing::debug!(%error, "Cannot renew a Vault token");
                    PAUSE_AFTER_FAILURE
                });
            sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    /// Returns the time until the next renewal.
    async fn renew(&self) -> Result<Duration, Error> {
        let answer = self.send(Method::POST, RENEW, Some(&json!({}))).await?;
        if matches!(answer.status.as_u16(), 400 | 403) {
            return Ok(LONGEST_PAUSE);
        }
        let seconds = answer.accepted()?["auth"]["lease_duration"].as_u64();
        Ok(seconds.map_or(LONGEST_PAUSE, |it| Duration::from_secs(it) / 2))
    }

    /// The token to use. Logs in again if the token at hand is the `dead` one.
    async fn token(&self, dead: Option<&HeaderValue>) -> Result<HeaderValue, Error> {
        let (path, request, mut held) = match &self.login {
            Login::Token(token) => return Ok(token.clone()),
            Login::Kubernetes {
                path,
                request,
                token,
            } => (path, request, token.lock().await),
        };
        held.take_if(|it| Some(&*it) == dead);
        if let Some(token) = &*held {
            return Ok(token.clone());
        }
        let answer = self.transport.send(Method::POST, path, None, Some(request));
        let granted = (answer.await?.accepted())
            .map_err(|cause| Error::Failed(format!("cannot log in: {cause}")))?;
        let token = granted.text(&["auth", "client_token"]);
        let token = token.ok_or(Error::because("cannot log in: the answer has no token"))?;
        Ok(held.insert(header_value("Vault's token", token)?).clone())
    }
}
