//! The stores that are open.

use std::collections::HashMap;
use std::sync::Arc;

use crossplane_api::secrets::StoreConfigSpec;
use parking_lot::Mutex;

use crate::credentials::Access;
use crate::{Error, Outside, Secrets, Settings};

/// One term's connections and logins, by the name of their StoreConfig.
pub struct Stores {
    settings: Settings,
    open: Mutex<HashMap<String, Arc<Outside>>>,
}

impl Stores {
    /// No store is connected to before it is opened.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            open: Mutex::default(),
        }
    }

    /// The store that `spec` describes, or `None` if that is this cluster. `secrets` has the data of
    /// the Secrets that `spec` [names](crate::secrets_of).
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

    /// Closes a store's connections, and stops renewing its token.
    pub fn close(&self, name: &str) {
        self.open.lock().remove(name);
    }
}
