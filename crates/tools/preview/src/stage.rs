//! Applies the files to a world, as far as admission would let them in.

pub mod admission;
mod assumption;

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_api::crds;
use crossplane_composition::revision;
use crossplane_engine::Error;
use crossplane_object::problem::{Problem, Report, did_you_mean, nearest};
use crossplane_object::{Reference, Unstructured, describe, group_of};
use crossplane_packages::packed;
use serde_json::Value;

use crate::finding::{Finding, Severity};
use crate::manifest::{Applier, Document};
use crate::packages::package_type;
use crate::reconcile::bind;
use crate::source::Id;
use crate::world::World;
use crossplane_engine::StoreError;
use crossplane_engine::memory::not_served;
use crossplane_engine::memory::{API_VERSION, COMPOSITION, CRD, REVISION, XRD};
use crossplane_engine::memory::{LAST_APPLIED, as_before};

/// What `kubectl get` adds to an object, and no apply sets.
pub const BOOKKEEPING: [&[&str]; 6] = [
    &["metadata", "creationTimestamp"],
    &["metadata", "generation"],
    &["metadata", "managedFields"],
    &["metadata", "resourceVersion"],
    &["metadata", "selfLink"],
    LAST_APPLIED,
];

/// No apply sets or removes these either, but with no cluster a file is all that can tell them.
pub const NOT_APPLIED: [&[&str]; 2] = [&["metadata", "uid"], &["status"]];

/// The part that an object plays. Each depends only on those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Crd,
    Xrd,
    Revision,
    Composition,
    Rollout,
    /// A Provider, a Function or a Configuration.
    Package,
    /// Something that a function may ask for.
    Other,
    Composite,
    Claim,
}

/// One object of the files.
pub struct Applied<'a> {
    pub document: &'a Document,
    pub role: Role,
    pub before: Option<Arc<Value>>,
    pub after: Arc<Value>,
}

/// Why an object of the files was not applied.
enum Rejection {
    /// The API server or a controller would refuse it.
    Refused(Vec<Problem>),
    Unreadable(StoreError),
}

impl From<StoreError> for Rejection {
    fn from(error: StoreError) -> Self {
        Self::Unreadable(error)
    }
}

impl From<Problem> for Rejection {
    fn from(problem: Problem) -> Self {
        Self::Refused(vec![problem])
    }
}

pub struct Stage<'a> {
    pub world: World<'a>,
    pub applied: Vec<Applied<'a>>,
    /// The XRs among the files, and those of the claims among them.
    pub composites: Vec<Reference>,
    pub findings: Vec<Finding>,
    given: HashSet<Id>,
}

fn role_of(object: &Value, world: &World) -> Role {
    let (api_version, kind) = (object.api_version(), object.kind());
    match (group_of(api_version), kind) {
        ("apiextensions.k8s.io", CRD)
        | ("apiextensions.crossplane.io", "ManagedResourceDefinition") => Role::Crd,
        ("apiextensions.crossplane.io", XRD) => Role::Xrd,
        ("apiextensions.crossplane.io", REVISION) => Role::Revision,
        ("apiextensions.crossplane.io", COMPOSITION) => Role::Composition,
        ("apiextensions.crossplane.io", "CompositionRollout") => Role::Rollout,
        _ if package_type(object).is_some() => Role::Package,
        _ if world.catalogue().composite(api_version, kind).is_some() => Role::Composite,
        _ if world.catalogue().claim(api_version, kind).is_some() => Role::Claim,
        _ => Role::Other,
    }
}

