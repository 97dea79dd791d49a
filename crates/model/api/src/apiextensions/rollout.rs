//! The staging of a Composition's edits.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::selector::Selector;
use crate::common::NameReference;
use crate::condition::Condition;
use crate::kind::kind;
use crate::schema;

const DURATION: &str = r"^([0-9]{1,5}[hms]){1,3}$";

kind! {
    /// A CompositionRollout moves the composite resources of one Composition to each new revision in
    /// steps, and stops when those that have moved do not become healthy.
    #[api(group = "apiextensions.crossplane.io", version = "v1alpha1")]
    #[resource(plural = "compositionrollouts", scope = ClusterResourceScope)]
    pub struct CompositionRollout {
        spec: CompositionRolloutSpec,
        status: CompositionRolloutStatus,
    }
}

/// How each new revision is rolled out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompositionRolloutSpec {
    /// The Composition. It can have one CompositionRollout.
    #[schemars(transform = schema::immutable)]
    pub composition_ref: NameReference,
    /// The composite resources that move before the others, by their labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<Selector>,
    /// The composite resources that move after the others, by their labels. This beats `first`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<Selector>,
    /// The steps, whose percentages rise to 100.
    #[schemars(
        length(min = 1, max = 32),
        transform = schema::rule(
            "self.map(it, it.percentage).isSorted() && self.all(a, self.exists_one(b, b.percentage == a.percentage))",
            "each step's percentage must be higher than the one before"
        ),
        transform = schema::rule("self.exists(it, it.percentage == 100)", "the last step's percentage must be 100")
    )]
    pub steps: Vec<Step>,
    /// How long one composite resource may take to be healthy again. The default is `30m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DURATION))]
    pub deadline: Option<String>,
    /// How many composite resources may be on their way to health at once. The default is 20.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 500))]
    pub max_in_flight: Option<i32>,
    /// How many composite resources may be past the deadline before the rollout stops. The default is 0.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    #[schemars(range(min = 0, max = 500))]
    pub max_failures: i32,
    /// What follows when more have failed. The default is `Halt`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub on_failure: OnFailure,
    /// Change this to try a halted or rolled-back revision again, from the first step.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub attempt: i32,
}

/// One step of a rollout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// The share of the composite resources that has the new revision after this step, rounded up.
    #[schemars(range(min = 1, max = 100))]
    pub percentage: i32,
    /// How long they are watched once they are healthy, such as `15m` or `1h30m`. The default is `0s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = DURATION))]
    pub soak: Option<String>,
    /// Whether a person must approve this step before it begins. The default is `None`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub approval: Approval,
}

/// Whether a step waits for a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Approval {
    /// It begins by itself.
    #[default]
    None,
    /// It begins once the annotation `crossplane.io/approve` lists `REVISION/STEP`.
    Required,
}

/// What follows when too many composite resources have failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    /// Each stays on the revision that it has.
    #[default]
    Halt,
    /// Those that have moved go back to the stable revision.
    Rollback,
}

/// How far the newest revision has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CompositionRolloutStatus {
    /// `Ready` is true when the rollout is complete. `Synced` is false when it cannot go on, and `Stalled` is true when it has stopped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::list_map("type"))]
    pub conditions: Vec<Condition>,
    /// The `metadata.generation` that this describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Where the rollout stands. Until there is one, no composite resource moves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The same for a person.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The last revision that was rolled out to the end.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stable_revision: String,
    /// The Composition's newest revision. It is the stable one when the rollout is complete.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub candidate_revision: String,
    /// Earlier candidates that were not rolled out to the end. No further composite resource gets one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld_revisions: Vec<String>,
    /// The last step that has begun, from 1. It is 0 before the first.
    pub step: i32,
    /// That step's percentage.
    pub percentage: i32,
    /// The `spec.attempt` that this describes.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub attempt: i32,
    /// When the candidate's rollout began. Composite resources from after that wait for the last step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When the step's soak ends, once it has begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soak_ends_at: Option<Time>,
    /// The Composition's composite resources.
    pub counts: Counts,
    /// The composite resources that have been given the candidate, and are not healthy with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub in_flight: Vec<InFlight>,
    /// The first few failures.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
}

/// Where a rollout stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    /// Composite resources are moving to the candidate.
    Progressing,
    /// A step's composite resources have moved, and are being watched.
    Soaking,
    /// The next step waits for a person.
    AwaitingApproval,
    /// The candidate has failed, and each composite resource stays on the revision that it has.
    Halted,
    /// The candidate has failed or was undone, and composite resources go back to the stable revision.
    RolledBack,
    /// The newest revision is the stable one.
    Complete,
}

/// Counts of composite resources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Counts {
    /// Those that follow the rollout.
    pub total: i64,
    /// Those of them that have the candidate.
    pub updated: i64,
    /// The updated ones that are healthy.
    pub healthy: i64,
    /// Those that are past the deadline.
    pub failed: i64,
    /// The other updated ones that were not healthy before, and count neither way.
    pub unhealthy_before: i64,
    /// Those that are left alone, since their update policy or their revision selector keeps them from the candidate.
    pub pinned: i64,
    /// Those that are left alone, since they are paused.
    pub paused: i64,
}

/// A composite resource that the rollout waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InFlight {
    /// Its name, after its namespace and a slash if it has one.
    pub composite: String,
    /// When its deadline began to run.
    pub since: Time,
    /// Whether it has been healthy with the candidate, and no longer is.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub relapsed: bool,
}

/// A composite resource that the candidate has failed for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// Its name, after its namespace and a slash if it has one.
    pub composite: String,
    /// What is wrong.
    pub cause: String,
}
