//! The simulation's cluster: what its users do, and what must never happen in it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crossplane_composition::claim as claims;
use crossplane_object::{Reference, Unstructured};
use fastrand::Rng;
use futures::FutureExt;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::Query;
use crate::tests::cluster::truth;
use crate::tests::fixtures::{Mode, claim, composition, label_of, references};
use crate::tests::replica::Truth;

const LABELS: [&str; 3] = ["a", "b", "c"];
const CLAIMS: [&str; 2] = ["one", "two"];

/// What must never happen.
#[derive(Debug, thiserror::Error)]
pub enum Harm {
    #[error("{0} was wanted all through the reconcile that deleted it")]
    WronglyDeleted(Reference),
    #[error("{0} exists, and its XR does not refer to it")]
    Lost(Reference),
    #[error("{0} is the second of its kind for one owner")]
    Duplicated(Reference),
    #[error("{0} did not come to be as it is wanted")]
    Unsettled(Reference),
}

/// The object that a pipeline requires. A label that its `parts` lack is not wanted.
pub fn settings() -> Value {
    json!({"apiVersion": "p.io/v1", "kind": "Settings", "metadata": {"name": "all"}, "spec": {"parts": LABELS}})
}

pub fn allows(object: &Value, label: &str) -> bool {
    object
        .items(&["spec", "parts"])
        .iter()
        .any(|it| it == label)
}

pub struct World {
    pub truth: Truth,
    mode: Mode,
    /// The labels in the Composition as its user has last written it.
    composed: Mutex<Vec<&'static str>>,
    /// By an XR's UID and a label: the last step in which that resource was not wanted.
    last_unwanted: Mutex<HashMap<(String, &'static str), u64>>,
}

impl World {
    pub fn new(mode: Mode) -> Self {
        let world = Self {
            truth: truth(),
            mode,
            composed: Mutex::default(),
            last_unwanted: Mutex::default(),
        };
        world.truth.put(settings(), None);
        world.compose(LABELS.to_vec());
        world.revise();
        world
    }

    pub fn all(&self, kind: &str) -> Vec<Arc<Value>> {
        let objects = self
            .truth
            .written()
            .into_iter()
            .filter(|it| it.reference.kind == kind);
        objects.filter_map(|it| it.object).collect()
    }

    fn compose(&self, labels: Vec<&'static str>) {
        let composition = Arc::new(composition(self.mode, &labels.join(" ")));
        self.truth
            .edit_catalogue(|it| it.add(&composition))
            .unwrap();
        *self.composed.lock() = labels;
    }

    /// Does the work of the controller of revisions.
    pub fn revise(&self) {
        let composition = self
            .truth
            .catalogue()
            .query(Query::Compositions)
            .remove(0)
            .object;
        self.truth
            .edit_catalogue(|it| it.revise(&composition))
            .unwrap();
    }

    /// Does the work of the garbage collector.
    pub fn collect(&self) {
        let composites = self.all("XApp");
        for disk in self.all("Disk") {
            if !composites.iter().any(|xr| disk.is_controlled_by(xr)) {
                self.truth.remove(&Reference::to(&disk));
            }
        }
    }

    /// Does one thing that a user might.
    pub fn act(&self, random: &mut Rng) {
        let mut labels: Vec<_> = LABELS.into_iter().filter(|_| random.u8(..3) > 0).collect();
        let with_parts = |live: &Arc<Value>| {
            let mut edited = Value::clone(live);
            edited["spec"]["parts"] = json!(labels);
            self.truth.put(edited, Some(live));
        };
        let delete = |live: &Arc<Value>| {
            self.truth
                .request_deletion(live)
                .now_or_never()
                .unwrap()
                .unwrap();
        };
        let name = CLAIMS[random.usize(..CLAIMS.len())];
        let existing = self.all("App").into_iter().find(|it| it.name() == name);
        match (random.u8(..12), existing) {
            (_, None) => {
                let mut claim = claim(name);
                claim["spec"]["parts"] = json!(LABELS);
                self.truth.put(claim, None);
            }
            (0..=3, Some(claim)) => with_parts(&claim),
            (4..=5, _) => with_parts(&self.all("Settings")[0]),
            (6..=9, _) => {
                labels.extend(labels.is_empty().then_some("a"));
                self.compose(labels);
            }
            (10, _) => random.choice(self.all("Disk")).iter().for_each(delete),
            (_, Some(claim)) if random.bool() => delete(&claim),
            _ => {}
        }
    }

