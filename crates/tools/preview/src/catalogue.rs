//! The XRDs, Compositions and revisions that are in force, and what they choose for an XR.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, OnceLock};

use crossplane_api::apiextensions::composition::{CompositionRevision, CompositionSpec};
use crossplane_api::apiextensions::xrd::{CompositeResourceScope as Scope, Xrd};
use crossplane_api::names::label_value;
use crossplane_api::names::labels::COMPOSITION_NAME;
use crossplane_composition::composite::{Composite, Selector};
use crossplane_composition::method::CompiledRevision;
use crossplane_composition::selection;
use crossplane_composition::selection::{
    Candidate, CompositionWish, RevisionWish, SelectionRequest,
};
use crossplane_object::{Reference, Unstructured, generation, group_of};
use crossplane_runtime::describe;
use crossplane_schema::xcrd;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::manifest::Origin;
use crate::schema::Shape;
use crate::source::{ReadError, Source};

pub const API_VERSION: &str = "apiextensions.crossplane.io/v1";
pub const CRD: &str = "CustomResourceDefinition";
pub const XRD: &str = "CompositeResourceDefinition";
pub const COMPOSITION: &str = "Composition";
pub const REVISION: &str = "CompositionRevision";

#[derive(Clone, Default)]
pub struct Catalogue {
    /// By the XRD's name.
    definitions: BTreeMap<String, Arc<Definition>>,
    /// The CRDs and ManagedResourceDefinitions among the files.
    crds: Vec<Arc<Value>>,
    compositions: BTreeMap<String, Candidate>,
    revisions: BTreeMap<String, Arc<Revision>>,
    /// The names of each Composition's revisions.
    histories: HashMap<String, BTreeSet<String>>,
    /// Where the Compositions among the files are written.
    origins: HashMap<String, Origin>,
}

pub struct Definition {
    pub xrd: Xrd,
    /// It stands in for an XRD that was not given, and has no schema.
    pub is_assumed: bool,
}

pub struct Revision {
    pub object: Arc<Value>,
    pub candidate: Candidate,
    content: OnceLock<Result<(CompositionSpec, CompiledRevision), String>>,
}

/// What an XR composes with.
pub struct Choice {
    pub composition: String,
    pub revision: Arc<Revision>,
    /// It would not follow an edit of its Composition.
    pub is_pinned: bool,
    /// The warning that several Compositions match.
    pub tie: Option<String>,
}

impl Revision {
    pub fn content(&self) -> Result<&(CompositionSpec, CompiledRevision), String> {
        let prepare = || {
            let typed =
                CompositionRevision::deserialize(&*self.object).map_err(|it| describe(&it))?;
            let method = CompiledRevision::new(&typed.spec.content).map_err(|it| describe(&it))?;
            Ok((typed.spec.content, method))
        };
        let name = &self.candidate.name;
        (self.content.get_or_init(prepare).as_ref())
            .map_err(|cause| format!("cannot use CompositionRevision {name}: {cause}"))
    }
}

impl Definition {
    /// The reference to the CRD of its XRs.
    pub fn crd(&self) -> Reference {
        Reference {
            api_version: "apiextensions.k8s.io/v1".to_owned(),
            kind: CRD.to_owned(),
            name: self.xrd.metadata.name.clone().unwrap_or_default(),
            namespace: String::new(),
        }
    }

    /// The reference to one of its XRs, in the version that its controller reads.
    pub fn reference(&self, namespace: Option<&str>, name: &str) -> Reference {
        let r#type = self.xrd.spec.composite_type().unwrap_or_default();
        let namespace = namespace.filter(|_| self.xrd.spec.scope == Scope::Namespaced);
        Reference {
            api_version: r#type.api_version,
            kind: r#type.kind,
            name: name.to_owned(),
            namespace: namespace.unwrap_or_default().to_owned(),
        }
    }
}

impl Catalogue {
    pub async fn load(source: &Source) -> Result<Self, ReadError> {
        let list = |kind| source.list(API_VERSION, kind, None);
        let lists = tokio::try_join!(list(XRD), list(COMPOSITION), list(REVISION))?;
        let mut catalogue = Self::default();
        for object in [lists.0, lists.1, lists.2].concat() {
            (catalogue.add(&object)).map_err(|it| {
                ReadError(format!("cannot decode {}: {it}", Reference::to(&object)))
            })?;
        }
        Ok(catalogue)
    }

