//! What a cache holds, and how watch events and API responses are merged into it.
//!
//! The watch reports every version in order, but late. Answers to our own requests come at once,
//! but out of order and with gaps. Resource versions decide between them, so an object never goes
//! back to an older version, and each version is announced once, by whichever source is first.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Object, View};
use crate::{Key, Kind};

/// How a cache's watch is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// The watch has not been opened yet, or the API server cannot be reached.
    Connecting,
    /// The API server accepted the watch.
    Watching,
    /// The API server refuses the watch, for this reason.
    Refused(String),
}

/// What subscribers are told.
#[derive(Debug)]
pub enum Notice {
    /// An object appeared, changed or went away.
    Changed(Change),
    /// The cache's [`Health`] changed.
    Health,
}

/// One step in an object's life.
#[derive(Debug)]
pub struct Change {
    pub(crate) key: Key,
    pub(crate) before: Option<Arc<Object>>,
    pub(crate) after: Option<Arc<Object>>,
    /// Set if one of our reconciles made the change.
    pub(crate) origin: Option<Origin>,
    /// Whether the watch has begun anew with this version, which may be the same as the last.
    pub(crate) is_listed: bool,
}

impl Change {
    /// The object as it was last seen, if it has gone.
    pub fn deleted(&self) -> Option<&Arc<Object>> {
        self.before.as_ref().filter(|_| self.after.is_none())
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The object as it is now, unless it has gone.
    pub fn object(&self) -> Option<&Object> {
        self.after.as_deref()
    }
}

/// A controller and the object that it was reconciling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) controller: u64,
    pub(crate) key: Key,
}

/// Digests of a write that the API server stored in another form, and of that form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Normalised {
    pub(crate) sent: u64,
    pub(crate) stored: u64,
}

/// An object's status and the rest of it are written apart, and each by a few parties at most.
const NORMALISED_WRITES_KEPT: usize = 4;

type Listen = dyn Fn(&Notice) + Send + Sync;
type Listener = Arc<Listen>;

/// Keeps a listener subscribed.
pub struct Subscription {
    _listener: Listener,
}

pub(crate) struct Store {
    kind: Kind,
    view: View,
    state: Mutex<State>,
    listeners: Mutex<Vec<Weak<Listen>>>,
}

struct State {
    objects: HashMap<Key, Arc<Object>>,
    index: HashMap<Box<str>, BTreeSet<Key>>,
    normalised: HashMap<Key, Vec<Normalised>>,
    /// How many lists have filled the store.
    listings: u64,
    /// The watch has reported everything up to this version.
    watched: u64,
    /// The list that is being read, if one is.
    relisting: Option<Relisting>,
    health: Health,
    exchanges: HashMap<Key, Exchanges>,
}

/// A large list takes seconds, and answers that come meanwhile can be newer than it.
#[derive(Default)]
struct Relisting {
    /// The version that it shows, from which the watch will go on.
    snapshot: Option<u64>,
    answered: BTreeSet<Key>,
}

/// The requests in flight about one object. The watch may report a write before its answer
/// arrives, so notices wait here until it is known whose change they are.
#[derive(Default)]
struct Exchanges {
    open: usize,
    held: Vec<Change>,
}

/// The state of a store when a request began.
#[derive(Clone, Copy)]
pub(super) struct Listing(u64);

impl Store {
    pub(super) fn new(kind: Kind, view: View) -> Self {
        let state = State {
            objects: HashMap::new(),
            index: HashMap::new(),
            normalised: HashMap::new(),
            listings: 0,
            watched: 0,
            relisting: None,
            health: Health::Connecting,
            exchanges: HashMap::new(),
        };
        Self {
            kind,
            view,
            state: Mutex::new(state),
            listeners: Mutex::default(),
        }
    }

    pub(super) fn kind(&self) -> &Kind {
        &self.kind
    }

    pub(super) fn view(&self) -> View {
        self.view
    }

    pub(super) fn health(&self) -> Health {
        self.state.lock().health.clone()
    }

    pub(super) fn has_listed(&self) -> bool {
        self.state.lock().listings > 0
    }

    /// Whether the first list has completed, and the API server does not refuse the watch.
    pub(super) fn is_usable(&self) -> bool {
        self.has_listed() && !matches!(self.state.lock().health, Health::Refused(_))
    }

    pub(super) fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.state.lock().objects.get(key).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<Object>> {
        self.state.lock().objects.values().cloned().collect()
    }

    pub(super) fn indexed(&self, value: &str) -> Vec<Arc<Object>> {
        let state = self.state.lock();
        state
            .index
            .get(value)
            .into_iter()
            .flatten()
            .filter_map(|key| state.objects.get(key).cloned())
            .collect()
    }

