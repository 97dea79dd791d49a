//! A rollout's spec, once it is known that it can be followed.

use crossplane_api::apiextensions::rollout::{Approval, CompositionRolloutSpec, OnFailure};
use crossplane_gocompat::duration;
use jiff::SignedDuration;

use crate::cohort::Tiers;

const DEADLINE: SignedDuration = SignedDuration::from_mins(30);
const MAX_IN_FLIGHT: usize = 20;

/// Why a spec cannot be followed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Invalid {
    pub field: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub percentage: i32,
    pub soak: SignedDuration,
    pub needs_approval: bool,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub(crate) tiers: Tiers,
    pub(crate) deadline: SignedDuration,
    pub(crate) max_in_flight: usize,
    pub(crate) max_failures: usize,
    pub(crate) on_failure: OnFailure,
    pub(crate) attempt: i32,
}

impl Plan {
    pub fn read(spec: &CompositionRolloutSpec) -> Result<Self, Invalid> {
        let mut steps = Vec::new();
        for (index, step) in spec.steps.iter().enumerate() {
            let field = format!("spec.steps[{index}].soak");
            steps.push(Step {
                percentage: step.percentage,
                soak: parse(step.soak.as_deref(), field)?.unwrap_or_default(),
                needs_approval: step.approval == Approval::Required,
            });
        }
        let rises = steps.is_sorted_by(|one, next| one.percentage < next.percentage);
        if !rises || steps.last().is_none_or(|it| it.percentage != 100) {
            return Err(Invalid {
                field: "spec.steps".to_owned(),
                message: "the percentages must rise to 100".to_owned(),
            });
        }
        let deadline = parse(spec.deadline.as_deref(), "spec.deadline".to_owned())?;
        if deadline.is_some_and(|it| !it.is_positive()) {
            return Err(Invalid {
                field: "spec.deadline".to_owned(),
                message: "must be longer than 0s, or every composite resource would fail"
                    .to_owned(),
            });
        }
        let count = |it: i32| usize::try_from(it).unwrap_or_default();
        Ok(Self {
            steps,
            tiers: Tiers {
                first: spec.first.clone(),
                last: spec.last.clone(),
            },
            deadline: deadline.unwrap_or(DEADLINE),
            max_in_flight: spec.max_in_flight.map_or(MAX_IN_FLIGHT, count).max(1),
            max_failures: count(spec.max_failures),
            on_failure: spec.on_failure,
            attempt: spec.attempt,
        })
    }

    /// A step, counted from 1.
    pub fn step(&self, number: i32) -> Option<Step> {
        let index = usize::try_from(number).ok()?.checked_sub(1)?;
        self.steps.get(index).copied()
    }
}

fn parse(text: Option<&str>, field: String) -> Result<Option<SignedDuration>, Invalid> {
    text.map(duration::parse)
        .transpose()
        .map_err(|error| Invalid {
            field,
            message: error.to_string(),
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::spec;

    #[test]
    fn a_spec_that_cannot_be_followed_names_its_field() {
        let steps = |all: &[i32]| json!({"steps": all.iter().map(|it| json!({"percentage": it})).collect::<Vec<_>>()});
        for (fields, expected) in [
            (steps(&[100]), None),
            (steps(&[1, 99, 100]), None),
            (steps(&[]), Some("spec.steps")),
            (steps(&[10, 50]), Some("spec.steps")),
            (steps(&[50, 10, 100]), Some("spec.steps")),
            (steps(&[100, 100]), Some("spec.steps")),
            (
                json!({"steps": [{"percentage": 100, "soak": "1d"}]}),
                Some("spec.steps[0].soak"),
            ),
            (json!({"deadline": "soon"}), Some("spec.deadline")),
            (json!({"deadline": "0s"}), Some("spec.deadline")),
        ] {
            let refusal = Plan::read(&spec(&fields)).err();
            assert_eq!(refusal.map(|it| it.field).as_deref(), expected, "{fields}");
        }
    }
}
