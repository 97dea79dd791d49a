//! What an XR has in store for a resource, apart from writing it: a turn to wait for, or its end.
//!
//! A plan tells most of that. Only the XR's status knows of the brake, of refused deletions, and of
//! what a pipeline has returned.

use std::collections::HashMap;

use crossplane_api::apiextensions::composition::DeletionPolicy;
use crossplane_api::condition::{Condition, reasons, types};
use crossplane_api::names::annotations::{ALLOW_REMOVAL, DEPENDS_ON, PREVENT_DESTROY};
use crossplane_api::names::finalizers;
use crossplane_composition::brake::Consent;
use crossplane_composition::composed::Observed;
use crossplane_composition::composite::Composite;
use crossplane_composition::lifecycle::protected_within;
use crossplane_composition::rendered::Awaited;
use crossplane_composition::state::{self, Holder, Operation, Pending};
use crossplane_engine::plan::{Action, Hold, Step};
use crossplane_engine::teardown::{FOREGROUND, ORPHAN, plan_nothing};
use crossplane_object::status::enumerate;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::health;
use super::node::{Cause, Finding, Standing, State};

/// Each `String` is a reason, and reads as the end of a sentence after "since".
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// The resource is not created until those of these names are ready.
    Awaits(Vec<String>),
    /// The XR is being deleted, and its functions have not let go of the resource.
    Wanted,
    /// The resource is marked to be kept.
    Released,
    /// The XR is being deleted, and does not control the resource.
    Foreign,
    /// Nothing known keeps the resource from being deleted.
    Due,
    Terminating,
    Settling,
    /// The deletion waits for something that ends by itself.
    Delayed(String),
    /// The deletion has failed with this error.
    Refused(String),
    Braked {
        reason: String,
        remedy: String,
    },
    /// The resource is marked, or one below it.
    Protected(String),
    /// The resources of these names have to go first.
    Dependents {
        names: Vec<String>,
        is_deadlocked: bool,
    },
}

impl Fate {
    /// What a step of `xr`'s plan says.
    pub fn planned(step: &Step, xr: &Value) -> Option<Self> {
        let hold = match &step.action {
            Action::Wait {
                on: Awaited::Resources(names),
            } => return Some(Self::Awaits(names.clone())),
            Action::Delete { .. } => return Some(Self::Due),
            Action::Terminating => return Some(Self::Terminating),
            Action::Release => return Some(Self::Released),
            Action::Hold { why } => why,
            Action::Create(_)
            | Action::Update(_)
            | Action::Unchanged(_)
            | Action::Wait { .. }
            | Action::Fail(_)
            | Action::Unlist => return None,
        };
        // One mark stops a whole teardown, and the resources beside the marked one merely wait.
        let is_own = |marked: &Reference| {
            let within = step.live.as_deref().map(protected_within);
            *marked == Reference::to(xr) || within.is_some_and(|it| it.contains(marked))
        };
        Some(match hold {
            Hold::Retained(_) => return None,
            Hold::Protected(marked) if is_own(marked) => Self::Protected(hold.to_string()),
            Hold::Dependents {
                names,
                is_deadlocked,
            } => Self::Dependents {
                names: names.clone(),
                is_deadlocked: *is_deadlocked,
            },
            Hold::Settling => Self::Settling,
            Hold::Protected(_)
            | Hold::OtherVersion(_)
            | Hold::OthersFail
            | Hold::MayBeRenamed
            | Hold::Rollout(_)
            | Hold::Braked { .. } => Self::Delayed(hold.to_string()),
        })
    }

    /// A planned fate, with what only the status can have `reported`. A plan that `is_partial` was
    /// made without the resources that cannot be seen.
    pub fn refined(self, reported: Option<Self>, is_partial: bool) -> Self {
        let Some(reported) = reported else {
            return self;
        };
        let knows_better = match (&self, &reported) {
            (Self::Due | Self::Delayed(_) | Self::Dependents { .. }, Self::Braked { .. })
            | (Self::Due | Self::Released, Self::Refused(_))
            | (Self::Due, Self::Settling | Self::Delayed(_)) => true,
            (Self::Due, Self::Dependents { .. } | Self::Protected(_)) => is_partial,
            _ => false,
        };
        if knows_better { reported } else { self }
    }

