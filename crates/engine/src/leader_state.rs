//! What a leader remembers between reconciles. A leader that lacks it deletes no more, and only later.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crossplane_composition::brake::{Key, Ledger};
use crossplane_composition::removal::Inputs;
use crossplane_composition::state::Fingerprint;
use crossplane_object::{Reference, Unstructured};
use parking_lot::Mutex;
use serde_json::Value;

use crate::history::UnstoredRemovals;

/// One term's memory of the XRs or the claims of one kind.
#[derive(Debug, Default)]
pub struct LeaderState {
    /// The Compositions whose revisions were listed live in this term. Since then only this process
    /// has written them, and its cache has its own writes.
    pub(crate) caught_up: Mutex<HashSet<String>>,
    /// The UIDs and numbers of the revisions for which the rollouts were listed live in this term.
    pub(crate) staged: Mutex<HashSet<(String, i64)>>,
    /// The UID of each XR that is under a rollout, and the revision that it was last given.
    revisions: Mutex<HashMap<Key, (String, String)>>,
    pub ledger: Mutex<Ledger>,
    pub(crate) removals: UnstoredRemovals,
    runs: Mutex<HashMap<Key, Runs>>,
    /// For the XRs whose status has none: it has no room, or its first write may yet fail.
    pub fingerprints: Mutex<HashMap<Key, Fingerprint>>,
    /// The connection Secrets whose record in their owner's status may yet fail. An edit that names
    /// another Secret makes that write conflict, and the one just written would be left behind.
    unrecorded_secrets: Mutex<HashMap<Key, Reference>>,
}

/// The inputs of an XR's earlier runs of its pipeline.
#[derive(Clone, Debug)]
pub(crate) struct Runs {
    pub last: Arc<Inputs>,
    /// Of the last that wanted all that the XR has. A deletion is blamed on what has changed since.
    pub last_wanted: Arc<Inputs>,
}

impl LeaderState {
    pub(crate) fn runs(&self, xr: &Value, recall: impl FnOnce() -> Inputs) -> Runs {
        let recalled = || {
            let last = Arc::new(recall());
            Runs {
                last_wanted: Arc::clone(&last),
                last,
            }
        };
        self.runs
            .lock()
            .entry(key(xr))
            .or_insert_with(recalled)
            .clone()
    }

    pub(crate) fn note_run(&self, xr: &Value, inputs: Inputs, wants_all: bool) {
        if let Some(runs) = self.runs.lock().get_mut(&key(xr)) {
            runs.last = Arc::new(inputs);
            if wants_all {
                runs.last_wanted = Arc::clone(&runs.last);
            }
        }
    }

    /// The revision that this leader last gave an XR under a rollout.
    pub(crate) fn revision(&self, xr: &Value) -> Option<String> {
        let revisions = self.revisions.lock();
        let (uid, revision) = revisions.get(&key(xr))?;
        (uid == xr.uid()).then(|| revision.clone())
    }

    pub(crate) fn note_revision(&self, xr: &Value, revision: Option<&str>) {
        let mut revisions = self.revisions.lock();
        match revision {
            Some(it) => revisions.insert(key(xr), (xr.uid().to_owned(), it.to_owned())),
            None => revisions.remove(&key(xr)),
        };
    }

    pub(crate) fn unrecorded_secret(&self, owner: &Value) -> Option<Reference> {
        self.unrecorded_secrets.lock().get(&key(owner)).cloned()
    }

    pub(crate) fn note_secret(&self, owner: &Value, unrecorded: Option<Reference>) {
        let mut secrets = self.unrecorded_secrets.lock();
        match unrecorded {
            Some(it) => secrets.insert(key(owner), it),
            None => secrets.remove(&key(owner)),
        };
    }

    /// Lets go of an XR or a claim that no longer exists.
    pub fn forget(&self, namespace: Option<&str>, name: &str) {
        let key = [namespace.unwrap_or_default(), name].map(str::to_owned);
        self.revisions.lock().remove(&key);
        self.runs.lock().remove(&key);
        self.fingerprints.lock().remove(&key);
        self.unrecorded_secrets.lock().remove(&key);
        self.ledger.lock().forget(&key);
        self.removals.forget(&key);
    }
}

pub(crate) fn key(xr: &Value) -> Key {
    [xr.namespace().unwrap_or_default(), xr.name()].map(str::to_owned)
}
