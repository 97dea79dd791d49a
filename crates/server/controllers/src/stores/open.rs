//! From a StoreConfig to its store.

use std::sync::Arc;
use std::time::Duration;

use crossplane_api::secrets::StoreConfig;
use crossplane_composition::secret;
use crossplane_functions::Identify;
use crossplane_leader::Term;
use crossplane_reconcile::{CoreCaches, to_json};
use crossplane_runtime::{Cache, Caches, Key, Kind, Metrics, Object, ReconcileContext, View};
use crossplane_secret_stores::{Error, Secrets, Settings, Store, Stores, secrets_of};

/// One store gets no more than this part of a controller's workers.
const WORKERS_PER_CALL: usize = 8;

/// A replica's readiness to publish to external secret stores. Cheap to clone.
#[derive(Clone)]
pub struct SecretStores {
    configs: Cache,
    identify: Identify,
}

/// One term's stores.
pub struct OpenStores {
    pub(super) configs: Cache,
    pub(super) stores: Stores,
    /// How often an entry outside the cluster is read again.
    poll_interval: Duration,
}

/// A store, and its StoreConfig.
pub(super) struct OpenStore<'a> {
    pub store: Store<'a>,
    pub config: Arc<StoreConfig>,
}

impl SecretStores {
    /// Starts to watch StoreConfigs. Plugins are shown what `identify` gives.
    pub fn watch(caches: &Caches, identify: Identify) -> Self {
        Self {
            configs: caches.watch(&Kind::cluster::<StoreConfig>(), View::Whole),
            identify,
        }
    }

    pub(crate) fn during(
        &self,
        term: &Term,
        settings: &crate::settings::Settings,
        metrics: &Metrics,
    ) -> Arc<OpenStores> {
        Arc::new(OpenStores {
            configs: self.configs.clone(),
            poll_interval: settings.poll_interval,
            stores: Stores::new(Settings {
                term: term.clone(),
                identify: self.identify.clone(),
                metrics: metrics.clone(),
                calls_at_once: settings.workers.div_ceil(WORKERS_PER_CALL),
            }),
        })
    }
}

impl OpenStores {
    /// Follows a StoreConfig and its credentials. `None` if it does not exist.
    pub(super) async fn open<'a>(
        &self,
        ctx: &'a ReconcileContext,
        caches: &'a CoreCaches,
        name: &str,
    ) -> Result<Option<OpenStore<'a>>, Error> {
        let (key, secrets) = (Key::cluster(name), &caches.secrets);
        if !self.configs.kind().can_have(&key) {
            return Ok(None);
        }
        let Some(config) = ctx.get_confirming_absence(&self.configs, &key).await? else {
            return Ok(None);
        };
        let config: Arc<StoreConfig> = config.shared(Object::decode)?;
        let mut credentials = Secrets::new();
        for at in secrets_of(&config.spec) {
            if let Some(found) = to_json(ctx.read(secrets, &at).await)? {
                credentials.insert(at, secret::details(&found));
            }
        }
        let store = match self.stores.open(name, &config.spec, &credentials).await? {
            Some(outside) => {
                ctx.poll(self.poll_interval);
                Store::Outside(outside)
            }
            None => Store::Local(ctx, secrets),
        };
        Ok(Some(OpenStore { store, config }))
    }
}
