//! The objects of the store in memory: its own writes, on top of its backing.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crossplane_api::names::labels::{CLAIM_NAME, CLAIM_NAMESPACE};
use crossplane_gocompat::json::normalize_numbers;
use crossplane_object::problem::Problem;
use crossplane_object::{Reference, Unstructured, group_of};
use parking_lot::Mutex;
use serde_json::Value;

use super::backing::Backing;
use super::catalogue::Catalogue;
use super::object::{SharedObject, normalise, stable_uid};
use super::shape::Shape;
use crate::error::StoreError;

/// The same for every version of an object: its group, kind, namespace and name.
type Id = [String; 4];

/// The names of a kind's cluster-scoped objects, by the name and the namespace in their claim labels.
type ClaimIndex = HashMap<[String; 2], BTreeSet<String>>;

/// Answers that hold for a whole kind, by its `apiVersion` and name. Forks share them.
type ByKind<T> = Arc<Mutex<HashMap<[String; 2], T>>>;

/// The last write to an object. A deletion leaves no object.
#[derive(Clone, Debug)]
pub struct Written {
    pub reference: Reference,
    pub object: Option<Arc<Value>>,
}

/// The writes of one store.
#[derive(Clone, Debug, Default)]
struct Layer {
    objects: BTreeMap<Id, Written>,
    claimed: ClaimIndex,
}

#[derive(Debug, Default)]
struct State {
    catalogue: Arc<Catalogue>,
    shapes: ByKind<Option<Arc<Shape>>>,
    /// The writes of the store from which this one was forked.
    inherited: Arc<Layer>,
    own: Arc<Layer>,
    /// How many versions have been stored.
    versions: u64,
    changed: Vec<Reference>,
    skipped: Vec<StoreError>,
    /// The version of each parent that was last read, since thousands of XRs may have one parent.
    parents: HashMap<Id, SharedObject>,
}

/// See [the module](crate::memory).
#[derive(Debug)]
pub struct MemoryStore<B> {
    backing: B,
    backing_claimed: ByKind<Arc<ClaimIndex>>,
    state: Mutex<State>,
}

/// What to say of a kind that has no [shape](MemoryStore::shape).
pub fn not_served(api_version: &str, kind: &str) -> String {
    format!("the kind {kind} is not served in {api_version}")
}

impl<B: Backing> MemoryStore<B> {
    pub fn new(backing: B, catalogue: Catalogue) -> Self {
        let state = State {
            catalogue: Arc::new(catalogue),
            ..State::default()
        };
        Self {
            backing,
            backing_claimed: Arc::default(),
            state: Mutex::new(state),
        }
    }

    /// A store that begins as this one is, on a `backing` with the same objects. This one must not be a fork itself.
    #[must_use]
    pub fn fork(&self, backing: B) -> Self {
        let state = self.state.lock();
        let forked = State {
            catalogue: Arc::clone(&state.catalogue),
            shapes: Arc::clone(&state.shapes),
            inherited: Arc::clone(&state.own),
            versions: state.versions,
            ..State::default()
        };
        Self {
            backing,
            backing_claimed: Arc::clone(&self.backing_claimed),
            state: Mutex::new(forked),
        }
    }

    pub fn backing(&self) -> &B {
        &self.backing
    }

    pub fn catalogue(&self) -> Arc<Catalogue> {
        Arc::clone(&self.state.lock().catalogue)
    }

    pub fn edit_catalogue<T>(&self, edit: impl FnOnce(&mut Catalogue) -> T) -> T {
        edit(Arc::make_mut(&mut self.state.lock().catalogue))
    }

    /// To be called once the catalogue defines kinds anew.
    pub fn forget_shapes(&self) {
        self.state.lock().shapes = Arc::default();
    }

    /// This store's own writes, without those that it inherited.
    pub fn written(&self) -> Vec<Written> {
        self.state.lock().own.objects.values().cloned().collect()
    }

    /// The objects that have been created or changed since the last call, as a watch would report them.
    pub fn take_changed(&self) -> Vec<Reference> {
        std::mem::take(&mut self.state.lock().changed)
    }

