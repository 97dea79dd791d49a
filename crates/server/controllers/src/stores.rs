//! External secret stores: from a StoreConfig to its store.

mod publisher;

use std::sync::Arc;

use crossplane_api::secrets::StoreConfig;
use crossplane_composition::secret;
use crossplane_functions::Identify;
use crossplane_leader::Term;
use crossplane_reconcile::{controller, to_json};
use crossplane_runtime::{
    Cache, Caches, Failure, Key, Kind, Metrics, Next, Object, ReconcileContext, Reconciler,
    Running, Subject, View,
};
use crossplane_secret_stores::{Error, Secrets, Settings, Store, Stores, secrets_of};

pub use self::publisher::Publisher;
use crate::context::Context;

const OPEN: &str = "OpenSecretStore";

/// One store gets no more than this part of a controller's workers.
const WORKERS_PER_CALL: usize = 8;

/// A replica's readiness to publish to external secret stores. Cheap to clone.
#[derive(Clone)]
pub struct SecretStores {
    configs: Cache,
    identify: Identify,
}

/// One term's stores.
pub struct Sites {
    configs: Cache,
    stores: Stores,
}

/// A store, and its StoreConfig.
struct Site<'a> {
    store: Store<'a>,
    config: Arc<StoreConfig>,
}

impl SecretStores {
    /// Starts to watch StoreConfigs. Plugins are shown what `identify` gives.
    pub fn watch(caches: &Caches, identify: Identify) -> Self {
        Self {
            configs: caches.watch(&Kind::cluster::<StoreConfig>(), View::Whole),
            identify,
        }
    }

    pub(crate) fn during(&self, term: &Term, workers: usize, metrics: &Metrics) -> Arc<Sites> {
        Arc::new(Sites {
            configs: self.configs.clone(),
            stores: Stores::new(Settings {
                term: term.clone(),
                identify: self.identify.clone(),
                metrics: metrics.clone(),
                calls_at_once: workers.div_ceil(WORKERS_PER_CALL),
            }),
        })
    }
}

impl Sites {
    /// Follows a StoreConfig and its credentials. `None` if it does not exist.
    async fn open<'a>(
        &self,
        ctx: &'a ReconcileContext,
        context: &'a Context,
        name: &str,
    ) -> Result<Option<Site<'a>>, Error> {
        let (key, secrets) = (Key::cluster(name), &context.caches.secrets);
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
                ctx.poll(context.settings.poll_interval);
                Store::Outside(outside)
            }
            None => Store::Local(ctx, secrets),
        };
        Ok(Some(Site { store, config }))
    }
}

/// Keeps every store open, so that the token of one that nobody uses yet is renewed too.
pub fn start(context: &Arc<Context>, sites: &Arc<Sites>) -> Running {
    let opener = Opener {
        context: Arc::clone(context),
        sites: Arc::clone(sites),
    };
    let spec = controller("secrets/storeconfig", &sites.configs);
    context.driver.start(spec, opener)
}

struct Opener {
    context: Arc<Context>,
    sites: Arc<Sites>,
}

impl Reconciler for Opener {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let key = Key::of(subject.object());
        match self.sites.open(ctx, &self.context, key.name()).await {
            Ok(_) => Ok(Next::OnChange),
            Err(error) => Err(Failure::of(OPEN, &error)),
        }
    }

    /// A StoreConfig has no status, so the warning is all.
    fn report_failure(&self, _subject: &mut Subject, _message: &str) {}

    fn forget(&self, key: &Key) {
        self.sites.stores.close(key.name());
    }
}
