//! When a CronOperation starts an Operation.

use std::time::Duration;

use crossplane_api::condition::{Condition, types};
use crossplane_api::names::labels::CRON_OPERATION;
use crossplane_api::names::with_suffix;
use crossplane_api::ops::{ConcurrencyPolicy, CronOperationSpec};
use crossplane_gocompat::cron::{Error, Schedule};
use crossplane_object::Unstructured;
use jiff::Timestamp;
use serde_json::Value;

use crate::Children;
use crate::children::{CREATED, LAST_SCHEDULED, advance, from_template, time};

/// What to do now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Start the run that was scheduled for this time.
    Start(Timestamp),
    /// Nothing, for this long.
    Wait(Duration),
    /// Nothing until something changes: a run is in the way, or the schedule has no further time.
    Hold,
}

/// The Operation for one scheduled time. Its name keeps it from being made twice.
pub fn child(parent: &Value, scheduled: Timestamp) -> Value {
    from_template(parent, CRON_OPERATION, &scheduled.as_second().to_string())
}

/// Records the children in the parent's status, and decides from that.
///
/// Of the times that were missed, the first that is within the deadline is made up for, once.
pub fn decide(
    parent: &Value,
    spec: &CronOperationSpec,
    children: &Children,
    status: &mut Value,
    now: Timestamp,
) -> Result<Turn, Error> {
    children.record(status);
    // If the API server's clock is behind ours, a child looks older than its scheduled time.
    let scheduled = children.names().filter_map(|name| {
        let (_, seconds) = name.rsplit_once('-')?;
        Timestamp::from_second(seconds.parse().ok()?)
            .ok()
            .filter(|it| *it <= now && name == with_suffix(parent.name(), seconds))
    });
    advance(status, LAST_SCHEDULED, scheduled.max());

    let schedule = Schedule::parse(&spec.schedule)?;
    let last = (time(status, LAST_SCHEDULED).or(time(parent, CREATED))).unwrap_or(now);
    let earliest = (spec.starting_deadline_seconds)
        .map_or(i64::MIN, |late| now.as_second().saturating_sub(late.max(0)));
    let is_blocked = spec.runs.concurrency_policy == ConcurrencyPolicy::Forbid
        && children.running().next().is_some();
    Ok(match first_from(&schedule, last, earliest) {
        Some(due) if due > now => Turn::Wait(due.duration_since(now).unsigned_abs()),
        Some(due) if !is_blocked => Turn::Start(due),
        _ => Turn::Hold,
    })
}

/// The first time after `last` that is not before the second `earliest`.
fn first_from(schedule: &Schedule, last: Timestamp, earliest: i64) -> Option<Timestamp> {
    let skipped = earliest
        .saturating_sub(1)
        .saturating_sub(last.as_second())
        .max(0);
    let skipped = match schedule {
        // An `@every` schedule stays aligned to its last run.
        Schedule::Every(interval) => skipped - skipped.checked_rem(interval.as_secs())?,
        Schedule::Calendar(_) => skipped,
    };
    schedule.next(Timestamp::from_second(last.as_second() + skipped).ok()?)
}

/// The `Scheduling` condition of a CronOperation that works.
pub fn active() -> Condition {
    Condition::new(types::SCHEDULING, true, "ScheduleActive")
}

/// The `Scheduling` condition of a CronOperation that is paused.
pub fn paused() -> Condition {
    Condition::new(types::SCHEDULING, false, "SchedulePaused")
}

/// The `Scheduling` condition of a CronOperation whose schedule cannot be read.
pub fn invalid(message: &str) -> Condition {
    Condition::new(types::SCHEDULING, false, "ScheduleInvalid").with_message(message)
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::testing;
    use crate::testing::{at, parent};

    fn turn(spec: &Value, children: &[(&str, i64, Option<bool>)], now: i64) -> Turn {
        let parent = parent("CronOperation", spec.clone());
        let children = children
            .iter()
            .map(|&(name, created, it)| testing::child(&parent, name, created, it));
        let children = Children::new(&parent, children.collect());
        let spec = CronOperationSpec::deserialize(&parent["spec"]).unwrap();
        decide(&parent, &spec, &children, &mut Value::Null, at(now)).unwrap()
    }

    #[test]
    fn a_missed_time_is_made_up_for_once_and_within_its_deadline() {
        let (start, wait) = (
            |second| Turn::Start(at(second)),
            |it| Turn::Wait(Duration::from_secs(it)),
        );
        let minutely = json!({"schedule": "* * * * *"});
        let punctual = json!({"schedule": "* * * * *", "startingDeadlineSeconds": 10});
        let beat = json!({"schedule": "@every 50s", "startingDeadlineSeconds": 5});
        let alone = json!({"schedule": "* * * * *", "concurrencyPolicy": "Forbid"});
        let done = Some(true);
        for (spec, children, now, expected) in [
            (&minutely, &[][..], 59, wait(1)),
            (&minutely, &[], 60, start(60)),
            (&minutely, &[], 610, start(60)),
            (&minutely, &[("p-60", 610, done)], 611, wait(49)),
            // The API server's clock is behind.
            (&minutely, &[("p-60", 58, done)], 61, wait(59)),
            (&minutely, &[("p-60", 60, None)], 120, start(120)),
            (&punctual, &[], 70, start(60)),
            (&punctual, &[], 71, wait(49)),
            (&punctual, &[], 6005, start(6000)),
            (&beat, &[], 505, start(500)),
            (&beat, &[], 506, wait(44)),
            (&alone, &[("p-60", 60, None)], 130, Turn::Hold),
            (&alone, &[("p-60", 60, done)], 130, start(120)),
            (&json!({"schedule": "0 0 30 2 *"}), &[], 60, Turn::Hold),
        ] {
            assert_eq!(
                turn(spec, children, now),
                expected,
                "{spec} {children:?} {now}"
            );
        }
    }

    /// With no history kept, the status is all that remembers.
    #[test]
    fn no_time_is_started_twice_whenever_the_leader_looks() {
        let mut random = fastrand::Rng::with_seed(6);
        let parent = parent("CronOperation", json!({"schedule": "* * * * *"}));
        let spec = CronOperationSpec::deserialize(&parent["spec"]).unwrap();
        let (mut status, mut kept, mut started, mut now) = (Value::Null, Vec::new(), Vec::new(), 0);
        while now < 6000 {
            now += random.i64(1..30);
            let children = Children::new(&parent, std::mem::take(&mut kept));
            if let Turn::Start(due) =
                decide(&parent, &spec, &children, &mut status, at(now)).unwrap()
            {
                let created = now + random.i64(-20..20);
                kept.push(testing::child(
                    &parent,
                    child(&parent, due).name(),
                    created,
                    Some(true),
                ));
                started.push(due.as_second());
            }
        }
        assert_eq!(
            started,
            (1..=100).map(|minute| minute * 60).collect::<Vec<_>>()
        );
    }
}
