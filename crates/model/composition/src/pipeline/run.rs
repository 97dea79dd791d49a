//! What the steps of one run have said so far.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use crossplane_api::condition::{Condition, ConditionStatus, reasons, types};
use crossplane_api::protocol::function::{
    Ready, RunFunctionRequest, RunFunctionResponse, Severity, State, Status, Target,
};
use crossplane_api::protocol::{Struct, Unreadable, function};
use crossplane_object::status::OWN_FIELDS;
use crossplane_object::{Unstructured, status};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Step;
use crate::removal::Provenance;
use crate::rendered::blame;
use crate::secret::Details;

/// Conditions that no function may set.
const RESERVED: [&str; 5] = [
    types::READY,
    types::SYNCED,
    types::HEALTHY,
    types::UP_TO_DATE,
    types::RESPONSIVE,
];

/// Kubernetes' own limit for a condition's message. A far longer one would make the status unwritable.
const LONGEST_MESSAGE: usize = 32_768;

/// Why a step's response ends the run.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ended {
    /// The step's function has given up.
    #[error("it returned a fatal result: {0}")]
    Fatal(String),
    /// The step's function has not passed on what it was given.
    #[error("it returned no desired state at all, though the steps before it want resources")]
    Blank,
}

/// No step wants any of an XR's resources, and one of them has not said so.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "pipeline step {0:?} returned no desired state at all, and no other wants a resource; to delete every resource, return an empty one"
)]
pub struct Blank(String);

/// Why a desired resource is no object that could be applied.
#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("it has no {0}")]
    Lacks(&'static str),
}

/// Something that a function tells the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// Whether the note needs attention.
    pub is_warning: bool,
    /// The function's own reason, if it gave one.
    pub reason: Option<String>,
    pub step: String,
    pub message: String,
    /// Whether the XR's claim is told too.
    pub reaches_claim: bool,
}

impl Note {
    /// The message, after the step's name.
    pub fn attributed(&self) -> String {
        format!("Pipeline step {:?}: {}", self.step, self.message)
    }
}

/// An object that the last step wants.
#[derive(Debug)]
pub struct Wanted<'a> {
    /// The resource's name among the desired resources.
    pub name: &'a str,
    /// The step that last changed the resource.
    pub author: &'a str,
    /// Whether the resource is ready, if a function has said.
    pub ready: Option<bool>,
    /// The object, or why there is none to apply.
    pub object: Result<Value, Malformed>,
}

impl Wanted<'_> {
    /// A problem with this resource, and where it comes from.
    pub fn blame(&self, problem: impl Display) -> String {
        blame(self.author, &format!("{}: {problem}", self.name))
    }
}

/// One run of a pipeline.
#[derive(Default)]
pub struct Run {
    observed: Option<State>,
    desired: State,
    context: Option<Struct>,
    /// The step that last changed or dropped each resource.
    authors: BTreeMap<String, String>,
    /// The same for the XR itself.
    status_author: String,
    /// Each with whether it is also for the claim.
    conditions: Vec<(Condition, bool)>,
    notes: Vec<Note>,
    outputs: Vec<(String, Value)>,
    ttl: Option<Duration>,
    /// The last step that returned no desired state.
    blank: Option<String>,
    provenance: Provenance,
}

impl Run {
    /// A run that has not called any step yet. An Operation observes nothing.
    pub fn new(observed: Option<State>) -> Self {
        Self {
            observed,
            context: Some(Struct::default()),
            ..Self::default()
        }
    }

    /// A step's first request, without what has to be fetched for it.
    pub fn request(&self, step: &Step) -> RunFunctionRequest {
        RunFunctionRequest {
            observed: self.observed.clone(),
            desired: Some(self.desired.clone()),
            context: self.context.clone(),
            input: step.input.clone(),
            ..RunFunctionRequest::default()
        }
    }

