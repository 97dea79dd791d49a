//! One reconcile of an XR: the controller's decisions in the controller's order, with a [`World`]
//! in the place of the API server.

mod claim;
mod deletion;
mod pipeline;
mod templates;

use std::sync::Arc;

use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_api::condition::types;
use crossplane_api::names::{label_value, labels};
use crossplane_composition::adoption::Adoption;
use crossplane_composition::composed::{Observed, Report, ResourceError};
use crossplane_composition::composite::Composite;
use crossplane_composition::method::CompiledRevision;
use crossplane_composition::secret::{Declared, Details, Publication};
use crossplane_composition::selection::{SelectionRequest, check_choice, check_type};
use crossplane_composition::{secret, selection, store};
use crossplane_object::problem::{Invalid, Problem};
use crossplane_object::{Reference, Unstructured, status};
use crossplane_runtime::describe;
use crossplane_schema::conversion::crd::insists_on_type;
use jiff::Timestamp;
use serde_json::Value;

pub use self::claim::bind;
use crate::catalogue::Definition;
use crate::finding::{Finding, Gravity};
use crate::functions::Functions;
use crate::manifest::Origin;
use crate::schema::Shape;
use crate::source::ReadError;
use crate::trace::Entry;
use crate::world::World;

/// The time of every condition, so that a preview repeats.
const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// What a pass has to say.
#[derive(Default)]
pub struct Outcome {
    pub composition: Option<String>,
    /// How the XR stands, until its next pass.
    pub findings: Vec<Finding>,
    /// What happened once, and no later pass will see.
    pub events: Vec<Finding>,
    /// What the Composition no longer has, with all that goes with it, whether or not it could be deleted.
    pub unwanted: Vec<Reference>,
    pub trace: Vec<Entry>,
}

/// Why a pass ends early.
pub struct Stop {
    pub gravity: Gravity,
    /// The field of the Composition that is to blame.
    field: Option<String>,
    pub message: String,
}

impl From<ReadError> for Stop {
    fn from(ReadError(message): ReadError) -> Self {
        Self {
            gravity: Gravity::Unknown,
            field: None,
            message,
        }
    }
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self {
            gravity: Gravity::Error,
            field: None,
            message,
        }
    }
}

fn failure(error: impl std::error::Error + 'static) -> Stop {
    describe(&error).into()
}

pub fn not_served(api_version: &str, kind: &str) -> String {
    format!("the kind {kind} is not served in {api_version}")
}

/// A preview takes a nested XR at its word about its root, where the controller looks upwards.
fn adoption(xr: &Value, observed: &[Observed]) -> Adoption {
    let inherited = xr.controller().and(xr.label(labels::COMPOSITE));
    Adoption::new(xr, inherited.unwrap_or(&label_value(xr.name())), observed)
}

fn refusal(reference: &Reference, problems: Vec<Problem>) -> String {
    let problems = Invalid::check(problems).err();
    let problems = problems.map(|it| it.to_string()).unwrap_or_default();
    format!("the {} would be refused: {problems}", reference.kind)
}

pub struct Pass<'p, 'w> {
    world: &'p mut World<'w>,
    functions: &'p Functions,
    is_traced: bool,
    subject: &'p Reference,
    origin: Option<Origin>,
    /// Why nothing may be deleted.
    ban: Option<String>,
    outcome: Outcome,
}

impl<'p, 'w> Pass<'p, 'w> {
    pub async fn run(
        world: &'p mut World<'w>,
        functions: &'p Functions,
        subject: &'p Reference,
        is_traced: bool,
    ) -> Outcome {
        let mut pass = Self {
            world,
            functions,
            is_traced,
            subject,
            origin: None,
            ban: None,
            outcome: Outcome::default(),
        };
        if let Err(stop) = Box::pin(pass.compose()).await {
            pass.note(stop.gravity, stop.field.as_deref(), stop.message);
        }
        pass.outcome
    }

