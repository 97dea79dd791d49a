//! What a Composition wants of an XR's resources, in the same terms for templates and for functions.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use crossplane_api::apiextensions::composition::ComposedTemplate;
use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_object::status::enumerate;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use crate::composed::{Observed, ResourceError};
use crate::lifecycle::proofread;
use crate::removal::Reason;

/// The resources that a Composition describes, and what it leaves over of those that the XR has.
#[derive(Debug, Default)]
pub struct Rendered {
    /// In the order in which to write them.
    pub desired: Vec<Desired>,
    /// Entries of `resourceRefs` that stay although nothing describes them.
    pub retained: Vec<(Reference, Retention)>,
    /// The XR's own resources that the Composition no longer has.
    pub dropped: Vec<Dropped>,
    /// What the XR's user should know.
    pub warnings: Vec<String>,
}

impl Rendered {
    /// [Proofreads](proofread) each desired resource.
    pub fn proofread(&mut self) {
        for Desired { origin, object, .. } in &mut self.desired {
            let warnings = object.as_mut().map(proofread).unwrap_or_default();
            self.warnings
                .extend(warnings.iter().map(|it| format!("{}: {it}", origin.label)));
        }
    }
}

/// One resource that the Composition describes.
#[derive(Debug)]
pub struct Desired {
    pub origin: Origin,
    /// The kind that is wanted, as far as that is known.
    pub kind: String,
    /// The resource's entry in `resourceRefs` so far. That of a new resource has no name.
    pub before: Reference,
    /// The object that this entry leads to, if the XR may have it.
    pub existing: Option<Arc<Value>>,
    /// The object to write. Its namespace is not settled yet, and a template's may lack a name.
    pub object: Result<Value, Obstacle>,
}

impl Desired {
    /// An annotation that the resource is to have. For a template that cannot be rendered, that of its base.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        let base = || self.origin.template().map(|it| &it.base);
        self.object.as_ref().ok().or_else(base)?.annotation(key)
    }

    pub(crate) fn fail(&mut self, error: &(dyn Error + 'static)) {
        self.object = Err(ResourceError::caused_by(error).into());
    }
}

/// The part of the Composition that describes a resource.
#[derive(Clone, Debug)]
pub struct Origin {
    /// What messages call the resource: its name in the Composition, or else its position.
    pub label: String,
    pub source: Source,
}

/// A template or a function.
#[derive(Clone, Debug)]
pub enum Source {
    Template {
        /// The template's position in `spec.resources`.
        position: usize,
        /// The template, with its patch sets written out.
        template: Arc<ComposedTemplate>,
    },
    Function {
        /// The pipeline step that last changed the resource.
        step: String,
        /// Whether the resource is ready, if a function has said.
        ready: Option<bool>,
    },
}

impl Origin {
    /// The resource's template, in `mode: Resources`.
    pub fn template(&self) -> Option<&ComposedTemplate> {
        match &self.source {
            Source::Template { template, .. } => Some(template),
            Source::Function { .. } => None,
        }
    }

    /// Adds to an error the pipeline step whose output has caused it.
    pub fn blame(&self, mut error: ResourceError) -> ResourceError {
        if let Source::Function { step, .. } = &self.source {
            error.message = blame(step, &error.message);
        }
        error
    }
}

/// A problem, and the pipeline step whose output has it.
pub fn blame(step: &str, problem: &str) -> String {
    format!("{problem} (from pipeline step {step:?})")
}

/// Why a resource cannot be written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Waiting(Awaited),
    Failed(ResourceError),
}

impl From<ResourceError> for Obstacle {
    fn from(error: ResourceError) -> Self {
        Self::Failed(error)
    }
}

/// What a resource waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Awaited {
    Field(MissingField),
    /// The names of its dependencies that are not ready, sorted.
    Resources(Vec<String>),
}

impl fmt::Display for Awaited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(missing) => f.write_str(&missing.message),
            Self::Resources(names) => {
                let names = enumerate(names.iter().map(String::as_str).collect());
                write!(f, "it waits for {names} to be ready")
            }
        }
    }
}

/// A field of the XR that a patch requires and that has no value yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingField {
    /// The patch's position in its template.
    pub patch: usize,
    pub path: String,
    /// The same as a sentence.
    pub message: String,
}

/// Why an entry stays in `resourceRefs` although nothing describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// The resource's name in the Composition has gone to another object. Both may stand for one external resource.
    Superseded,
    /// A restore has left it without an owner. A function may only be missing a status that is yet
    /// to come back, and without the entry it would then compose the resource a second time.
    Restored,
    /// The object was not found, and may come back once its kind is served again.
    KindNotServed,
}

/// A resource that the XR controls, and that the Composition no longer has.
#[derive(Clone, Debug)]
pub struct Dropped {
    /// The name that the resource had in the Composition, if any.
    pub name: String,
    pub reference: Reference,
    pub object: Arc<Value>,
    pub reason: Reason,
}

impl Dropped {
    /// `None` unless the entry leads to an object that `xr` controls.
    pub fn of(entry: &Observed, xr: &Value, reason: Reason) -> Option<Self> {
        let object = Arc::clone(entry.controlled_by(xr)?);
        Some(Self {
            name: object
                .annotation(COMPOSITION_RESOURCE_NAME)
                .unwrap_or_default()
                .to_owned(),
            object,
            reference: entry.reference.clone(),
            reason,
        })
    }
}