    pub fn standing(&self) -> Standing {
        match self {
            Self::Awaits(_) | Self::Wanted => Standing::Wanted,
            Self::Released | Self::Foreign => Standing::Staying,
            _ => Standing::Leaving,
        }
    }

    /// Whether the resource goes without anybody's consent, and all that is below it too.
    pub fn is_under_way(&self) -> bool {
        self.standing() == Standing::Leaving
            && *self != Self::Settling
            && self.state() != Some(State::Held)
    }

    /// The state of a resource that exists, if its fate says more than its conditions.
    pub fn state(&self) -> Option<State> {
        match self {
            Self::Braked { .. }
            | Self::Protected(_)
            | Self::Dependents {
                is_deadlocked: true,
                ..
            } => Some(State::Held),
            Self::Settling | Self::Delayed(_) | Self::Dependents { .. } => Some(State::Waiting),
            _ => None,
        }
    }

    /// A resource that is terminating has none here: its finalizers say what keeps it.
    pub fn finding(&self) -> Option<Finding> {
        let listed = |names: &[String]| enumerate(names.iter().map(String::as_str).collect());
        let held = |reason: &str| format!("its deletion is held, since {reason}");
        Some(match self {
            Self::Foreign | Self::Terminating => return None,
            Self::Awaits(names) => Cause::Waiting.because(format!(
                "it is not created until {} {} ready",
                listed(names),
                if names.len() == 1 { "is" } else { "are" }
            )),
            Self::Wanted => Cause::Note.because("the functions have yet to let it go"),
            Self::Released => Cause::Note.because("it is released, and not deleted"),
            Self::Due => Cause::Due.because("it waits for no other resource, and has yet to be deleted"),
            Self::Settling => Cause::Settling
                .because(format!("it is not deleted yet, since {}", Hold::Settling))
                .remedied("Have the Composition describe it again, if it is to stay"),
            Self::Delayed(reason) => {
                Cause::Due.because(format!("it has yet to go, since {reason}"))
            }
            Self::Refused(error) => Cause::Error.because(format!("it cannot be removed: {error}")),
            Self::Braked { reason, remedy } => Cause::Braked.because(held(reason)).remedied(remedy),
            Self::Protected(reason) => Cause::Protected.because(held(reason)).remedied(format!(
                "If the marked object is to be deleted, set {PREVENT_DESTROY} to \"false\" on it, and in the Composition or claim that the mark comes from"
            )),
            Self::Dependents {
                names,
                is_deadlocked: false,
            } => Cause::Waiting.because(format!("it waits for {} to go", listed(names))),
            Self::Dependents { names, .. } => Cause::Deadlocked
                .because(held(&format!(
                    "{} must go first, which the Composition does not ask for",
                    listed(names)
                )))
                .remedied(format!(
                    "Take it out of the {DEPENDS_ON} of what stays, or have the Composition describe it again"
                )),
        })
    }
}

/// The annotation that lets the resources of these names go.
pub(crate) fn consent<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("{ALLOW_REMOVAL}={}", Consent::covering(names))
}

/// The fates of the objects that an XR which is being deleted controls, by their identities.
pub(super) fn in_teardown(xr: &Value, observed: &[Observed]) -> HashMap<[String; 4], Fate> {
    let plan = plan_nothing(&Composite::as_stored(xr.clone()), observed);
    let fate = |step: &Step| {
        let object = Reference::to(step.live.as_deref()?);
        Some((object.id(), Fate::planned(step, xr)?))
    };
    plan.steps().iter().filter_map(fate).collect()
}

/// What an XR's status says of its resources.
pub(super) struct Report<'a> {
    xr: &'a Value,
    composition: &'a str,
    state: state::State,
    unsynced: Option<Condition>,
}

