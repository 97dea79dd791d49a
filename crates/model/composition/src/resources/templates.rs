//! A revision's templates.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::{
    ComposedTemplate, CompositionMode, CompositionSpec,
};
use crossplane_object::{Reference, Unstructured, group_of};

use super::{Error, StatusReads, status_reads};
use crate::transform::Patterns;
use crate::{patch, validation};

/// A revision that has been checked and made ready for use, once for all of its XRs.
#[derive(Debug)]
pub struct Templates {
    pub(super) all: Vec<Arc<ComposedTemplate>>,
    pub(super) patterns: Patterns,
    status_reads: StatusReads,
    secret_namespace: Option<String>,
}

impl Templates {
    /// Fails unless the revision has resources, so an empty one can never mean "delete everything".
    pub fn new(spec: &CompositionSpec) -> Result<Self, Error> {
        if validation::structure(spec)? == CompositionMode::Pipeline {
            return Err(Error::Pipeline);
        }
        let templates = patch::inline_patch_sets(&spec.patch_sets, &spec.resources)?;
        let patches = templates.iter().flat_map(|it| &it.patches);
        Ok(Self {
            patterns: Patterns::of_revision(patches.flat_map(|it| &it.transforms)),
            status_reads: status_reads::of(&templates),
            all: templates.into_iter().map(Arc::new).collect(),
            secret_namespace: spec.write_connection_secrets_to_namespace.clone(),
        })
    }

    /// The namespace for the connection Secrets of XRs that name none.
    pub fn secret_namespace(&self) -> Option<&str> {
        self.secret_namespace.as_deref()
    }

    /// All that a reconcile with these templates reads of its resources' statuses.
    pub fn status_reads(&self) -> &StatusReads {
        &self.status_reads
    }

    /// The `apiVersion` in which the templates compose the referenced kind, if they do. The
    /// reference's own may be one that is no longer served.
    pub fn version_of(&self, reference: &Reference) -> Option<&str> {
        let bases = self.all.iter().map(|template| &template.base);
        bases
            .filter(|base| {
                base.kind() == reference.kind
                    && group_of(base.api_version()) == group_of(&reference.api_version)
            })
            .map(Unstructured::api_version)
            .min_by_key(|&version| version != reference.api_version)
    }
}
