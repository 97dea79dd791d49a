//! Clients of the stores that connection details are published to: Kubernetes, Vault and plugins.
//!
//! A [`Store`] reads, writes and deletes whole entries. What an entry should hold, and whether it may
//! be touched, is decided in `crossplane_composition::store`.

mod credentials;
mod error;
mod gate;
mod kubernetes;
mod outside;
mod plugin;
mod store;
#[cfg(test)]
mod tests;
mod vault;

use std::collections::HashMap;
use std::sync::Arc;

use crossplane_api::secrets::StoreConfigSpec;
use crossplane_functions::Identify;
use crossplane_leader::Term;
use crossplane_runtime::Metrics;
use parking_lot::Mutex;

use crate::credentials::Access;
pub use crate::credentials::{Secrets, secrets_of};
pub use crate::error::Error;
pub use crate::gate::Hold;
pub use crate::outside::Outside;
pub use crate::store::{Found, Store};

/// What holds for every store.
#[derive(Clone)]
pub struct Settings {
    /// The term during which stores may be written to.
    pub term: Term,
    /// What is shown to plugins.
    pub identify: Identify,
    /// Counts the requests to other clusters.
    pub metrics: Metrics,
    /// How many requests one store may have at a time.
    pub calls_at_once: usize,
}

/// One term's connections and logins, by the name of their StoreConfig.
pub struct Stores {
    settings: Settings,
    open: Mutex<HashMap<String, Arc<Outside>>>,
}

impl Stores {
    /// Nothing is connected to until it is opened.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            open: Mutex::default(),
        }
    }

    /// The store that `spec` describes, or `None` if that is this cluster. `secrets` has the data of
    /// those that it [names](secrets_of).
    ///
    /// Connections and logins are kept until the spec or its credentials change.
    pub async fn open(
        &self,
        name: &str,
        spec: &StoreConfigSpec,
        secrets: &Secrets,
    ) -> Result<Option<Arc<Outside>>, Error> {
        let Some(access) = Access::resolve(spec, secrets).await? else {
            self.close(name);
            return Ok(None);
        };
        let store = {
            let mut open = self.open.lock();
            match open.get(name) {
                Some(store) if store.is_for(&access) => Arc::clone(store),
                _ => {
                    let store = Arc::new(Outside::new(access, self.settings.clone()));
                    open.insert(name.to_owned(), Arc::clone(&store));
                    store
                }
            }
        };
        store.prepare().await?;
        Ok(Some(store))
    }

    /// Lets go of a store's connections, and stops renewing its token.
    pub fn close(&self, name: &str) {
        self.open.lock().remove(name);
    }
}
