//! The root cause of one listed object. It comes from statuses, and takes no read for that object.

use std::cell::RefCell;
use std::collections::HashMap;

use crossplane_api::condition::{Condition, reasons, types};
use crossplane_api::names::annotations::{PAUSED, PREVENT_DESTROY};
use crossplane_composition::cause;
use crossplane_composition::lifecycle::is_protected;
use crossplane_composition::state::{Failing, Operation, Pending, State, unready_since};
use crossplane_object::status::enumerate;
use crossplane_object::{Reference, Unstructured};
use crossplane_rollout::gate::selected;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::listing::Listing;
use crate::explain::facts::{Facts, Role};
use crate::explain::status::{HeldDeletions, Holder, held_deletions};
use crate::explain::tree::{self, Cause, Finding, condition};
use crate::explain::{resource_refs, time_at};

/// For this long, an object that reports no failure is taken to be on its way.
pub const GRACE: SignedDuration = SignedDuration::from_mins(5);

/// A Composition that composes its own kind nests without end.
const DEEPEST: usize = 32;

/// Why an object is listed.
#[derive(Clone)]
pub(super) struct Diagnosis {
    pub finding: Finding,
    /// The object in which the cause lies.
    pub culprit: Reference,
    /// Whether nothing has failed, and the wait began less than [`GRACE`] ago.
    pub is_recent: bool,
}

impl Diagnosis {
    pub fn of(object: &Value, finding: Finding) -> Self {
        Self {
            finding,
            culprit: Reference::to(object),
            is_recent: false,
        }
    }
}

pub(super) struct Diagnoser<'a> {
    facts: &'a Facts,
    listing: &'a Listing<'a>,
    now: Timestamp,
    /// The step that cannot run, by the name of the CompositionRevision.
    functions: RefCell<HashMap<String, Option<Finding>>>,
    /// Many XRs may lead to one, and XRs may refer to each other in a circle.
    known: RefCell<HashMap<[String; 4], Option<Diagnosis>>>,
}

impl<'a> Diagnoser<'a> {
    pub fn new(facts: &'a Facts, listing: &'a Listing<'a>, now: Timestamp) -> Self {
        Self {
            facts,
            listing,
            now,
            functions: RefCell::default(),
            known: RefCell::default(),
        }
    }

    /// Each hold of an object, and what else is wrong with it.
    pub fn all(&self, object: &Value) -> Vec<Diagnosis> {
        holds(object).chain(self.root(object, 0)).collect()
    }

    fn root(&self, object: &Value, depth: usize) -> Option<Diagnosis> {
        let id = Reference::to(object).id();
        if let Some(known) = self.known.borrow().get(&id) {
            return known.clone();
        }
        self.known.borrow_mut().insert(id.clone(), None);
        let diagnosis = if object.is_paused() {
            let finding = Cause::Paused.because(format!("it has the annotation {PAUSED}"));
            Some(Diagnosis::of(object, finding))
        } else if self.facts.role(object) == Role::Other {
            Some(self.leaving(object))
        } else {
            self.composite(object, depth)
        };
        self.known.borrow_mut().insert(id, diagnosis.clone());
        diagnosis
    }

    fn follow(&self, holder: &Value, part: &Reference, depth: usize) -> Option<Diagnosis> {
        let part = self
            .listing
            .find(holder, part)
            .filter(|_| depth < DEEPEST)?;
        self.root(part, depth + 1)
    }

    /// Of a claim or an XR.
    fn composite(&self, object: &Value, depth: usize) -> Option<Diagnosis> {
        let ready = condition(object, types::READY);
        let is_ready = ready.as_ref().is_some_and(Condition::is_true) && !object.is_deleting();
        let is_held =
            condition(object, types::SYNCED).is_some_and(|it| it.reason == reasons::DELETION_HELD);
        let state = State::of(&object["status"]);
        let is_waiting = only_waits(&state.pending_resources);
        let failure = tree::failure(object, is_ready).filter(|_| !is_held && !is_waiting);
        if self.listing.is_left_behind(self.facts, object) && !object.is_deleting() {
            return Some(self.leaving(object));
        }
        let below = || {
            let parts = resource_refs(object).into_iter();
            let below = parts.filter_map(|it| self.follow(object, &it, depth));
            below.min_by_key(|it| (it.is_recent, it.finding.cause))
        };
        let inherited = cause::inherited(object, is_ready).filter(|_| !object.is_deleting());
        let inherited = inherited.or_else(|| state.failing.clone().filter(|_| is_held));
        if let Some(failing) = inherited {
            return self.inherited(object, failing, depth);
        }
        if let Some(failure) = failure {
            return Some(Diagnosis::of(object, self.own_failure(object, &failure)));
        }
        if is_ready && !is_waiting {
            return None;
        }
        if let Some(diagnosis) = below() {
            return Some(diagnosis);
        }
        if object.is_deleting() {
            return (!is_held).then(|| self.leaving(object));
        }
        Some(self.waiting(object, &state))
    }

