//! A client of OCI registries. It only reads, and verifies all that it reads against digests.

mod access;
mod challenge;
mod clouds;
mod digest;
mod error;
mod listing;
mod logins;
mod manifest;
mod package;
mod repository;
mod session;
#[cfg(test)]
mod tests;
mod transport;

use std::sync::Arc;

use crate::registry::access::Access;
pub use crate::registry::clouds::Clouds;
pub use crate::registry::digest::Digest;
pub use crate::registry::error::Error;
pub use crate::registry::logins::Logins;
pub use crate::registry::manifest::{Descriptor, Manifest, Platform};
pub use crate::registry::repository::Repository;
pub use crate::registry::session::Session;
use crate::registry::transport::{Proxy, TIMEOUT, Transport};
pub use crate::registry::transport::{client_tls, explain_failure};

/// What holds for every registry.
#[derive(Clone, Default)]
pub struct Settings {
    /// Sent with every request.
    pub user_agent: String,
    /// Certificates to trust besides the system's. It may be empty.
    pub extra_roots_pem: Vec<u8>,
    /// The workload's identities.
    pub clouds: Clouds,
}

/// The way to every registry. Clones share connections and the logins that clouds have given.
#[derive(Clone)]
pub struct Registries {
    transport: Arc<Transport>,
    clouds: Clouds,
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
        Session::new(Access::new(self.clone(), repository, logins))
    }
}
