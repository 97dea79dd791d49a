//! Logins that a cloud gives to the workload, for that cloud's own registries.

mod aws;
mod azure;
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
    variables: HashMap<String, String>,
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
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(name, _)| {
                ["AWS_", "AZURE_", "GCE_"]
                    .iter()
                    .any(|prefix| name.starts_with(prefix))
            });
        Self::new(variables.collect(), None)
    }

    /// For tests: has these variables, and sends what is meant for `scheme://host/path` to
    /// `{mock}/scheme/host/path` instead.
    pub fn mocked(variables: HashMap<String, String>, mock: String) -> Self {
        Self::new(variables, Some(mock))
    }

    fn new(variables: HashMap<String, String>, mock_url: Option<String>) -> Self {
        Self(Some(Arc::new(Identities {
            variables,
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
        transport: &Transport,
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
        let environment = Environment {
            transport,
            variables: &identities.variables,
            mock_url: identities.mock_url.as_deref(),
        };
        let (name, login) = match cloud {
            Cloud::Aws(ecr) => ("AWS", Box::pin(ecr.login(&environment)).await),
            Cloud::Google => ("Google Cloud", Box::pin(google::login(&environment)).await),
            Cloud::Azure => (
                "Azure",
                Box::pin(azure::login(&environment, registry)).await,
            ),
        };
        let (outcome, reuse) = match login {
            Ok(login) => (
                Ok(login.credential),
                login
                    .lifetime
                    .saturating_sub(EXPIRY_MARGIN)
                    .min(LONGEST_REUSE),
            ),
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
