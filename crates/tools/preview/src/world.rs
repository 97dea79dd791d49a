//! A source with the writes that have been previewed so far.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crossplane_composition::composite::Composite;
use crossplane_composition::secret::Address;
use crossplane_composition::tracking::Withheld;
use crossplane_composition::{claim, secret};
use crossplane_engine::StoreError;
use crossplane_engine::memory::{
    API_VERSION, Backing, COMPOSITION, Catalogue, MemoryStore, REVISION, Shape, XRD,
};
use crossplane_functions::Endpoint;
use crossplane_object::{Reference, Unstructured};
use crossplane_rollout::CompositionRollout;
use k8s_openapi::Resource as _;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use crate::finding::{Finding, Severity};
use crate::manifest::Origin;
use crate::mask::Secrets;
use crate::source::{Source, native};

/// What a preview cannot learn from objects.
#[derive(Clone)]
pub struct Settings {
    /// For the objects that need a namespace and name none. It is looked in where the cluster cannot be.
    pub namespace: String,
    /// What core keeps from XRs.
    pub withheld: Withheld,
    /// How many levels of XRs core lets compose one another.
    pub max_composite_depth: usize,
    /// Core's `--deletion-brake-threshold`. `render` has no brake, since it sees no cluster.
    pub brake_threshold: usize,
    /// Whether core follows a Composition's `deletionPolicy`.
    pub follows_deletion_policy: bool,
    /// Whether files may compose a kind that none of them, and none of their packages, defines.
    pub allows_unknown_kinds: bool,
    /// Whether `render` leaves secret values unmasked.
    pub shows_secrets: bool,
}

/// A source, and the values of all Secrets that have come from it or been written on top of it.
pub struct WatchedSource<'a> {
    source: &'a Source,
    secrets: Mutex<Secrets>,
}

impl Backing for WatchedSource<'_> {
    async fn get(&self, reference: &Reference) -> Result<Option<Arc<Value>>, StoreError> {
        self.source.get(reference).await
    }

    async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Vec<Arc<Value>>, StoreError> {
        self.source.list(api_version, kind, namespace).await
    }

    async fn shape(&self, api_version: &str, kind: &str) -> Result<Option<Shape>, StoreError> {
        self.source.shape(api_version, kind).await
    }

    fn served_version(&self, api_version: &str, kind: &str) -> Option<String> {
        self.source.surviving(api_version, kind)
    }

    fn is_complete(&self) -> bool {
        self.source.is_cluster()
    }

    fn inspect(&self, object: &Value) {
        self.secrets.lock().learn(object);
    }
}

pub struct World<'a> {
    pub source: &'a Source,
    pub settings: &'a Settings,
    pub store: MemoryStore<WatchedSource<'a>>,
    /// Where the Compositions among the files are written, by their names.
    pub origins: Arc<HashMap<String, Origin>>,
    /// The functions among the files that have been started, by the names that steps call them.
    pub started: Arc<BTreeMap<String, Endpoint>>,
}

/// The XRDs, Compositions, revisions and rollouts that a source has.
pub async fn load_catalogue(source: &Source) -> Result<Catalogue, StoreError> {
    let list = |kind| source.list(API_VERSION, kind, None);
    let lists =
        tokio::try_join!(list(XRD), list(COMPOSITION), list(REVISION)).map_err(|error| {
            StoreError {
                message: format!(
                    "{error}; a preview must list XRDs, Compositions and CompositionRevisions"
                ),
                ..error
            }
        })?;
    let mut catalogue = Catalogue::default();
    for object in [lists.0, lists.1, lists.2].concat() {
        let unreadable = |error| {
            StoreError::unavailable(format!("cannot decode {}: {error}", Reference::to(&object)))
        };
        catalogue.add(&object).map_err(unreadable)?;
    }
    // Someone who may not see rollouts is shown what the end of each would bring.
    for rollout in source
        .list(
            CompositionRollout::API_VERSION,
            CompositionRollout::KIND,
            None,
        )
        .await
        .unwrap_or_default()
    {
        catalogue.add_rollout(&rollout);
    }
    Ok(catalogue)
}

impl<'a> World<'a> {
    pub fn new(source: &'a Source, settings: &'a Settings, catalogue: Catalogue) -> Self {
        let watched = WatchedSource {
            source,
            secrets: Mutex::default(),
        };
        Self {
            source,
            settings,
            store: MemoryStore::new(watched, catalogue),
            origins: Arc::default(),
            started: Arc::default(),
        }
    }

    /// A world that begins as this one is. This one must not be a fork itself.
    pub fn fork(&self) -> Self {
        let watched = WatchedSource {
            source: self.source,
            secrets: Mutex::new(self.secrets().clone()),
        };
        Self {
            store: self.store.fork(watched),
            origins: Arc::clone(&self.origins),
            started: Arc::clone(&self.started),
            ..*self
        }
    }

    pub fn catalogue(&self) -> Arc<Catalogue> {
        self.store.catalogue()
    }

    /// The values that must be masked.
    pub fn secrets(&self) -> MutexGuard<'_, Secrets> {
        self.store.backing().secrets.lock()
    }

    pub async fn get(&self, reference: &Reference) -> Result<Option<Arc<Value>>, StoreError> {
        self.store.read(reference).await
    }

    /// An error if a composed object is of a kind that nobody defines, since nothing of it has been checked.
    pub async fn unknown_kind(&self, object: &Value) -> Result<Option<Finding>, StoreError> {
        let (api_version, kind) = (object.api_version(), object.kind());
        let shape = self.store.shape(api_version, kind).await?;
        let message = match shape {
            Some(it) if it.is_known || self.settings.allows_unknown_kinds => None,
            Some(it) if it.is_native => native::objection(api_version, kind),
            Some(_) if !self.catalogue().defines(api_version, kind) => Some(format!(
                "nothing defines {kind} in {api_version}; add its Provider, its CRD or its XRD to the files, or pass --allow-unknown-kinds"
            )),
            _ => None,
        };
        Ok(message.map(|message| Finding {
            severity: Severity::Error,
            location: None,
            subject: Reference::to(object).to_string(),
            message,
        }))
    }

    /// The XR that controls an object, if one does.
    pub fn parent(&self, object: &Value) -> Option<Reference> {
        let owner = object.controller()?;
        let definition = self
            .catalogue()
            .composite(owner.api_version(), owner.kind())?;
        Some(definition.reference(object.namespace(), owner.text(&["name"])?))
    }

    /// An object and all that it refers to, at any depth, as far as that can be read.
    pub async fn with_descendants(&self, top: &Reference) -> Vec<Arc<Value>> {
        let (mut all, mut seen, mut next) =
            (Vec::new(), HashSet::from([top.id()]), vec![top.clone()]);
        while let Some(reference) = next.pop() {
            if let Ok(Some(object)) = self.get(&reference).await {
                let dependents = self.dependents(&object).into_iter();
                next.extend(dependents.filter(|it| seen.insert(it.id())));
                all.push(object);
            }
        }
        all
    }

    /// What an object refers to and may own: an XR's resources, a claim's XR, and a connection Secret.
    pub fn dependents(&self, object: &Value) -> Vec<Reference> {
        let (api_version, kind) = (object.api_version(), object.kind());
        let mut all = Vec::new();
        if let Some(definition) = self.catalogue().composite(api_version, kind) {
            let xr = Composite::new(object.clone(), definition.xrd.spec.scope);
            all = xr.crossplane_spec().unwrap_or_default().resource_refs;
            all.retain(|it| !it.name.is_empty());
        } else if let Some(definition) = self.catalogue().claim(api_version, kind) {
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
}
