//! The XRDs, CRDs, Compositions, revisions and rollouts that are in force in the store in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use crossplane_api::apiextensions::xrd::{CompositeResourceScope as Scope, Xrd};
use crossplane_api::names::label_value;
use crossplane_api::names::labels::COMPOSITION_NAME;
use crossplane_composition::revision::{self, Step};
use crossplane_object::{Reference, Unstructured, group_of};
use crossplane_schema::xcrd;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::Deserialize;
use serde_json::{Value, json};

use super::object::SharedObject;
use super::shape::Shape;
use crate::options::StatusSchema;
use crate::reader::Query;

pub const API_VERSION: &str = "apiextensions.crossplane.io/v1";
pub const CRD: &str = "CustomResourceDefinition";
pub const XRD: &str = "CompositeResourceDefinition";
pub const COMPOSITION: &str = "Composition";
pub const REVISION: &str = "CompositionRevision";

/// What defines kinds and composes them.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    /// By the XRD's name.
    definitions: BTreeMap<String, Arc<XrdEntry>>,
    /// CRDs and ManagedResourceDefinitions, the latest first.
    crds: Vec<Arc<Value>>,
    compositions: BTreeMap<String, SharedObject>,
    revisions: BTreeMap<String, SharedObject>,
    /// The names of each Composition's revisions.
    histories: HashMap<String, BTreeSet<String>>,
    rollouts: BTreeMap<String, SharedObject>,
    lacks_own_kinds: bool,
}

/// An XRD in the catalogue.
#[derive(Debug)]
pub struct XrdEntry {
    pub xrd: Arc<Xrd>,
    /// Whether it stands in for an XRD that was not given, and so has no schema.
    pub is_assumed: bool,
}

impl XrdEntry {
    /// An XRD that is made up for XRs of this type and scope.
    pub fn assumed(api_version: &str, kind: &str, scope: Scope) -> Result<Self, serde_json::Error> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let version = json!({"name": version, "served": true, "referenceable": true});
        let spec = json!({"group": group, "names": {"kind": kind, "plural": kind}, "scope": scope, "versions": [version]});
        let xrd = json!({"metadata": {"name": format!("{kind}.{group}")}, "spec": spec});
        Ok(Self {
            xrd: Deserialize::deserialize(xrd)?,
            is_assumed: true,
        })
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
    /// A catalogue that does not know Crossplane's own CRDs, as every other does.
    pub fn without_own_kinds() -> Self {
        Self {
            lacks_own_kinds: true,
            ..Self::default()
        }
    }

    /// Takes in an object, if it is of a kind that matters here.
    pub fn add(&mut self, object: &Arc<Value>) -> Result<(), serde_json::Error> {
        let name = object.name().to_owned();
        match (group_of(object.api_version()), object.kind()) {
            ("apiextensions.k8s.io", CRD)
            | ("apiextensions.crossplane.io", "ManagedResourceDefinition") => {
                self.crds.insert(0, Arc::clone(object));
            }
            ("apiextensions.crossplane.io", XRD) => self.define(XrdEntry {
                xrd: Deserialize::deserialize(&**object)?,
                is_assumed: false,
            }),
            ("apiextensions.crossplane.io", COMPOSITION) => {
                self.compositions.insert(name, Arc::clone(object).into());
            }
            ("apiextensions.crossplane.io", REVISION) => {
                let composition = object.label(COMPOSITION_NAME).unwrap_or_default();
                let history = self.histories.entry(composition.to_owned()).or_default();
                history.insert(name.clone());
                self.revisions.insert(name, Arc::clone(object).into());
            }
            _ => {}
        }
        Ok(())
    }

    /// Puts a CompositionRollout in force. [`Self::add`] does not, since no controller moves one on in memory.
    pub fn add_rollout(&mut self, rollout: &Arc<Value>) {
        self.rollouts
            .insert(rollout.name().to_owned(), Arc::clone(rollout).into());
    }

    /// Takes a Composition's rollouts out of force, so that XRs get what they would at the end of one.
    pub fn remove_rollouts(&mut self, composition: &str) {
        self.rollouts.retain(|_, it| !stages(it, composition));
    }

    pub fn define(&mut self, definition: XrdEntry) {
        let name = definition.xrd.metadata.name.clone().unwrap_or_default();
        self.definitions.insert(name, Arc::new(definition));
    }