    /// Takes in an object, if it is of a kind that matters here.
    pub fn add(&mut self, object: &Arc<Value>) -> Result<(), serde_json::Error> {
        let name = object.name().to_owned();
        match (group_of(object.api_version()), object.kind()) {
            ("apiextensions.k8s.io", CRD)
            | ("apiextensions.crossplane.io", "ManagedResourceDefinition") => {
                self.crds.insert(0, Arc::clone(object));
            }
            ("apiextensions.crossplane.io", XRD) => self.define(Definition {
                xrd: Xrd::deserialize(&**object)?,
                is_assumed: false,
            }),
            ("apiextensions.crossplane.io", COMPOSITION) => {
                (self.compositions).insert(name, Candidate::deserialize(&**object)?);
            }
            ("apiextensions.crossplane.io", REVISION) => {
                let revision = Revision {
                    candidate: Candidate::deserialize(&**object)?,
                    object: Arc::clone(object),
                    content: OnceLock::new(),
                };
                let composition = object.label(COMPOSITION_NAME).unwrap_or_default();
                let history = self.histories.entry(composition.to_owned()).or_default();
                history.insert(name.clone());
                self.revisions.insert(name, Arc::new(revision));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn define(&mut self, definition: Definition) {
        let name = definition.xrd.metadata.name.clone().unwrap_or_default();
        self.definitions.insert(name, Arc::new(definition));
    }

    pub fn set_origin(&mut self, composition: &str, origin: &Origin) {
        self.origins.insert(composition.to_owned(), origin.clone());
    }

    /// Where a choice is written, if it is what one of the files says.
    pub fn origin(&self, choice: &Choice) -> Option<&Origin> {
        (self.origins.get(&choice.composition)).filter(|_| !choice.is_pinned)
    }

    pub fn revisions_of(&self, composition: &str) -> impl Iterator<Item = &Arc<Revision>> + Clone {
        let label = label_value(composition);
        let names = self.histories.get(&*label).into_iter().flatten();
        (names.filter_map(|name| self.revisions.get(name)))
            .filter(move |it| it.object.label(COMPOSITION_NAME) == Some(&label))
    }

    fn in_group(&self, api_version: &str) -> impl Iterator<Item = &Arc<Definition>> {
        let group = group_of(api_version);
        (self.definitions.values()).filter(move |it| it.xrd.spec.group == group)
    }

    pub fn has_group(&self, api_version: &str) -> bool {
        self.in_group(api_version).any(|it| !it.is_assumed)
    }

    /// The definition of a kind of XR.
    pub fn composite(&self, api_version: &str, kind: &str) -> Option<Arc<Definition>> {
        (self
            .in_group(api_version)
            .find(|it| it.xrd.spec.names.kind == kind))
        .cloned()
    }

    /// The definition that offers a kind of claim.
    pub fn claim(&self, api_version: &str, kind: &str) -> Option<Arc<Definition>> {
        let offers =
            |it: &&Arc<Definition>| it.xrd.spec.claim_names.iter().any(|it| it.kind == kind);
        self.in_group(api_version).find(offers).cloned()
    }

    pub fn shape(&self, api_version: &str, kind: &str) -> Option<Shape> {
        let crd = if let Some(definition) = self.composite(api_version, kind) {
            if definition.is_assumed {
                let is_namespaced = definition.xrd.spec.scope == Scope::Namespaced;
                return Some(Shape::new(api_version, Some(is_namespaced), None));
            }
            Arc::new(json!(xcrd::for_composite(&definition.xrd).ok()?))
        } else if let Some(definition) = self.claim(api_version, kind) {
            Arc::new(json!(xcrd::for_claim(&definition.xrd).ok()?))
        } else {
            let defines = |it: &&Arc<Value>| {
                it["spec"]["group"] == group_of(api_version) && it["spec"]["names"]["kind"] == kind
            };
            (self.crds.iter().find(defines).cloned()).or_else(|| own_crd(api_version, kind))?
        };
        let (_, version) = api_version.split_once('/')?;
        let mut versions = crd.items(&["spec", "versions"]).iter();
        let version = versions.find(|it| it["name"] == version && it["served"] == true)?;
        let schema = version["schema"].get("openAPIV3Schema").cloned();
        Some(Shape {
            has_generation: generation::is_kept_in(&crd),
            ..Shape::new(api_version, Some(crd["spec"]["scope"] != "Cluster"), schema)
        })
    }

    /// Whether it alone says in which versions a kind is served.
    pub fn defines(&self, api_version: &str, kind: &str) -> bool {
        self.composite(api_version, kind).is_some() || self.claim(api_version, kind).is_some()
    }

    pub fn choose(
        &self,
        wish: &SelectionRequest,
        xr: &Composite,
    ) -> Result<Choice, selection::Error> {
        let (composition, tie) = match &wish.composition {
            CompositionWish::Named(name) => (name.clone(), None),
            CompositionWish::Matching(selector) => {
                let all = self.compositions.values();
                selection::choose_composition(&xr.type_reference(), selector, all)?
            }
        };
        let (revision, is_pinned) = match &wish.revision {
            RevisionWish::Pinned(name) => {
                let missing = || selection::Error::NoPinnedRevision(name.clone());
                (
                    Arc::clone(self.revisions.get(name).ok_or_else(missing)?),
                    true,
                )
            }
            RevisionWish::Latest(selector) => {
                let missing = || selection::Error::NoComposition(composition.clone());
                let own = self.compositions.get(&composition).ok_or_else(missing)?;
                let revisions: Vec<_> = self.revisions_of(&composition).collect();
                let latest = |selector: &Selector| {
                    selection::choose_revision(
                        own,
                        selector,
                        revisions.iter().map(|it| &it.candidate),
                    )
                };
                let position = latest(selector)?;
                let is_behind = latest(&Selector::default())? != position;
                (Arc::clone(revisions[position]), is_behind)
            }
        };
        Ok(Choice {
            composition,
            revision,
            is_pinned,
            tie,
        })
    }
}

fn own_crd(api_version: &str, kind: &str) -> Option<Arc<Value>> {
    static ALL: LazyLock<Vec<CustomResourceDefinition>> = LazyLock::new(crossplane_api::crds::all);
    let group = Some(group_of(api_version)).filter(|it| it.ends_with(".crossplane.io"))?;
    let crd = (ALL.iter()).find(|it| it.spec.group == group && it.spec.names.kind == kind)?;
    Some(Arc::new(json!(crd)))
}
