//! The version of each watched object that a WatchOperation has last dealt with.
//!
//! Finished Operations are deleted, so without this a new leader would run again for every object,
//! and never for one that went away while nobody led. It is kept in pages: ConfigMaps that the
//! WatchOperation owns, whose key `objects` has a JSON map from `NAMESPACE/NAME` to `[UID, VERSION]`.

use std::collections::{BTreeMap, BTreeSet};

use crossplane_api::names::annotations::WATCHED_RESOURCE_PREFIX;
use crossplane_api::names::label_value;
use crossplane_api::names::labels::WATCH_OPERATION;
use crossplane_object::{Unstructured, owner_reference};
use serde_json::{Value, json};

use super::change::{Change, GONE, Version};

const PAGE_PREFIX: &str = "watchoperation-ledger-";
const ENTRIES: &[&str] = &["data", "objects"];
/// With the longest names, a page then has a fifth of what a ConfigMap can hold.
const PAGE_LENGTH: usize = 500;

/// Whether a ConfigMap of Crossplane's namespace is a page of some ledger. To run for a change of
/// one would change one, without end.
pub fn is_page(name: &str) -> bool {
    name.starts_with(PAGE_PREFIX)
}

/// A ledger, and the edits that are yet to be stored.
#[derive(Debug, Default)]
pub struct Ledger {
    /// By namespace and name, each with the number of its page.
    entries: BTreeMap<(String, String), (Version, usize)>,
    /// By number: the stored page, if there is one, and how many entries it is to have.
    pages: BTreeMap<usize, (Option<Value>, usize)>,
    edited: BTreeSet<usize>,
}

impl Ledger {
    /// Reads the parent's own among these ConfigMaps. One that has been spoilt is an empty page.
    pub fn new(parent: &Value, config_maps: Vec<Value>) -> Self {
        let (mut ledger, stem) = (Self::default(), stem(parent));
        for page in config_maps {
            let Some(number) = page
                .name()
                .strip_prefix(&stem)
                .and_then(|it| it.parse().ok())
            else {
                continue;
            };
            let stored: BTreeMap<String, (String, String)> = (page
                .text(ENTRIES)
                .and_then(|it| serde_json::from_str(it).ok()))
            .unwrap_or_default();
            ledger.pages.insert(number, (Some(page), stored.len()));
            for (key, (uid, version)) in stored {
                let (namespace, name) = key.split_once('/').unwrap_or(("", &key));
                let version = Version {
                    uid,
                    number: version,
                };
                (ledger.entries).insert((namespace.to_owned(), name.to_owned()), (version, number));
            }
        }
        ledger
    }

    /// The version of an object that was last dealt with.
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Version> {
        let entry = self.entries.get(&(namespace.to_owned(), name.to_owned()));
        entry.map(|(version, _)| version)
    }

    /// The namespace and name of each object in the ledger.
    pub fn objects(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries
            .keys()
            .map(|(namespace, name)| (&**namespace, &**name))
    }

    /// Whether the ledger has yet to record the change for which `child` was made. Until then, that
    /// Operation is all that keeps the change from being run again.
    pub fn is_behind(&self, child: &Value, is_watched: impl Fn(&str, &str) -> bool) -> bool {
        let fact = |name| {
            child
                .annotation(&format!("{WATCHED_RESOURCE_PREFIX}{name}"))
                .unwrap_or_default()
        };
        let (namespace, name) = (fact("namespace"), fact("name"));
        match (self.get(namespace, name), fact("resourceversion")) {
            (known, GONE) => known.is_some_and(|it| it.uid == fact("uid")),
            (Some(known), version) => known.number.parse::<u64>().ok() < version.parse().ok(),
            (None, _) => is_watched(namespace, name),
        }
    }

    /// Notes that a change has been dealt with.
    pub fn record(&mut self, change: &Change) {
        let key = (change.object.namespace.clone(), change.object.name.clone());
        if !change.is_watched {
            return self.forget(&key.0, &key.1);
        }
        let page = match self.entries.get(&key) {
            Some(&(_, page)) => page,
            None => self.find_room(),
        };
        self.edited.insert(page);
        self.entries.insert(key, (change.version.clone(), page));
    }

