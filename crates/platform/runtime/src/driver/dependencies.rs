//! What each object's last reconcile read, so that a change to any of it brings another.

use std::collections::{HashMap, HashSet};

use super::status_fields::StatusFields;
use crate::{Cache, Key, Notice, Object, Selection, Subscription};

/// A function that names the topics for which a change from one version of an object to the next is
/// news. It is for objects that very many reconciles read, and whose changes concern few of them.
#[derive(Clone, Copy)]
pub struct Topics(pub fn(before: Option<&Object>, after: Option<&Object>) -> Vec<String>);

/// A part of a cache that a reconcile relied on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Interest {
    /// One object, or its absence.
    Object(Key),
    /// The same, but of its status only the reconcile's [`StatusFields`].
    Part(Key),
    /// The objects with this value of the cache's label.
    Indexed(String),
    /// The objects that are in a selection, or were until they changed.
    Selected(Box<Selection>),
    /// The changes that the cache's [`Topics`] give this name.
    Topic(String),
    /// All objects.
    Everything,
    /// The state of the watch.
    Health,
}

/// A cache's id and a part of it.
pub(super) type Dependency = (usize, Interest);

#[derive(Default)]
pub(super) struct Dependencies {
    caches: HashMap<usize, Followed>,
    of: HashMap<Key, HashSet<Dependency>>,
    /// Of the objects whose last reconcile has ended, and has said what it read.
    status_fields: HashMap<Key, StatusFields>,
}

/// Holding the cache keeps its watch running for as long as anything depends on it.
struct Followed {
    cache: Cache,
    dependents: HashMap<Interest, HashSet<Key>>,
    /// Those of `dependents` that no change leads to by itself, so that each must be tried.
    selections: HashSet<Selection>,
    topics: Option<Topics>,
    _subscription: Subscription,
}

impl Dependencies {
    /// Adds a dependency. `subscribe` is called if it is the first on this cache.
    pub(super) fn add(
        &mut self,
        key: &Key,
        cache: &Cache,
        interest: &Interest,
        subscribe: impl FnOnce() -> Subscription,
    ) {
        if !self
            .of
            .entry(key.clone())
            .or_default()
            .insert((cache.id(), interest.clone()))
        {
            return;
        }
        let followed = self.caches.entry(cache.id()).or_insert_with(|| Followed {
            cache: cache.clone(),
            dependents: HashMap::new(),
            selections: HashSet::new(),
            topics: None,
            _subscription: subscribe(),
        });
        if let Interest::Selected(selection) = interest {
            followed.selections.insert((**selection).clone());
        }
        followed
            .dependents
            .entry(interest.clone())
            .or_default()
            .insert(key.clone());
    }

    /// Says how to tell the topics of changes in a cache that is followed already.
    pub(super) fn set_topics(&mut self, cache: &Cache, topics: Topics) {
        if let Some(followed) = self.caches.get_mut(&cache.id()) {
            followed.topics = Some(topics);
        }
    }

    /// With `None`, every change to an object's parts concerns it.
    pub(super) fn set_status_fields(&mut self, key: &Key, fields: Option<StatusFields>) {
        match fields {
            Some(fields) => self.status_fields.insert(key.clone(), fields),
            None => self.status_fields.remove(key),
        };
    }

    pub(super) fn count(&self, key: &Key) -> usize {
        self.of.get(key).map_or(0, HashSet::len)
    }

    /// Drops an object's other dependencies. Returns the caches on which nothing depends any more.
    pub(super) fn keep_only(&mut self, key: &Key, kept: HashSet<Dependency>) -> Vec<Cache> {
        let before = self.of.remove(key).unwrap_or_default();
        let mut unused = Vec::new();
        for (id, interest) in before.difference(&kept) {
            let Some(Followed {
                dependents,
                selections,
                ..
            }) = self.caches.get_mut(id)
            else {
                continue;
            };
            if dependents
                .get_mut(interest)
                .is_some_and(|keys| keys.remove(key) && keys.is_empty())
            {
                dependents.remove(interest);
                if let Interest::Selected(selection) = interest {
                    selections.remove(selection);
                }
            }
            if dependents.is_empty() {
                unused.extend(self.caches.remove(id).map(|followed| followed.cache));
            }
        }
        if !kept.is_empty() {
            self.of.insert(key.clone(), kept);
        }
        unused
    }

    /// The objects that a notice from this cache concerns, but for those that follow a [part](Self::with_part).
    pub(super) fn affected(&self, cache: usize, notice: &Notice) -> HashSet<Key> {
        let Some(followed) = self.caches.get(&cache) else {
            return HashSet::new();
        };
        let interests = match notice {
            Notice::Health => vec![Interest::Health],
            Notice::Changed(change) => {
                let versions = || change.before.iter().chain(&change.after);
                let selected = (followed.selections.iter())
                    .filter(|selection| versions().any(|version| selection.has(version)))
                    .map(|selection| Interest::Selected(Box::new(selection.clone())));
                let news = |Topics(of)| of(change.before.as_deref(), change.after.as_deref());
                let topics = followed.topics.into_iter().flat_map(news);
                versions()
                    .filter_map(|version| Some(Interest::Indexed(version.index()?.to_owned())))
                    .chain(selected)
                    .chain(topics.map(Interest::Topic))
                    .chain([Interest::Object(change.key.clone()), Interest::Everything])
                    .collect()
            }
        };
        let dependents = |interest| followed.dependents.get(interest);
        interests
            .iter()
            .filter_map(dependents)
            .flatten()
            .cloned()
            .collect()
    }

    /// The objects that follow this one as a part, each with what it reads of the status, if that is known.
    pub(super) fn with_part(&self, cache: usize, part: &Key) -> Vec<(Key, Option<StatusFields>)> {
        let followed = self.caches.get(&cache);
        let keys = followed.and_then(|it| it.dependents.get(&Interest::Part(part.clone())));
        let with_fields = |key: &Key| (key.clone(), self.status_fields.get(key).cloned());
        keys.into_iter().flatten().map(with_fields).collect()
    }

    pub(super) fn caches(&self) -> impl Iterator<Item = &Cache> {
        self.caches.values().map(|followed| &followed.cache)
    }
}