    async fn compose(&mut self) -> Result<(), Stop> {
        let subject = self.subject;
        let definition = (self.world.catalogue()).composite(&subject.api_version, &subject.kind);
        let (Some(definition), Some(stored)) = (definition, self.world.get(subject).await?) else {
            return Ok(());
        };
        if stored.is_paused() || stored.is_deleting() {
            let state = if stored.is_paused() {
                "paused"
            } else {
                "being deleted"
            };
            self.warn(format!("it is {state}, so nothing is composed"));
            return Ok(());
        }
        // An edited schema applies its defaults to what is stored already.
        let (mut object, spec) = (Value::clone(&stored), &definition.xrd.spec);
        object.put(&["apiVersion"], subject.api_version.as_str());
        self.own_shape().await?.conform(&mut object);
        let mut xr = Composite::new(object, spec.scope);

        let crossplane_spec = xr.crossplane_spec().map_err(failure)?;
        let wish = SelectionRequest::of(&crossplane_spec, spec);
        let choice = match self.world.catalogue().choose(&wish, &xr) {
            // Files need not have the Compositions of all that they compose.
            Err(
                error @ (selection::Error::NoMatch { .. } | selection::Error::NoComposition(_)),
            ) if !self.world.source.is_cluster() && stored.controller().is_some() => {
                self.warn(format!("its resources are not rendered: {error}"));
                return Ok(());
            }
            choice => choice.map_err(failure)?,
        };
        self.origin = self.world.catalogue().origin(&choice).cloned();
        self.outcome.composition = Some(choice.composition.clone());
        if let Some(tie) = &choice.tie {
            self.warn(tie.clone());
        }
        check_choice(&choice.composition, &choice.revision.candidate, &xr).map_err(failure)?;
        if let Err(mismatch) = check_type(&choice.revision.candidate, &xr) {
            // Someone who may not read CRDs is told what the XRD alone implies.
            let crd = self.world.get(&definition.crd()).await.unwrap_or_default();
            if insists_on_type(spec, crd.as_deref()) {
                return Err(failure(mismatch));
            }
            self.warn(mismatch.to_string());
            self.ban = Some(mismatch.to_string());
        }
        let (content, method) = choice.revision.content()?;
        wish.record(
            &mut xr,
            &choice.composition,
            &choice.revision.candidate.name,
        );
        secret::assign(&mut xr, method.secret_namespace());

        let references = crossplane_spec.resource_refs;
        let (xr, report, details) = match method {
            CompiledRevision::Templates(recipe) => {
                self.templates(xr, (content, recipe), references).await?
            }
            CompiledRevision::Functions { steps, .. } => {
                self.pipeline(xr, steps, references).await?
            }
        };
        let declared = Declared::of(&choice.revision.object);
        self.conclude(xr, &definition, report, &details, &declared)
            .await
    }

    async fn conclude(
        &mut self,
        mut xr: Value,
        definition: &Definition,
        report: Report,
        details: &Details,
        declared: &Declared,
    ) -> Result<(), Stop> {
        let keys = &definition.xrd.spec.connection_secret_keys;
        let publication = Publication::of_composite(details, keys, declared, (&xr, &report));
        for value in details.values() {
            self.world.secrets.get_mut().add(value);
        }
        let mut status = xr["status"].clone();
        let was_ready = status::find(&status, types::READY).map(|it| it.is_true());
        // Another wording of the same state would only make a cluster's parents run for nothing.
        let is_news = |ready: bool| was_ready != Some(ready) || !self.world.source.is_cluster();
        if let Some(ready) = report.ready.filter(|it| is_news(it.is_true())) {
            status::set(&mut status, ready, NOW);
            xr.put(&["status"], status);
        }
        let xr = self.save(xr).await?;

        let is_legacy = definition.xrd.spec.scope == Scope::LegacyCluster;
        let Some(at) = secret::address(&xr).filter(|_| is_legacy) else {
            return Ok(());
        };
        match self.world.get(&at.reference()).await {
            Ok(live) => {
                let live = live.as_deref();
                let secret = secret::of_composite(&xr, at, live, &publication).map_err(failure)?;
                self.world.put(secret, live);
            }
            Err(unseen) => self.warn_of_secret(&unseen),
        }
        Ok(())
    }

