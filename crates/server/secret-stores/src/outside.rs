//! A store outside this cluster, with the time limit and the fence that each needs.

use std::sync::Arc;

use crossplane_composition::store::{Entry, Place};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::credentials::Access;
use crate::error::LIMIT;
use crate::gate::Gate;
use crate::kubernetes::Cluster;
use crate::plugin::Plugin;
use crate::vault::Vault;
use crate::{Error, Found, Hold, Settings};

/// Another cluster, Vault or a plugin.
pub struct Outside {
    access: Access,
    settings: Settings,
    gate: Gate,
    client: OnceCell<Arc<Client>>,
}

enum Client {
    Cluster(Cluster),
    Plugin(Box<Plugin>),
    Vault(Vault),
}

impl Outside {
    pub(crate) fn new(access: Access, settings: Settings) -> Self {
        Self {
            access,
            gate: Gate::new(settings.calls_at_once),
            settings,
            client: OnceCell::new(),
        }
    }

    pub(crate) fn is_for(&self, access: &Access) -> bool {
        self.access == *access
    }

    pub(crate) fn has_secrets(&self) -> bool {
        matches!(self.access, Access::Cluster { .. })
    }

    /// Checks the settings, and begins to keep Vault's token alive.
    pub(crate) async fn prepare(&self) -> Result<(), Error> {
        self.client().await.map(drop)
    }

    pub(crate) fn hold(&self, place: &Place) -> Result<Hold, Error> {
        self.gate.hold(path(place)?)
    }

    pub(crate) async fn read(&self, place: &Place) -> Result<Option<Found>, Error> {
        let (client, path) = (self.client().await?, path(place)?);
        let read = async {
            match &*client {
                Client::Cluster(it) => it.read(place).await,
                Client::Plugin(it) => it.read(path).await,
                Client::Vault(it) => it.read(&path).await,
            }
        };
        self.gate.admit(limited(read)).await
    }

    pub(crate) async fn write(
        &self,
        place: &Place,
        live: Option<Found>,
        entry: Entry,
    ) -> Result<(), Error> {
        let (client, path, place) = (self.client().await?, path(place)?, place.clone());
        self.fenced(async move {
            let outcome = match &*client {
                Client::Cluster(it) => it.write(&place, live.as_ref(), &entry).await,
                Client::Plugin(it) => it.write(path, live.as_ref(), &entry).await,
                Client::Vault(it) => it.write(&path, live.as_ref(), &entry).await,
            };
            outcome.map_err(|error| error.withholding(&entry.data))
        })
        .await
    }

    pub(crate) async fn delete(&self, place: &Place, live: Found) -> Result<(), Error> {
        let (client, path, place) = (self.client().await?, path(place)?, place.clone());
        self.fenced(async move {
            match &*client {
                Client::Cluster(it) => it.delete(&place, &live).await,
                Client::Plugin(it) => it.delete(path).await,
                Client::Vault(it) => it.delete(&path).await,
            }
        })
        .await
    }

    async fn fenced(
        &self,
        write: impl Future<Output = Result<(), Error>> + Send + 'static,
    ) -> Result<(), Error> {
        let write = self.settings.term.write_outside(limited(write));
        let outcome = async { write.await.unwrap_or(Err(Error::Deposed)) };
        self.gate.admit(outcome).await
    }

    async fn client(&self) -> Result<Arc<Client>, Error> {
        let settings = &self.settings;
        let make = async {
            Ok(Arc::new(match &self.access {
                Access::Cluster { kubeconfig, source } => {
                    Client::Cluster(Cluster::new(kubeconfig, *source, &settings.metrics).await?)
                }
                Access::Plugin(config) => {
                    Client::Plugin(Box::new(Plugin::new(config, &settings.identify)?))
                }
                Access::Vault {
                    config,
                    token,
                    authorities,
                } => Client::Vault(Vault::new(config, token, authorities, &settings.term).await?),
            }))
        };
        let client = self.client.get_or_try_init(|| Box::pin(make)).await;
        client.map(Arc::clone)
    }
}

fn path(place: &Place) -> Result<String, Error> {
    let refusal = || Error::because("a name cannot be empty, or have `.` or `..` between slashes");
    place.path().ok_or_else(refusal)
}

/// The request is boxed, or every reconcile that might make one would have room for it.
fn limited<T>(
    request: impl Future<Output = Result<T, Error>>,
) -> impl Future<Output = Result<T, Error>> {
    let request = Box::pin(request);
    async move { timeout(LIMIT, request).await.unwrap_or(Err(Error::Silent)) }
}
