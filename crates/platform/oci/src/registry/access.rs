//! Finding the credential that opens a repository, and keeping the token that it earned.

use std::sync::Arc;

use crossplane_net::{Request, url};
use http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::registry::answer::Answer;
use crate::registry::challenge::Challenge;
use crate::registry::clouds::IdentityError;
use crate::registry::docker::DockerError;
use crate::registry::logins::Credential;
use crate::registry::throttles::{Caller, Throttles};
use crate::registry::transport::Transport;
use crate::registry::{Clouds, DockerConfig, Error, Repository};

/// What the access to every repository has in common.
#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) transport: Arc<Transport>,
    pub(crate) clouds: Clouds,
    pub(crate) docker_config: DockerConfig,
    pub(crate) throttles: Arc<Throttles>,
}

/// Sends requests to one repository with whatever authorization they need.
pub(crate) struct Access {
    pub(crate) repository: Repository,
    pub(crate) shared: Shared,
    /// Has the logins of the pull Secrets.
    caller: Caller,
    /// Read only if the registry wants a login, since that may run a program.
    docker_logins: OnceCell<Result<Vec<Credential>, DockerError>>,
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
    pub(crate) fn new(shared: Shared, repository: Repository, logins: Vec<Credential>) -> Self {
        let registry = repository.registry.clone();
        Self {
            repository,
            shared,
            caller: Caller { registry, logins },
            docker_logins: OnceCell::new(),
            grant: Mutex::default(),
        }
    }

    /// Sends a request whose URL is at the registry, unless that has asked this caller for a pause.
    pub(crate) async fn send(&self, request: &Request) -> Result<Answer, Error> {
        let throttles = &self.shared.throttles;
        throttles.check(&self.caller)?;
        let outcome = self.send_authorized(request).await;
        outcome.inspect_err(|error| throttles.record(&self.caller, error))
    }

    async fn send_authorized(&self, request: &Request) -> Result<Answer, Error> {
        let grant = self.grant.lock().clone();
        let is_anonymous = grant.header.is_none();
        let answer = match self.present(request, grant.header).await {
            // A registry that serves anyone does not ask for a login, but may have a higher limit for one.
            Err(
                throttled @ Error::Throttled {
                    status: StatusCode::TOO_MANY_REQUESTS,
                    ..
                },
            ) if is_anonymous && self.has_credentials().await => {
                let challenge = self.root_challenge(request).await?.ok_or(throttled)?;
                return self.negotiate(request, &challenge, None).await;
            }
            outcome => outcome?,
        };
        let not_found = answer.status() == StatusCode::NOT_FOUND;
        let may_be_hidden = not_found && !grant.proven && self.has_credentials().await;
        if !is_refusal(request, &answer) && !may_be_hidden {
            return Ok(answer);
        }
        let challenge = match self.challenge_in(request, &answer)? {
            Some(challenge) => Some(challenge),
            None => self.root_challenge(request).await?,
        };
        match challenge {
            Some(challenge) => {
                self.negotiate(request, &challenge, not_found.then_some(answer))
                    .await
            }
            None if not_found => Ok(answer),
            None => Err(self.refusal("access, without asking for a login,".into(), None)),
        }
    }

    async fn has_credentials(&self) -> bool {
        !self.caller.logins.is_empty()
            || self.shared.clouds.serves(&self.repository.registry)
            || !self.docker_logins().await.is_empty()
    }

    async fn docker_logins(&self) -> &[Credential] {
        let read = || self.shared.docker_config.logins(&self.repository);
        let logins = self.docker_logins.get_or_init(read).await;
        logins.as_deref().unwrap_or_default()
    }

    fn challenge_in(&self, request: &Request, answer: &Answer) -> Result<Option<Challenge>, Error> {
        if url::same_origin(request.url(), answer.url()) {
            Challenge::of(answer, &self.repository)
        } else {
            Ok(None)
        }
    }

    /// Some registries challenge only at their root.
    async fn root_challenge(&self, request: &Request) -> Result<Option<Challenge>, Error> {
        let Ok(root) = url::follow(request.url(), "/v2/", false) else {
            return Ok(None);
        };
        let answer = self.shared.transport.send(&Request::get(root)).await?;
        self.challenge_in(request, &answer)
    }

    /// Tries the pull Secrets, the Docker configuration and the workload's identity, and then no
    /// credential, unless a pull Secret had one.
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
        for login in &self.caller.logins {
            if let Some(answer) = settles(self.attempt(request, challenge, Some(login)).await?) {
                return Ok(answer);
            }
        }
        let docker_logins = self.docker_logins().await;
        for login in docker_logins {
            if let Some(answer) = settles(self.attempt(request, challenge, Some(login)).await?) {
                return Ok(answer);
            }
        }
        let (transport, clouds) = (&self.shared.transport, &self.shared.clouds);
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
        if self.caller.logins.is_empty()
            && let Some(answer) = settles(self.attempt(request, challenge, None).await?)
        {
            return Ok(answer);
        }
        not_found.ok_or_else(|| {
            let offered = offered(
                self.caller.logins.len(),
                !docker_logins.is_empty(),
                matches!(identity, Some(Ok(_))),
            );
            self.refusal(offered, identity.and_then(Result::err))
        })
    }

    async fn attempt(
        &self,
        request: &Request,
        challenge: &Challenge,
        credential: Option<&Credential>,
    ) -> Result<Attempt, Error> {
        let Some(header) = challenge
            .respond(&self.shared.transport, credential)
            .await?
        else {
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
        let answer = self.shared.transport.send(&authorized).await?;
        let proven = answer.status().is_success();
        let mut grant = self.grant.lock();
        if proven || !(grant.proven || is_refusal(request, &answer)) {
            *grant = Grant { header, proven };
        }
        Ok(answer)
    }

    fn refusal(&self, offered: String, cloud_failure: Option<IdentityError>) -> Error {
        let docker_failure = self.docker_logins.get().and_then(|it| it.as_ref().err());
        let failures = [
            docker_failure.map(ToString::to_string),
            cloud_failure.map(|failure| failure.to_string()),
        ];
        Error::Refused {
            registry: self.repository.registry.clone(),
            path: self.repository.path.clone(),
            offered,
            source_failures: failures
                .into_iter()
                .flatten()
                .reduce(|a, b| format!("{a}; {b}")),
        }
    }
}

/// Names the credentials that were tried.
fn offered(of_secrets: usize, of_docker: bool, of_cloud: bool) -> String {
    let sources = [
        (of_secrets == 1, "the pull Secret"),
        (of_secrets > 1, "the pull Secrets"),
        (of_docker, "the Docker configuration"),
        (of_cloud, "the workload identity"),
    ];
    let used = sources.iter().filter(|(is_used, _)| *is_used);
    let names: Vec<_> = used.map(|(_, name)| *name).collect();
    match (of_secrets, names.join(" and of ")) {
        (_, names) if names.is_empty() => {
            "anonymous access, and no pull Secret has credentials".into()
        }
        (0 | 1, names) => format!("the credentials of {names}"),
        (count, names) => format!("all {count} credentials of {names}"),
    }
}

/// A host that the registry redirected to has no say about the registry's credentials.
fn is_refusal(request: &Request, answer: &Answer) -> bool {
    matches!(
        answer.status(),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
    ) && url::same_origin(request.url(), answer.url())
}