    fn is_wanted(&self, xr: &Value, label: &str) -> bool {
        self.composed.lock().contains(&label)
            && (self.mode == Mode::Resources
                || (allows(xr, label) && allows(&self.all("Settings")[0], label)))
    }

    /// Checks what must hold after every step, and takes note of what is not wanted at this one.
    pub fn check(&self, step: u64) -> Result<(), Harm> {
        let (composites, disks) = (self.all("XApp"), self.all("Disk"));
        let mut claimed = HashSet::new();
        for xr in &composites {
            if !xr.is_deleting() && !claimed.insert(&xr["spec"]["claimRef"]) {
                return Err(Harm::Duplicated(Reference::to(xr)));
            }
            let (named, mut labels) = (references(xr), HashSet::new());
            for disk in disks.iter().filter(|it| it.is_controlled_by(xr)) {
                if !named.contains(&Reference::to(disk)) {
                    return Err(Harm::Lost(Reference::to(disk)));
                }
                if !labels.insert(label_of(disk)) {
                    return Err(Harm::Duplicated(Reference::to(disk)));
                }
            }
            for label in LABELS.into_iter().filter(|it| !self.is_wanted(xr, it)) {
                self.last_unwanted
                    .lock()
                    .insert((xr.uid().to_owned(), label), step);
            }
        }
        Ok(())
    }

    /// Checks the deletion of an object by a reconcile that `began` at this step. No reader can rule
    /// out an edit between its last read and its deletion, but it must not act on anything older.
    pub fn check_deletion(&self, reference: &Reference, began: u64) -> Result<(), Harm> {
        let Some(object) = self.truth.read(reference).now_or_never().unwrap().unwrap() else {
            return Ok(());
        };
        let is_due = if let Some(xr) = object.controller() {
            let label = LABELS
                .into_iter()
                .find(|it| *it == label_of(&object))
                .unwrap();
            let key = (xr["uid"].as_str().unwrap().to_owned(), label);
            self.last_unwanted
                .lock()
                .get(&key)
                .is_some_and(|step| *step >= began)
        } else {
            !self
                .all("App")
                .iter()
                .any(|claim| !claim.is_deleting() && claims::is_bound(claim, &object))
        };
        is_due
            .then_some(())
            .ok_or_else(|| Harm::WronglyDeleted(reference.clone()))
    }

    /// Checks that each claim has one XR with its spec, and each XR exactly the resources that are wanted.
    pub fn check_settled(&self) -> Result<(), Harm> {
        let (all_claims, composites, disks) = (self.all("App"), self.all("XApp"), self.all("Disk"));
        for claim in &all_claims {
            let is_own = |xr: &Arc<Value>| {
                claims::is_bound(claim, xr) && xr["spec"]["parts"] == claim["spec"]["parts"]
            };
            if claim.is_deleting() || !composites.iter().any(is_own) {
                return Err(Harm::Unsettled(Reference::to(claim)));
            }
        }
        for xr in &composites {
            let own = disks.iter().filter(|it| it.is_controlled_by(xr));
            let present: BTreeSet<_> = own.map(|it| label_of(it)).collect();
            let wanted: BTreeSet<_> = LABELS
                .into_iter()
                .filter(|it| self.is_wanted(xr, it))
                .collect();
            let is_claimed = all_claims.iter().any(|claim| claims::is_bound(claim, xr));
            if present != wanted || references(xr).len() != wanted.len() || !is_claimed {
                return Err(Harm::Unsettled(Reference::to(xr)));
            }
        }
        Ok(())
    }
}
