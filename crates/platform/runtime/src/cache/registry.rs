//! Finds the cache of a kind, or starts it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::discovery::Discovery;
use super::lists::Lists;
use super::{Cache, Health, Store, View, Watched, watch};
use crate::{Error, Kind, Reader};

/// All caches of a process. Cheap to clone. A watch ends with its last [`Cache`], whatever this holds.
#[derive(Clone)]
pub struct Caches {
    reader: Reader,
    watch_timeout: Duration,
    discovery: Arc<Discovery>,
    /// By `apiVersion`.
    groups: Arc<Mutex<HashMap<String, Group>>>,
}

#[derive(Default)]
struct Group {
    caches: Vec<Weak<Watched>>,
    /// Held during discovery, so that a hundred workers that meet a new kind ask about it once.
    discovering: Arc<tokio::sync::Mutex<()>>,
}

impl Caches {
    /// Watches are renewed after `watch_timeout`, which is kept between 1 and 290 seconds.
    pub fn new(reader: Reader, watch_timeout: Duration) -> Self {
        Self {
            reader,
            watch_timeout,
            discovery: Arc::default(),
            groups: Arc::default(),
        }
    }

    /// For live reads of kinds that are not worth a watch.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// The cache of a kind. A new one fills in the background, and reads live until then.
    pub fn watch(&self, kind: &Kind, view: View) -> Cache {
        let mut groups = self.groups.lock();
        let group = groups.entry(kind.api_version().to_owned()).or_default();
        if let Some(cache) = group.find(view, |cache| cache.kind() == kind) {
            return cache;
        }
        let store = Arc::new(Store::new(kind.clone(), view));
        let task = watch::keep_filled(
            Arc::clone(&store),
            self.reader.client().clone(),
            self.watch_timeout,
        );
        let watch = AbortOnDropHandle::new(tokio::spawn(task));
        let watched = Arc::new(Watched {
            store,
            reader: self.reader.clone(),
            lists: Lists::default(),
            _watch: watch,
        });
        group.caches.push(Arc::downgrade(&watched));
        Cache(watched)
    }

    /// The cache of a kind that is known by name only. A running watch saves the lookup.
    pub async fn discover(
        &self,
        api_version: &str,
        kind: &str,
        view: View,
    ) -> Result<Cache, Error> {
        let running = || {
            let serves = |cache: &Cache| {
                cache.kind().name() == kind
                    && cache.kind().confined_to().is_none()
                    && !matches!(cache.health(), Health::Refused(_))
            };
            self.groups.lock().get(api_version)?.find(view, serves)
        };
        if let Some(cache) = running() {
            return Ok(cache);
        }
        let discovering = self.discovery_lock(api_version);
        let _turn = discovering.lock().await;
        if let Some(cache) = running() {
            return Ok(cache);
        }
        let found = self.discovery.look_up(&self.reader, api_version, kind);
        Ok(self.watch(&Box::pin(found).await?, view))
    }

    fn discovery_lock(&self, api_version: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut groups = self.groups.lock();
        groups.retain(|_, group| {
            group.caches.retain(|cache| cache.strong_count() > 0);
            !group.caches.is_empty() || Arc::strong_count(&group.discovering) > 1
        });
        Arc::clone(
            &groups
                .entry(api_version.to_owned())
                .or_default()
                .discovering,
        )
    }
}

impl Group {
    /// A cache of all objects also serves those who need only the labelled ones.
    fn find(&self, view: View, wanted: impl Fn(&Cache) -> bool) -> Option<Cache> {
        let with_view = |view| {
            let mut alive = self.caches.iter().filter_map(Weak::upgrade).map(Cache);
            alive.find(|cache| cache.store().view() == view && wanted(cache))
        };
        match view {
            View::Labelled(_) => with_view(View::Whole).or_else(|| with_view(view)),
            _ => with_view(view),
        }
    }
}
