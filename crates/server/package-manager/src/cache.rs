//! Keeps each package that has been read for as long as a package or a revision holds it.
//!
//! A large package takes longer to get than a reconcile may, so that runs in a task of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::pkg::lock::PackageType;
use crossplane_oci::signature::Authority;
use crossplane_packages::names::DIGEST_PREFIX;
use futures::future::{BoxFuture, FutureExt, Shared};
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::access::Access;
use super::source::{Fault, Order, Outcome, Pin, Source};

/// How long a reconcile waits for a package before it says that it is waiting.
const PATIENCE: Duration = Duration::from_secs(10);
/// How soon it should then ask again.
pub const ASK_AGAIN: Duration = Duration::from_millis(100);

/// Orders with one identity have one outcome.
#[derive(PartialEq)]
struct Identity(PackageType, String, Option<Vec<Authority>>);

struct Item {
    identity: Identity,
    outcome: Shared<BoxFuture<'static, Outcome>>,
}

pub struct PackageCache {
    pub source: Arc<Source>,
    /// By the kind and name of the package or revision that holds it.
    items: Mutex<HashMap<String, Arc<Item>>>,
}

impl PackageCache {
    pub fn new(source: Source) -> Self {
        Self {
            source: Arc::new(source),
            items: Mutex::default(),
        }
    }

    /// Gets a package, and keeps it until `holder` gets another or is forgotten.
    pub async fn get(&self, holder: String, order: Order) -> Outcome {
        let item = self.item(holder, order);
        let outcome = timeout(PATIENCE, item.outcome.clone())
            .await
            .unwrap_or(Err(Fault::Pending));
        if matches!(outcome, Err(Fault::Unavailable(_) | Fault::Unsigned(_))) {
            self.items
                .lock()
                .retain(|_, held| !Arc::ptr_eq(held, &item));
        }
        outcome
    }

    pub fn forget(&self, holder: &str) {
        self.items.lock().remove(holder);
    }

    fn item(&self, holder: String, order: Order) -> Arc<Item> {
        let Access {
            image,
            stated,
            authorities,
            ..
        } = &*order.access;
        let version: String = match &order.pin {
            Pin::Digest(digest) => digest.hex().chars().take(DIGEST_PREFIX).collect(),
            Pin::Prefix(prefix) => prefix.clone(),
            Pin::Placed => stated.clone(),
        };
        let name = format!("{}/{} {version}", image.registry, image.repository);
        let identity = Identity(order.package_type, name, authorities.clone());

        let mut items = self.items.lock();
        let item = items
            .values()
            .find(|it| it.identity == identity)
            .cloned()
            .unwrap_or_else(|| {
                let task =
                    AbortOnDropHandle::new(tokio::spawn(Arc::clone(&self.source).load(order)));
                let outcome = task
                    .map(|it| it.unwrap_or_else(|error| Err(Fault::Invalid(error.to_string()))));
                Arc::new(Item {
                    identity,
                    outcome: outcome.boxed().shared(),
                })
            });
        items.insert(holder, Arc::clone(&item));
        item
    }
}
