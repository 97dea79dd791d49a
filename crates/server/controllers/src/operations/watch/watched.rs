//! The objects that one WatchOperation watches, and how they differ from its ledger.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crossplane_object::Reference;
use crossplane_operations::watch;
use crossplane_operations::watch::{Change, Ledger, Version};
use crossplane_runtime::{Cache, Error, Key, Notice, Object, Selection, Subscription};
use parking_lot::Mutex;

/// How many deletions are noted while no run can start. Those of objects in the ledger need no note.
const MOST_GONE: usize = 10_000;

/// Notes deletions between reconciles. An object that comes and goes in that time leaves no other trace.
pub struct DeletionTracker {
    cache: Cache,
    selection: Selection,
    /// The namespace of the ledgers.
    home: String,
    gone: Arc<Mutex<BTreeMap<Key, Version>>>,
    _subscription: Subscription,
}

/// The watched objects at one moment.
pub struct Watched {
    tracker: Arc<DeletionTracker>,
    /// No more than their names and versions.
    outlines: HashMap<Key, Arc<Object>>,
}

impl DeletionTracker {
    pub fn new(cache: Cache, selection: Selection, home: &str) -> Arc<Self> {
        let gone = Arc::<Mutex<BTreeMap<_, _>>>::default();
        let (noted, selected, namespace) = (Arc::clone(&gone), selection.clone(), home.to_owned());
        let subscription = cache.subscribe(move |notice| {
            if let Notice::Changed(change) = notice
                && let Some(last) = change.deleted()
                && selected.has(last)
                && !is_page(last, &namespace)
            {
                let mut noted = noted.lock();
                if noted.len() < MOST_GONE {
                    noted.insert(last.key().clone(), version_of(last));
                }
            }
        });
        Arc::new(Self {
            cache,
            selection,
            home: home.to_owned(),
            gone,
            _subscription: subscription,
        })
    }

    pub fn is_for(&self, cache: &Cache, selection: &Selection) -> bool {
        self.cache == *cache && self.selection == *selection
    }

    /// `None` until the objects have been listed.
    pub fn snapshot(self: Arc<Self>) -> Option<Watched> {
        let outlines = self.cache.outlines(&self.selection)?.into_iter();
        let outlines = outlines.filter(|it| !is_page(it, &self.home));
        Some(Watched {
            outlines: outlines.map(|it| (it.key().clone(), it)).collect(),
            tracker: self,
        })
    }
}

impl Watched {
    pub fn count(&self) -> usize {
        self.outlines.len()
    }

    pub fn has(&self, namespace: &str, name: &str) -> bool {
        self.outlines.contains_key(&Key::new(Some(namespace), name))
    }

    /// The objects on which the cache and the ledger differ: those that are missing, and then the
    /// others, oldest change first.
    pub fn suspects(&self, ledger: &Ledger) -> Vec<Key> {
        let known = |key: &Key| ledger.get(key.namespace().unwrap_or_default(), key.name());
        let mut changed: Vec<_> = (self.outlines.values())
            .filter(|it| known(it.key()) != Some(&version_of(it)))
            .collect();
        changed.sort_by_key(|it| it.version());
        let mut missing: Vec<_> = self
            .tracker
            .gone
            .lock()
            .keys()
            .filter(|it| known(it).is_none())
            .cloned()
            .collect();
        missing.extend(
            ledger
                .objects()
                .map(|(namespace, name)| Key::new(Some(namespace), name)),
        );
        missing.retain(|key| !self.outlines.contains_key(key));
        missing
            .into_iter()
            .chain(changed.into_iter().map(|it| it.key().clone()))
            .collect()
    }

    /// Up to `room` changes that the API server confirms, and the suspects that are thereby settled.
    pub async fn changes(
        &self,
        ledger: &mut Ledger,
        room: usize,
    ) -> Result<(Vec<Change>, Vec<Key>), Error> {
        let DeletionTracker {
            cache,
            selection,
            gone,
            ..
        } = &*self.tracker;
        let (mut changes, mut settled) = (Vec::new(), Vec::new());
        for key in self.suspects(ledger) {
            if changes.len() >= room {
                break;
            }
            let (namespace, name) = (key.namespace().unwrap_or_default(), key.name());
            let known = ledger.get(namespace, name).cloned();
            if let Some(live) = cache.read_live(&key).await? {
                let object = live.value()?;
                match (selection.has(&live), known) {
                    (true, known) if known == Some(Version::of(&object)) => {}
                    (true, _) => changes.push(Change::to(&object)),
                    (false, Some(known)) if known != Version::of(&object) => {
                        changes.push(Change::out_to(&object));
                    }
                    // It is the WatchOperation that has changed.
                    (false, _) => ledger.forget(namespace, name),
                }
            } else {
                let object = Reference {
                    api_version: cache.kind().api_version().to_owned(),
                    kind: cache.kind().name().to_owned(),
                    namespace: namespace.to_owned(),
                    name: name.to_owned(),
                };
                let last = known.or_else(|| gone.lock().get(&key).cloned());
                changes.extend(last.map(|last| Change::end_of(object, last)));
            }
            settled.push(key);
        }
        Ok((changes, settled))
    }

    /// Forgets the deletions that have been dealt with.
    pub fn dismiss(&self, settled: &[Key]) {
        let mut gone = self.tracker.gone.lock();
        for key in settled {
            gone.remove(key);
        }
    }
}

fn version_of(outline: &Object) -> Version {
    Version {
        uid: outline.uid().to_owned(),
        number: outline
            .version()
            .map(|it| it.to_string())
            .unwrap_or_default(),
    }
}

fn is_page(object: &Object, home: &str) -> bool {
    (object.kind().api_version(), object.kind().name()) == ("v1", "ConfigMap")
        && object.key().namespace() == Some(home)
        && watch::is_page(object.key().name())
}
