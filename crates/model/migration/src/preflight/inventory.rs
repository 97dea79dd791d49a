//! What has been read from a cluster.

use std::collections::{BTreeMap, BTreeSet};

use crossplane_api::names::annotations;
use crossplane_object::{Reference, Unstructured};
use serde::Deserialize;
use serde_json::Value;

use super::command::Command;
use super::concern::{self, Concern};
use super::{Subject, Unseen};
use crate::Release;
use crate::guard::{COMPOSITION_CRD, Field, XRD_CRD, releases_that_write};
use crate::replacement::Losses;
use crate::uses::RevisionRef;

/// The CRDs of the core kinds whose objects the checks read. Definitions of managed resources are not
/// among them: they may be gigabytes, and their packages' revisions name them.
pub const LISTED: [&str; 19] = [
    XRD_CRD,
    "admissionrollouts.apiextensions.crossplane.io",
    "clusterusages.protection.crossplane.io",
    "compositionrevisions.apiextensions.crossplane.io",
    "compositionrollouts.apiextensions.crossplane.io",
    "compositions.apiextensions.crossplane.io",
    "configurationrevisions.pkg.crossplane.io",
    "configurations.pkg.crossplane.io",
    "cronoperations.ops.crossplane.io",
    "functionrevisions.pkg.crossplane.io",
    "functions.pkg.crossplane.io",
    "imageconfigs.pkg.crossplane.io",
    "locks.pkg.crossplane.io",
    "operations.ops.crossplane.io",
    "providerrevisions.pkg.crossplane.io",
    "providers.pkg.crossplane.io",
    "storeconfigs.secrets.crossplane.io",
    "usages.protection.crossplane.io",
    "watchoperations.ops.crossplane.io",
];

/// A cluster, as far as it could be read.
#[derive(Debug, Default)]
pub struct Inventory {
    objects: BTreeMap<String, Vec<Value>>,
    /// The composite resources of each XRD, by its name.
    pub composites: BTreeMap<String, Vec<Instance>>,
    /// The claims of all XRDs.
    pub claims: Vec<Instance>,
    pub(super) uncontrolled: Vec<Reference>,
    /// The concerns of composed resources.
    marked: Vec<(Concern, Subject)>,
    /// The API server's version, such as `v1.34.0`.
    pub kubernetes: Option<String>,
    /// Core's certificate authority.
    pub authority: Option<AuthorityKey>,
    /// What objects would lose by our CRDs.
    pub losses: Losses,
    /// What could not be read, and so is missing from the other fields.
    pub unseen: Vec<Unseen>,
}

impl Inventory {
    /// Takes in an object that states its `kind`.
    pub fn add(&mut self, mut object: Value) {
        object.unset(&["metadata", "managedFields"]);
        let of_kind = self.objects.entry(object.kind().to_owned());
        of_kind.or_default().push(object);
    }

    /// The `apiVersion` and `kind` of all that composite resources refer to.
    pub fn composed_kinds(&self) -> BTreeSet<(String, String)> {
        let references = self.every_composite().flat_map(|it| &it.composed);
        let kinds: BTreeSet<_> = references.map(|it| (&it.api_version, &it.kind)).collect();
        kinds
            .into_iter()
            .map(|(a, b)| (a.clone(), b.clone()))
            .collect()
    }

    /// Takes in the composed resources of one kind.
    pub fn add_composed(&mut self, api_version: &str, kind: &str, objects: Vec<Composed>) {
        // The items of a built-in kind's list do not state their kind.
        for Composed { orphan, concerns } in objects {
            self.uncontrolled.extend(orphan.map(|it| Reference {
                api_version: api_version.to_owned(),
                kind: kind.to_owned(),
                ..it
            }));
            for (concern, mut subject) in concerns {
                kind.clone_into(&mut subject.kind);
                self.marked.push((concern, subject));
            }
        }
    }

    pub fn all(&self, kind: &str) -> &[Value] {
        self.objects.get(kind).map_or(&[], Vec::as_slice)
    }

    pub fn xrds(&self) -> &[Value] {
        self.all("CompositeResourceDefinition")
    }

    /// The known release whose CRDs are most like the cluster's.
    pub fn release(&self) -> Option<Release> {
        let revisions = self.crd("providerrevisions.pkg.crossplane.io");
        let compositions = self.crd(COMPOSITION_CRD);
        let has = |field: Field| compositions.is_some_and(|it| field.is_in(it));
        Some(match releases_that_write(self.crd(XRD_CRD)?) {
            [only] => *only,
            // The rollback guard has stopped v2's init after its first CRD.
            _ if has(Field::Resources) && has(Field::Function) => Release::Ours,
            _ if has(Field::Function) => Release::V2_5,
            _ if revisions.is_some_and(|it| has_column(it, "RUNTIME-ACTIVE")) => Release::V2_4,
            _ => Release::V2_3,
        })
    }

