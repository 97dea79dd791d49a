//! What the package controllers of one term share.

use tokio::sync::Mutex;

use crate::cache::PackageCache;
use crate::caches::PackageCaches;
use crate::fetcher::Fetcher;
use crate::settings::Settings;

pub struct Shared {
    pub caches: PackageCaches,
    pub settings: Settings,
    pub package_cache: PackageCache,
    /// Revisions edit the Lock one at a time, which spares them conflicts.
    pub lock_edits: Mutex<()>,
}

impl Shared {
    pub fn new(caches: PackageCaches, settings: Settings) -> Self {
        Self {
            package_cache: PackageCache::new(Fetcher::new(settings.clone())),
            lock_edits: Mutex::default(),
            caches,
            settings,
        }
    }
}