impl<'a> Report<'a> {
    pub fn of(xr: &'a Value, composition: &'a str) -> Self {
        Self {
            xr,
            composition,
            state: state::State::of(&xr["status"]),
            unsynced: health::condition(xr, types::SYNCED).filter(|it| !it.is_true()),
        }
    }

    /// Whether the XR is being deleted, and its functions decide what goes when.
    pub fn is_left_to_functions(&self) -> bool {
        let has = |finalizer| self.xr.has_finalizer(finalizer);
        self.xr.is_deleting()
            && self.state.deletion_policy == Some(DeletionPolicy::Pipeline)
            && has(finalizers::COMPOSITE)
            && !has(FOREGROUND)
            && !has(ORPHAN)
    }

    /// The resources that are not created until others are ready.
    pub fn unborn(&self) -> impl Iterator<Item = &Pending> {
        let all = self.state.pending_resources.iter();
        all.filter(|it| it.operation == Operation::Create && !it.depends_on.is_empty())
    }

    fn removals(&self) -> impl Iterator<Item = &Pending> {
        let all = self.state.pending_resources.iter();
        all.filter(|it| it.operation == Operation::Delete)
    }

    /// The entry of a resource that is to go.
    pub fn removal(&self, resource: &Reference) -> Option<&Pending> {
        self.removals()
            .find(|it| it.resource.identity() == resource.identity())
    }

    /// The fate of the resource that has this name in the Composition, given its `object` if that can be seen.
    pub fn fate(
        &self,
        resource: &Reference,
        label: Option<&str>,
        object: Option<&Value>,
    ) -> Option<Fate> {
        let Some(entry) = self.removal(resource) else {
            let entry = self.unborn().find(|it| Some(&*it.resource_name) == label)?;
            return object
                .is_none()
                .then(|| Fate::Awaits(entry.depends_on.clone()));
        };
        let (reason, brake) = (entry.reason.clone(), &self.state.removals);
        let is_settling = brake.affected.is_some()
            && brake.held.is_none()
            && brake.unrequested.contains(&entry.resource_name);
        Some(match entry.held_by {
            _ if object.is_some_and(Unstructured::is_deleting) => Fate::Terminating,
            Some(Holder::Brake) => Fate::Braked {
                reason,
                remedy: self.remedy_for_brake(),
            },
            Some(Holder::PreventDestroy) => Fate::Protected(reason),
            None if !entry.depends_on.is_empty() => Fate::Dependents {
                names: entry.depends_on.clone(),
                is_deadlocked: entry.deadlocked,
            },
            None if self.is_refused(entry) => Fate::Refused(reason),
            None if is_settling => Fate::Settling,
            None => Fate::Delayed(reason),
        })
    }

    fn remedy_for_brake(&self) -> String {
        let held = self
            .removals()
            .filter(|it| it.held_by == Some(Holder::Brake));
        format!(
            "Have the Composition describe it again, or consent: annotate Composition {} or {} with {}",
            self.composition,
            Reference::to(self.xr),
            consent(held.map(|it| it.resource_name.as_str())),
        )
    }

    /// Of the reasons that no other field accounts for, `Synced` repeats only the errors.
    fn is_refused(&self, entry: &Pending) -> bool {
        let reason = entry.reason.trim_end_matches('…');
        let is_repeated = |it: &Condition| it.message.contains(reason);
        entry.held_by.is_none()
            && entry.depends_on.is_empty()
            && self.unsynced.as_ref().is_some_and(is_repeated)
    }

    /// The message of `Synced`, if the fates of the resources say all that it does.
    pub fn itemised(&self) -> Option<String> {
        let unsynced = self.unsynced.as_ref()?;
        let is_itemised = if unsynced.reason == reasons::DELETION_HELD {
            self.removals().next().is_some()
        } else {
            let entries = self.removals().count() + self.unborn().count();
            entries == self.state.pending_resources.len()
                && self.removals().any(|it| self.is_refused(it))
        };
        is_itemised.then(|| unsynced.message.clone())
    }
}