    /// The failed reads of connection Secrets since the last call. A person may often read less
    /// than core, so such a Secret counts as absent, and is not written.
    pub fn take_skipped(&self) -> Vec<StoreError> {
        std::mem::take(&mut self.state.lock().skipped)
    }

    /// A parent XR or a claim, with what has been decoded of this version of it.
    pub(super) fn parent(&self, object: &Arc<Value>) -> SharedObject {
        let (parents, new) = (&mut self.state.lock().parents, || Arc::clone(object).into());
        let known = parents
            .entry(Reference::to(object).id())
            .or_insert_with(new);
        if !Arc::ptr_eq(&known.object, object) {
            *known = new();
        }
        known.clone()
    }

    pub(super) fn skip(&self, error: StoreError) {
        self.state.lock().skipped.push(error);
    }

    /// `None` if the kind is not served in this version.
    pub async fn shape(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Arc<Shape>>, StoreError> {
        let (shapes, key) = (
            Arc::clone(&self.state.lock().shapes),
            [api_version, kind].map(str::to_owned),
        );
        if let Some(known) = shapes.lock().get(&key) {
            return Ok(known.clone());
        }
        let catalogue = self.catalogue();
        let shape = match catalogue.shape(api_version, kind) {
            None if !catalogue.defines(api_version, kind) => {
                self.backing.shape(api_version, kind).await?
            }
            defined => defined,
        };
        Ok(shapes
            .lock()
            .entry(key)
            .or_insert(shape.map(Arc::new))
            .clone())
    }

    /// The shape of a kind, if it has been looked up already.
    pub(super) fn known_shape(&self, api_version: &str, kind: &str) -> Option<Arc<Shape>> {
        let key = [api_version, kind].map(str::to_owned);
        self.state.lock().shapes.lock().get(&key)?.clone()
    }

    fn last_write(&self, id: &Id) -> Option<Written> {
        let state = self.state.lock();
        state
            .own
            .objects
            .get(id)
            .or(state.inherited.objects.get(id))
            .cloned()
    }

    pub async fn read(&self, reference: &Reference) -> Result<Option<Arc<Value>>, StoreError> {
        let found = match self.last_write(&reference.id()) {
            Some(written) => written.object,
            None => self.backing.get(reference).await?,
        };
        Ok(found.inspect(|it| self.backing.inspect(it)))
    }

    /// The objects of a kind, in one namespace or in all. The backing is not shown them.
    pub async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Vec<Arc<Value>>, StoreError> {
        let listed = self
            .backing
            .list(api_version, kind, namespace)
            .await?
            .into_iter();
        let mut all: BTreeMap<_, _> = listed
            .map(|it| (Reference::to(&it).id(), Some(it)))
            .collect();
        let state = self.state.lock();
        for (id, written) in state.inherited.objects.iter().chain(&state.own.objects) {
            let [group, name, within, _] = id;
            if group == group_of(api_version)
                && name == kind
                && namespace.is_none_or(|it| it == within)
            {
                all.insert(id.clone(), written.object.clone());
            }
        }
        Ok(all.into_values().flatten().collect())
    }

    /// The names of the objects of a kind that may have these claim labels. An index keeps a preview
    /// of many claims from reading every XR for each.
    pub(super) async fn claimed(
        &self,
        api_version: &str,
        kind: &str,
        labels: &[String; 2],
    ) -> Result<BTreeSet<String>, StoreError> {
        let key = [api_version, kind].map(str::to_owned);
        let known = self.backing_claimed.lock().get(&key).cloned();
        let backing = if let Some(index) = known {
            index
        } else {
            let mut index = ClaimIndex::new();
            for object in self.backing.list(api_version, kind, None).await? {
                add_to_index(&mut index, &object);
            }
            Arc::clone(
                self.backing_claimed
                    .lock()
                    .entry(key)
                    .or_insert(Arc::new(index)),
            )
        };
        let state = self.state.lock();
        let indexes = [&*backing, &state.inherited.claimed, &state.own.claimed];
        Ok(indexes
            .into_iter()
            .filter_map(|it| it.get(labels))
            .flatten()
            .cloned()
            .collect())
    }

    /// Stores an object in the place of `live`, unless its schema refuses it. Unknown fields are dropped.
    pub fn store(
        &self,
        mut object: Value,
        live: Option<&Value>,
        shape: &Shape,
    ) -> Result<Arc<Value>, Vec<Problem>> {
        self.backing.inspect(&object);
        normalize_numbers(&mut object);
        shape.conform(&mut object);
        let problems = shape.check(&object, live);
        if !problems.is_empty() {
            return Err(problems);
        }
        Ok(self.put(object, live))
    }

    /// Stores an object in the place of `live`, with no check.
    pub fn put(&self, mut object: Value, live: Option<&Value>) -> Arc<Value> {
        let reference = Reference::to(&object);
        let was_deleted = self
            .last_write(&reference.id())
            .is_some_and(|it| it.object.is_none());
        let mut state = self.state.lock();
        match live {
            Some(live) => keep_bookkeeping(&mut object, live),
            None if was_deleted => {
                let uid = format!("{}-{}", stable_uid(&object), state.versions);
                object.put_default(&["metadata", "uid"], uid);
            }
            None => {}
        }
        normalise(&mut object);
        self.backing.inspect(&object);
        if live == Some(&object) {
            return Arc::new(object);
        }
        if live.is_none_or(|live| differs(live, &object)) {
            state.changed.push(reference.clone());
        }
        state.versions += 1;
        stamp(&mut object, live, state.versions);
        // A Namespace or a Pod can be terminating with no finalizer, and a write does not end that.
        let has_finalizers = |it: &Value| !it.items(&["metadata", "finalizers"]).is_empty();
        let is_finalized = object.is_deleting()
            && !has_finalizers(&object)
            && live.is_some_and(|it| !it.is_deleting() || has_finalizers(it));
        let object = Arc::new(object);
        let layer = Arc::make_mut(&mut state.own);
        add_to_index(&mut layer.claimed, &object);
        let stored = (!is_finalized).then(|| Arc::clone(&object));
        layer.objects.insert(
            reference.id(),
            Written {
                reference,
                object: stored,
            },
        );
        object
    }

    /// Takes an object out, whatever finalizers it has.
    pub fn remove(&self, reference: &Reference) {
        let written = Written {
            reference: reference.clone(),
            object: None,
        };
        Arc::make_mut(&mut self.state.lock().own)
            .objects
            .insert(reference.id(), written);
    }
}

fn add_to_index(index: &mut ClaimIndex, object: &Value) {
    if let (Some(name), Some(namespace)) = (object.label(CLAIM_NAME), object.label(CLAIM_NAMESPACE))
    {
        let names = index
            .entry([name, namespace].map(str::to_owned))
            .or_default();
        names.insert(object.name().to_owned());
    }
}

/// No write sets these fields.
fn keep_bookkeeping(object: &mut Value, live: &Value) {
    for field in ["resourceVersion", "generation"] {
        object.copy_from(live, &["metadata", field]);
    }
    object.put_default(&["metadata", "uid"], live.uid());
}

/// Gives a changed object its next version, and its next generation if more than its metadata and status differs.
fn stamp(object: &mut Value, live: Option<&Value>, version: u64) {
    // No version of a cluster has this form, so none can pass for one of these.
    object.put(&["metadata", "resourceVersion"], format!("0{version}"));
    let Some(live) = live else {
        return object.put_default(&["metadata", "generation"], 1);
    };
    let is_edited =
        fields_but(live, &["metadata", "status"]).ne(fields_but(object, &["metadata", "status"]));
    if let Some(generation) = live
        .generation()
        .filter(|_| is_edited || live.is_deleting() != object.is_deleting())
    {
        object.put(&["metadata", "generation"], generation.saturating_add(1));
    }
}

fn fields_but<'a>(
    value: &'a Value,
    names: &'a [&str],
) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let fields = value.as_object().into_iter().flatten();
    fields.filter(|(name, _)| !names.contains(&name.as_str()))
}

/// Whether more than the record of field managers differs.
fn differs(old: &Value, new: &Value) -> bool {
    fields_but(old, &["metadata"]).ne(fields_but(new, &["metadata"]))
        || fields_but(&old["metadata"], &["managedFields"])
            .ne(fields_but(&new["metadata"], &["managedFields"]))
}
