//! A source with the writes that have been previewed so far: the API server's part in a preview.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_composition::adoption::is_published_by;
use crossplane_composition::claim::Binding;
use crossplane_composition::composite::Composite;
use crossplane_composition::secret::{Address, Details};
use crossplane_composition::tracking::Withheld;
use crossplane_composition::{claim, secret};
use crossplane_gocompat::json::normalize_numbers;
use crossplane_object::problem::Problem;
use crossplane_object::{ANNOTATIONS, LABELS, Reference, Unstructured, group_of};
use parking_lot::Mutex;
use serde_json::Value;

use crate::catalogue::{Catalogue, Definition};
use crate::mask::Secrets;
use crate::memo::Memo;
use crate::schema::Shape;
use crate::source::{Id, ReadError, Source, id};

type Shapes = Memo<[String; 2], Result<Option<Arc<Shape>>, ReadError>>;

/// The names of a kind's XRs, by the namespace and the name in their `claimRef`.
type Claimed = HashMap<[String; 2], Vec<String>>;

/// What a preview cannot learn from objects.
pub struct Settings {
    /// For the objects that need a namespace and name none. It is looked in where the cluster cannot be.
    pub namespace: String,
    /// What core keeps from XRs.
    pub withheld: Withheld,
}

/// The last write to an object. A deletion leaves no object.
#[derive(Clone)]
pub struct Written {
    pub reference: Reference,
    pub object: Option<Arc<Value>>,
}

pub struct World<'a> {
    pub source: &'a Source,
    pub settings: &'a Settings,
    catalogue: Arc<Catalogue>,
    shapes: Arc<Shapes>,
    claimed: Arc<Memo<Reference, Result<Arc<Claimed>, ReadError>>>,
    /// The writes of the world from which this one was forked.
    inherited: Arc<BTreeMap<Id, Written>>,
    written: Arc<BTreeMap<Id, Written>>,
    /// What has changed since it was last taken.
    pub news: Vec<Reference>,
    /// The values in all Secrets that were read or written.
    pub secrets: Mutex<Secrets>,
}

impl<'a> World<'a> {
    pub fn new(source: &'a Source, settings: &'a Settings, catalogue: Catalogue) -> Self {
        Self {
            source,
            settings,
            claimed: Arc::default(),
            catalogue: Arc::new(catalogue),
            shapes: Arc::default(),
            inherited: Arc::default(),
            written: Arc::default(),
            news: Vec::new(),
            secrets: Mutex::default(),
        }
    }

    /// A world that begins as this one is. This one must not be a fork itself.
    pub fn fork(&self) -> Self {
        Self {
            source: self.source,
            settings: self.settings,
            claimed: Arc::clone(&self.claimed),
            catalogue: Arc::clone(&self.catalogue),
            shapes: Arc::clone(&self.shapes),
            inherited: Arc::clone(&self.written),
            written: Arc::default(),
            news: Vec::new(),
            secrets: Mutex::new(self.secrets.lock().clone()),
        }
    }

    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    pub fn catalogue_mut(&mut self) -> &mut Catalogue {
        Arc::make_mut(&mut self.catalogue)
    }

    /// To be called once the catalogue defines kinds anew.
    pub fn forget_shapes(&mut self) {
        self.shapes = Arc::default();
    }

    /// Its own writes, without those that it inherited.
    pub fn written(&self) -> impl Iterator<Item = &Written> {
        self.written.values()
    }

