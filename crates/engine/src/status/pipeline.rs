//! What the functions of an XR that is not ready have said, as data.

use crossplane_composition::cause::{is_retry, lasting_words};
use crossplane_composition::pipeline::Run;
use crossplane_composition::state::{HeldBack, PipelineReport, StepResult};
use crossplane_object::text::shortened;

use crate::plan::Plan;

const MOST_RESULTS: usize = 10;
const MOST_HELD_BACK: usize = 20;
const LONGEST_MESSAGE: usize = 512;

/// The report of a `run` that has led to this `plan`. A result keeps the wording that it had `before`
/// if it differs only as one try does from the next, since each new wording would cost a write.
pub(crate) fn report(run: &Run, plan: &Plan, before: &PipelineReport) -> PipelineReport {
    // A resource that has a step exists, and so is dropped and not held back.
    let is_absent = |name: &str| plan.steps().iter().all(|it| it.name != name);
    let held_back: Vec<_> = run
        .taken_out()
        .filter(|(name, _)| is_absent(name))
        .take(MOST_HELD_BACK)
        .map(|(name, step)| HeldBack {
            resource_name: name.to_owned(),
            step: step.to_owned(),
        })
        .collect();
    // A function that orders resources tells of that in normal results.
    let notes = run.notes().iter();
    let notes =
        notes.filter(|it| it.is_warning || held_back.iter().any(|held| held.step == it.step));
    let mut results: Vec<_> = notes
        .map(|it| StepResult {
            step: it.step.clone(),
            message: shortened(&it.message, LONGEST_MESSAGE),
        })
        .collect();
    // Functions that walk a map give their results in another order each time.
    results.sort_unstable();
    results.dedup();
    results.truncate(MOST_RESULTS);
    let is_known = |new: &StepResult| {
        let mut old = before.results.iter();
        old.any(|it| it.step == new.step && says_the_same(&new.message, &it.message))
    };
    if results.len() == before.results.len() && results.iter().all(is_known) {
        results.clone_from(&before.results);
    }
    PipelineReport { results, held_back }
}

/// A function that lists a map in one message does so in any order, and one may quote a `resourceVersion`.
/// Each write of the status brings another run, so such a message would keep the XR busy for ever.
fn says_the_same(one: &str, other: &str) -> bool {
    let is_serial = |word: &str| word.len() > 3 && word.bytes().all(|it| it.is_ascii_digit());
    let [one_sorted, other_sorted] = [one, other].map(|message| {
        let mut words = lasting_words(message);
        words.retain(|it| !is_serial(it));
        words.sort_unstable();
        words
    });
    is_retry(one, other) || one_sorted == other_sorted
}
