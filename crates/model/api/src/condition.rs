//! Status conditions, with the types and reasons that tools select on.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema;

/// The types of condition that Crossplane sets.
pub mod types {
    /// The object is fit for use.
    pub const READY: &str = "Ready";
    /// The last reconcile succeeded.
    pub const SYNCED: &str = "Synced";
    /// A package or policy works.
    pub const HEALTHY: &str = "Healthy";
    /// The external resource matches its spec.
    pub const UP_TO_DATE: &str = "UpToDate";
    /// Changes to a composite resource are acted on without delay.
    pub const RESPONSIVE: &str = "Responsive";
    /// An XRD's composite resource is served and reconciled.
    pub const ESTABLISHED: &str = "Established";
    /// An XRD's claim is served and reconciled.
    pub const OFFERED: &str = "Offered";
    /// A revision's functions can all compose.
    pub const VALID_PIPELINE: &str = "ValidPipeline";
    /// An Operation has run to its end without an error. `Unknown` while it runs.
    pub const SUCCEEDED: &str = "Succeeded";
    /// A CronOperation starts its Operations.
    pub const SCHEDULING: &str = "Scheduling";
    /// A WatchOperation starts its Operations.
    pub const WATCHING: &str = "Watching";
    /// A package has an active revision.
    pub const INSTALLED: &str = "Installed";
    /// A package's revision has installed its objects.
    pub const REVISION_HEALTHY: &str = "RevisionHealthy";
    /// A package's revision has a pod available.
    pub const RUNTIME_HEALTHY: &str = "RuntimeHealthy";
    /// A revision's pods are wanted. A provider's may wait for its first API to be activated.
    pub const RUNTIME_ACTIVE: &str = "RuntimeActive";
    /// The Lock's entries have all that they depend on.
    pub const RESOLVED: &str = "Resolved";
    /// No other package wants the same port of a node. Present only while it does not hold.
    pub const PORTS_AVAILABLE: &str = "PortsAvailable";
    /// An AdmissionRollout has taken every step, or a package's newest pods have started. A package
    /// has it only while it does not hold.
    pub const ROLLED_OUT: &str = "RolledOut";
    /// A CompositionRollout has stopped, and waits for a person. Present only while it holds.
    pub const STALLED: &str = "Stalled";
    /// A provider answers where its webhooks are sent. Present only while it does not hold.
    pub const WEBHOOK_REACHABLE: &str = "WebhookReachable";
    /// False on both packages while a provider's lists leave out what another package needs.
    pub const APIS_ALLOWED: &str = "APIsAllowed";
    /// Whether a kind that its provider's lists leave out has gone.
    pub const FILTERED: &str = "Filtered";
}

/// The reasons that Crossplane gives for its conditions.
pub mod reasons {
    /// `Ready=True`.
    pub const AVAILABLE: &str = "Available";
    /// It was fit for use, and no longer is.
    pub const UNAVAILABLE: &str = "Unavailable";
    /// `Ready=False`: some composed resource is not ready.
    pub const CREATING: &str = "Creating";
    /// `Ready=False`: it is being deleted.
    pub const DELETING: &str = "Deleting";
    /// `Ready=False`: a claim's composite resource is not ready.
    pub const WAITING: &str = "Waiting";
    /// `Synced=True`.
    pub const RECONCILE_SUCCESS: &str = "ReconcileSuccess";
    /// `Synced=False`: the message has the error.
    pub const RECONCILE_ERROR: &str = "ReconcileError";
    /// `Synced=False`: the object has the pause annotation.
    pub const RECONCILE_PAUSED: &str = "ReconcilePaused";
    /// `Synced=False`: a deletion waits for a person.
    pub const DELETION_HELD: &str = "DeletionHeld";
    /// `Responsive=True`.
    pub const WATCH_CIRCUIT_CLOSED: &str = "WatchCircuitClosed";
    /// `Responsive=False`: the object changes so often that it is being slowed down.
    pub const WATCH_CIRCUIT_OPEN: &str = "WatchCircuitOpen";
    /// `Established=True`.
    pub const WATCHING_COMPOSITE: &str = "WatchingCompositeResource";
    /// `Established=False`: the XRD is being deleted.
    pub const TERMINATING_COMPOSITE: &str = "TerminatingCompositeResource";
    /// `Offered=True`.
    pub const WATCHING_CLAIM: &str = "WatchingCompositeResourceClaim";
    /// `Offered=False`: the XRD is being deleted.
    pub const TERMINATING_CLAIM: &str = "TerminatingCompositeResourceClaim";
    /// `ValidPipeline=True`.
    pub const VALID_PIPELINE: &str = "ValidPipeline";
    /// `ValidPipeline=False`: a step's function cannot compose.
    pub const MISSING_CAPABILITIES: &str = "MissingCapabilities";
    /// `ValidPipeline=False`: a step names its function in a way that cannot be followed.
    pub const INVALID_PIPELINE: &str = "InvalidPipeline";
    /// `RuntimeActive=True`.
    pub const ACTIVE_RUNTIME: &str = "ActiveRuntime";
    /// `RuntimeActive=False`, and `Healthy=True` on the revision's provider.
    pub const AWAITING_ACTIVATION: &str = "AwaitingActivation";
    /// A function's own condition is `Unknown`, because the pipeline failed before reporting it.
    pub const FATAL_ERROR: &str = "FatalError";
    /// An Operation has begun, and has not finished.
    pub const PIPELINE_RUNNING: &str = "PipelineRunning";
    /// An Operation has succeeded.
    pub const PIPELINE_SUCCESS: &str = "PipelineSuccess";
    /// An Operation has no try left.
    pub const PIPELINE_ERROR: &str = "PipelineError";
}

