//! What a Composition no longer wants, and is not removed at once.

use crossplane_api::names::annotations::RELEASED_BY;
use crossplane_engine::plan::Hold;
use crossplane_object::status::enumerate;
use crossplane_object::{Reference, Unstructured};
use serde::Serialize;
use serde_json::Value;

/// A dropped resource, or an object that would go with one.
#[derive(Clone, Debug)]
pub struct Unwanted {
    pub reference: Reference,
    /// Whether it will be released, and not deleted.
    pub is_kept: bool,
    /// The dropped resource's name in its Composition.
    pub dropped: String,
    /// Why the dropped resource stays for now.
    pub hold: Hold,
}

/// What holds a deletion until a person acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum HeldBy {
    Brake,
    PreventDestroy,
    /// A resource that the Composition still wants depends on it.
    DependsOn,
}

impl Unwanted {
    pub fn held_by(&self) -> Option<HeldBy> {
        match self.hold {
            _ if self.is_kept => None,
            Hold::Braked { .. } => Some(HeldBy::Brake),
            Hold::Protected(_) => Some(HeldBy::PreventDestroy),
            Hold::Dependents { is_deadlocked, .. } => is_deadlocked.then_some(HeldBy::DependsOn),
            Hold::Retained(_)
            | Hold::OtherVersion(_)
            | Hold::OthersFail
            | Hold::MayBeRenamed
            | Hold::Rollout(_)
            | Hold::Settling => None,
        }
    }

    /// When the object goes, or for how long it stays. This names no object, so that like holds are grouped.
    pub fn condition(&self) -> String {
        let text = match &self.hold {
            Hold::OthersFail | Hold::MayBeRenamed => "once the other resources can be written",
            Hold::OtherVersion(_) => "once the Composition is for its composite resource's version",
            _ if self.is_kept => "once its composite resource is deleted",
            Hold::Rollout(_) => "once the rollout is complete",
            Hold::Braked { .. } => "until you consent",
            Hold::Protected(marked) if marked.id() == self.reference.id() => {
                "while it is marked prevent-destroy"
            }
            Hold::Protected(_) => {
                "while a resource that would go with it is marked prevent-destroy"
            }
            Hold::Dependents {
                names,
                is_deadlocked: true,
            } => {
                return format!(
                    "while {} on {}",
                    with_verb(names, "depends", "depend"),
                    self.dropped
                );
            }
            Hold::Dependents { names, .. } => {
                return format!("once {} gone", with_verb(names, "has", "have"));
            }
            Hold::Settling | Hold::Retained(_) => "after a wait",
        };
        text.to_owned()
    }
}

/// Whether an XR has let go of the object, and none has taken it since.
pub fn is_released(object: &Value) -> bool {
    object.annotation(RELEASED_BY).is_some() && object.controller().is_none()
}

/// Some names, and the form of a verb that agrees with them.
pub fn with_verb(names: &[String], one: &str, several: &str) -> String {
    let verb = if names.len() == 1 { one } else { several };
    format!(
        "{} {verb}",
        enumerate(names.iter().map(String::as_str).collect())
    )
}
