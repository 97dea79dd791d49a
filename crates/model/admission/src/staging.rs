//! Which stage of which AdmissionRollout is in force for a rule.

use crossplane_api::apiextensions::admission::AdmissionRollout;
use serde::Deserialize;
use serde_json::Value;

use crate::cohort::Member;
use crate::plan::Plan;
use crate::{Mode, Rule, plan, rule};

/// Why an AdmissionRollout stages nothing.
#[derive(Debug, thiserror::Error)]
pub enum Broken {
    /// The AdmissionRollout does not fit its type.
    #[error("it cannot be read: {0}")]
    Unreadable(serde_json::Error),
    /// An entry cannot be followed.
    #[error(transparent)]
    Invalid(#[from] plan::Invalid),
}

/// A rule as one AdmissionRollout stages it.
#[derive(Clone, Debug)]
pub struct Staged {
    /// The AdmissionRollout's name.
    pub rollout: String,
    /// The AdmissionRollout's UID.
    pub uid: String,
    pub plan: Plan,
    /// The number of the step that is in force.
    pub step: i32,
}

/// Reads an AdmissionRollout. Progress that was made before an entry was edited does not count.
pub fn read(rollout: &Value) -> Result<Vec<Staged>, Broken> {
    let rollout = AdmissionRollout::deserialize(rollout).map_err(Broken::Unreadable)?;
    let staged = rollout.spec.rules.iter().map(|entry| {
        let plan = Plan::read(entry)?;
        let progress = rollout
            .status
            .rules
            .iter()
            .find(|it| it.digest == plan.digest);
        Ok(Staged {
            rollout: rollout.metadata.name.clone().unwrap_or_default(),
            uid: rollout.metadata.uid.clone().unwrap_or_default(),
            step: progress.map_or(0, |it| it.step),
            plan,
        })
    });
    staged.collect()
}

/// The staging of a rule by the first AdmissionRollout, by name, that has one.
pub fn in_force<'a>(rule: Rule, all: impl IntoIterator<Item = &'a Staged>) -> Option<&'a Staged> {
    let of_rule = all.into_iter().filter(|it| it.plan.rule() == rule);
    of_rule.min_by_key(|it| &it.rollout)
}

/// The mode that an object gets.
pub fn mode(rule: Rule, staged: Option<&Staged>, member: &Member) -> Mode {
    staged.map_or(rule::default_mode(rule), |it| it.plan.mode(it.step, member))
}

/// The guards that are enforced for every object, by default or by these AdmissionRollouts, in order.
pub fn fully_enforced(rollouts: &[Value]) -> Vec<Rule> {
    let all: Vec<_> = rollouts.iter().flat_map(read).flatten().collect();
    let staged = all.iter().map(|it| it.plan.rule());
    let mut rules: Vec<_> = staged.chain(rule::DELETIONS).collect();
    rules.sort_unstable();
    rules.dedup();
    rules.retain(|rule| {
        let stage = in_force(*rule, &all).map(|it| it.plan.stage(it.step));
        stage.is_none_or(|it| it.mode == Mode::Enforce && it.percentage == Some(100))
    });
    rules
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{composition, plan};

    fn rollout(name: &str, rules: &Value) -> Value {
        json!({"metadata": {"name": name}, "spec": {"rules": rules}})
    }

    fn mode_under(rule: Rule, rollouts: &[Value]) -> Mode {
        let all: Vec<_> = rollouts.iter().flat_map(read).flatten().collect();
        mode(
            rule,
            in_force(rule, &all),
            &Member::of(&composition("a", &Value::Null)),
        )
    }

    #[test]
    fn the_first_sound_rollout_by_name_has_a_rule_and_else_it_is_at_its_default() {
        let entry = |mode| json!({"name": "XRDDeletion", "mode": mode});
        let bad = json!({"name": "XRDValidation", "mode": "Off", "steps": [{"percentage": 1, "soak": "x"}]});
        let unknown = json!({"name": "Usages", "mode": "Off"});
        let warning = rollout("b", &json!([entry("Warn")]));
        for (rollouts, expected) in [
            (vec![], Mode::Enforce),
            (vec![warning.clone()], Mode::Warn),
            (
                vec![warning.clone(), rollout("a", &json!([entry("Off")]))],
                Mode::Off,
            ),
            (
                vec![rollout("a", &json!([entry("Off"), bad]))],
                Mode::Enforce,
            ),
            (
                vec![rollout("a", &json!([entry("Off"), unknown])), warning],
                Mode::Warn,
            ),
        ] {
            assert_eq!(
                mode_under(Rule::XrdDeletion, &rollouts),
                expected,
                "{rollouts:?}"
            );
            assert_eq!(mode_under(Rule::XrdValidation, &rollouts), Mode::Enforce);
            let is_closed = fully_enforced(&rollouts).contains(&Rule::XrdDeletion);
            assert_eq!(is_closed, expected == Mode::Enforce);
        }
    }

    #[test]
    fn progress_holds_only_for_the_entry_that_made_it() {
        let entry = json!({"name": "AmbiguousSelector", "mode": "Enforce", "steps": [{"percentage": 100, "soak": "1h"}]});
        let mut rollout = rollout("a", &json!([entry]));
        rollout["status"]["rules"] = json!([{
            "name": "AmbiguousSelector", "digest": plan(entry).digest, "phase": "Soaking", "step": 1,
            "mode": "Enforce", "since": "2025-01-01T00:00:00Z",
        }]);
        assert_eq!(
            mode_under(Rule::AmbiguousSelector, &[rollout.clone()]),
            Mode::Enforce
        );
        rollout["spec"]["rules"][0]["attempt"] = json!(2);
        assert_eq!(mode_under(Rule::AmbiguousSelector, &[rollout]), Mode::Warn);
    }

    #[test]
    fn a_guard_stays_up_when_its_progress_is_lost() {
        let steps = json!([{"percentage": 0, "soak": "1h"}, {"percentage": 100, "soak": "1h"}]);
        for guard in rule::DELETIONS {
            let entry = json!({"name": guard, "mode": "Enforce", "steps": steps});
            let restored = [rollout("a", &json!([entry]))];
            assert_eq!(mode_under(guard, &restored), Mode::Enforce);
            assert_eq!(fully_enforced(&restored), rule::DELETIONS);
        }
    }
}
