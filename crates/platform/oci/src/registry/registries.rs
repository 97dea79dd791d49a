//! The entry point: what all repositories share.

use std::sync::Arc;

use crossplane_net::Proxy;

use crate::registry::access::Access;
use crate::registry::transport::{TIMEOUT, Transport};
use crate::registry::{Clouds, Error, Logins, Repository, Session};

/// The settings that all registries share.
#[derive(Clone, Default)]
pub struct Settings {
    /// Sent with every request.
    pub user_agent: String,
    /// Certificates to trust besides the system's, if any.
    pub extra_roots_pem: Vec<u8>,
    /// The workload's identities.
    pub clouds: Clouds,
}

/// The way to every registry. Clones share connections and the logins that clouds have given.
#[derive(Clone)]
pub struct Registries {
    pub(super) transport: Arc<Transport>,
    pub(super) clouds: Clouds,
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
        Ok(Self {
            transport: Arc::new(transport),
            clouds: settings.clouds,
        })
    }

    /// Prepares to read `repository`. Nothing is sent yet.
    #[expect(
        clippy::needless_pass_by_value,
        reason = "other registries' passwords are dropped here"
    )]
    pub fn open(&self, repository: Repository, logins: Logins) -> Session {
        let logins = logins.matching(&repository);
        let (transport, clouds) = (Arc::clone(&self.transport), self.clouds.clone());
        Session::new(Access::new(transport, clouds, repository, logins))
    }
}
