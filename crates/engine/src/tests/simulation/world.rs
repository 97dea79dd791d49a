//! The simulation's cluster: what its users do, and what must never happen in it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crossplane_api::names::annotations::{ALLOW_REMOVAL, PREVENT_DESTROY, RELEASED_BY};
use crossplane_composition::claim as claims;
use crossplane_composition::lifecycle::{is_kept, is_protected};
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
    #[error("{0} was marked to be kept or protected")]
    DeletedDespiteMark(Reference),
    #[error("{0} was deleted before what depends on it")]
    DeletedOutOfOrder(Reference),
    #[error("{0} was deleted, though nobody asked for that or consented")]
    DeletedWithoutConsent(Reference),
}

impl Harm {
    pub fn object(&self) -> &Reference {
        let (Self::WronglyDeleted(it)
        | Self::Lost(it)
        | Self::Duplicated(it)
        | Self::Unsettled(it)
        | Self::DeletedDespiteMark(it)
        | Self::DeletedOutOfOrder(it)
        | Self::DeletedWithoutConsent(it)) = self;
        it
    }
}

/// Which features a simulation has.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub mode: Mode,
    /// Whether `a` is renamed back and forth, `b` is kept, `c` comes with `c2` that depends on it, and
    /// users protect disks. The second claim is then never edited.
    pub has_marks: bool,
    pub brake_threshold: Option<usize>,
}

impl Setting {
    pub fn plain(mode: Mode) -> Self {
        Self {
            mode,
            has_marks: false,
            brake_threshold: None,
        }
    }
}

/// The label that stands for a name in the Composition.
fn part(name: &str) -> &str {
    &name[..1]
}

/// A name in the Composition, the same before and after a rename.
fn identity(disk: &Value) -> &str {
    label_of(disk).trim_end_matches('1')
}

/// The object that a pipeline requires. A label that its `parts` lack is not wanted.
pub fn settings() -> Value {
    json!({"apiVersion": "p.io/v1", "kind": "Settings", "metadata": {"name": "all"}, "spec": {"parts": LABELS}})
}

pub fn allows(object: &Value, label: &str) -> bool {
    object
        .items(&["spec", "parts"])
        .iter()
        .any(|it| it == part(label))
}

