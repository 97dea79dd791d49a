//! Logins that a cloud gives to the workload, for that cloud's own registries.
//!
//! reqsign finds the workload's identity. The files here say which of its sources are asked, and
//! exchange what it finds for a registry's login.

mod aws;
mod azure;
mod crypto;
mod domain;
mod environment;
mod error;
mod google;
mod login;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use self::environment::Environment;
pub(crate) use self::error::IdentityError;
use crate::registry::logins::Credential;
use crate::registry::process::Variables;
use crate::registry::transport::Transport;

/// A login must outlast the pull that it is fetched for.
const EXPIRY_MARGIN: Duration = Duration::from_mins(5);
const LONGEST_REUSE: Duration = Duration::from_hours(12);
/// Outside a cloud, each pull of a public image would otherwise wait for the metadata server.
const FAILURE_REUSE: Duration = Duration::from_secs(30);

/// The workload's identities on AWS, Google Cloud and Azure. The default has none, and contacts nothing.
#[derive(Clone, Default)]
pub struct Clouds(Option<Arc<Identities>>);

struct Identities {
    variables: Arc<Variables>,
    mock_url: Option<String>,
    /// By registry. Each has a lock of its own, so that pulls side by side ask the cloud once.
    logins: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<CachedLogin>>>>>,
}

struct CachedLogin {
    outcome: Result<Credential, IdentityError>,
    until: Instant,
}

enum Cloud<'a> {
    Aws(aws::Ecr<'a>),
    Google,
    Azure,
}

impl<'a> Cloud<'a> {
    fn of(registry: &'a str) -> Option<Self> {
        aws::Ecr::at(registry)
            .map(Self::Aws)
            .or_else(|| google::owns(registry).then_some(Self::Google))
            .or_else(|| azure::owns(registry).then_some(Self::Azure))
    }
}

impl Clouds {
    /// The identities that the process's variables and the metadata servers give.
    ///
    /// Nothing is contacted until one of a cloud's registries asks for a login.
    pub fn from_environment() -> Self {
        Self::new(Variables::of_process(), None)
    }

    /// Has these variables, and sends what is meant for `scheme://host/path` to
    /// `{mock}/scheme/host/path` instead.
    #[cfg(test)]
    pub(crate) fn mocked(variables: Variables, mock: String) -> Self {
        Self::new(variables, Some(mock))
    }

    fn new(variables: Variables, mock_url: Option<String>) -> Self {
        Self(Some(Arc::new(Identities {
            variables: Arc::new(variables),
            mock_url,
            logins: Mutex::default(),
        })))
    }

    pub(crate) fn serves(&self, registry: &str) -> bool {
        self.0.is_some() && Cloud::of(registry).is_some()
    }

    /// The login for a cloud's registry, or why there is none. Other registries get neither.
    pub(crate) async fn login(
        &self,
        transport: &Arc<Transport>,
        registry: &str,
    ) -> Option<Result<Credential, IdentityError>> {
        let identities = self.0.as_ref()?;
        let cloud = Cloud::of(registry)?;
        let slot = Arc::clone(
            identities
                .logins
                .lock()
                .entry(registry.to_owned())
                .or_default(),
        );
        let mut slot = slot.lock().await;
        if let Some(known) = slot.as_ref().filter(|known| Instant::now() < known.until) {
            return Some(known.outcome.clone());
        }
        let environment = Environment::new(
            Arc::clone(transport),
            Arc::clone(&identities.variables),
            identities.mock_url.clone(),
        );
        let (name, login) = match cloud {
            Cloud::Aws(ecr) => ("AWS", Box::pin(ecr.login(&environment)).await),
            Cloud::Google => ("Google Cloud", Box::pin(google::login(&environment)).await),
            Cloud::Azure => (
                "Azure",
                Box::pin(azure::login(&environment, registry)).await,
            ),
        };
        let (outcome, reuse) = match login {
            Ok(login) => {
                let reuse = login.lifetime().saturating_sub(EXPIRY_MARGIN);
                (Ok(login.credential), reuse.min(LONGEST_REUSE))
            }
            Err(cause) => (Err(IdentityError { cloud: name, cause }), FAILURE_REUSE),
        };
        *slot = Some(CachedLogin {
            outcome: outcome.clone(),
            until: Instant::now() + reuse,
        });
        Some(outcome)
    }

    /// Lets a login that a registry has refused be fetched anew soon.
    pub(crate) async fn expire_soon(&self, registry: &str) {
        let slot = self
            .0
            .as_ref()
            .and_then(|it| it.logins.lock().get(registry).cloned());
        if let Some(slot) = slot
            && let Some(known) = slot.lock().await.as_mut()
        {
            known.until = known.until.min(Instant::now() + FAILURE_REUSE);
        }
    }
}