    /// Takes an object out.
    pub fn forget(&mut self, namespace: &str, name: &str) {
        if let Some((_, page)) = self
            .entries
            .remove(&(namespace.to_owned(), name.to_owned()))
        {
            self.edited.insert(page);
            self.pages
                .entry(page)
                .and_modify(|(_, length)| *length -= 1);
        }
    }

    /// Each edited page, as it is stored and as it should be.
    pub fn edits(mut self, parent: &Value, namespace: &str) -> Vec<(Option<Value>, Value)> {
        let edit = |number: usize| {
            let stored = self.pages.remove(&number).and_then(|(page, _)| page);
            let mut page = stored.clone().unwrap_or_else(|| {
                let metadata = json!({
                    "namespace": namespace,
                    "name": format!("{}{number}", stem(parent)),
                    "labels": {WATCH_OPERATION: label_value(parent.name())},
                    "ownerReferences": [owner_reference(parent, true)],
                });
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
            });
            let own = self.entries.iter().filter(|(_, (_, page))| *page == number);
            let entries = own.map(|((namespace, name), (version, _))| {
                (
                    format!("{namespace}/{name}"),
                    json!([version.uid, version.number]),
                )
            });
            page.put(ENTRIES, entries.collect::<Value>().to_string());
            (stored, page)
        };
        self.edited.into_iter().map(edit).collect()
    }

    fn find_room(&mut self) -> usize {
        let mut number = 0;
        loop {
            let (_, length) = self.pages.entry(number).or_default();
            if *length < PAGE_LENGTH {
                *length += 1;
                return number;
            }
            number += 1;
        }
    }
}

fn stem(parent: &Value) -> String {
    format!("{PAGE_PREFIX}{}-", parent.uid())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::parent;

    #[test]
    fn an_operation_is_needed_until_its_change_is_noted() {
        let parent = parent("WatchOperation", json!({}));
        let at = |uid, version| {
            Change::to(&json!({"metadata": {"name": "a", "uid": uid, "resourceVersion": version}}))
        };
        let end = Change::end_of(at("u", "10").object, at("u", "10").version);
        let (mut ledger, changes) = (
            Ledger::default(),
            [at("u", "9"), at("u", "10"), end, at("later", "12")],
        );
        for (position, change) in changes.iter().enumerate() {
            assert!(
                ledger.is_behind(&change.child(&parent), |_, _| true),
                "{change:?}"
            );
            ledger.record(change);
            for noted in &changes[..=position] {
                assert!(
                    !ledger.is_behind(&noted.child(&parent), |_, _| change.is_watched),
                    "{noted:?}"
                );
            }
        }
    }

    #[test]
    fn what_is_stored_reads_back_whole_and_no_page_outgrows_its_length() {
        let mut random = fastrand::Rng::with_seed(6);
        let parent = parent("WatchOperation", json!({}));
        let (mut stored, mut expected) = (BTreeMap::<String, Value>::new(), BTreeMap::new());
        for round in 0..12 {
            let mut ledger = Ledger::new(&parent, stored.values().cloned().collect());
            assert_eq!(ledger.objects().count(), expected.len());
            for (name, version) in &expected {
                assert_eq!(ledger.get("", String::as_str(name)), Some(version));
            }
            for _ in 0..300 {
                let name = random.usize(..1500).to_string();
                let object = json!({"metadata": {"name": name, "uid": "u", "resourceVersion": round.to_string()}});
                let mut change = Change::to(&object);
                change.is_watched = random.u8(..5) > 0;
                ledger.record(&change);
                if change.is_watched {
                    expected.insert(name, change.version);
                } else {
                    expected.remove(&name);
                }
            }
            for (before, page) in ledger.edits(&parent, "home") {
                assert!(is_page(page.name()) && page.is_controlled_by(&parent));
                assert!(page.text(ENTRIES).unwrap().matches('[').count() <= PAGE_LENGTH);
                assert_eq!(stored.insert(page.name().to_owned(), page), before);
            }
        }
        assert_eq!(stored.len(), 3);

        let namesake = json!({"metadata": {"name": "p", "uid": "later"}});
        assert_eq!(
            Ledger::new(&namesake, stored.into_values().collect())
                .objects()
                .count(),
            0
        );
    }
}
