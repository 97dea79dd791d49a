//! What a reconcile has left undone, in words.

use crossplane_api::names::annotations::ALLOW_REMOVAL;
use crossplane_composition::brake::Consent;
use crossplane_composition::rendered::Awaited;
use crossplane_object::status::enumerate;

use crate::applied::{Applied, Deletions, Outcome};
use crate::plan::{Action, Hold, Plan, Step};

/// How many different holds the message names. `pendingResources` has the others.
const MOST_HOLDS: usize = 5;

/// Why an XR is not synced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsynced {
    /// The message of the `Synced` condition.
    pub message: String,
    /// Whether resources only wait for a change, so that trying again sooner would not help.
    pub is_waiting: bool,
    /// Whether a deletion waits for a person, and nothing has failed.
    pub is_held: bool,
}

/// `None` if the plan has been carried out in full, as far as the XR's user needs to know. To
/// wait for one's turn in the order is no fault.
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
        .find(|it| it.action.is_removal() && !needs_a_person(it));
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
    let holds = holds(&applied.plan);
    let is_held = is_waiting && !holds.is_empty();
    sentences.extend(holds);

    let mut unwritten: Vec<_> = applied
        .resources()
        .filter(|it| {
            !matches!(
                it.outcome,
                Outcome::Stored(_) | Outcome::Waiting(Awaited::Resources(_))
            )
        })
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
        is_held,
    })
}

fn needs_a_person(step: &Step) -> bool {
    matches!(&step.action, Action::Hold { why } if why.holder().is_some() || matches!(why, Hold::Dependents { is_deadlocked: true, .. }))
}

/// One sentence for each hold that does not end by itself, with its remedy.
fn holds(plan: &Plan) -> Vec<String> {
    let mut groups: Vec<(&Hold, Vec<&Step>)> = Vec::new();
    for step in plan.steps().iter().filter(|it| needs_a_person(it)) {
        let Action::Hold { why } = &step.action else {
            continue;
        };
        let has_room = groups.len() < MOST_HOLDS;
        match groups.iter_mut().find(|(hold, _)| *hold == why) {
            Some((_, steps)) => steps.push(step),
            None if has_room => groups.push((why, vec![step])),
            None => {}
        }
    }
    let sentence = |(hold, steps): (&Hold, Vec<&Step>)| {
        let resources: Vec<_> = steps.iter().map(|it| it.reference.to_string()).collect();
        let resources = enumerate(resources.iter().map(String::as_str).collect());
        let mut sentence = format!("The deletion of {resources} is held, since {hold}");
        if let Hold::Braked { composition, .. } = hold {
            let names = Consent::covering(steps.iter().map(|it| it.name.as_str()));
            sentence = format!(
                "{sentence}; to consent, annotate Composition {composition} or this composite resource with {ALLOW_REMOVAL}={names}"
            );
        }
        sentence
    };
    groups.into_iter().map(sentence).collect()
}