    /// Makes the revision that the controller of revisions would for a Composition that has been added.
    pub fn revise(&mut self, composition: &Value) -> Result<(), revision::Error> {
        let revisions = self.query(Query::RevisionsOf(composition.name()));
        let revisions: Vec<_> = revisions
            .iter()
            .map(|it| Value::clone(&it.object))
            .collect();
        for step in revision::plan(composition, &revisions)? {
            let (Step::Create(revision)
            | Step::Update {
                edited: revision, ..
            }) = step;
            self.add(&Arc::new(revision))?;
        }
        Ok(())
    }

    pub fn query(&self, query: Query<'_>) -> Vec<SharedObject> {
        match query {
            Query::Compositions => self.compositions.values().cloned().collect(),
            Query::Composition(name) => Vec::from_iter(self.compositions.get(name).cloned()),
            Query::Revision(name) => Vec::from_iter(self.revisions.get(name).cloned()),
            Query::RevisionsOf(composition) => {
                let label = label_value(composition);
                let names = self.histories.get(&*label).into_iter().flatten();
                let revisions = names.filter_map(|name| self.revisions.get(name));
                revisions
                    .filter(|it| it.object.label(COMPOSITION_NAME) == Some(&label))
                    .cloned()
                    .collect()
            }
            Query::RolloutsOf(composition) => {
                let own = self.rollouts.values().filter(|it| stages(it, composition));
                own.cloned().collect()
            }
        }
    }

    fn in_group(&self, api_version: &str) -> impl Iterator<Item = &Arc<XrdEntry>> {
        let group = group_of(api_version);
        (self.definitions.values()).filter(move |it| it.xrd.spec.group == group)
    }

    pub fn has_group(&self, api_version: &str) -> bool {
        self.in_group(api_version).any(|it| !it.is_assumed)
    }

    /// The definition of a kind of XR.
    pub fn composite(&self, api_version: &str, kind: &str) -> Option<Arc<XrdEntry>> {
        self.in_group(api_version)
            .find(|it| it.xrd.spec.names.kind == kind)
            .cloned()
    }

    /// The definition that offers a kind of claim.
    pub fn claim(&self, api_version: &str, kind: &str) -> Option<Arc<XrdEntry>> {
        let offers = |it: &&Arc<XrdEntry>| it.xrd.spec.claim_names.iter().any(|it| it.kind == kind);
        self.in_group(api_version).find(offers).cloned()
    }

    pub fn shape(&self, api_version: &str, kind: &str) -> Option<Shape> {
        let crd = if let Some(definition) = self.composite(api_version, kind) {
            if definition.is_assumed {
                let is_namespaced = definition.xrd.spec.scope == Scope::Namespaced;
                return Some(Shape {
                    status_schema: StatusSchema {
                        has_generation: false,
                        has_state: true,
                    },
                    ..Shape::new(api_version, Some(is_namespaced), None)
                });
            }
            Arc::new(json!(xcrd::for_composite(&definition.xrd).ok()?))
        } else if let Some(definition) = self.claim(api_version, kind) {
            Arc::new(json!(xcrd::for_claim(&definition.xrd).ok()?))
        } else {
            let defines = |it: &&Arc<Value>| {
                it["spec"]["group"] == group_of(api_version) && it["spec"]["names"]["kind"] == kind
            };
            let own = || own_crd(api_version, kind).filter(|_| !self.lacks_own_kinds);
            self.crds.iter().find(defines).cloned().or_else(own)?
        };
        let (_, version) = api_version.split_once('/')?;
        let mut versions = crd.items(&["spec", "versions"]).iter();
        let version = versions.find(|it| it["name"] == version && it["served"] == true)?;
        let schema = version["schema"].get("openAPIV3Schema").cloned();
        Some(Shape {
            status_schema: StatusSchema::of(&crd),
            ..Shape::new(api_version, Some(crd["spec"]["scope"] != "Cluster"), schema)
        })
    }

    /// Whether the catalogue alone says in which versions a kind is served.
    pub fn defines(&self, api_version: &str, kind: &str) -> bool {
        self.composite(api_version, kind).is_some() || self.claim(api_version, kind).is_some()
    }
}

fn stages(rollout: &SharedObject, composition: &str) -> bool {
    rollout.object["spec"]["compositionRef"]["name"] == composition
}

fn own_crd(api_version: &str, kind: &str) -> Option<Arc<Value>> {
    static ALL: LazyLock<Vec<CustomResourceDefinition>> = LazyLock::new(crossplane_api::crds::all);
    let group = Some(group_of(api_version)).filter(|it| it.ends_with(".crossplane.io"))?;
    let crd = (ALL.iter()).find(|it| it.spec.group == group && it.spec.names.kind == kind)?;
    Some(Arc::new(json!(crd)))
}
