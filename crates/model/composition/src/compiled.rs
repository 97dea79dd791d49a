//! The two ways in which a revision can describe resources.

use crossplane_api::apiextensions::composition::CompositionSpec;

use crate::pipeline::Step;
use crate::resources::{Error, StatusReads, Templates};

/// A revision that has been checked and made ready for use, once for all of its XRs.
#[derive(Debug)]
pub enum CompiledRevision {
    Templates(Templates),
    /// `mode: Pipeline`.
    Functions {
        /// The calls, of which there is at least one.
        steps: Vec<Step>,
        /// The namespace for the connection Secrets of XRs that name none.
        secret_namespace: Option<String>,
    },
}

impl CompiledRevision {
    /// Fails unless the revision has resources or steps, so an empty one can never mean "delete everything".
    pub fn new(spec: &CompositionSpec) -> Result<Self, Error> {
        match Templates::new(spec) {
            Err(Error::Pipeline) => Ok(Self::Functions {
                steps: spec.pipeline.iter().map(Step::from).collect(),
                secret_namespace: spec.write_connection_secrets_to_namespace.clone(),
            }),
            templates => templates.map(Self::Templates),
        }
    }

    /// `None` for functions, which may read anything.
    pub fn status_reads(&self) -> Option<&StatusReads> {
        match self {
            Self::Templates(templates) => Some(templates.status_reads()),
            Self::Functions { .. } => None,
        }
    }

    /// The namespace for the connection Secrets of XRs that name none.
    pub fn secret_namespace(&self) -> Option<&str> {
        match self {
            Self::Templates(templates) => templates.secret_namespace(),
            Self::Functions {
                secret_namespace, ..
            } => secret_namespace.as_deref(),
        }
    }
}
