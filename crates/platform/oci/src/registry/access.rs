//! Finding the credential that opens a repository, and keeping the token that it earned.

use std::sync::Arc;

use crossplane_net::{Request, url};
use http::StatusCode;
use parking_lot::Mutex;

use crate::registry::answer::Answer;
use crate::registry::challenge::Challenge;
use crate::registry::clouds::IdentityError;
use crate::registry::logins::Credential;
use crate::registry::transport::Transport;
use crate::registry::{Clouds, Error, Repository};

/// Sends requests to one repository with whatever authorization they need.
pub(crate) struct Access {
    pub(crate) repository: Repository,
    pub(crate) transport: Arc<Transport>,
    clouds: Clouds,
    logins: Vec<Credential>,
    grant: Mutex<Grant>,
}

#[derive(Clone, Default)]
struct Grant {
    header: Option<String>,
    /// Whether the header has read anything. Until then, "not found" may mean "not for you".
    proven: bool,
}

enum Attempt {
    Answered(Answer),
    NotFound(Answer),
    Refused,
}

impl Access {
    pub(crate) fn new(
        transport: Arc<Transport>,
        clouds: Clouds,
        repository: Repository,
        logins: Vec<Credential>,
    ) -> Self {
        Self {
            repository,
            transport,
            clouds,
            logins,
            grant: Mutex::default(),
        }
    }

    /// Sends a request whose URL is at the registry.
    pub(crate) async fn send(&self, request: &Request) -> Result<Answer, Error> {
        let grant = self.grant.lock().clone();
        let answer = self.present(request, grant.header).await?;
        let not_found = answer.status() == StatusCode::NOT_FOUND;
        let may_be_hidden = not_found && !grant.proven && self.has_credentials();
        if !is_refusal(request, &answer) && !may_be_hidden {
            return Ok(answer);
        }
        match self.challenge(request, &answer).await? {
            Some(challenge) => {
                self.negotiate(request, &challenge, not_found.then_some(answer))
                    .await
            }
            None if not_found => Ok(answer),
            None => Err(self.refusal("access, without asking for a login,".into(), None)),
        }
    }

    fn has_credentials(&self) -> bool {
        !self.logins.is_empty() || self.clouds.serves(&self.repository.registry)
    }

    async fn challenge(
        &self,
        request: &Request,
        answer: &Answer,
    ) -> Result<Option<Challenge>, Error> {
        let of_registry = |answer: &Answer| {
            if url::same_origin(request.url(), answer.url()) {
                Challenge::of(answer, &self.repository)
            } else {
                Ok(None)
            }
        };
        if let Some(challenge) = of_registry(answer)? {
            return Ok(Some(challenge));
        }
        // Some registries challenge only at their root.
        let Ok(root) = url::follow(request.url(), "/v2/", false) else {
            return Ok(None);
        };
        of_registry(&self.transport.send(&Request::get(root)).await?)
    }

    /// Tries the logins, then the workload's identity, and no credential only if there is no login.
    async fn negotiate(
        &self,
        request: &Request,
        challenge: &Challenge,
        mut not_found: Option<Answer>,
    ) -> Result<Answer, Error> {
        let mut settles = |attempt| match attempt {
            Attempt::Answered(answer) => Some(answer),
            Attempt::NotFound(answer) => {
                not_found = Some(answer);
                None
            }
            Attempt::Refused => None,
        };
        for login in &self.logins {
            if let Some(answer) = settles(self.attempt(request, challenge, Some(login)).await?) {
                return Ok(answer);
            }
        }
        let (transport, clouds) = (&self.transport, &self.clouds);
        let identity = clouds.login(transport, &self.repository.registry).await;
        if let Some(Ok(login)) = &identity {
            let attempt = self.attempt(request, challenge, Some(login)).await?;
            if matches!(attempt, Attempt::Refused) {
                clouds.expire_soon(&self.repository.registry).await;
            }
            if let Some(answer) = settles(attempt) {
                return Ok(answer);
            }
        }
        if self.logins.is_empty()
            && let Some(answer) = settles(self.attempt(request, challenge, None).await?)
        {
            return Ok(answer);
        }
        not_found.ok_or_else(|| {
            let offered = self.offered(matches!(identity, Some(Ok(_))));
            self.refusal(offered, identity.and_then(Result::err))
        })
    }

    async fn attempt(
        &self,
        request: &Request,
        challenge: &Challenge,
        credential: Option<&Credential>,
    ) -> Result<Attempt, Error> {
        let Some(header) = challenge.respond(&self.transport, credential).await? else {
            return Ok(Attempt::Refused);
        };
        let answer = self.present(request, Some(header)).await?;
        Ok(if is_refusal(request, &answer) {
            Attempt::Refused
        } else if answer.status() == StatusCode::NOT_FOUND {
            Attempt::NotFound(answer)
        } else {
            Attempt::Answered(answer)
        })
    }

    /// Sends the request with `header`, and remembers a header that was not refused.
    async fn present(&self, request: &Request, header: Option<String>) -> Result<Answer, Error> {
        let authorized = match &header {
            Some(header) => request.clone().secret_header("authorization", header)?,
            None => request.clone(),
        };
        let answer = self.transport.send(&authorized).await?;
        let proven = answer.status().is_success();
        let mut grant = self.grant.lock();
        if proven || !(grant.proven || is_refusal(request, &answer)) {
            *grant = Grant { header, proven };
        }
        Ok(answer)
    }

    fn offered(&self, identity: bool) -> String {
        let logins = match self.logins.len() {
            0 if identity => return "the credentials of the workload identity".into(),
            0 => return "anonymous access, and no pull Secret has credentials".into(),
            1 => "the credentials of the pull Secret".to_owned(),
            count => format!("all {count} credentials of the pull Secrets"),
        };
        if identity {
            format!("{logins} and of the workload identity")
        } else {
            logins
        }
    }

    fn refusal(&self, offered: String, cloud_failure: Option<IdentityError>) -> Error {
        Error::Refused {
            registry: self.repository.registry.clone(),
            path: self.repository.path.clone(),
            offered,
            cloud_failure: cloud_failure.map(|failure| failure.to_string()),
        }
    }
}

/// A host that the registry redirected to has no say about the registry's credentials.
fn is_refusal(request: &Request, answer: &Answer) -> bool {
    matches!(
        answer.status(),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
    ) && url::same_origin(request.url(), answer.url())
}
