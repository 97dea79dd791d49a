//! Counting reviews, in a size that does not grow with their number.

use crossplane_api::apiextensions::admission::{Objection, Tally};

use crate::Mode;

/// How many objections are kept as examples.
pub(crate) const EXAMPLES: usize = 5;
const LONGEST_EXAMPLE: usize = 400;
/// One more than the highest `maxRefusals`.
const REFUSED_OBJECTS: usize = 101;

/// What a rule made of an object.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Sound,
    /// The rule objects, for this reason.
    Objection(String),
    /// The rule could not be evaluated.
    Undecided,
}

pub(crate) fn example(object: &str, message: &str) -> Objection {
    Objection {
        object: object.to_owned(),
        message: message.chars().take(LONGEST_EXAMPLE).collect(),
    }
}

/// The tally of one review.
pub fn of(object: &str, mode: Mode, finding: &Finding) -> Tally {
    let mut tally = Tally {
        total: 1,
        ..Tally::default()
    };
    match finding {
        Finding::Sound => {}
        Finding::Undecided => tally.undecided = 1,
        Finding::Objection(message) => {
            tally.objections = 1;
            tally.examples.push(example(object, message));
            if mode == Mode::Enforce {
                tally.refusals = 1;
                tally.refused_objects.push(object.to_owned());
            }
        }
    }
    tally
}

/// Adds a later tally. An object is listed once, however often a client retries or the API server asks.
pub fn add(sum: &mut Tally, later: Tally) {
    sum.total = sum.total.saturating_add(later.total);
    sum.objections = sum.objections.saturating_add(later.objections);
    sum.refusals = sum.refusals.saturating_add(later.refusals);
    sum.undecided = sum.undecided.saturating_add(later.undecided);
    for object in later.refused_objects {
        if sum.refused_objects.len() < REFUSED_OBJECTS && !sum.refused_objects.contains(&object) {
            sum.refused_objects.push(object);
        }
    }
    for example in later.examples.into_iter().rev() {
        sum.examples.retain(|it| it.object != example.object);
        sum.examples.insert(0, example);
        sum.examples.truncate(EXAMPLES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_grow_and_lists_do_not() {
        let (mut sum, objection) = (Tally::default(), Finding::Objection("é".repeat(999)));
        for n in 0..600 {
            add(
                &mut sum,
                of(&(n / 2).to_string(), Mode::Enforce, &objection),
            );
        }
        add(&mut sum, of("warned", Mode::Warn, &objection));
        add(&mut sum, of("sound", Mode::Enforce, &Finding::Sound));
        add(&mut sum, of("unknown", Mode::Enforce, &Finding::Undecided));

        assert_eq!(
            [sum.total, sum.objections, sum.refusals, sum.undecided],
            [603, 601, 600, 1]
        );
        let listed: Vec<_> = (0..=100).map(|n| n.to_string()).collect();
        assert_eq!(sum.refused_objects, listed);
        let examples: Vec<_> = sum.examples.iter().map(|it| &it.object).collect();
        assert_eq!(examples, ["warned", "299", "298", "297", "296"]);
        assert_eq!(sum.examples[0].message.chars().count(), LONGEST_EXAMPLE);
    }
}