    /// How the containers that run a command, such as `["core", "start"]`, are started.
    pub fn commands(&self, words: [&str; 2]) -> Vec<Command<'_>> {
        let deployments = self.all("Deployment").iter();
        deployments
            .filter_map(|it| Command::of(it, words))
            .collect()
    }

    /// How the replicas that reconcile are started.
    pub fn cores(&self) -> Vec<Command<'_>> {
        let mut cores = self.commands(["core", "start"]);
        cores.retain(|it| !it.serves_only_webhooks());
        cores
    }

    pub(super) fn crd(&self, name: &str) -> Option<&Value> {
        let mut crds = self.all("CustomResourceDefinition").iter();
        crds.find(|it| it.name() == name)
    }

    pub(super) fn of_kinds<'a>(&'a self, kinds: &'a [&str]) -> impl Iterator<Item = &'a Value> {
        kinds.iter().flat_map(|kind| self.all(kind))
    }

    pub(super) fn every_object(&self) -> impl Iterator<Item = &Value> {
        self.objects.values().flatten()
    }

    /// The claims, composite resources, composed resources and `others` that have a concern, each once.
    pub(super) fn concerned(&self, wanted: Concern, others: &[(Concern, Subject)]) -> Vec<Subject> {
        let instances = self.every_composite().chain(&self.claims);
        let all = instances.flat_map(|it| &it.concerns).chain(&self.marked);
        let all = all.chain(others).filter(|(concern, _)| *concern == wanted);
        let subjects: BTreeSet<_> = all.map(|(_, subject)| subject).collect();
        subjects.into_iter().cloned().collect()
    }

    pub(super) fn every_composite(&self) -> impl Iterator<Item = &Instance> {
        self.composites.values().flatten()
    }
}

fn has_column(crd: &Value, name: &str) -> bool {
    let versions = crd.items(&["spec", "versions"]).iter();
    let mut columns = versions.flat_map(|it| it.items(&["additionalPrinterColumns"]));
    columns.any(|it| it["name"] == name)
}

/// What matters of a composite resource or a claim. There may be very many.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct Instance {
    pub(super) subject: Subject,
    pub(super) revision: Option<String>,
    /// The StoreConfig to which its connection details are published.
    pub(super) store: Option<String>,
    pub(super) has_poll_interval: bool,
    pub(super) composed: Vec<Reference>,
    concerns: Vec<(Concern, Subject)>,
}

impl From<Value> for Instance {
    fn from(object: Value) -> Self {
        let publishing = &object["spec"]["publishConnectionDetailsTo"];
        let store = publishing.text(&["configRef", "name"]).unwrap_or("default");
        let modern = object.items(&["spec", "crossplane", "resourceRefs"]);
        let references = modern.iter().chain(object.items(&["spec", "resourceRefs"]));
        let mut concerns = concern::of_marks(&object);
        concerns.append(&mut concern::of_state(&object, references.clone()));
        let references = references.filter_map(|it| Reference::deserialize(it).ok());
        Self {
            concerns,
            composed: references.filter(|it| !it.name.is_empty()).collect(),
            subject: Subject::of(&object),
            revision: RevisionRef::of(&object).0,
            store: publishing.is_object().then(|| store.to_owned()),
            has_poll_interval: object.annotation(annotations::POLL_INTERVAL).is_some(),
        }
    }
}

/// What matters of a composed resource.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct Composed {
    /// Its reference, if it has no controller and is not being deleted.
    orphan: Option<Reference>,
    concerns: Vec<(Concern, Subject)>,
}

impl From<Value> for Composed {
    fn from(object: Value) -> Self {
        let is_orphan = object.controller().is_none() && !object.is_deleting();
        Self {
            orphan: is_orphan.then(|| Reference::to(&object)),
            concerns: concern::of_marks(&object),
        }
    }
}

/// Which releases can use a certificate authority. The private key itself is not kept.
#[derive(Clone, Debug)]
pub struct AuthorityKey {
    pub(super) secret: Subject,
    pub(super) suits_upstream: bool,
    /// Why our init cannot use the authority.
    pub(super) flaw: Option<String>,
}

impl AuthorityKey {
    /// Judges what a Secret holds. `flaw` is why our init could not load the pair, if it could not.
    /// Every release replaces an authority that lacks either part, so that is no flaw.
    pub fn of(
        namespace: &str,
        name: &str,
        certificate: &str,
        key: &str,
        flaw: Option<String>,
    ) -> Self {
        let is_whole = !certificate.is_empty() && !key.is_empty();
        let first_block = key.lines().find(|it| it.starts_with("-----BEGIN "));
        Self {
            secret: Subject {
                kind: "Secret".to_owned(),
                namespace: Some(namespace.to_owned()),
                name: name.to_owned(),
                detail: None,
            },
            suits_upstream: !is_whole || first_block.is_some_and(|it| it.contains("BEGIN RSA ")),
            flaw: flaw.filter(|_| is_whole),
        }
    }
}