    /// Takes in a step's last response.
    pub fn take(&mut self, step: &Step, response: RunFunctionResponse) -> Result<(), Ended> {
        let ttl = response.ttl();
        self.conditions
            .extend(response.conditions.into_iter().map(condition));
        for result in response.results {
            let (severity, target) = (result.severity(), result.target());
            if severity == Severity::Fatal {
                return Err(Ended::Fatal(result.message));
            }
            self.notes.push(Note {
                is_warning: severity != Severity::Normal,
                reason: result.reason.filter(|reason| !reason.is_empty()),
                step: step.name.clone(),
                message: result.message,
                reaches_claim: target == Target::CompositeAndClaim
                    && severity != Severity::Unspecified,
            });
        }

        if let Some(ttl) = ttl {
            self.expire_within(ttl);
        }
        if let Some(output) = response.output.and_then(|it| it.to_json().ok()) {
            self.outputs.push((step.name.clone(), output));
        }
        if response.desired.is_none() {
            if !self.desired.resources.is_empty() {
                return Err(Ended::Blank);
            }
            self.blank = Some(step.name.clone());
        }
        let desired = response.desired.unwrap_or_default();
        for (name, after) in &desired.resources {
            let before = self.desired.resources.get(name);
            if before.is_none_or(|before| before.resource != after.resource)
                && (self.authors.insert(name.clone(), step.name.clone())).is_none()
            {
                (self.provenance.origins).push((name.clone(), step.name.clone()));
            }
        }
        for name in self.desired.resources.keys() {
            if !desired.resources.contains_key(name) {
                self.authors.insert(name.clone(), step.name.clone());
            }
        }
        if composite(&desired) != composite(&self.desired) {
            self.status_author.clone_from(&step.name);
        }
        (self.desired, self.context) = (desired, response.context);
        Ok(())
    }

    /// Fails if the XR would lose all that it has to a step that may merely have failed to answer.
    pub(super) fn check_answered(&self) -> Result<(), Blank> {
        let has_resources = (self.observed.as_ref()).is_some_and(|it| !it.resources.is_empty());
        match &self.blank {
            Some(step) if has_resources && self.desired.resources.is_empty() => {
                Err(Blank(step.clone()))
            }
            _ => Ok(()),
        }
    }

    /// Takes note of the package whose function a step calls.
    pub fn calls(&mut self, step: &Step, package: &str) {
        (self.provenance.packages).push((step.name.clone(), package.to_owned()));
    }

    /// Takes note of something that a step was given, and of a digest of its content.
    pub fn fetched(&mut self, what: String, digest: u64) {
        let fetched = &mut self.provenance.fetched;
        fetched.retain(|(earlier, _)| *earlier != what);
        fetched.push((what, digest));
    }

    /// What the steps were given.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// The step that took out a resource which an earlier step wanted.
    pub(crate) fn dropped_by(&self, name: &str) -> Option<&str> {
        let author = self.authors.get(name).map(String::as_str);
        author.filter(|_| !self.desired.resources.contains_key(name))
    }

    /// The name of each resource that an earlier step wanted, and of the step that took it out.
    pub fn taken_out(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = self.authors.keys();
        names.filter_map(|name| Some((name.as_str(), self.dropped_by(name)?)))
    }

    /// Says that the answers hold for no longer than this.
    pub fn expire_within(&mut self, ttl: Duration) {
        self.ttl = Some(self.ttl.map_or(ttl, |shortest| shortest.min(ttl)));
    }

    /// The step that last changed the desired XR.
    pub fn status_author(&self) -> &str {
        &self.status_author
    }

    /// What the steps have told the user.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Each step's output, by the step's name.
    pub fn outputs(&self) -> &[(String, Value)] {
        &self.outputs
    }

    /// How long the shortest-lived answer holds.
    pub fn ttl(&self) -> Option<Duration> {
        self.ttl
    }