pub struct World {
    pub truth: Truth,
    pub setting: Setting,
    /// The labels in the Composition as its user has last written it.
    composed: Mutex<Vec<&'static str>>,
    /// Whether the Composition consents to every removal, and the last step in which it did.
    consent: Mutex<(bool, Option<u64>)>,
    /// By an XR's UID and a label: the last step in which that resource was not wanted.
    last_unwanted: Mutex<HashMap<(String, &'static str), u64>>,
}

impl World {
    pub fn new(setting: Setting) -> Self {
        let world = Self {
            truth: truth(),
            setting,
            consent: Mutex::default(),
            composed: Mutex::default(),
            last_unwanted: Mutex::default(),
        };
        world.truth.put(settings(), None);
        world.compose(LABELS.to_vec(), false, false);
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

    fn compose(&self, labels: Vec<&'static str>, is_renamed: bool, consents: bool) {
        let marked = |label: &&'static str| match *label {
            plain if !self.setting.has_marks => plain,
            "a" if is_renamed => "a1:renamed-from=a",
            "a" => "a:renamed-from=a1",
            "b" => "b:on-removal=Keep",
            _ => "c2:depends-on=c c",
        };
        let mut composition = composition(
            self.setting.mode,
            &labels.iter().map(marked).collect::<Vec<_>>().join(" "),
        );
        if consents {
            composition.put(&["metadata", "annotations", ALLOW_REMOVAL], "*");
        }
        self.consent.lock().0 = consents;
        let composition = Arc::new(composition);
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

    /// Does the work of the garbage collector, of the webhook that it meets, and of the provider.
    pub fn collect(&self) {
        let composites = self.all("XApp");
        for disk in self.all("Disk") {
            let is_garbage = disk.controller().is_some()
                && !composites.iter().any(|xr| disk.is_controlled_by(xr));
            if disk.is_deleting() || (is_garbage && !is_kept(&disk) && !is_protected(&disk)) {
                self.truth.remove(&Reference::to(&disk));
            } else if self.setting.has_marks {
                self.edit(&disk, &["metadata", "finalizers"], json!(["provider"]));
            }
        }
    }

    fn edit(&self, live: &Value, path: &[&str], value: Value) {
        if *live.at(path) != value {
            let mut edited = live.clone();
            edited.put(path, value);
            self.truth.put(edited, Some(live));
        }
    }

    fn protect(&self, disk: &Value, is_on: bool) {
        self.edit(
            disk,
            &["metadata", "annotations", PREVENT_DESTROY],
            is_on.to_string().into(),
        );
    }

    /// Consents to all that is held.
    pub fn lift_holds(&self) {
        let labels = self.composed.lock().clone();
        self.compose(labels, false, true);
        for disk in self.all("Disk").iter().filter(|it| is_protected(it)) {
            self.protect(disk, false);
        }
    }

    /// Does one thing that a user might.
    pub fn act(&self, random: &mut Rng) {
        let mut labels: Vec<_> = LABELS.into_iter().filter(|_| random.u8(..3) > 0).collect();
        let with_parts = |live: &Value| self.edit(live, &["spec", "parts"], json!(labels));
        let delete = |live: &Arc<Value>| {
            self.truth
                .request_deletion(live)
                .now_or_never()
                .unwrap()
                .unwrap();
        };
        let name = CLAIMS[random.usize(..CLAIMS.len())];
        let existing = self.all("App").into_iter().find(|it| it.name() == name);
        let has_marks = self.setting.has_marks;
        match (random.u8(..12), existing) {
            (_, None) => {
                let mut claim = claim(name);
                claim["spec"]["parts"] = json!(LABELS);
                self.truth.put(claim, None);
            }
            (0..=3, _) if has_marks && name == CLAIMS[1] => {
                if let Some(disk) = random.choice(self.all("Disk")) {
                    self.protect(&disk, !is_protected(&disk));
                }
            }
            (0..=3, Some(claim)) => with_parts(&claim),
            (4..=5, _) => with_parts(&self.all("Settings")[0]),
            (6..=9, _) => {
                labels.extend(labels.is_empty().then_some("a"));
                self.compose(labels, random.bool(), has_marks && random.u8(..4) == 0);
            }
            (10, _) => random.choice(self.all("Disk")).iter().for_each(delete),
            (_, Some(claim)) if random.bool() => delete(&claim),
            _ => {}
        }
    }

    fn is_wanted(&self, xr: &Value, label: &str) -> bool {
        self.composed.lock().contains(&label)
            && (self.setting.mode == Mode::Resources
                || (allows(xr, label) && allows(&self.all("Settings")[0], label)))
    }

    /// Checks what must hold after every step, and takes note of what is not wanted at this one.
    pub fn check(&self, step: u64) -> Result<(), Harm> {
        let (composites, disks) = (self.all("XApp"), self.all("Disk"));
        let (is_given, last_given) = &mut *self.consent.lock();
        if *is_given {
            *last_given = Some(step);
        }
        let mut claimed = HashSet::new();
        for xr in &composites {
            if !xr.is_deleting() && !claimed.insert(&xr["spec"]["claimRef"]) {
                return Err(Harm::Duplicated(Reference::to(xr)));
            }
            let (named, mut labels) = (references(xr), HashSet::new());
            let is_own = |it: &Value| {
                it.is_controlled_by(xr) || it.annotation(RELEASED_BY) == Some(xr.uid())
            };
            for disk in disks.iter().filter(|it| is_own(it)) {
                if disk.is_controlled_by(xr) && !named.contains(&Reference::to(disk)) {
                    return Err(Harm::Lost(Reference::to(disk)));
                }
                if !disk.is_deleting() && !labels.insert(identity(disk)) {
                    return Err(Harm::Duplicated(Reference::to(disk)));
                }
            }
            for label in LABELS
                .into_iter()
                .filter(|it| xr.is_deleting() || !self.is_wanted(xr, it))
            {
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
        let found = self.truth.read(reference).now_or_never().unwrap().unwrap();
        let Some(object) = found.filter(|it| !it.is_deleting()) else {
            return Ok(());
        };
        let is_due = if let Some(xr) = object.controller() {
            self.check_holds(&object, began)?;
            let label = LABELS
                .into_iter()
                .find(|it| *it == part(label_of(&object)))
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

    /// Checks that nothing stands against the deletion of a disk that is no longer wanted.
    fn check_holds(&self, disk: &Value, began: u64) -> Result<(), Harm> {
        let Some(xr) = self
            .all("XApp")
            .into_iter()
            .find(|it| disk.is_controlled_by(it))
        else {
            return Ok(());
        };
        let is_dependent = |it: &Arc<Value>| it.is_controlled_by(&xr) && label_of(it) == "c2";
        let needs_consent = self.setting.brake_threshold == Some(0)
            && !xr.is_deleting()
            && xr["spec"]["claimRef"]["name"] == CLAIMS[1];
        let harm = if is_kept(disk) || is_protected(disk) {
            Harm::DeletedDespiteMark
        } else if label_of(disk) == "c" && self.all("Disk").iter().any(is_dependent) {
            Harm::DeletedOutOfOrder
        } else if needs_consent && self.consent.lock().1.is_none_or(|it| it < began) {
            Harm::DeletedWithoutConsent
        } else {
            return Ok(());
        };
        Err(harm(Reference::to(disk)))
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
            let present: BTreeSet<_> = own.map(|it| identity(it)).collect();
            let wanted: BTreeSet<_> = LABELS
                .into_iter()
                .chain(self.setting.has_marks.then_some("c2"))
                .filter(|it| self.is_wanted(xr, part(it)))
                .collect();
            let is_claimed = all_claims.iter().any(|claim| claims::is_bound(claim, xr));
            if present != wanted || references(xr).len() != wanted.len() || !is_claimed {
                return Err(Harm::Unsettled(Reference::to(xr)));
            }
        }
        Ok(())
    }
}