    pub(super) fn subscribe(&self, listener: Listener) -> Subscription {
        let mut listeners = self.listeners.lock();
        listeners.retain(|other| other.strong_count() > 0);
        listeners.push(Arc::downgrade(&listener));
        Subscription {
            _listener: listener,
        }
    }

    pub(super) fn set_health(&self, health: &Health) {
        let before = std::mem::replace(&mut self.state.lock().health, health.clone());
        if before != *health {
            self.announce([Notice::Health]);
        }
    }

    /// Call this before asking for the list that [`Self::replace_all`] is to get.
    pub(super) fn begin_listing(&self) {
        self.state.lock().relisting = Some(Relisting::default());
    }

    /// Says which version that list shows.
    pub(super) fn listing_shows(&self, version: Option<u64>) {
        if let Some(relisting) = &mut self.state.lock().relisting {
            relisting.snapshot = version;
        }
    }

    /// The copy that is held already, if it is equal, so that a second list needs little memory.
    pub(super) fn share(&self, listed: Object) -> Arc<Object> {
        let held = self.get(listed.key()).filter(|it| it.has_text_of(&listed));
        held.unwrap_or_else(|| Arc::new(listed))
    }

    /// Takes in a complete list. It overrules all but the answers that came after it, even versions
    /// that look newer, which they do after etcd has been restored from a backup.
    ///
    /// Objects whose version is the same are announced too: under another schema, one version can
    /// have other fields, and a write that was pruned can now be stored.
    pub(super) fn replace_all(&self, listed: Vec<Arc<Object>>) {
        let mut state = self.state.lock();
        state.listings += 1;
        state.normalised.clear();
        state.watched = listed
            .iter()
            .filter_map(|it| it.version())
            .max()
            .unwrap_or_default();

        let Relisting {
            snapshot,
            answered: mut newer,
        } = state.relisting.take().unwrap_or_default();
        newer.retain(|key| {
            snapshot.is_some() && state.objects.get(key).and_then(|it| it.version()) > snapshot
        });

        let mut gone: BTreeSet<Key> = (state.objects.keys())
            .filter(|key| !newer.contains(key))
            .cloned()
            .collect();
        let mut changes = Vec::new();
        for object in listed.into_iter().filter(|it| !newer.contains(it.key())) {
            gone.remove(object.key());
            changes.push(Change {
                is_listed: true,
                ..state.put(object)
            });
        }
        changes.extend(gone.iter().filter_map(|key| state.remove(key)));
        drop(state);
        self.announce(changes.into_iter().map(Notice::Changed));
    }

    /// Takes in an event of the watch: `object` as it is now, or as it was when it left the view.
    pub(super) fn watched(&self, object: Object, present: bool) {
        let mut state = self.state.lock();
        state.watched = state.watched.max(object.version().unwrap_or_default());
        let held = state
            .objects
            .get(object.key())
            .and_then(|held| held.version());
        let change = match held.zip(object.version()) {
            Some((held, seen)) if held > seen || (held == seen && present) => None,
            _ if present => Some(state.put(Arc::new(object))),
            _ => state.remove(object.key()),
        };
        let Some(change) = change else { return };
        if let Some(exchanges) = state.exchanges.get_mut(&change.key) {
            exchanges.held.push(change);
        } else {
            drop(state);
            self.announce([Notice::Changed(change)]);
        }
    }

    pub(super) fn listing(&self) -> Listing {
        Listing(self.state.lock().listings)
    }

    /// Takes in the answer to a list request of our own.
    pub(super) fn record_all(&self, began: Listing, objects: &[Arc<Object>]) {
        let mut state = self.state.lock();
        let changes: Vec<_> = objects
            .iter()
            .filter_map(|object| state.record(self.view, began, object))
            .collect();
        drop(state);
        self.announce(changes.into_iter().map(Notice::Changed));
    }

    /// Call this before sending a request about one object.
    pub(crate) fn begin<'a>(&'a self, key: &'a Key) -> Exchange<'a> {
        let mut state = self.state.lock();
        state.exchanges.entry(key.clone()).or_default().open += 1;
        Exchange {
            store: self,
            key,
            began: Listing(state.listings),
            before: state.objects.get(key).cloned(),
        }
    }

    pub(crate) fn normalised(&self, key: &Key) -> Vec<Normalised> {
        let state = self.state.lock();
        state.normalised.get(key).cloned().unwrap_or_default()
    }

    /// Remembers a write for as long as its object is in the store.
    pub(crate) fn remember(&self, key: &Key, write: Normalised) {
        let mut state = self.state.lock();
        if state.objects.contains_key(key) {
            let writes = state.normalised.entry(key.clone()).or_default();
            writes.insert(0, write);
            writes.truncate(NORMALISED_WRITES_KEPT);
        }
    }

