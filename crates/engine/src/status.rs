//! Stage 7: what a reconcile means for the status of its XR or claim. These are pure functions.

mod pending;
mod pipeline;
mod readiness;
mod unsynced;

use crossplane_api::condition::{Condition, reasons, types};
use crossplane_composition::cause::{Readiness, is_retry};
use crossplane_composition::pipeline::Run;
use crossplane_composition::state::history::add as add_to_history;
use crossplane_composition::state::{Fingerprint, Pending, PipelineReport, Removals, State};
use crossplane_object::status::enumerate;
use crossplane_object::text::shortened;
use crossplane_object::{generation, status};
use jiff::Timestamp;
use serde_json::Value;

pub use self::readiness::{Assessment, assess};
pub use self::unsynced::{Unsynced, unsynced};
use crate::applied::{Applied, Deletions};
use crate::history;
use crate::options::Options;
use crate::plan::{Action, Hold, Plan};

/// Conditions are for people, and share an object's size limit with all else in it.
const LONGEST_MESSAGE: usize = 4096;

/// How an XR stands after its plan has been executed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Summary {
    standing: Standing,
    pub unsynced: Option<Unsynced>,
    pending: Vec<Pending>,
}

#[derive(Clone, Debug, PartialEq)]
enum Standing {
    Composed {
        assessment: Box<Assessment>,
        /// Whether a creation or a deletion has yet to begin.
        is_behind: bool,
    },
    /// The XR is being deleted, and waits for the resources of these names.
    Deleting(Vec<String>),
}

impl Summary {
    pub fn new(assessment: Assessment, applied: &Applied, deletions: &Deletions) -> Self {
        let mut steps = applied.plan.steps().iter();
        // A rollout waits for the XR to catch up, so what it holds cannot count against that.
        let is_due = |it: &Action| {
            it.is_removal()
                && !matches!(
                    it,
                    Action::Hold {
                        why: Hold::Rollout(_)
                    }
                )
        };
        let is_behind = assessment.is_behind
            || applied.plan.awaits_resources()
            || steps.any(|it| is_due(&it.action) && !deletions.deleted.contains(&it.reference));
        Self::with(
            Standing::Composed {
                assessment: Box::new(assessment),
                is_behind,
            },
            applied,
            deletions,
        )
    }

    pub fn of_teardown(applied: &Applied, deletions: &Deletions) -> Self {
        let steps = applied.plan.steps().iter();
        let left = steps.filter(|it| {
            !matches!(it.action, Action::Unlist) && !deletions.released.contains(&it.reference)
        });
        let names = left.map(|it| {
            if it.name.is_empty() {
                it.reference.to_string()
            } else {
                it.name.clone()
            }
        });
        Self::with(Standing::Deleting(names.collect()), applied, deletions)
    }

    fn with(standing: Standing, applied: &Applied, deletions: &Deletions) -> Self {
        Self {
            standing,
            unsynced: unsynced(applied, deletions),
            pending: pending::pending(applied, deletions),
        }
    }

    /// Whether the XR is ready, with every resource written.
    pub fn is_settled(&self) -> bool {
        let Standing::Composed { assessment, .. } = &self.standing else {
            return false;
        };
        self.unsynced.is_none()
            && assessment
                .readiness
                .as_ref()
                .is_some_and(|it| it.own.is_true())
    }

    pub fn record(&self, editor: &mut Editor) {
        match &self.standing {
            Standing::Composed {
                assessment,
                is_behind,
            } => {
                // Until the spec has reached every resource, their readiness describes an earlier one.
                if self.unsynced.is_none() && !is_behind {
                    editor.reach_generation();
                }
                editor.set_assessment(assessment);
            }
            Standing::Deleting(names) => {
                let names = enumerate(names.iter().map(String::as_str).collect());
                editor.set(status::deleting().with_message(shortened(
                    &format!("Remaining resources: {names}"),
                    LONGEST_MESSAGE,
                )));
            }
        }
        editor.set(match &self.unsynced {
            Some(unsynced) if unsynced.is_held => Condition {
                reason: reasons::DELETION_HELD.to_owned(),
                ..not_synced(&unsynced.message)
            },
            Some(unsynced) => not_synced(&unsynced.message),
            None => status::synced(),
        });
        let now = (editor.options.clock)();
        editor.edit_state(|state| {
            let holds = history::holds(&state.pending_resources, &self.pending, now);
            add_to_history(&mut state.history, holds);
            state.pending_resources.clone_from(&self.pending);
        });
    }
}

/// Edits the status of an object at one generation.
pub struct Editor<'a> {
    status: &'a mut Value,
    generation: Option<i64>,
    options: Options<'a>,
}

