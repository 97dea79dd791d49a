//! The staging of Crossplane's own admission rules.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::selector::Selector;
use crate::condition::Condition;
use crate::kind::kind;
use crate::schema;

kind! {
    /// An AdmissionRollout says which objects Crossplane's admission rules apply to, and how strictly.
    /// A rule that no AdmissionRollout names is at its default.
    #[api(group = "apiextensions.crossplane.io", version = "v1alpha1")]
    #[resource(plural = "admissionrollouts", scope = ClusterResourceScope)]
    pub struct AdmissionRollout {
        spec: AdmissionRolloutSpec,
        status: AdmissionRolloutStatus,
    }
}

/// The rules to stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AdmissionRolloutSpec {
    /// One entry for each rule. Of several AdmissionRollouts that name a rule, the first by name has it.
    #[serde(default)]
    #[schemars(length(max = 32), transform = schema::list_map("name"))]
    pub rules: Vec<StagedRule>,
}

/// A rule that can be staged. Usages, and the refusal to leave out an API that has objects, are always enforced.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum Rule {
    /// The API server must accept an XRD's CRDs.
    #[serde(rename = "XRDValidation")]
    XrdValidation,
    /// A Composition must be well formed.
    CompositionStructure,
    /// A Composition's paths and types must fit the kinds that it names.
    CompositionSchemas,
    /// A Composition's labels must not make a selector that is in use ambiguous.
    AmbiguousSelector,
    /// An XRD, or one of its CRDs, is not deleted while it has composite resources or claims.
    #[serde(rename = "XRDDeletion")]
    XrdDeletion,
    /// A Composition is not deleted while composite resources use it.
    CompositionDeletion,
    /// A Configuration is not deleted while its kinds have objects or its Compositions are used.
    ConfigurationDeletion,
    /// A Provider is not deleted while its kinds have objects.
    ProviderDeletion,
    /// A provider's CRD or ManagedResourceDefinition is not deleted while it has objects.
    ProviderKindDeletion,
    /// A CompositionRevision is not deleted while composite resources use it.
    CompositionRevisionDeletion,
    /// One of Crossplane's own CRDs is not deleted while its objects would take resources along.
    CoreKindDeletion,
    /// A namespace is not deleted while it has an object that a Usage protects for a reason.
    NamespaceDeletion,
    /// A CompositionRollout is not deleted before it is complete.
    CompositionRolloutDeletion,
}

/// What follows when a rule objects to a write.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum Mode {
    /// The rule is not evaluated. In YAML this word needs quotes.
    Off,
    /// The objection is counted.
    Audit,
    /// The client is also warned.
    Warn,
    /// The write is refused.
    Enforce,
}

/// How one rule is staged. Any edit of it starts its steps and its counts again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::rule("!has(self.percentage) || !has(self.steps)", "give percentage or steps, not both"))]
pub struct StagedRule {
    /// The rule.
    pub name: Rule,
    /// The mode for the cohort. Other objects get Warn if this is Enforce, Off if it is Off, and else Audit.
    pub mode: Mode,
    /// The share of objects in the cohort. Raising it only adds objects. The default is 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub percentage: Option<i32>,
    /// The objects that are in the cohort at any percentage, by their labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<Selector>,
    /// The objects that join the cohort only at 100 per cent, by their labels. This beats `first`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<Selector>,
    /// Percentages to go through one after another. Before the first, the cohort is empty.
    /// A rule about deletions goes straight to the last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub steps: Vec<Step>,
    /// How many objects a step may refuse. With more among existing objects it is not taken, and
    /// with more during its soak it is taken back. The default is 0.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    #[schemars(range(min = 0, max = 100))]
    pub max_refusals: i32,
    /// Change this to try the steps again without changing anything else.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub attempt: i32,
}

/// One step of a rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// The share of objects in the cohort.
    #[schemars(range(min = 0, max = 100))]
    pub percentage: i32,
    /// The mode for the cohort. The default is the rule's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// How long refusals are watched before the next step, such as `90s` or `1h30m`.
    #[schemars(regex(pattern = r"^([0-9]{1,5}[hms]){1,3}$"))]
    pub soak: String,
}

/// How far each rule has come, and what all replicas have seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AdmissionRolloutStatus {
    /// `Synced` says whether the rules are staged as asked, and `RolledOut` whether every step has been taken.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::list_map("type"))]
    pub conditions: Vec<Condition>,
    /// The rules that this AdmissionRollout has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleStatus>,
    /// The replicas' reports that are in the counts, and are yet to be deleted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub counted_reports: Vec<String>,
}

/// The progress of one rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuleStatus {
    /// The rule.
    pub name: Rule,
    /// A digest of the entry in `spec` that this is about.
    pub digest: String,
    /// Where the rollout stands.
    pub phase: Phase,
    /// The step in force, from 1. It is 0 before the first, and for a rule without steps.
    pub step: i32,
    /// The mode for the cohort.
    pub mode: Mode,
    /// The share of objects in the cohort. It is absent while the cohort is empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percentage: Option<i32>,
    /// When the step came into force.
    pub since: Time,
    /// Why the rollout does not go on.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// What all replicas have reviewed. Dry runs are left out.
    #[serde(default)]
    pub reviews: Tally,
    /// The last look at existing objects. Rules about deletions have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan: Option<Scan>,
}

/// Where a rule's rollout stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    /// The next step waits for a scan, or for existing objects to be mended.
    Waiting,
    /// A step's refusals are being watched.
    Soaking,
    /// A step refused too much. Nothing advances until the rule is edited.
    SteppedBack,
    /// No step is left.
    Complete,
}

/// Counts of reviews.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Tally {
    /// How many there were, inside the cohort and outside.
    pub total: i64,
    /// How many the rule objected to, whether or not they were refused.
    pub objections: i64,
    /// How many of those were refused.
    pub refusals: i64,
    /// In how many the API server kept the rule from being evaluated.
    pub undecided: i64,
    /// The objects whose writes were refused during this step, up to one more than the highest `maxRefusals`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused_objects: Vec<String>,
    /// The latest objections.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Objection>,
}

/// What a rule has against an object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Objection {
    /// The object's kind and name.
    pub object: String,
    /// What is wrong.
    pub message: String,
}

/// What a rule makes of the objects that exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scan {
    /// When they were looked at.
    pub time: Time,
    /// How many there are.
    pub objects: i64,
    /// How many the rule objects to.
    pub objections: i64,
    /// A few of those. The ones that stand in the way of the next step come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Objection>,
}
