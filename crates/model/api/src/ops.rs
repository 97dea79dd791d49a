//! The `ops.crossplane.io` group: function pipelines that run to completion.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::apiextensions::composition::PipelineStep;
use crate::common::NameReference;
use crate::condition::ConditionedStatus;
use crate::kind::kind;
use crate::schema;

kind! {
    /// An Operation runs a pipeline of functions once, as a Job runs a pod.
    #[api(group = "ops.crossplane.io", version = "v1alpha1")]
    #[resource(plural = "operations", scope = ClusterResourceScope)]
    pub struct Operation {
        spec: OperationSpec,
        status: Option<OperationStatus>,
    }
}

/// What to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperationSpec {
    /// How the operation runs.
    #[schemars(extend("default" = "Pipeline"))]
    pub mode: OperationMode,
    /// The functions to run, in order.
    #[schemars(length(min = 1, max = 99))]
    #[schemars(transform = schema::list_map("step"), transform = secret_ref_is_optional)]
    pub pipeline: Vec<PipelineStep>,
    /// After how many failures to give up. If unset, 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_limit: Option<i64>,
}

/// Upstream accepts an Operation's `Secret` credentials without a `secretRef`, unlike a Composition's.
fn secret_ref_is_optional(pipeline: &mut schemars::Schema) {
    if let Some(Value::Object(credentials)) =
        pipeline.pointer_mut("/items/properties/credentials/items")
    {
        credentials.remove(schema::VALIDATIONS);
    }
}

/// A way to run an operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum OperationMode {
    /// Run the functions in `pipeline`.
    #[default]
    Pipeline,
}

/// How far the operation has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperationStatus {
    /// The operation's state.
    #[serde(flatten)]
    pub conditioned: ConditionedStatus,
    /// How many attempts have failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failures: Option<i64>,
    /// What each step reported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pipeline: Vec<StepStatus>,
    /// The objects that the operation has applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub applied_resource_refs: Vec<AppliedResource>,
}

/// What one step reported.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepStatus {
    /// The step's name.
    pub step: String,
    /// The output of its function.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::any_object)]
    pub output: Option<Value>,
}

/// An object that an operation has applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppliedResource {
    /// The object's group and version.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

kind! {
    /// A CronOperation creates Operations on a schedule.
    #[api(group = "ops.crossplane.io", version = "v1alpha1")]
    #[resource(plural = "cronoperations", scope = ClusterResourceScope)]
    pub struct CronOperation {
        spec: CronOperationSpec,
        status: Option<SchedulingStatus>,
    }
}

/// What to run, and when.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CronOperationSpec {
    /// When to run, in cron's notation, such as `0 3 * * *`.
    pub schedule: String,
    /// How many seconds late a run may still start. If unset, any number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub starting_deadline_seconds: Option<i64>,
    /// The Operations to create.
    #[serde(flatten)]
    pub runs: Runs,
}

kind! {
    /// A WatchOperation creates an Operation whenever a watched object changes.
    #[api(group = "ops.crossplane.io", version = "v1alpha1")]
    #[resource(plural = "watchoperations", scope = ClusterResourceScope)]
    pub struct WatchOperation {
        spec: WatchOperationSpec,
        status: Option<WatchOperationStatus>,
    }
}

/// What to run, and on which changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WatchOperationSpec {
    /// The objects to watch.
    pub watch: Watch,
    /// The Operations to create.
    #[serde(flatten)]
    pub runs: Runs,
}

/// Objects of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Watch {
    /// The kind's group and version. It cannot be changed.
    #[schemars(transform = schema::immutable)]
    pub api_version: String,
    /// The kind. It cannot be changed.
    #[schemars(transform = schema::immutable)]
    pub kind: String,
    /// The labels that the objects must have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Where to watch. If unset, in all namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// The Operations that a CronOperation or a WatchOperation creates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Runs {
    /// What each Operation is made from.
    pub operation_template: OperationTemplate,
    /// What to do when a run is due while another is in progress.
    #[serde(default)]
    pub concurrency_policy: ConcurrencyPolicy,
    /// How many Operations that succeeded are kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = 3))]
    pub successful_history_limit: Option<i32>,
    /// How many Operations that failed are kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = 1))]
    pub failed_history_limit: Option<i32>,
}

/// The content of an Operation that is yet to be created.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OperationTemplate {
    /// The Operation's labels and annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<ObjectMeta>,
    /// What the Operation runs.
    pub spec: OperationSpec,
}

/// Whether runs may overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ConcurrencyPolicy {
    /// Run both.
    #[default]
    Allow,
    /// Do not start the new one.
    Forbid,
    /// Delete the one in progress, and start the new one.
    Replace,
}

/// What has been run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SchedulingStatus {
    /// The object's state.
    #[serde(flatten)]
    pub conditioned: ConditionedStatus,
    /// The Operations that are in progress.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub running_operation_refs: Vec<NameReference>,
    /// When an Operation was last created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_schedule_time: Option<Time>,
    /// When an Operation last succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_successful_time: Option<Time>,
}

/// What is watched, and what has been run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WatchOperationStatus {
    /// What has been run.
    #[serde(flatten)]
    pub scheduling: SchedulingStatus,
    /// How many objects are watched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watching_resources: Option<i64>,
}
