//! Keeps each package that has been read for as long as a package or a revision holds it.
//!
//! A large package takes longer to get than a reconcile may, so that runs in a task of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::pkg::lock::PackageType;
use crossplane_oci::signature::Authority;
use crossplane_packages::digest::suffix_of;
use crossplane_packages::install::FetchError;
use crossplane_packages::names::DIGEST_PREFIX;
use futures::future::{BoxFuture, FutureExt, Shared};
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::access::ImageAccess;
use crate::fetcher::{FetchRequest, Fetcher, ImageVersion, Outcome};

/// How long a reconcile waits for a package before it says that it is waiting.
const FETCH_WAIT: Duration = Duration::from_secs(10);
/// How soon a reconcile that has run out of time goes on.
pub const RETRY_SOON: Duration = Duration::from_millis(100);

/// Requests with one key have one outcome.
#[derive(PartialEq)]
struct CacheKey(PackageType, String, Option<Vec<Authority>>);

/// The package or the revision for whose sake a package stays in memory.
#[derive(PartialEq, Eq, Hash)]
pub struct Holder {
    kind: String,
    name: String,
}

impl Holder {
    pub fn package(package_type: PackageType, name: &str) -> Self {
        let (kind, name) = (package_type.kind().to_owned(), name.to_owned());
        Self { kind, name }
    }

    pub fn revision(package_type: PackageType, name: &str) -> Self {
        let (kind, name) = (package_type.revision_kind(), name.to_owned());
        Self { kind, name }
    }
}

struct Item {
    key: CacheKey,
    outcome: Shared<BoxFuture<'static, Outcome>>,
}

pub struct PackageCache {
    pub fetcher: Arc<Fetcher>,
    items: Mutex<HashMap<Holder, Arc<Item>>>,
}

impl PackageCache {
    pub fn new(fetcher: Fetcher) -> Self {
        Self {
            fetcher: Arc::new(fetcher),
            items: Mutex::default(),
        }
    }

    /// Gets a package, and keeps it until `holder` gets another or is forgotten.
    pub async fn get(&self, holder: Holder, request: FetchRequest) -> Outcome {
        let item = self.item(holder, request);
        let outcome = timeout(FETCH_WAIT, item.outcome.clone())
            .await
            .unwrap_or(Err(FetchError::Pending));
        if matches!(
            outcome,
            Err(FetchError::Unavailable(_) | FetchError::Unsigned(_))
        ) {
            self.items
                .lock()
                .retain(|_, held| !Arc::ptr_eq(held, &item));
        }
        outcome
    }

    pub fn forget(&self, holder: &Holder) {
        self.items.lock().remove(holder);
    }

    fn item(&self, holder: Holder, request: FetchRequest) -> Arc<Item> {
        let ImageAccess {
            image,
            stated,
            authorities,
            ..
        } = &*request.access;
        let version: String = match &request.version {
            ImageVersion::Digest(digest) => digest.hex().chars().take(DIGEST_PREFIX).collect(),
            ImageVersion::OfRevision(name) => suffix_of(name).unwrap_or(name).to_owned(),
            ImageVersion::Preloaded => stated.clone(),
        };
        let name = format!("{}/{} {version}", image.registry, image.repository);
        let key = CacheKey(request.package_type, name, authorities.clone());

        let mut items = self.items.lock();
        let item = items
            .values()
            .find(|it| it.key == key)
            .cloned()
            .unwrap_or_else(|| {
                let task =
                    AbortOnDropHandle::new(tokio::spawn(Arc::clone(&self.fetcher).load(request)));
                let outcome = task.map(|it| {
                    it.unwrap_or_else(|error| Err(FetchError::Invalid(error.to_string())))
                });
                Arc::new(Item {
                    key,
                    outcome: outcome.boxed().shared(),
                })
            });
        items.insert(holder, Arc::clone(&item));
        item
    }
}