    /// Of an XR or a claim that is not done, although nothing has failed.
    fn waiting(&self, object: &Value, state: &State) -> Diagnosis {
        let patched = state.pending_resources.iter();
        let patched: Vec<_> = patched
            .filter_map(|it| Some((&it.resource_name, it.awaited_field.as_ref()?)))
            .collect();
        let mut coming: Vec<_> = state.unready_resources.iter().map(String::as_str).collect();
        coming.retain(|name| patched.iter().all(|(it, _)| it != name));
        let said = tree::pipeline_results(object).into_iter().next();
        // A function or a patch may only wait for a resource that is on its way.
        let needs_a_person = coming.is_empty() && (said.is_some() || !patched.is_empty());
        let waiting =
            (!coming.is_empty()).then(|| format!("it waits for {} to be ready", enumerate(coming)));
        let required = patched
            .first()
            .map(|(name, field)| format!("a required patch of {name} waits for {field}"));
        let (cause, detail) = match (said, required) {
            (Some(said), _) => (Cause::Pipeline, Some(said)),
            (None, Some(required)) => (Cause::RequiredPatch, Some(required)),
            (None, None) => (Cause::NotReady, None),
        };
        let finding = cause.because(match (waiting, detail) {
            (Some(waiting), Some(detail)) => format!("{waiting}, and {detail}"),
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => tree::describe(object, types::READY),
        });
        let since = unready_since(&object["status"]);
        let since = since.or_else(|| time_at(object, &["metadata", "creationTimestamp"]));
        Diagnosis {
            is_recent: !needs_a_person && self.is_recent(since),
            ..Diagnosis::of(object, finding)
        }
    }

    /// The failure that an object's status has from further down.
    fn inherited(&self, object: &Value, failing: Failing, depth: usize) -> Option<Diagnosis> {
        if let Some(part) = self.listing.find(object, &failing.resource) {
            // That object knows better. A filter may leave it out, so its holds count here too.
            let diagnosis = self.follow(object, &failing.resource, depth);
            return diagnosis.or_else(|| holds(part).next());
        }
        Some(Diagnosis {
            finding: Cause::Error.because(failing.message),
            culprit: failing.resource,
            is_recent: false,
        })
    }

    fn own_failure(&self, object: &Value, failure: &str) -> Finding {
        if let Some((_, revision)) = selected(object)
            && self.facts.role(object) == Role::Composite
            && tree::has_failed_as_a_whole(object)
        {
            let mut functions = self.functions.borrow_mut();
            let broken = functions
                .entry(revision.to_owned())
                .or_insert_with(|| tree::broken_function(self.facts, revision));
            if let Some(finding) = broken {
                return finding.clone();
            }
        }
        let mut pending = State::of(&object["status"]).pending_resources.into_iter();
        let unwritten = pending.find(is_unwritten);
        let unwritten = unwritten.map(|it| format!("{}: {}", it.resource_name, it.reason));
        Cause::Error.because(unwritten.as_deref().unwrap_or(failure))
    }

    /// Of an object that is being deleted, or that should have gone with its XR.
    fn leaving(&self, object: &Value) -> Diagnosis {
        let is_left = self.listing.has_lost_its_composite(self.facts, object);
        let lead = if is_left {
            "its composite resource has gone, and "
        } else {
            ""
        };
        let says = |cause: Cause, what: &str| cause.because(format!("{lead}{what}"));
        let finding = if !object.is_deleting() && is_protected(object) {
            says(Cause::Protected, &format!("it is marked {PREVENT_DESTROY}"))
        } else if !object.is_deleting() {
            says(Cause::InUse, "a Usage refuses its deletion")
        } else if let Some(provider) = tree::broken_provider(self.facts, object) {
            provider
        } else if let Some(failure) = tree::failure(object, false) {
            says(Cause::Error, &format!("its deletion fails: {failure}"))
        } else {
            let finalizers = object.items(&["metadata", "finalizers"]).iter();
            let finalizers = enumerate(finalizers.filter_map(Value::as_str).collect());
            says(
                Cause::Finalizer,
                &format!("its deletion waits for {finalizers}"),
            )
        };
        let since = time_at(object, &["metadata", "deletionTimestamp"]);
        Diagnosis {
            is_recent: finding.cause == Cause::Finalizer && self.is_recent(since),
            ..Diagnosis::of(object, finding)
        }
    }

    fn is_recent(&self, since: Option<Timestamp>) -> bool {
        since.is_some_and(|it| self.now.duration_since(it) < GRACE)
    }
}

/// Whether a required patch waits for a field, and no write or deletion has failed.
fn only_waits(pending: &[Pending]) -> bool {
    pending.iter().any(|it| it.awaited_field.is_some())
        && !pending.iter().any(is_unwritten)
        && pending.iter().all(|it| {
            it.operation != Operation::Delete || it.needs_a_person() || !it.depends_on.is_empty()
        })
}

/// Whether a write has failed, and does not just wait.
fn is_unwritten(entry: &Pending) -> bool {
    entry.operation != Operation::Delete
        && entry.depends_on.is_empty()
        && entry.awaited_field.is_none()
}

fn holds(object: &Value) -> impl Iterator<Item = Diagnosis> {
    let holds = held_deletions([object].into_iter()).into_iter();
    holds.map(|it| Diagnosis::of(object, hold(&it, object)))
}

fn hold(held: &HeldDeletions, xr: &Value) -> Finding {
    let composition = &held.composition;
    let names = enumerate(held.resources.iter().map(String::as_str).collect());
    let says = |cause: Cause, why: &str| {
        cause.because(format!(
            "the deletion of {names} of Composition {composition} is held {why}"
        ))
    };
    match held.held_by {
        Holder::Brake => says(Cause::Braked, "by the brake").remedied(format!(
            "Have the Composition describe it again, or consent: annotate Composition {composition} with {}",
            held.consent.as_deref().unwrap_or_default()
        )),
        Holder::PreventDestroy => says(Cause::Protected, &format!("by {PREVENT_DESTROY}")),
        Holder::Deadlock => says(Cause::Deadlocked, "by a resource that stays and depends on it"),
        Holder::Unknown => Cause::Error.because(tree::describe(xr, types::SYNCED)),
    }
}
