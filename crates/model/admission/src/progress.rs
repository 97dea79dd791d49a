//! When a rule takes its next step, and when it takes one back.

#[cfg(test)]
mod tests;

use std::time::Duration;

use crossplane_api::apiextensions::admission::{Phase, RuleStatus, Scan, Tally};
use crossplane_api::condition::{Condition, types};
use crossplane_object::status::enumerate;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::cohort::Member;
use crate::plan::Plan;
use crate::{Mode, rule, tally};

/// How long objects that stand in the way are given before they are looked at again.
const RESCAN: SignedDuration = SignedDuration::from_secs(30);

/// How long after the last soak the replicas' reports of it are waited for.
const LAST_REPORTS: SignedDuration = SignedDuration::from_secs(5);

/// What a rule makes of all existing objects.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// How many objects were evaluated.
    pub objects: usize,
    /// The objects that the rule objects to, and why.
    pub objections: Vec<(Member, String)>,
}

/// What a rule needs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Nothing, unless a report or an edit comes.
    Nothing,
    /// To be looked at again after this long.
    Time(Duration),
    /// To be advanced again with a [`Survey`].
    Survey,
}

/// The stored progress of a plan, or its beginning.
pub fn resume(plan: &Plan, stored: &[RuleStatus], now: Timestamp) -> RuleStatus {
    let found = stored.iter().find(|it| it.digest == plan.digest);
    found.cloned().unwrap_or_else(|| RuleStatus {
        name: plan.rule(),
        digest: plan.digest.clone(),
        phase: plan.step(1).map_or(Phase::Complete, |_| Phase::Waiting),
        step: 0,
        mode: plan.stage(0).mode,
        percentage: plan.stage(0).percentage,
        since: Time(now),
        message: String::new(),
        reviews: Tally::default(),
        scan: None,
    })
}

/// Moves a rule by one step at most. It does not ask for a survey when it is given one.
pub fn advance(
    plan: &Plan,
    status: &mut RuleStatus,
    survey: Option<&Survey>,
    now: Timestamp,
) -> Need {
    let judges_writes = !rule::guards_deletion(plan.rule());
    let in_the_way = survey.map(|survey| note_survey(plan, status, survey, now));
    let next = status.step.saturating_add(1);
    let grace = plan
        .step(next)
        .map_or(LAST_REPORTS, |_| SignedDuration::ZERO);
    let soak_left = plan.stage(status.step).soak + grace - now.duration_since(status.since.0);

    // Refusals may be reported late, as after a failover, so they are weighed before the clock is.
    let is_watched = status.phase == Phase::Soaking || soak_left.is_positive();
    let refused = &status.reviews.refused_objects;
    if is_watched && status.step > 0 && refused.len() > plan.max_refusals {
        let message = format!(
            "step {} was taken back, since it refused {}; edit the rule to try again",
            status.step,
            too_many(plan, refused)
        );
        enter(plan, status, status.step - 1, now);
        (status.phase, status.message) = (Phase::SteppedBack, message);
        return Need::Nothing;
    }

    match status.phase {
        Phase::Complete if judges_writes && status.mode != Mode::Off && status.scan.is_none() => {
            Need::Survey
        }
        Phase::Complete | Phase::SteppedBack => Need::Nothing,
        Phase::Soaking if soak_left.is_positive() => Need::Time(soak_left.unsigned_abs()),
        _ if plan.step(next).is_none() => {
            status.phase = Phase::Complete;
            Need::Nothing
        }
        _ => match in_the_way {
            None => until_rescan(status, now),
            Some(objects) if objects.len() > plan.max_refusals => {
                status.phase = Phase::Waiting;
                status.message = format!("step {next} would refuse {}", too_many(plan, &objects));
                Need::Time(RESCAN.unsigned_abs())
            }
            _ => {
                enter(plan, status, next, now);
                Need::Time(plan.stage(next).soak.unsigned_abs())
            }
        },
    }
}

fn until_rescan(status: &RuleStatus, now: Timestamp) -> Need {
    let last = status
        .scan
        .as_ref()
        .filter(|_| status.phase == Phase::Waiting);
    match last.map(|scan| RESCAN - now.duration_since(scan.time.0)) {
        Some(left) if left.is_positive() => Need::Time(left.unsigned_abs()),
        _ => Need::Survey,
    }
}

fn enter(plan: &Plan, status: &mut RuleStatus, step: i32, now: Timestamp) {
    let stage = plan.stage(step);
    (status.step, status.mode, status.percentage) = (step, stage.mode, stage.percentage);
    (status.phase, status.since) = (Phase::Soaking, Time(now));
    status.message.clear();
    status.reviews.refused_objects.clear();
}

/// Returns the objects that the next step would refuse.
fn note_survey(
    plan: &Plan,
    status: &mut RuleStatus,
    survey: &Survey,
    now: Timestamp,
) -> Vec<String> {
    let next = status.step.saturating_add(1);
    let mut objections: Vec<_> = survey.objections.iter().collect();
    objections.sort_by_key(|(member, _)| &member.object);
    let (in_the_way, others): (Vec<_>, Vec<_>) =
        (objections.into_iter()).partition(|(member, _)| plan.mode(next, member) == Mode::Enforce);
    let examples = in_the_way.iter().chain(&others).take(tally::EXAMPLES);
    status.scan = Some(Scan {
        time: Time(now),
        objects: survey.objects.try_into().unwrap_or(i64::MAX),
        objections: survey.objections.len().try_into().unwrap_or(i64::MAX),
        examples: examples
            .map(|(member, why)| tally::example(&member.object, why))
            .collect(),
    });
    in_the_way
        .iter()
        .map(|(member, _)| member.object.clone())
        .collect()
}

fn too_many(plan: &Plan, objects: &[String]) -> String {
    let names = enumerate(objects.iter().map(String::as_str).collect());
    format!("{names}, and maxRefusals is {}", plan.max_refusals)
}

/// `RolledOut`, which leads with the rule that most needs attention.
pub fn condition(rules: &[RuleStatus]) -> Condition {
    let unfinished = [
        (Phase::SteppedBack, "SteppedBack"),
        (Phase::Waiting, "Waiting"),
        (Phase::Soaking, "Soaking"),
    ];
    let worst = unfinished.into_iter().find_map(|(phase, reason)| {
        let status = rules.iter().find(|it| it.phase == phase)?;
        let name = rule::name(status.name);
        let message = match status.message.as_str() {
            "" => format!("{name} is at step {}", status.step),
            message => format!("{name}: {message}"),
        };
        Some(Condition::new(types::ROLLED_OUT, false, reason).with_message(message))
    });
    worst.unwrap_or_else(|| Condition::new(types::ROLLED_OUT, true, "Complete"))
}