impl<'a> Stage<'a> {
    pub async fn new(world: World<'a>, documents: &'a [Document]) -> Result<Self, StoreError> {
        let mut stage = Self {
            world,
            applied: Vec::new(),
            composites: Vec::new(),
            findings: Vec::new(),
            given: HashSet::new(),
        };
        for role in [
            Role::Crd,
            Role::Xrd,
            Role::Revision,
            Role::Composition,
            Role::Rollout,
            Role::Package,
            Role::Other,
            Role::Composite,
            Role::Claim,
        ] {
            if role == Role::Revision {
                stage.world.store.forget_shapes();
            }
            // Without its XRD or its Composition, an XR would only be blamed for their faults.
            if role == Role::Other && stage.is_refused() {
                break;
            }
            if role == Role::Other && !stage.world.source.is_cluster() {
                stage.assume_definitions(documents);
                stage.world.store.forget_shapes();
            }
            for document in documents {
                if role_of(&document.object, &stage.world) == role {
                    match Box::pin(stage.admit(document, role)).await {
                        Ok(()) => {}
                        Err(Rejection::Refused(problems)) => {
                            for problem in &problems {
                                stage.tell(Severity::Error, document, problem);
                            }
                        }
                        Err(Rejection::Unreadable(error)) => return Err(error),
                    }
                }
            }
        }
        stage.world.store.take_changed();
        Ok(stage)
    }

    pub fn is_refused(&self) -> bool {
        self.findings
            .iter()
            .any(|it| it.severity != Severity::Warning)
    }

    /// Refuses each object of an unknown kind in an XRD's group or in one of core's, or else in `any` group.
    pub async fn refuse_unknown_kinds(&mut self, any: bool) -> Result<(), StoreError> {
        let core = crds::outlines();
        let others = self.applied.iter().filter(|it| it.role == Role::Other);
        for document in others.map(|it| it.document).collect::<Vec<_>>() {
            let (api_version, kind) = (document.object.api_version(), document.object.kind());
            let in_group = core
                .iter()
                .filter(|it| it.spec.group == group_of(api_version));
            let core_kinds: Vec<_> = in_group.map(|it| it.spec.names.kind.as_str()).collect();
            let shape = self.world.store.shape(api_version, kind).await?;
            let is_unknown = shape.is_some_and(|it| !it.is_known && !it.is_native);
            let message = if !is_unknown || core_kinds.contains(&kind) {
                continue;
            } else if !core_kinds.is_empty() {
                let suggestion = did_you_mean(nearest(kind, core_kinds));
                format!("there is no {kind} in {api_version}{suggestion}")
            } else if any || self.world.catalogue().has_group(api_version) {
                format!("no XRD, CRD or Composition among the files is for {kind} in {api_version}")
            } else {
                continue;
            };
            self.tell(
                Severity::Error,
                document,
                &Problem::invalid("kind", message),
            );
        }
        Ok(())
    }