    /// `None` if the kind is not served in this version.
    pub async fn shape(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Arc<Shape>>, ReadError> {
        let find = || async {
            let shape = match self.catalogue.shape(api_version, kind) {
                None if !self.catalogue.defines(api_version, kind) => {
                    self.source.shape(api_version, kind).await?
                }
                defined => defined,
            };
            Ok(shape.map(Arc::new))
        };
        (self
            .shapes
            .get([api_version, kind].map(str::to_owned), find))
        .await
    }

    pub async fn get(&self, reference: &Reference) -> Result<Option<Arc<Value>>, ReadError> {
        let id = id(reference);
        let found = match self.written.get(&id).or(self.inherited.get(&id)) {
            Some(written) => written.object.clone(),
            None => self.source.get(reference).await?,
        };
        Ok(found.inspect(|it| self.secrets.lock().learn(it)))
    }

    /// The objects of a kind. The caller must take note of the Secrets among those that it uses.
    pub async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Vec<Arc<Value>>, ReadError> {
        let listed = self.source.list(api_version, kind, namespace).await?;
        let entry = |it: Arc<Value>| (id(&Reference::to(&it)), Some(it));
        let mut all: BTreeMap<_, _> = listed.into_iter().map(entry).collect();
        for (id, written) in self.inherited.iter().chain(&*self.written) {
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

    /// The name of the XR that names a claim which has lost its reference, as one does that comes back from Git.
    pub async fn left_behind(
        &self,
        claim: &Value,
        definition: &Definition,
    ) -> Result<Option<String>, ReadError> {
        let key = |it: &Value| {
            ["namespace", "name"].map(|field| it.text(&[field]).unwrap_or_default().to_owned())
        };
        let any = definition.reference(None, "");
        let index = || async {
            let mut claimed = Claimed::new();
            for xr in self.list(&any.api_version, &any.kind, None).await? {
                let names = claimed.entry(key(&xr["spec"]["claimRef"])).or_default();
                names.push(xr.name().to_owned());
            }
            Ok(Arc::new(claimed))
        };
        let claimed = self.claimed.get(any.clone(), index).await?;
        for name in claimed.get(&key(&claim["metadata"])).into_iter().flatten() {
            let xr = self.get(&definition.reference(None, name)).await?;
            if xr.is_some_and(|it| claim::binding(claim, &it) == Binding::Own && !it.is_deleting())
            {
                return Ok(Some(name.clone()));
            }
        }
        Ok(None)
    }

    /// The connection details that an object has published.
    pub async fn published(&self, xr: &Value, object: &Value) -> Result<Details, ReadError> {
        let Some(at) = secret::address(object) else {
            return Ok(Details::new());
        };
        let found = self.get(&at.reference()).await?;
        let own = found.filter(|it| is_published_by(it, object, xr));
        Ok(own.as_deref().map(secret::details).unwrap_or_default())
    }

    /// The XR that controls an object, if one does.
    pub fn parent(&self, object: &Value) -> Option<Reference> {
        let owner = object.controller()?;
        let definition = self
            .catalogue
            .composite(owner.api_version(), owner.kind())?;
        Some(definition.reference(object.namespace(), owner.text(&["name"])?))
    }

    /// What an object refers to and may own: an XR's resources, a claim's XR, and a connection Secret.
    pub fn dependents(&self, object: &Value) -> Vec<Reference> {
        let (api_version, kind) = (object.api_version(), object.kind());
        let mut all = Vec::new();
        if let Some(definition) = self.catalogue.composite(api_version, kind) {
            let xr = Composite::new(object.clone(), definition.xrd.spec.scope);
            all = xr.crossplane_spec().unwrap_or_default().resource_refs;
            all.retain(|it| !it.name.is_empty());
        } else if let Some(definition) = self.catalogue.claim(api_version, kind) {
            all.extend(claim::composite_name(object).map(|name| definition.reference(None, name)));
        }
        for it in &mut all {
            if self.source.is_namespaced(&it.api_version, &it.kind) == Some(false) {
                it.namespace.clear();
            }
        }
        all.extend(secret::address(object).map(Address::reference));
        all
    }

    /// Stores an object in the place of `live`, unless its schema refuses it. Unknown fields are dropped.
    pub fn store(
        &mut self,
        mut object: Value,
        live: Option<&Value>,
        shape: &Shape,
    ) -> Result<Arc<Value>, Vec<Problem>> {
        self.secrets.get_mut().learn(&object);
        normalize_numbers(&mut object);
        shape.conform(&mut object);
        let problems = shape.check(&object, live);
        if !problems.is_empty() {
            return Err(problems);
        }
        Ok(self.put(object, live))
    }

    /// Stores an object with no check.
    pub fn put(&mut self, mut object: Value, live: Option<&Value>) -> Arc<Value> {
        normalise(&mut object);
        self.secrets.get_mut().learn(&object);
        let (reference, object) = (Reference::to(&object), Arc::new(object));
        if live.is_none_or(|live| differs(live, &object)) {
            self.news.push(reference.clone());
        }
        if live != Some(&*object) {
            self.record(reference, Some(Arc::clone(&object)));
        }
        object
    }

    pub fn remove(&mut self, reference: &Reference) {
        self.record(reference.clone(), None);
    }

    fn record(&mut self, reference: Reference, object: Option<Arc<Value>>) {
        Arc::make_mut(&mut self.written).insert(id(&reference), Written { reference, object });
    }
}

/// Whether more than the record of field managers differs.
fn differs(old: &Value, new: &Value) -> bool {
    fn but<'a>(value: &'a Value, left: &'a str) -> impl Iterator<Item = (&'a String, &'a Value)> {
        (value.as_object().into_iter().flatten()).filter(move |(name, _)| *name != left)
    }
    but(old, "metadata").ne(but(new, "metadata"))
        || but(&old["metadata"], "managedFields").ne(but(&new["metadata"], "managedFields"))
}

/// What the API server does to an object of any kind, and to a Secret.
pub fn normalise(object: &mut Value) {
    if object.uid().is_empty() {
        let uid = crate::internal::stable_uid(object);
        object.put(&["metadata", "uid"], uid);
    }
    let unset_if_empty = |object: &mut Value, path: &[&str]| {
        if object
            .at(path)
            .as_object()
            .is_some_and(serde_json::Map::is_empty)
        {
            object.unset(path);
        }
    };
    unset_if_empty(object, LABELS);
    unset_if_empty(object, ANNOTATIONS);
    if object.api_version() == "v1" && object.kind() == "Secret" {
        let plain = object["stringData"].as_object().cloned();
        for (key, text) in plain.into_iter().flatten() {
            let text = text
                .as_str()
                .map_or_else(|| text.to_string(), str::to_owned);
            object.put(&["data", &key], BASE64_STANDARD.encode(text));
        }
        object.unset(&["stringData"]);
    }
}