    /// The desired resources, in the order in which to apply them.
    pub fn wanted(&self) -> Vec<Wanted<'_>> {
        let mut wanted: Vec<_> = (self.desired.resources.iter())
            .map(|(name, resource)| Wanted {
                name,
                author: self.authors.get(name).map_or("", String::as_str),
                ready: verdict(resource),
                object: object(resource),
            })
            .collect();
        // A namespace must exist before what is in it.
        wanted.sort_by_key(|it| !it.object.as_ref().is_ok_and(|it| it.kind() == "Namespace"));
        wanted
    }

    /// Whether the XR is ready, if a function has said so outright.
    pub fn readiness(&self) -> Option<bool> {
        verdict(self.desired.composite.as_ref()?)
    }

    /// The connection details that the XR is to publish.
    pub fn connection_details(&self) -> Details {
        let composite = self.desired.composite.as_ref();
        (composite.map(|it| it.connection_details.clone())).unwrap_or_default()
    }

    /// The fields of the XR's status that functions want. They cannot change its spec or metadata.
    pub fn status_fields(&self) -> Map<String, Value> {
        let mut fields = self.desired_status();
        fields.retain(|name, value| !OWN_FIELDS.contains(&name.as_str()) && !value.is_null());
        fields
    }

    /// Whether the functions have asked for nothing that the XR would keep, and show them next time.
    pub fn leaves_nothing_in_composite(&self) -> bool {
        self.conditions.is_empty()
            && self.connection_details().is_empty()
            && self.desired_status().is_empty()
    }

    fn desired_status(&self) -> Map<String, Value> {
        let json = composite(&self.desired).and_then(|it| it.to_json().ok());
        (json.and_then(|it| it["status"].as_object().cloned())).unwrap_or_default()
    }

    /// Sets the functions' conditions in an XR's status. If the run did not `complete`, those that
    /// it has not come to are unknown, until one does.
    pub fn set_conditions(
        &self,
        status: &mut Value,
        is_legacy: bool,
        complete: bool,
        now: Timestamp,
    ) {
        let desired = Value::Object(if complete {
            self.desired_status()
        } else {
            Map::new()
        });
        let inline = (desired.items(&["conditions"]).iter())
            .filter_map(|entry| Some((Condition::deserialize(entry).ok()?, false)))
            .filter(|(copied, _)| copied.reason != reasons::FATAL_ERROR);
        // Of two about one type only the later is set, or the time would change in every run.
        let mut reported: Vec<(Condition, bool)> = Vec::new();
        for (condition, reaches_claim) in inline.chain(self.conditions.iter().cloned()) {
            match reported
                .iter_mut()
                .find(|(it, _)| it.r#type == condition.r#type)
            {
                Some(earlier) => *earlier = (condition, reaches_claim || earlier.1),
                None if is_custom(&condition) => reported.push((condition, reaches_claim)),
                None => {}
            }
        }

        let unreported: Vec<_> = (status.items(&["conditions"]).iter())
            .filter_map(|entry| Condition::deserialize(entry).ok())
            .filter(|held| {
                is_custom(held) && reported.iter().all(|(it, _)| it.r#type != held.r#type)
            })
            .collect();
        for held in unreported {
            if !complete {
                status::set(status, unknown(&held.r#type), now);
            } else if held.reason == reasons::FATAL_ERROR {
                status::remove(status, &held.r#type);
            }
        }
        for (condition, reaches_claim) in reported {
            let r#type = Value::from(condition.r#type.as_str());
            if reaches_claim
                && is_legacy
                && !status.items(&["claimConditionTypes"]).contains(&r#type)
            {
                status.append(&["claimConditionTypes"], &[r#type]);
            }
            status::set(status, condition.with_observed_generation(None), now);
        }
    }
}

fn verdict(resource: &function::Resource) -> Option<bool> {
    match resource.ready() {
        Ready::Unspecified => None,
        verdict => Some(verdict == Ready::True),
    }
}

fn composite(state: &State) -> Option<&Struct> {
    state.composite.as_ref()?.resource.as_ref()
}

fn object(resource: &function::Resource) -> Result<Value, Malformed> {
    let json = resource.resource.as_ref().map(Struct::to_json).transpose();
    let json = json?.unwrap_or_default();
    match ["kind", "apiVersion"]
        .into_iter()
        .find(|field| json.text(&[field]).is_none())
    {
        Some(field) => Err(Malformed::Lacks(field)),
        None => Ok(json),
    }
}

fn condition(reported: function::Condition) -> (Condition, bool) {
    let status = match reported.status() {
        Status::ConditionTrue => ConditionStatus::True,
        Status::ConditionFalse => ConditionStatus::False,
        Status::ConditionUnknown | Status::ConditionUnspecified => ConditionStatus::Unknown,
    };
    let reaches_claim = reported.target() == Target::CompositeAndClaim;
    let mut message = reported.message.unwrap_or_default();
    message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    let condition = Condition::new(&reported.r#type, status, &reported.reason);
    (condition.with_message(message), reaches_claim)
}

fn is_custom(condition: &Condition) -> bool {
    !condition.r#type.is_empty() && !RESERVED.contains(&condition.r#type.as_str())
}

fn unknown(r#type: &str) -> Condition {
    Condition::new(r#type, ConditionStatus::Unknown, reasons::FATAL_ERROR)
        .with_message("The pipeline failed before any step reported this; see Synced")
}
