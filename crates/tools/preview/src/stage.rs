//! Applies the files to a world, as far as admission would let them in.

mod admission;
mod assumption;

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_composition::revision;
use crossplane_composition::revision::Step;
use crossplane_object::problem::{Problem, Report};
use crossplane_object::{Reference, Unstructured, group_of};
use serde_json::Value;

use crate::apply::{LAST_APPLIED, as_before};
use crate::catalogue::{API_VERSION, COMPOSITION, CRD, REVISION, XRD};
use crate::finding::{Finding, Gravity};
use crate::manifest::Document;
use crate::pass::{bind, not_served};
use crate::source::{Id, ReadError, id};
use crate::world::World;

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
        _ if world.catalogue().composite(api_version, kind).is_some() => Role::Composite,
        _ if world.catalogue().claim(api_version, kind).is_some() => Role::Claim,
        _ => Role::Other,
    }
}

impl<'a> Stage<'a> {
    pub async fn new(world: World<'a>, documents: &'a [Document]) -> Result<Self, ReadError> {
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
            Role::Other,
            Role::Composite,
            Role::Claim,
        ] {
            if role == Role::Revision {
                stage.world.forget_shapes();
            }
            // Without its XRD or its Composition, an XR would only be blamed for their faults.
            if role == Role::Other && stage.is_refused() {
                break;
            }
            if role == Role::Other && !stage.world.source.is_cluster() {
                stage.assume_definitions(documents);
                stage.world.forget_shapes();
            }
            for document in documents {
                if role_of(&document.object, &stage.world) == role {
                    Box::pin(stage.admit(document, role)).await?;
                }
            }
        }
        stage.world.news.clear();
        Ok(stage)
    }

    pub fn is_refused(&self) -> bool {
        self.findings
            .iter()
            .any(|it| it.gravity != Gravity::Warning)
    }

    pub fn tell(&mut self, gravity: Gravity, document: &Document, problem: &Problem) {
        self.findings.push(Finding {
            gravity,
            location: Some(document.origin.locate(&problem.field)),
            subject: Reference::to(&document.object).to_string(),
            message: problem.to_string(),
        });
    }

    /// Says whether the document has passed.
    fn report(&mut self, document: &Document, report: &Report) -> bool {
        for (gravity, problems) in [
            (Gravity::Error, &report.errors),
            (Gravity::Warning, &report.warnings),
        ] {
            for problem in problems {
                self.tell(gravity, document, problem);
            }
        }
        report.errors.is_empty()
    }

    async fn admit(&mut self, document: &'a Document, role: Role) -> Result<(), ReadError> {
        let refusal = |errors| Report {
            errors,
            warnings: Vec::new(),
        };
        let applied = match self.store(document, role).await? {
            Ok(applied) => applied,
            Err(problems) => {
                self.report(document, &refusal(problems));
                return Ok(());
            }
        };
        let (object, reference) = (Arc::clone(&applied.after), Reference::to(&applied.after));
        if !self.given.insert(id(&reference)) {
            let problem =
                Problem::invalid("metadata.name", "is given twice, and the later one counts");
            self.tell(Gravity::Warning, document, &problem);
        }
        let report = match role {
            Role::Xrd => admission::xrd(&object),
            Role::Composition => admission::composition(&object, &self.world).await?,
            _ => Report::default(),
        };
        if !self.report(document, &report) {
            return Ok(());
        }
        if let Err(problem) = self.take_effect(&applied).await? {
            self.report(document, &refusal(vec![Problem::invalid("spec", problem)]));
        }
        self.applied.push(applied);
        Ok(())
    }

    /// The API server's part.
    async fn store(
        &mut self,
        document: &'a Document,
        role: Role,
    ) -> Result<Result<Applied<'a>, Vec<Problem>>, ReadError> {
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
        if let Err(problem) = admission::to_referenceable(&mut desired, self.world.catalogue()) {
            return Ok(Err(vec![problem]));
        }
        let (api_version, kind) = (desired.api_version(), desired.kind());
        let Some(shape) = self.world.shape(api_version, kind).await? else {
            return Ok(Err(vec![Problem::invalid(
                "kind",
                not_served(api_version, kind),
            )]));
        };
        let namespace = self.world.settings.namespace.as_str();
        match shape.is_namespaced {
            Some(true) => desired.put_default(&["metadata", "namespace"], namespace),
            Some(false) => desired.unset(&["metadata", "namespace"]),
            None => {}
        }
        let mut problems = shape.conform(&mut desired.clone());
        let before = self.world.get(&Reference::to(&desired)).await?;
        let mut object = as_before(before.as_deref(), &desired, &shape.schema);
        for path in NOT_APPLIED {
            if let Some(before) = before.as_deref().filter(|_| desired.at(path).is_null()) {
                object.copy_from(before, path);
            }
        }
        match self.world.store(object, before.as_deref(), &shape) {
            Ok(after) if problems.is_empty() => {
                return Ok(Ok(Applied {
                    document,
                    role,
                    before,
                    after,
                }));
            }
            Ok(_) => {}
            Err(more) => problems.extend(more),
        }
        Ok(Err(problems))
    }

    /// The part of the controllers other than the XRs'.
    async fn take_effect(
        &mut self,
        applied: &Applied<'_>,
    ) -> Result<Result<(), String>, ReadError> {
        let object = &applied.after;
        if applied.role == Role::Composite {
            self.composites.push(Reference::to(object));
        } else if let Some(definition) = self
            .world
            .catalogue()
            .claim(object.api_version(), object.kind())
        {
            match bind(&mut self.world, object, &definition).await {
                Ok(xr) => self.composites.extend(xr),
                Err(stop) if stop.gravity == Gravity::Unknown => {
                    return Err(ReadError(stop.message));
                }
                Err(stop) => return Ok(Err(stop.message)),
            }
        }
        Ok(self
            .catalogue(applied)
            .map_err(|error| crossplane_runtime::describe(&error)))
    }

    fn catalogue(&mut self, applied: &Applied) -> Result<(), revision::Error> {
        let (object, catalogue) = (&applied.after, self.world.catalogue_mut());
        catalogue.add(object)?;
        if applied.role == Role::Composition {
            catalogue.set_origin(object.name(), &applied.document.origin);
            let revisions = catalogue.revisions_of(object.name());
            let revisions: Vec<_> = revisions.map(|it| Value::clone(&it.object)).collect();
            for step in revision::plan(object, &revisions)? {
                let (Step::Create(revision)
                | Step::Update {
                    edited: revision, ..
                }) = step;
                catalogue.add(&Arc::new(revision))?;
            }
        }
        Ok(())
    }
}
