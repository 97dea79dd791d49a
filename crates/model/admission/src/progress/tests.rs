use serde_json::json;

use super::*;
use crate::report::Report;
use crate::staging::Staged;
use crate::tally::Finding;
use crate::testing::{composition, plan};

const HOUR: Need = Need::Time(Duration::from_hours(1));

/// A leader that remembers nothing but the stored status.
struct Run {
    plan: Plan,
    stored: Vec<RuleStatus>,
    /// The tiers of the existing objects that the rule objects to.
    faulty: Vec<&'static str>,
    surveys: usize,
}

impl Run {
    /// The tier `dev` at once, then all but `prod`, then all. Each soaks for an hour.
    fn new(rule: &str) -> Self {
        let steps = [0, 99, 100].map(|percentage| json!({"percentage": percentage, "soak": "1h"}));
        Self::of(plan(json!({
            "name": rule, "mode": "Enforce", "steps": steps, "maxRefusals": 1,
            "first": {"matchLabels": {"tier": "dev"}}, "last": {"matchLabels": {"tier": "prod"}},
        })))
    }

    fn of(plan: Plan) -> Self {
        Self {
            plan,
            stored: Vec::new(),
            faulty: Vec::new(),
            surveys: 0,
        }
    }

    fn at(&mut self, minutes: i64) -> (Phase, i32, Need) {
        let now = Timestamp::from_second(minutes * 60).unwrap();
        let mut status = resume(&self.plan, &self.stored, now);
        let mut need = advance(&self.plan, &mut status, None, now);
        if need == Need::Survey {
            let faulty = self.faulty.iter().enumerate().map(|(n, tier)| {
                let object = composition(&format!("{n}-{tier}"), &json!({"tier": tier}));
                (Member::of(&object), "wrong".to_owned())
            });
            let survey = Survey {
                objects: 10,
                objections: faulty.collect(),
            };
            need = advance(&self.plan, &mut status, Some(&survey), now);
            self.surveys += 1;
        }
        self.stored = serde_json::from_value(json!([status])).unwrap();
        (status.phase, status.step, need)
    }

    fn refuse(&mut self, step: i32, objects: &[&str]) {
        let staged = Staged {
            rollout: "a".into(),
            uid: "1".into(),
            plan: self.plan.clone(),
            step,
        };
        let mut unsent = Vec::new();
        for object in objects {
            let finding = Finding::Objection("wrong".into());
            Report::note(
                &mut unsent,
                &staged,
                tally::of(object, Mode::Enforce, &finding),
            );
        }
        assert_eq!(unsent.len(), 1);
        Report::read(&unsent[0].record("ns", 1))
            .unwrap()
            .add_to(&mut self.stored);
    }
}

#[test]
fn each_step_follows_a_scan_and_lasts_its_soak() {
    let mut run = Run::new("CompositionStructure");
    assert_eq!(run.at(0), (Phase::Soaking, 1, HOUR));
    assert_eq!(
        run.at(59),
        (Phase::Soaking, 1, Need::Time(Duration::from_mins(1)))
    );
    assert_eq!(run.at(600), (Phase::Soaking, 2, HOUR));
    assert_eq!(run.at(660), (Phase::Soaking, 3, HOUR));
    assert!(!condition(&run.stored).is_true());
    assert_eq!(
        run.at(720),
        (Phase::Soaking, 3, Need::Time(Duration::from_secs(5)))
    );
    assert_eq!(run.at(721), (Phase::Complete, 3, Need::Nothing));
    assert!(condition(&run.stored).is_true());
    assert_eq!(run.surveys, 3);

    run.refuse(3, &["a", "b", "c"]);
    assert_eq!(run.at(721), (Phase::Complete, 3, Need::Nothing));
}

#[test]
fn existing_objects_hold_up_only_the_step_that_would_refuse_them() {
    let mut run = Run::new("CompositionStructure");
    run.faulty = vec!["prod", "prod", "dev"];
    run.at(0);
    assert_eq!(
        run.stored[0].scan.as_ref().unwrap().examples[0].object,
        "Composition/2-dev"
    );
    assert_eq!(run.at(60).1, 2);
    let waiting = (Phase::Waiting, 2, Need::Time(Duration::from_secs(30)));
    assert_eq!([run.at(120), run.at(120)], [waiting; 2]);
    assert_eq!(run.surveys, 3);
    assert_eq!(
        condition(&run.stored).message,
        "CompositionStructure: step 3 would refuse Composition/0-prod, Composition/1-prod, and Composition/2-dev, and maxRefusals is 1"
    );
    run.faulty.clear();
    assert_eq!(run.at(121), (Phase::Soaking, 3, HOUR));
}

#[test]
fn too_many_refused_objects_take_one_step_back_for_good() {
    let mut run = Run::new("CompositionStructure");
    run.at(0);
    run.at(60);
    run.refuse(2, &["a", "a", "a"]);
    assert_eq!(run.at(61).0, Phase::Soaking);
    run.refuse(2, &["b"]);
    let stepped_back = (Phase::SteppedBack, 1, Need::Nothing);
    assert_eq!(run.at(500), stepped_back, "a late report still counts");
    run.refuse(2, &["c", "d"]);
    assert_eq!([run.at(501), run.at(9999)], [stepped_back; 2]);
    assert_eq!(run.stored[0].reviews.refusals, 6);
    assert_eq!(condition(&run.stored).reason, "SteppedBack");
}

#[test]
fn the_step_that_was_returned_to_is_watched_again() {
    let mut run = Run::new("CompositionStructure");
    run.at(0);
    run.at(60);
    for step in [2, 1] {
        run.refuse(step, &["a", "b"]);
        assert_eq!(run.at(61), (Phase::SteppedBack, step - 1, Need::Nothing));
    }
    assert_eq!(run.stored[0].percentage, None);
}

#[test]
fn a_rule_about_deletions_is_at_its_last_step_from_the_start() {
    let mut run = Run::new("ProviderDeletion");
    run.faulty = vec!["dev"; 5];
    for minutes in [0, 1] {
        assert_eq!(run.at(minutes), (Phase::Complete, 0, Need::Nothing));
        run.refuse(0, &["a", "b", "c"]);
    }
    let status = &run.stored[0];
    assert_eq!(
        (status.mode, status.percentage, run.surveys),
        (Mode::Enforce, Some(100), 0)
    );
}

#[test]
fn a_rule_without_steps_is_scanned_once_unless_it_is_off() {
    for (mode, surveys) in [("Audit", 1), ("Enforce", 1), ("Off", 0)] {
        let mut run = Run::of(plan(json!({"name": "XRDValidation", "mode": mode})));
        run.at(0);
        run.refuse(0, &["a"]);
        assert_eq!(run.at(0), (Phase::Complete, 0, Need::Nothing));
        assert_eq!(run.surveys, surveys, "{mode}");
    }
}