    /// The findings, with secret values masked. A CEL rule's message may quote one.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        let mut findings = std::mem::take(&mut self.findings);
        if !self.world.settings.shows_secrets {
            let secrets = self.world.secrets();
            for finding in &mut findings {
                finding.message = secrets.text(&finding.message);
            }
        }
        findings
    }

    pub fn tell(&mut self, severity: Severity, document: &Document, problem: &Problem) {
        self.findings.push(Finding {
            severity,
            location: Some(document.origin.locate(&problem.field)),
            subject: Reference::to(&document.object).to_string(),
            message: problem.to_string(),
        });
    }

    /// Says whether the document has passed.
    fn report(&mut self, document: &Document, report: &Report) -> bool {
        for (severity, problems) in [
            (Severity::Error, &report.errors),
            (Severity::Warning, &report.warnings),
        ] {
            for problem in problems {
                self.tell(severity, document, problem);
            }
        }
        report.errors.is_empty()
    }

    async fn admit(&mut self, document: &'a Document, role: Role) -> Result<(), Rejection> {
        let applied = self.store(document, role).await?;
        let (object, reference) = (Arc::clone(&applied.after), Reference::to(&applied.after));
        if !self.given.insert(reference.id()) {
            let problem =
                Problem::invalid("metadata.name", "is given twice, and the later one counts");
            self.tell(Severity::Warning, document, &problem);
        }
        let report = match role {
            Role::Xrd => admission::xrd(&object),
            Role::Composition => admission::composition(&object, &self.world).await?,
            Role::Rollout => admission::rollout(&object),
            _ => Report::default(),
        };
        if !self.report(document, &report) {
            return Ok(());
        }
        let outcome = self.take_effect(&applied).await;
        self.applied.push(applied);
        outcome
    }

    /// The API server's part.
    async fn store(
        &mut self,
        document: &'a Document,
        role: Role,
    ) -> Result<Applied<'a>, Rejection> {
        let mut desired = document.object.clone();
        for path in BOOKKEEPING {
            desired.unset(path);
        }
        let is_cluster = self.world.source.is_cluster();
        if is_cluster {
            for path in NOT_APPLIED {
                desired.unset(path);
            }
        } else if role == Role::Xrd && desired["spec"]["scope"] == "LegacyCluster" {
            // `kubectl get` prints it as v2, in which it can be edited but not created.
            desired.put(&["apiVersion"], API_VERSION);
        }
        admission::to_referenceable(&mut desired, &self.world.catalogue())?;
        let (api_version, kind) = (desired.api_version(), desired.kind());
        let shape = self.world.store.shape(api_version, kind).await?;
        let shape = shape.ok_or_else(|| Problem::invalid("kind", not_served(api_version, kind)))?;
        let namespace = self.world.settings.namespace.as_str();
        match shape.is_namespaced {
            Some(true) => desired.put_default(&["metadata", "namespace"], namespace),
            Some(false) => desired.unset(&["metadata", "namespace"]),
            None => {}
        }
        let mut problems = shape.conform(&mut desired.clone());
        let before = self.world.get(&Reference::to(&desired)).await?;
        let mut object = as_before(before.as_deref(), &desired, &shape.schema);
        match document.applier {
            Applier::AsBefore => {}
            Applier::Kubectl => object.put(LAST_APPLIED, desired.to_string()),
            Applier::PackageManager => object.copy_from(&desired, &["spec"]),
        }
        for path in NOT_APPLIED {
            if let Some(before) = before.as_deref().filter(|_| desired.at(path).is_null()) {
                object.copy_from(before, path);
            }
        }
        match self.world.store.store(object, before.as_deref(), &shape) {
            Ok(after) if problems.is_empty() => {
                return Ok(Applied {
                    document,
                    role,
                    before,
                    after,
                });
            }
            Ok(_) => {}
            Err(more) => problems.extend(more),
        }
        Err(Rejection::Refused(problems))
    }

    /// The part of the controllers other than the XRs'.
    async fn take_effect(&mut self, applied: &Applied<'_>) -> Result<(), Rejection> {
        let object = &applied.after;
        match applied.role {
            Role::Composite => self.composites.push(Reference::to(object)),
            Role::Claim => match bind(&self.world, Arc::clone(object)).await {
                Ok(xr) => self.composites.extend(xr),
                Err(Error::Store(error)) if Severity::of(&error) == Severity::Unknown => {
                    return Err(error.into());
                }
                Err(error) => return Err(Problem::invalid("spec", describe(&error)).into()),
            },
            Role::Composition => {
                let origin = applied.document.origin.clone();
                Arc::make_mut(&mut self.world.origins).insert(object.name().to_owned(), origin);
            }
            Role::Crd
            | Role::Xrd
            | Role::Revision
            | Role::Rollout
            | Role::Package
            | Role::Other => {}
        }
        let mut whole = Arc::clone(object);
        if packed::is_packed(object) {
            packed::unpack(Arc::make_mut(&mut whole))
                .map_err(|error| Problem::invalid("metadata.annotations", describe(&error)))?;
        }
        let catalogued =
            self.world
                .store
                .edit_catalogue(|catalogue| -> Result<(), revision::Error> {
                    catalogue.add(&whole)?;
                    if applied.role == Role::Composition {
                        catalogue.revise(object)?;
                        // The preview is of the rollout's end, and is then told step by step.
                        catalogue.remove_rollouts(object.name());
                    }
                    Ok(())
                });
        Ok(catalogued.map_err(|error| Problem::invalid("spec", describe(&error)))?)
    }
}