    async fn own_shape(&self) -> Result<Arc<Shape>, Stop> {
        let Reference {
            api_version, kind, ..
        } = self.subject;
        let shape = self.world.shape(api_version, kind).await?;
        Ok(shape.ok_or_else(|| not_served(api_version, kind))?)
    }

    async fn save(&mut self, xr: Value) -> Result<Arc<Value>, Stop> {
        let (live, shape) = (self.world.get(self.subject).await?, self.own_shape().await?);
        let stored = self.world.store(xr, live.as_deref(), &shape);
        Ok(stored.map_err(|problems| refusal(self.subject, problems))?)
    }

    /// The shape of a resource's kind, and whether the resource needs a namespace.
    async fn kind_of(
        &self,
        resource: &Value,
    ) -> Result<Result<(Arc<Shape>, bool), ResourceError>, ReadError> {
        let (api_version, kind) = (resource.api_version(), resource.kind());
        let Some(shape) = self.world.shape(api_version, kind).await? else {
            return Ok(Err(ResourceError::invalid(not_served(api_version, kind))));
        };
        let says_so = resource.namespace().is_some() || !self.subject.namespace.is_empty();
        let is_namespaced = shape.is_namespaced.unwrap_or(says_so);
        Ok(Ok((shape, is_namespaced)))
    }

    /// Reads what the XR refers to, in the `apiVersion` that `version_of` gives, if it gives one.
    async fn observe<'v>(
        &self,
        references: Vec<Reference>,
        version_of: impl Fn(&Reference) -> Option<&'v str>,
    ) -> Result<Vec<Observed>, Stop> {
        let (source, mut observed) = (self.world.source, Vec::new());
        for mut reference in references {
            let mut object = None;
            if !reference.name.is_empty() {
                let wanted = version_of(&reference);
                let stated = wanted.unwrap_or(&reference.api_version);
                let served = match source.surviving(stated, &reference.kind) {
                    Some(other) if wanted.is_some_and(|it| it != other) => {
                        return Err(not_served(stated, &reference.kind).into());
                    }
                    Some(served) => served,
                    // The files may be about to define it.
                    None => reference.api_version.clone(),
                };
                let is_namespaced = source.is_namespaced(&served, &reference.kind);
                reference.settle(&served, is_namespaced != Some(false));
                object = self.world.get(&reference).await?.as_deref().cloned();
            }
            observed.push(Observed { reference, object });
        }
        Ok(observed)
    }

    /// Stores a composed resource, whose status is not the writer's to set.
    fn write(
        &mut self,
        mut object: Value,
        live: Option<&Value>,
        shape: &Shape,
    ) -> Result<Arc<Value>, ResourceError> {
        object.copy_from(live.unwrap_or(&Value::Null), &["status"]);
        let reference = Reference::to(&object);
        (self.world.store(object, live, shape))
            .map_err(|problems| ResourceError::invalid(refusal(&reference, problems)))
    }

    fn warn_of_store(&mut self, object: &Value) {
        if store::Target::of(object).is_some() {
            self.warn("connection details in external secret stores are left out".to_owned());
        }
    }

    fn warn_of_secret(&mut self, unseen: &ReadError) {
        self.warn(format!("its connection details are left out: {unseen}"));
    }

    fn warn(&mut self, message: String) {
        self.note(Gravity::Warning, None, message);
    }

    fn note(&mut self, gravity: Gravity, field: Option<&str>, message: String) {
        let finding = self.finding(gravity, field, message);
        if !self.outcome.findings.contains(&finding) {
            self.outcome.findings.push(finding);
        }
    }

    fn record(&mut self, gravity: Gravity, message: String) {
        let finding = self.finding(gravity, None, message);
        self.outcome.events.push(finding);
    }

    fn finding(&self, gravity: Gravity, field: Option<&str>, message: String) -> Finding {
        let blamed = field.zip(self.origin.as_ref());
        Finding {
            gravity,
            location: blamed.map(|(field, origin)| origin.locate(field)),
            subject: self.subject.to_string(),
            message,
        }
    }
}