    /// Listeners run with no lock held, so they may read the store.
    fn announce(&self, notices: impl IntoIterator<Item = Notice>) {
        let listeners: Vec<_> = self
            .listeners
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .collect();
        for notice in notices {
            for listener in &listeners {
                listener(&notice);
            }
        }
    }

    /// How many entries the store's tables have in all.
    #[cfg(test)]
    pub(crate) fn size(&self) -> usize {
        let state = self.state.lock();
        state.objects.len() + state.index.len() + state.normalised.len() + state.exchanges.len()
    }
}

impl State {
    fn put(&mut self, object: Arc<Object>) -> Change {
        let key = object.key().clone();
        let before = self.objects.insert(key.clone(), Arc::clone(&object));
        if let Some(before) = &before {
            self.unindex(before);
        }
        if let Some(value) = object.index() {
            self.index
                .entry(value.into())
                .or_default()
                .insert(key.clone());
        }
        Change {
            key,
            before,
            after: Some(object),
            origin: None,
            is_listed: false,
        }
    }

    fn remove(&mut self, key: &Key) -> Option<Change> {
        let before = self.objects.remove(key)?;
        self.unindex(&before);
        self.normalised.remove(key);
        Some(Change {
            key: key.clone(),
            before: Some(before),
            after: None,
            origin: None,
            is_listed: false,
        })
    }

    fn unindex(&mut self, object: &Object) {
        let Some(value) = object.index() else { return };
        if self
            .index
            .get_mut(value)
            .is_some_and(|keys| keys.remove(object.key()) && keys.is_empty())
        {
            self.index.remove(value);
        }
    }

    /// Takes in an object from an answer, but only if the watch is sure to report what becomes of
    /// it. Otherwise it might stay here for ever after its deletion.
    fn record(&mut self, view: View, began: Listing, object: &Arc<Object>) -> Option<Change> {
        let version = object.version()?;
        let held = self.objects.get(object.key());
        if let Some(held) = held.filter(|held| held.version() == Some(version)) {
            // Under another schema one version has other fields. Only a later list knows better.
            if !held.is_whole() || (began.0 == self.listings && !held.has_text_of(object)) {
                self.put(Arc::clone(object));
            }
            return None;
        }
        let is_news =
            version > self.watched && held.is_none_or(|held| held.version() < Some(version));
        if !is_news || began.0 == 0 || began.0 != self.listings {
            return None;
        }
        if let Some(relisting) = &mut self.relisting {
            relisting.answered.insert(object.key().clone());
        }
        match view {
            View::Labelled(_) if object.index().is_none() => self.remove(object.key()),
            _ => Some(self.put(Arc::clone(object))),
        }
    }
}

/// A request in flight about one object. Dropping it announces what changed meanwhile.
pub(crate) struct Exchange<'a> {
    store: &'a Store,
    key: &'a Key,
    began: Listing,
    before: Option<Arc<Object>>,
}

impl Exchange<'_> {
    /// The answer held the object. `origin` is set if the request was a write that made this version.
    pub(crate) fn found(self, object: &Arc<Object>, origin: Option<&Origin>) {
        let mut state = self.store.state.lock();
        let recorded = state.record(self.store.view, self.began, object);
        let held = &mut state.exchanges.entry(self.key.clone()).or_default().held;
        held.extend(recorded);
        for change in held {
            if change.after.as_ref().is_some_and(|after| {
                after.version().is_some() && after.version() == object.version()
            }) {
                change.origin = change.origin.take().or_else(|| origin.cloned());
            }
        }
    }

    /// The answer said that there is no such object.
    pub(crate) fn absent(self) {
        let mut state = self.store.state.lock();
        // What arrived during the request may be newer than its answer.
        let untouched = state
            .objects
            .get(self.key)
            .zip(self.before.as_ref())
            .is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        if let Some(change) = untouched.then(|| state.remove(self.key)).flatten() {
            let held = &mut state.exchanges.entry(self.key.clone()).or_default().held;
            held.push(change);
        }
    }
}

impl Drop for Exchange<'_> {
    fn drop(&mut self) {
        let mut state = self.store.state.lock();
        let Some(exchanges) = state.exchanges.get_mut(self.key) else {
            return;
        };
        exchanges.open -= 1;
        // Not held for later requests too: those of a much-read object might overlap for ever.
        let held = std::mem::take(&mut exchanges.held);
        if exchanges.open == 0 {
            state.exchanges.remove(self.key);
        }
        drop(state);
        self.store.announce(held.into_iter().map(Notice::Changed));
    }
}

#[cfg(test)]
mod tests;