impl<'a> Editor<'a> {
    pub fn new(status: &'a mut Value, generation: Option<i64>, options: Options<'a>) -> Self {
        Self {
            status,
            generation,
            options,
        }
    }

    pub(crate) fn set(&mut self, condition: Condition) {
        let condition = condition.with_observed_generation(self.generation);
        status::set(self.status, condition, (self.options.clock)());
    }

    /// Gives the status the fields that every reconcile leaves in it.
    pub(crate) fn begin(&mut self) {
        if self.options.status_schema.has_generation && self.status[generation::FIELD].is_null() {
            generation::begin(self.status);
        }
    }

    /// Some tools judge an object by the first condition that they know, so `Synced` takes its place
    /// before the others. A failure overwrites it.
    pub(crate) fn reserve_synced(&mut self) {
        if status::find(self.status, types::SYNCED).is_none() {
            self.set(status::synced());
        }
    }

    /// Records that the present spec has taken effect.
    pub(crate) fn reach_generation(&mut self) {
        if self.options.status_schema.has_generation {
            generation::reach_at(self.status, self.generation);
        }
    }

    /// Leaves `Ready` as it is if nothing can be told.
    pub(crate) fn set_assessment(&mut self, assessment: &Assessment) {
        if let Some(readiness) = assessment.readiness.clone() {
            self.set_readiness(readiness.steadied(self.status));
            let ready = status::find(self.status, types::READY).filter(|it| !it.is_true());
            let changed = ready.and_then(|it| Some(it.last_transition_time?.0));
            self.edit_state(|state| {
                state.unready_resources.clone_from(&assessment.unready);
                state.unready_since = changed.map(|it| state.unready_since.unwrap_or(it));
            });
        }
    }

    pub(crate) fn set_readiness(&mut self, readiness: Readiness) {
        let mut ready = readiness.condition();
        // A status without the state has only its last message to tell a provider's retry by.
        if !self.options.status_schema.has_state
            && readiness.failing.is_some()
            && let Some(held) = status::find(self.status, types::READY)
            && is_retry(&ready.message, &held.message)
        {
            ready.message = held.message;
        }
        self.set(ready);
        self.edit_state(|state| state.failing = readiness.failing);
    }

    /// Records what an XR has been composed from, and how that differs from the last time.
    pub(crate) fn set_last_composed(&mut self, fingerprint: Fingerprint, time: Timestamp) {
        self.edit_state(|state| {
            history::note_changes(state, &fingerprint, time);
            state.last_tried = None;
            state.last_composed = Some(fingerprint);
        });
    }

    /// Records an edit or a move with which the XR could not be composed.
    pub(crate) fn set_last_tried(&mut self, fingerprint: Fingerprint, time: Timestamp) {
        self.edit_state(|state| {
            if history::note_changes(state, &fingerprint, time) {
                state.last_tried = Some(fingerprint);
            }
        });
    }

    /// Records what a run of the functions has said, unless `Ready` is true.
    pub(crate) fn set_pipeline(&mut self, run: Option<(&Run, &Plan)>) {
        let is_ready = status::find(self.status, types::READY).is_some_and(|it| it.is_true());
        self.edit_state(|state| {
            state.pipeline = match run {
                Some((run, plan)) if !is_ready => pipeline::report(run, plan, &state.pipeline),
                _ => PipelineReport::default(),
            };
        });
    }

    /// Records that an XR is being deleted, and that core has work to do for that.
    pub(crate) fn begin_deleting(&mut self) {
        if status::find(self.status, types::READY).is_none_or(|it| it.reason != reasons::DELETING) {
            self.set(status::deleting());
        }
        self.edit_state(|state| {
            state.unready_resources.clear();
            state.failing = None;
            state.removals = Removals {
                last_loss: state.removals.last_loss,
                ..Removals::default()
            };
        });
    }

    /// Records that core has nothing left to do but wait.
    pub(crate) fn set_deleted(&mut self) {
        self.set(status::synced());
        self.set(status::deleting());
        self.edit_state(|state| {
            *state = State {
                history: std::mem::take(&mut state.history),
                ..State::default()
            };
        });
    }

    /// Records that a reconcile has failed as a whole, so that no single resource is to blame. A held
    /// deletion is still held.
    pub fn set_failed(&mut self, message: &str) {
        self.set(not_synced(message));
        self.edit_state(|state| {
            state.pending_resources.retain(|it| it.held_by.is_some());
            state.pipeline = PipelineReport::default();
        });
    }

    pub(crate) fn edit_state(&mut self, edit: impl FnOnce(&mut State)) {
        if self.options.status_schema.has_state {
            let mut state = State::of(self.status);
            edit(&mut state);
            state.record(self.status);
        }
    }
}

fn not_synced(message: &str) -> Condition {
    status::unsynced(&shortened(message, LONGEST_MESSAGE))
}
