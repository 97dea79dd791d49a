//! The stages that one rule goes through.

use crossplane_api::apiextensions::admission::StagedRule;
use crossplane_gocompat::duration;
use crossplane_rollout::cohort::Tiers;
use jiff::SignedDuration;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::cohort::{Member, Order};
use crate::{Mode, Rule, rule};

/// Why an entry of an AdmissionRollout cannot be followed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("rule {}: steps[{index}].soak: {cause}", rule::name(*rule))]
pub struct Invalid {
    rule: Rule,
    index: usize,
    cause: String,
}

/// How a rule applies at one time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stage {
    /// The mode for the cohort.
    pub mode: Mode,
    /// `None` is an empty cohort. A cohort of 0 percent is not empty: it holds the objects that go
    /// first.
    pub percentage: Option<i32>,
    /// How long refusals are watched before the next step.
    pub soak: SignedDuration,
}

/// An entry of an AdmissionRollout that can be followed.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Ties progress and reports to the entry that they were made for.
    pub digest: String,
    /// How many objects a step may refuse.
    pub max_refusals: usize,
    order: Order,
    start: Stage,
    steps: Vec<Stage>,
}

impl Plan {
    /// Checks an entry.
    pub fn read(entry: &StagedRule) -> Result<Self, Invalid> {
        let steps = entry.steps.iter().enumerate().map(|(index, step)| {
            Ok(Stage {
                mode: step.mode.unwrap_or(entry.mode),
                percentage: Some(step.percentage),
                soak: duration::parse(&step.soak).map_err(|cause| Invalid {
                    rule: entry.name,
                    index,
                    cause: cause.to_string(),
                })?,
            })
        });
        let mut steps = steps.collect::<Result<Vec<_>, _>>()?;
        // Turning a rule off must take one edit, whatever its steps say.
        if entry.mode == Mode::Off {
            steps.clear();
        }
        let mut start = Stage {
            mode: steps.first().map_or(entry.mode, |step| step.mode),
            percentage: steps.is_empty().then(|| entry.percentage.unwrap_or(100)),
            soak: SignedDuration::ZERO,
        };
        // Steps begin again after an edit or a restore, and would each time lower a guard that is up.
        if rule::guards_deletion(entry.name)
            && let Some(last) = std::mem::take(&mut steps).pop()
        {
            (start.mode, start.percentage) = (last.mode, last.percentage);
        }
        Ok(Self {
            digest: hex::encode(&Sha256::digest(json!(entry).to_string())[..8]),
            max_refusals: usize::try_from(entry.max_refusals).unwrap_or_default(),
            order: Order {
                rule: entry.name,
                tiers: Tiers {
                    first: entry.first.clone(),
                    last: entry.last.clone(),
                },
            },
            start,
            steps,
        })
    }

    pub fn rule(&self) -> Rule {
        self.order.rule
    }

    /// A step, counted from 1, if there is such a step.
    pub fn step(&self, number: i32) -> Option<Stage> {
        let index = usize::try_from(number).ok()?.checked_sub(1)?;
        self.steps.get(index).copied()
    }

    /// That step, or else the stage before the first.
    pub fn stage(&self, step: i32) -> Stage {
        self.step(step).unwrap_or(self.start)
    }

    /// The mode that an object gets at a step. Those outside the cohort are still evaluated.
    pub fn mode(&self, step: i32, member: &Member) -> Mode {
        let stage = self.stage(step);
        match stage.mode {
            mode if stage.percentage >= Some(self.order.joins_at(member)) => mode,
            Mode::Enforce => Mode::Warn,
            Mode::Warn | Mode::Audit => Mode::Audit,
            Mode::Off => Mode::Off,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Mode::{Audit, Enforce, Off, Warn};
    use crate::testing::{composition, plan};

    fn member(name: &str, tier: &str) -> Member {
        Member::of(&composition(name, &json!({"tier": tier})))
    }

    #[test]
    fn selectors_say_who_goes_first_and_last() {
        let steps = |mode| json!([{"percentage": 0, "soak": "1s", "mode": mode}]);
        for (mode, field, value, step, expected) in [
            ("Enforce", "percentage", json!(0), 0, [Enforce, Warn, Warn]),
            (
                "Enforce",
                "percentage",
                json!(99),
                0,
                [Enforce, Enforce, Warn],
            ),
            ("Enforce", "percentage", json!(null), 0, [Enforce; 3]),
            ("Warn", "percentage", json!(0), 0, [Warn, Audit, Audit]),
            ("Audit", "percentage", json!(0), 0, [Audit; 3]),
            ("Off", "percentage", json!(0), 0, [Off; 3]),
            ("Enforce", "steps", steps("Enforce"), 0, [Warn; 3]),
            (
                "Enforce",
                "steps",
                steps("Enforce"),
                1,
                [Enforce, Warn, Warn],
            ),
            ("Enforce", "steps", steps("Enforce"), 7, [Warn; 3]),
            ("Enforce", "steps", steps("Warn"), 0, [Audit; 3]),
            ("Off", "steps", steps("Enforce"), 1, [Off; 3]),
        ] {
            let plan = plan(json!({
                "name": "CompositionStructure", "mode": mode, field: value,
                "first": {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["dev", "prod"]}]},
                "last": {"matchLabels": {"tier": "prod"}},
            }));
            let modes = ["dev", "other", "prod"].map(|tier| plan.mode(step, &member("a", tier)));
            assert_eq!(modes, expected, "{mode} {field}={value} at step {step}");
        }
    }

    #[test]
    fn raising_the_percentage_only_adds_objects() {
        let at = |percentage| {
            plan(json!({
                "name": "XRDDeletion", "mode": "Enforce", "percentage": percentage,
                "first": {"matchLabels": {"tier": "dev"}}, "last": {"matchLabels": {"tier": "prod"}},
            }))
        };
        let plans: Vec<_> = (0..=100).map(at).collect();
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..100 {
            let tier = rng.choice(["dev", "prod", "other"]).unwrap();
            let member = member(&rng.u64(..).to_string(), tier);
            let modes: Vec<_> = plans.iter().map(|plan| plan.mode(0, &member)).collect();
            assert!(modes.is_sorted() && modes[100] == Enforce, "{member:?}");
        }
    }

    #[test]
    fn a_soak_that_cannot_be_read_is_named() {
        let entry = json!({"name": "XRDDeletion", "mode": "Warn", "steps": [{"percentage": 1, "soak": "soon"}]});
        let error = Plan::read(&serde_json::from_value(entry).unwrap()).unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with("rule XRDDeletion: steps[0].soak: "),
            "{error}"
        );
    }
}
