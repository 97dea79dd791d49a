//! Compositions, which say what a composite resource is made of, and their revisions.
//!
//! A revision is named after a hash of the serialised [`CompositionSpec`]. Which empty values are
//! written and which are left out is therefore part of the stored format: a change here would give
//! every existing Composition a new revision.

mod patch;
mod pipeline;
mod template;
mod transform;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::patch::*;
pub use self::pipeline::*;
pub use self::template::*;
pub use self::transform::*;
use crate::common::NameReference;
pub use crate::common::TypeReference;
use crate::condition::ConditionedStatus;
use crate::kind::kind;
use crate::schema;

kind! {
    /// A Composition says which resources make up each composite resource of one kind. Every edit
    /// produces a CompositionRevision.
    #[api(group = "apiextensions.crossplane.io", version = "v1")]
    #[resource(plural = "compositions", scope = ClusterResourceScope)]
    pub struct Composition {
        spec: CompositionSpec,
    }
}

/// What to compose, and for which kind of composite resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::rule("has(self.mode) || !has(self.resources) || size(self.resources) == 0 || !has(self.pipeline) || size(self.pipeline) == 0", "set mode to Resources or Pipeline: both resources and pipeline are present"))]
pub struct CompositionSpec {
    /// The kind of composite resource that this composes. It cannot be changed.
    #[schemars(transform = schema::immutable)]
    pub composite_type_ref: TypeReference,
    /// Whether `resources` or `pipeline` is used. If unset, whichever of them is present.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<CompositionMode>,
    /// Named groups of patches that `resources` can include.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patch_sets: Vec<PatchSet>,
    /// One template for each resource to compose, in `Resources` mode.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ComposedTemplate>,
    /// The functions to run, in order, in `Pipeline` mode.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::list_map("step"))]
    pub pipeline: Vec<PipelineStep>,
    /// Where a LegacyCluster composite resource's connection Secret goes if it does not name one
    /// itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_connection_secrets_to_namespace: Option<String>,
    /// The StoreConfig to which a LegacyCluster composite resource publishes its connection details
    /// if it does not name one itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publish_connection_details_with_store_config_ref: Option<NameReference>,
    /// What happens to a composite resource's resources when it is deleted. The default is
    /// `Background`. This is an alpha field, which needs `--enable-function-controlled-deletion` and
    /// has no effect on LegacyCluster composite resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// How many revisions are kept beside the latest and those in use. The default is 1, and 0 keeps
    /// all. Changing it makes no revision. This is an alpha field, which needs
    /// `--enable-composition-revision-gc`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub unused_revision_history_limit: Option<i64>,
}

/// The one field of a Composition's spec that is neither hashed nor part of its revisions.
pub const HISTORY_LIMIT: &str = "unusedRevisionHistoryLimit";

impl CompositionSpec {
    /// The stated mode or, failing that, the one that the content implies.
    ///
    /// The schema cannot default the mode, because Crossplane 1 assumes `Resources` and Crossplane 2
    /// `Pipeline`, and manifests written for either must keep their meaning.
    pub fn effective_mode(&self) -> Result<CompositionMode, ModeError> {
        match (
            self.mode,
            self.resources.is_empty(),
            self.pipeline.is_empty(),
        ) {
            (Some(mode), _, _) => Ok(mode),
            (None, false, true) => Ok(CompositionMode::Resources),
            (None, true, false) => Ok(CompositionMode::Pipeline),
            (None, false, false) => Err(ModeError::Ambiguous),
            (None, true, true) => Err(ModeError::Empty),
        }
    }
}

/// Why a Composition that states no mode implies none either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModeError {
    /// It has both kinds of content.
    #[error("spec.mode must be set, because both spec.resources and spec.pipeline are present")]
    Ambiguous,
    /// It has no content.
    #[error("neither spec.resources nor spec.pipeline has an entry")]
    Empty,
}

/// How a Composition produces resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum CompositionMode {
    /// Render the templates in `resources` and patch them.
    Resources,
    /// Run the functions in `pipeline`.
    Pipeline,
}

/// How the resources of a deleted composite resource go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    /// The composite resource goes at once, and Kubernetes deletes its resources afterwards.
    Background,
    /// Crossplane deletes the resources, and keeps the composite resource until they have gone.
    Foreground,
    /// The pipeline goes on running, until it wants no resource and none is left.
    Pipeline,
}

kind! {
    /// A CompositionRevision is a snapshot of a Composition, which composite resources follow or
    /// pin. Crossplane creates revisions; edit the Composition instead.
    #[api(group = "apiextensions.crossplane.io", version = "v1")]
    #[resource(plural = "compositionrevisions", scope = ClusterResourceScope)]
    pub struct CompositionRevision {
        spec: CompositionRevisionSpec,
        status: Option<ConditionedStatus>,
    }
}

/// A Composition's content at one point in its history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = schema::without(HISTORY_LIMIT))]
pub struct CompositionRevisionSpec {
    /// The Composition's spec.
    #[serde(flatten)]
    pub content: CompositionSpec,
    /// The position in the Composition's history; the highest is current. It rises again if the
    /// Composition returns to this content.
    pub revision: i64,
}
