//! `mode: Resources`: one composed resource for each template.
//!
//! A reconcile goes through these steps, with requests to the API server between them:
//!
//! 1. [`Templates::plan`] matches what exists to the templates, and renders each.
//! 2. [`Part::place`] and [`Part::settle`] decide where each resource is, and [`Plan::references`] is stored.
//! 3. [`Part::patch_for`] gives what to write.
//! 4. [`Plan::feed_back`] and [`Plan::report`] draw the conclusions.
//! 5. [`Plan::take_garbage`] gives what to delete, if nothing has gone wrong.

mod association;
mod part;
mod plan;
mod shrinking;
#[cfg(test)]
mod tests;

use crossplane_api::apiextensions::composition::{
    ComposedTemplate, CompositionMode, CompositionSpec,
};
use crossplane_object::problem::Invalid;
use crossplane_object::{Reference, Unstructured, group_of};

pub use self::part::Part;
pub use self::plan::Plan;
use crate::{connection, patch, readiness, validation};

/// The most memory that an XR's rendered resources may take together, in bytes. A patch set can
/// bring any number of templates up to the limit for one.
const MAX_RENDERED: usize = 256 << 20;

/// Why nothing is composed, or why no conclusion is drawn from what was.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The revision needs functions.
    #[error("it is a pipeline of functions, and has no templates")]
    Pipeline,
    /// The revision is malformed.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// Its patch sets cannot be inlined.
    #[error(transparent)]
    PatchSets(#[from] patch::PatchSetError),
    /// A template is matched to an existing resource of another kind, as when unnamed ones are reordered.
    #[error(
        "{part} is of kind {kind}, but was composed as {existing}; to replace a resource, give its template a new name"
    )]
    KindChanged {
        /// The template.
        part: String,
        /// Its kind.
        kind: String,
        /// What exists.
        existing: Box<Reference>,
    },
    /// Rendering has made too much.
    #[error("the patched objects reach {0} bytes, and the limit is {MAX_RENDERED}")]
    TooLarge(usize),
    /// A patch to the XR failed.
    #[error("cannot patch the composite resource from {0}")]
    Patch(String, #[source] Box<patch::Error>),
    /// A readiness check cannot be run.
    #[error("cannot tell whether {0} is ready")]
    Readiness(String, #[source] readiness::Error),
    /// A connection detail is malformed.
    #[error("cannot collect the connection details of {0}")]
    Connection(String, #[source] connection::Error),
}

/// A revision that has been checked and made ready for use, once for all of its XRs.
#[derive(Debug)]
pub struct Templates {
    templates: Vec<ComposedTemplate>,
    secret_namespace: Option<String>,
}

impl Templates {
    /// Fails unless the revision has resources, so an empty one can never mean "delete everything".
    pub fn new(spec: &CompositionSpec) -> Result<Self, Error> {
        if validation::structure(spec)? == CompositionMode::Pipeline {
            return Err(Error::Pipeline);
        }
        Ok(Self {
            templates: patch::inline_patch_sets(&spec.patch_sets, &spec.resources)?,
            secret_namespace: spec.write_connection_secrets_to_namespace.clone(),
        })
    }

    /// The namespace for the connection Secrets of XRs that name none.
    pub fn secret_namespace(&self) -> Option<&str> {
        self.secret_namespace.as_deref()
    }

    /// The `apiVersion` in which the templates compose the referenced kind, if they do. The
    /// reference's own may be one that is no longer served.
    pub fn version_of(&self, reference: &Reference) -> Option<&str> {
        let bases = self.templates.iter().map(|template| &template.base);
        bases
            .filter(|base| {
                base.kind() == reference.kind
                    && group_of(base.api_version()) == group_of(&reference.api_version)
            })
            .map(Unstructured::api_version)
            .min_by_key(|&version| version != reference.api_version)
    }
}
