//! What a reconcile has left undone, in words and as data.

use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_composition::state::{Operation, Pending};
use crossplane_object::Unstructured;
use crossplane_object::status::enumerate;
use crossplane_object::text::shortened;

use crate::applied::{Applied, Deletions, Outcome};
use crate::plan::{Action, Hold, Step};

/// These two keep the list far below the size that an object may have.
const MOST_PENDING: usize = 100;
const LONGEST_REASON: usize = 512;

/// Why an XR is not synced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsynced {
    /// The message of the `Synced` condition.
    pub message: String,
    /// Whether resources only wait for a change, so that trying again sooner would not help.
    pub is_waiting: bool,
}

/// `None` if the plan has been carried out in full, as far as the XR's user needs to know.
pub fn unsynced(applied: &Applied, deletions: &Deletions) -> Option<Unsynced> {
    let mut sentences: Vec<_> = deletions
        .refused
        .iter()
        .map(|(_, refusal)| refusal.clone())
        .collect();
    let removal = applied
        .plan
        .steps()
        .iter()
        .find(|it| it.action.is_removal());
    if let Some(Step {
        reference,
        action: Action::Hold {
            why: why @ Hold::OtherVersion(_),
        },
        ..
    }) = removal
    {
        sentences.push(format!("{reference} is not deleted, since {why}"));
    }
    let is_waiting = sentences.is_empty() && !applied.has_failure();

    let mut unwritten: Vec<_> = applied
        .resources()
        .filter(|it| it.outcome.stored().is_none())
        .collect();
    if !unwritten.is_empty() {
        let labels = unwritten
            .iter()
            .map(|it| it.origin.label.as_str())
            .collect();
        sentences.push(format!("Unsynced resources: {}", enumerate(labels)));
    }
    if let Some(Step { reference, .. }) = removal.filter(|_| applied.has_failure()) {
        sentences.push(format!("{reference} is not deleted until this is mended; if it is in the way, delete it yourself"));
    }
    // Errors come before waits, since a long message is cut short.
    unwritten.sort_by_key(|it| matches!(it.outcome, Outcome::Waiting(_)));
    for resource in unwritten {
        let obstacle = resource.outcome.obstacle().unwrap_or_default();
        sentences.push(format!("{}: {obstacle}", resource.origin.label));
    }
    (!sentences.is_empty()).then(|| Unsynced {
        message: sentences.join(". "),
        is_waiting,
    })
}

/// The writes and deletions that have not been made, sorted.
pub fn pending(applied: &Applied, deletions: &Deletions) -> Vec<Pending> {
    let entry = |step: &Step, name: &str, operation, reason: &str| Pending {
        resource_name: name.to_owned(),
        resource: step.reference.clone(),
        operation,
        reason: shortened(reason, LONGEST_REASON),
        depends_on: Vec::new(),
        deadlocked: false,
        held_by: None,
    };
    let writes = applied.resources().filter_map(|it| {
        let operation = it
            .step
            .live
            .as_ref()
            .map_or(Operation::Create, |_| Operation::Update);
        Some(entry(
            it.step,
            &it.origin.label,
            operation,
            it.outcome.obstacle()?,
        ))
    });
    let removals = applied
        .plan
        .steps()
        .iter()
        .filter(|it| it.action.is_removal() && !deletions.done.contains(&it.reference));
    let removals = removals.map(|step| {
        let refusal = deletions
            .refused
            .iter()
            .find(|(it, _)| *it == step.reference);
        let reason = match (&step.action, refusal) {
            (_, Some((_, refusal))) => refusal.clone(),
            (Action::Hold { why }, None) => why.to_string(),
            (_, None) => deletions.held.iter().map(Hold::to_string).collect(),
        };
        let name = step
            .live
            .as_ref()
            .and_then(|it| it.annotation(COMPOSITION_RESOURCE_NAME));
        entry(step, name.unwrap_or_default(), Operation::Delete, &reason)
    });
    let mut all: Vec<_> = writes.chain(removals).take(MOST_PENDING).collect();
    all.sort_by(|one, other| {
        (one.operation, &one.resource_name).cmp(&(other.operation, &other.resource_name))
    });
    all
}