/// One aspect of an object's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("required" = ["lastTransitionTime", "reason", "status", "type"]))]
pub struct Condition {
    /// The aspect, such as `Ready`. An object has at most one condition of each type.
    pub r#type: String,
    /// Whether it holds: `True`, `False` or `Unknown`.
    #[schemars(with = "String")]
    pub status: ConditionStatus,
    /// Why, as one CamelCase word for programs to match.
    #[serde(default)]
    #[schemars(extend("default" = null))]
    pub reason: String,
    /// Why, in words for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the condition last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
    /// The `metadata.generation` that the condition describes. If the object's is higher, the
    /// condition is out of date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    /// It does.
    True,
    /// It does not.
    False,
    /// It is not known. The schema allows any text, and any other is read as this.
    #[default]
    #[serde(other)]
    Unknown,
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl Condition {
    /// A condition without a time, which [`set`] supplies.
    pub fn new(r#type: &str, status: impl Into<ConditionStatus>, reason: &str) -> Self {
        Self {
            r#type: r#type.into(),
            status: status.into(),
            reason: reason.into(),
            ..Self::default()
        }
    }

    /// Adds an explanation for people.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = message.into();
        self
    }

    /// Records the `metadata.generation` that the condition describes.
    #[must_use]
    pub fn with_observed_generation(mut self, generation: Option<i64>) -> Self {
        self.observed_generation = generation;
        self
    }

    /// Whether the condition holds.
    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }

    /// Crossplane 1 records no generation. Its absence is not a difference, or taking over would
    /// rewrite every object.
    fn says_the_same_as(&self, other: &Self) -> bool {
        let same_generation = match (self.observed_generation, other.observed_generation) {
            (Some(ours @ 1..), Some(theirs @ 1..)) => ours == theirs,
            _ => true,
        };
        same_generation
            && self.status == other.status
            && self.reason == other.reason
            && self.message == other.message
    }
}

/// What Crossplane last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConditionedStatus {
    /// The object's state, one aspect in each entry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::list_map("type"))]
    pub conditions: Vec<Condition>,
}

/// The condition of the given type.
pub fn find<'a>(conditions: &'a [Condition], r#type: &str) -> Option<&'a Condition> {
    conditions
        .iter()
        .find(|condition| condition.r#type == r#type)
}

/// Puts `condition` in the list, stamped with `now`, and returns whether the list changed.
///
/// An entry of the same type is replaced where it stands. If it already says the same it is left
/// alone, time included, so that a settled object needs no write.
pub fn set(conditions: &mut Vec<Condition>, mut condition: Condition, now: Timestamp) -> bool {
    // The API keeps whole seconds; anything finer would differ from what is read back.
    let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
    condition.last_transition_time = Some(Time(now));
    match conditions
        .iter_mut()
        .find(|existing| existing.r#type == condition.r#type)
    {
        Some(existing) if existing.says_the_same_as(&condition) => return false,
        Some(existing) => *existing = condition,
        None => conditions.push(condition),
    }
    true
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn ready() -> Condition {
        Condition::new(types::READY, true, reasons::AVAILABLE).with_observed_generation(Some(1))
    }

    #[test]
    fn a_condition_that_says_the_same_keeps_its_time() {
        for stored in [
            ready(),
            ready().with_observed_generation(None),
            ready().with_observed_generation(Some(0)),
        ] {
            let mut conditions = Vec::new();
            assert!(set(&mut conditions, stored, at(1)));
            let before = conditions.clone();
            assert!(!set(&mut conditions, ready(), at(2)));
            assert_eq!(conditions, before);
        }
    }

    #[test]
    fn any_difference_replaces_the_condition_where_it_stands() {
        for changed in [
            Condition {
                status: ConditionStatus::False,
                ..ready()
            },
            Condition {
                reason: reasons::CREATING.into(),
                ..ready()
            },
            ready().with_message("at last"),
            ready().with_observed_generation(Some(2)),
        ] {
            let synced = Condition::new(types::SYNCED, true, reasons::RECONCILE_SUCCESS);
            let mut conditions = vec![ready(), synced.clone()];
            assert!(set(&mut conditions, changed.clone(), at(2)));
            let stamped = Condition {
                last_transition_time: Some(Time(at(2))),
                ..changed
            };
            assert_eq!(conditions, [stamped, synced]);
        }
    }

    #[test]
    fn a_set_condition_equals_what_is_read_back() {
        let mut conditions = Vec::new();
        set(
            &mut conditions,
            ready(),
            Timestamp::from_millisecond(1500).unwrap(),
        );
        let stored = json!(conditions);
        assert_eq!(stored[0]["lastTransitionTime"], "1970-01-01T00:00:01Z");
        assert_eq!(Vec::<Condition>::deserialize(stored).unwrap(), conditions);
    }

    #[test]
    fn a_foreign_condition_is_readable() {
        let condition = Condition::deserialize(json!({"type": "Odd", "status": "Maybe"})).unwrap();
        assert_eq!(
            condition,
            Condition::new("Odd", ConditionStatus::Unknown, "")
        );
    }
}
