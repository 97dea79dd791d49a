//! What a reconcile has left undone, as data.

use crossplane_composition::rendered::Awaited;
use crossplane_composition::state::{Operation, Pending};
use crossplane_object::text::shortened;

use crate::applied::{Applied, Deletions, Outcome, Resource};
use crate::plan::{Action, Hold, Step};

/// These keep the list far below the size that an object may have.
const MOST_PENDING: usize = 100;
const MOST_AWAITED: usize = 20;
const LONGEST_REASON: usize = 512;

const TERMINATING: &str = "it is being deleted";

/// The writes that have not been made, and the resources that have yet to go, sorted.
pub fn pending(applied: &Applied, deletions: &Deletions) -> Vec<Pending> {
    let removals = applied
        .plan
        .steps()
        .iter()
        .filter_map(|it| removal(it, deletions));
    let mut all: Vec<_> = applied
        .resources()
        .filter_map(write)
        .chain(removals)
        .collect();
    // A long list loses those first that only wait for their turn.
    all.sort_by_key(|it| (!it.needs_a_person(), !it.depends_on.is_empty()));
    all.truncate(MOST_PENDING);
    all.sort_by(|one, other| {
        (one.operation, &one.resource_name).cmp(&(other.operation, &other.resource_name))
    });
    all
}

fn write(Resource { step, outcome, .. }: Resource) -> Option<Pending> {
    let operation = step
        .live
        .as_ref()
        .map_or(Operation::Create, |_| Operation::Update);
    let awaited = match outcome {
        Outcome::Waiting(Awaited::Resources(names)) => &names[..],
        _ => &[],
    };
    let awaited_field = match outcome {
        Outcome::Waiting(Awaited::Field(missing)) => Some(shortened(&missing.path, LONGEST_REASON)),
        _ => None,
    };
    Some(Pending {
        awaited_field,
        ..entry(step, operation, &outcome.obstacle()?, awaited)
    })
}

fn removal(step: &Step, deletions: &Deletions) -> Option<Pending> {
    let because = |reason: &str| entry(step, Operation::Delete, reason, &[]);
    if let Some((_, refusal)) = deletions
        .refused
        .iter()
        .find(|(it, _)| *it == step.reference)
    {
        return Some(because(refusal));
    }
    match &step.action {
        Action::Terminating => Some(because(TERMINATING)),
        Action::Delete { .. } if deletions.deleted.contains(&step.reference) => {
            Some(because(TERMINATING))
        }
        Action::Delete { .. } => deletions.held.as_ref().map(|why| because(&why.to_string())),
        Action::Hold {
            why:
                why @ Hold::Dependents {
                    names,
                    is_deadlocked,
                },
        } => Some(Pending {
            deadlocked: *is_deadlocked,
            ..entry(step, Operation::Delete, &why.to_string(), names)
        }),
        Action::Hold { why } if why.delays_deletion() => Some(Pending {
            held_by: why.holder(),
            ..because(&why.to_string())
        }),
        _ => None,
    }
}

fn entry(step: &Step, operation: Operation, reason: &str, awaited: &[String]) -> Pending {
    Pending {
        resource_name: step.name.clone(),
        resource: step.reference.clone(),
        operation,
        reason: shortened(reason, LONGEST_REASON),
        depends_on: awaited.iter().take(MOST_AWAITED).cloned().collect(),
        awaited_field: None,
        deadlocked: false,
        held_by: None,
    }
}
