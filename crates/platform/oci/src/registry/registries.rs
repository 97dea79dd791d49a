//! The entry point: what all repositories share.

use std::sync::Arc;

use crossplane_net::Proxy;

use crate::registry::access::{Access, Shared};
use crate::registry::transport::{TIMEOUT, Transport};
use crate::registry::{
    Clouds, DockerConfig, Error, HostPattern, Logins, Repository, Session, plain_http,
};

/// The settings that all registries share.
#[derive(Clone, Default)]
pub struct Settings {
    /// Sent with every request.
    pub user_agent: String,
    /// Certificates to trust besides the system's, if any.
    pub extra_roots_pem: Vec<u8>,
    /// The workload's identities.
    pub clouds: Clouds,
    /// The process's own logins.
    pub docker_config: DockerConfig,
    /// The registries that may be reached by plain HTTP, besides those that are near.
    pub plain_http: Vec<HostPattern>,
}

/// The way to every registry. Clones share connections, the logins of clouds and the pauses that registries ask for.
#[derive(Clone)]
pub struct Registries {
    pub(super) shared: Shared,
    plain_http: Arc<[HostPattern]>,
}

impl Registries {
    /// Checks the settings and reads the proxy variables. The system's roots are read on first use.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let proxy = Proxy::from_environment();
        let transport = Transport::new(
            &settings.user_agent,
            &settings.extra_roots_pem,
            proxy,
            TIMEOUT,
        )?;
        Ok(Self::over(transport, settings))
    }

    pub(super) fn over(transport: Transport, settings: Settings) -> Self {
        Self {
            shared: Shared {
                transport: Arc::new(transport),
                clouds: settings.clouds,
                docker_config: settings.docker_config,
                throttles: Arc::default(),
            },
            plain_http: settings.plain_http.into(),
        }
    }

    /// Prepares to read `repository`. Nothing is sent yet.
    #[expect(
        clippy::needless_pass_by_value,
        reason = "other registries' passwords are dropped here"
    )]
    pub fn open(&self, repository: Repository, logins: Logins) -> Session {
        let logins = logins.matching(&repository);
        let allows_plain_http = plain_http::is_allowed(&repository.registry, &self.plain_http);
        let access = Access::new(self.shared.clone(), repository, logins);
        Session::new(access, allows_plain_http)
    }
}
