//! Finds the Usages that protect an object, for the webhook and the controllers alike.
//!
//! A cache may say that an object is protected, since the worst that follows is a retry. Only the
//! API server itself may say that it is not.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use crossplane_admission::usage::{USED_NAME, Usage};
use crossplane_api::apiextensions::usage::Usage as LegacyUsage;
use crossplane_api::protection::{
    ClusterUsage, {self as api},
};
use crossplane_object::Unstructured;
use crossplane_runtime::{Cache, Caches, Error, Kind, Object, View};
use futures::future::try_join_all;
use serde_json::Value;
use tokio::sync::Mutex;

/// The Usages of all three kinds. Cheap to clone.
#[derive(Clone)]
pub struct Usages {
    caches: [Cache; 3],
    latest: Arc<Mutex<Option<Listing>>>,
}

/// All Usages as the API server listed them, by the name of what they protect.
struct Listing {
    began: Instant,
    by_name: HashMap<String, Vec<Arc<Object>>>,
}

impl Usages {
    /// Starts to watch the Usages of all three kinds.
    pub fn watch(caches: &Caches) -> Self {
        let kinds = [
            Kind::namespaced::<api::Usage>(),
            Kind::cluster::<ClusterUsage>(),
            Kind::cluster::<LegacyUsage>(),
        ];
        Self {
            caches: kinds.map(|kind| caches.watch(&kind, View::IndexedAt(USED_NAME))),
            latest: Arc::default(),
        }
    }

    pub fn caches(&self) -> &[Cache] {
        &self.caches
    }

    /// The Usages that protect an object. Those that are returned may have gone by now. If none is,
    /// then none existed at some moment after the call.
    pub async fn protecting(&self, object: &Value) -> Result<Vec<Arc<Usage>>, Error> {
        let cached = self
            .caches
            .iter()
            .flat_map(|cache| cache.held_indexed(object.name()));
        match protectors(cached, object)? {
            none if none.is_empty() => self.protecting_live(object).await,
            found => Ok(found),
        }
    }

    /// The Usages that protected an object at some moment after the call.
    pub async fn protecting_live(&self, object: &Value) -> Result<Vec<Arc<Usage>>, Error> {
        protectors(self.live(object.name()).await?, object)
    }

    /// Callers that wait together share one list, so a burst costs a few lists and not one each.
    async fn live(&self, name: &str) -> Result<Vec<Arc<Object>>, Error> {
        let asked = Instant::now();
        let mut latest = self.latest.lock().await;
        let listing = match latest.take() {
            Some(listing) if listing.began > asked => listing,
            _ => self.list().await?,
        };
        let found = latest.insert(listing).by_name.get(name);
        Ok(found.cloned().unwrap_or_default())
    }

    async fn list(&self) -> Result<Listing, Error> {
        let (began, mut by_name) = (Instant::now(), HashMap::<_, Vec<_>>::new());
        let lists = try_join_all(self.caches.iter().map(list_if_served)).await?;
        for usage in lists.into_iter().flatten() {
            if let Some(name) = usage.index() {
                by_name.entry(name.to_owned()).or_default().push(usage);
            }
        }
        Ok(Listing { began, by_name })
    }
}

/// The CRD of one kind may have been deleted, which must not stop the Usages of the others.
async fn list_if_served(cache: &Cache) -> Result<Vec<Arc<Object>>, Error> {
    match cache.list_live().await {
        Err(error) if error.has_code(404) => Ok(Vec::new()),
        listed => listed,
    }
}

fn protectors(
    candidates: impl IntoIterator<Item = Arc<Object>>,
    object: &Value,
) -> Result<Vec<Arc<Usage>>, Error> {
    let usages = candidates.into_iter().map(|usage| usage.shared(read));
    let mut usages = usages.collect::<Result<Vec<_>, _>>()?;
    usages.retain(|usage| usage.protects(object));
    Ok(usages)
}

fn read(usage: &Object) -> Result<Usage, Error> {
    Usage::read(&usage.value()?).map_err(|source| Error::Decode {
        what: format!("{} {}", usage.kind(), usage.key()),
        source,
    })
}
