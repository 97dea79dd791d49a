use std::collections::HashSet;

use super::*;

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);
const DONE: Verdict = Verdict::Done(HOUR);

fn schedule() -> Schedule {
    Schedule::new(CircuitBreaker::default(), 30 * SECOND, 10_000)
}

fn drain(schedule: &mut Schedule, now: Instant) -> Vec<String> {
    std::iter::from_fn(|| schedule.next(now))
        .map(|turn| turn.key.to_string())
        .collect()
}

#[test]
fn fresh_changes_go_before_routine_work_without_starving_it() {
    let (mut schedule, now) = (schedule(), Instant::now());
    for name in ["old", "edited"] {
        schedule.enqueue(&Key::cluster(name), Priority::Routine, now);
    }
    schedule.changed(&Key::cluster("edited"), None, Priority::Fresh, now);
    for n in 0..50 {
        schedule.changed(&Key::cluster(&n.to_string()), None, Priority::Fresh, now);
    }
    let order = drain(&mut schedule, now);
    assert_eq!(
        (order[0].as_str(), order[9].as_str(), order.len()),
        ("edited", "old", 52)
    );
}

#[test]
fn a_flood_in_one_namespace_does_not_delay_another() {
    let (mut schedule, now) = (schedule(), Instant::now());
    for n in 0..1_000 {
        schedule.changed(
            &Key::namespaced("flood", &n.to_string()),
            None,
            Priority::Fresh,
            now,
        );
    }
    schedule.changed(&Key::namespaced("calm", "x"), None, Priority::Fresh, now);
    assert_eq!(drain(&mut schedule, now)[1], "calm/x");
}

#[test]
fn a_tenant_holds_a_share_of_the_workers_whether_its_objects_are_namespaced_or_not() {
    for (workers, share) in [(100, 25), (400, 100), (20, 16)] {
        let (limits, now) = (CircuitBreaker::default(), Instant::now());
        let mut schedule = Schedule::new(limits, HOUR, workers);
        let mut change = |name: &str, tenant| {
            schedule.assign(&Key::cluster(name), tenant);
            schedule.changed(&Key::cluster(name), None, Priority::Fresh, now);
        };
        (0..1_000).for_each(|n| change(&n.to_string(), "flood"));
        change("calm", "calm");
        schedule.changed(
            &Key::namespaced("flood", "within"),
            None,
            Priority::Fresh,
            now,
        );

        let started = drain(&mut schedule, now);
        assert_eq!((started[1].as_str(), started.len()), ("calm", share + 1));
        schedule.finish(&Key::cluster("0"), DONE, true, now);
        assert_eq!(drain(&mut schedule, now), [share.to_string()]);
        let slow = now + COUNTED_ASIDE;
        assert!(schedule.count_for(&Key::cluster("1"), COUNTED_ASIDE, now));
        assert_eq!(drain(&mut schedule, now).len(), 0);
        assert_eq!(schedule.next_room(now), Some(slow));
        assert_eq!(drain(&mut schedule, slow).len(), 1);
        assert_eq!(schedule.next_room(slow), Some(now + COUNTED_FOR));
        assert_eq!(drain(&mut schedule, now + COUNTED_FOR).len(), share - 1);
    }
}

#[test]
fn failures_back_off_up_to_a_limit_and_a_success_resets_them() {
    let (mut schedule, mut now, key) = (schedule(), Instant::now(), Key::cluster("x"));
    schedule.changed(&key, None, Priority::Fresh, now);
    let mut pause_after = |verdict| {
        schedule.next(now).unwrap();
        schedule.finish(&key, verdict, false, now);
        let before = std::mem::replace(&mut now, schedule.next_due().unwrap());
        (now - before).as_secs()
    };
    assert_eq!(
        [(); 7].map(|()| pause_after(Verdict::Failed)),
        [1, 2, 4, 8, 16, 30, 30]
    );
    assert_eq!([DONE, Verdict::Failed].map(&mut pause_after), [3_600, 1]);
}

/// Changes an object after each of its reconciles for `length`. Returns the number of reconciles.
fn fight(schedule: &mut Schedule, now: &mut Instant, length: Duration, wrote: bool) -> u32 {
    let (key, end, mut reconciles) = (Key::cluster("x"), *now + length, 0);
    schedule.changed(&key, None, Priority::Fresh, *now);
    while *now < end {
        *now += Duration::from_millis(10);
        if schedule.next(*now).is_some() {
            reconciles += 1;
            schedule.finish(&key, DONE, wrote, *now);
            schedule.changed(&key, None, Priority::Fresh, *now);
        }
    }
    reconciles
}

#[test]
fn a_fight_is_slowed_down_and_full_speed_returns_after_it() {
    let (mut schedule, mut now, key) = (schedule(), Instant::now(), Key::cluster("x"));
    let reconciles = fight(&mut schedule, &mut now, 600 * SECOND, true);
    assert!(
        (115..130).contains(&reconciles),
        "the burst and then two a minute, not {reconciles}"
    );

    // The last change is not lost, and the object gets a turn to say that it has recovered.
    for still_slowed in [true, false] {
        now = schedule.next_due().unwrap();
        let turn = schedule.next(now).unwrap();
        assert_eq!(
            (turn.slowed.is_some(), turn.breaker_moved),
            (still_slowed, !still_slowed)
        );
        schedule.finish(&key, DONE, true, now);
    }
    assert!(!schedule.changed(&key, None, Priority::Fresh, now));
}

#[test]
fn the_end_of_a_short_burst_is_seen_within_seconds() {
    let (mut schedule, mut now) = (schedule(), Instant::now());
    fight(&mut schedule, &mut now, 3 * SECOND, true);
    assert!(schedule.next_due().unwrap() - now <= 2 * SECOND);
}

#[test]
fn reconciles_that_write_nothing_are_never_slowed_down() {
    let (mut schedule, mut now) = (schedule(), Instant::now());
    assert_eq!(fight(&mut schedule, &mut now, 10 * SECOND, false), 1_000);
}

#[test]
fn every_change_is_followed_by_a_reconcile_and_none_overlap() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let limits = CircuitBreaker {
            burst: 2.0,
            ..CircuitBreaker::default()
        };
        let (mut schedule, mut now) = (Schedule::new(limits, 30 * SECOND, 100), Instant::now());
        let (mut unseen, mut running) = (HashSet::new(), Vec::<Key>::new());

        for step in 0..400 {
            let winding_down = step >= 200;
            now += if winding_down {
                SECOND
            } else {
                Duration::from_millis(rng.u64(..300))
            };
            let key = Key::namespaced(&rng.u8(..2).to_string(), &rng.u8(..2).to_string());
            match rng.u8(if winding_down { 2..4 } else { 0..4 }) {
                0 => schedule.enqueue(&key, Priority::Routine, now),
                1 => {
                    schedule.changed(&key, None, Priority::Fresh, now);
                    unseen.insert(key);
                }
                2 if !running.is_empty() => {
                    let verdict = rng
                        .choice([DONE, Verdict::Conflict, Verdict::Failed, Verdict::Gone])
                        .unwrap();
                    let verdict = if winding_down { Verdict::Gone } else { verdict };
                    schedule.finish(
                        &running.swap_remove(rng.usize(..running.len())),
                        verdict,
                        rng.bool(),
                        now,
                    );
                }
                _ => {
                    let Some(turn) = schedule.next(now) else {
                        continue;
                    };
                    assert!(
                        !running.contains(&turn.key),
                        "seed {seed}: {} runs twice",
                        turn.key
                    );
                    unseen.remove(&turn.key);
                    running.push(turn.key);
                }
            }
        }
        assert_eq!(unseen, HashSet::new(), "seed {seed}");
        assert_eq!(schedule.load(now), Load::default(), "seed {seed}");
    }
}

#[test]
fn large_objects_take_more_of_a_share_but_never_all_of_it() {
    for (bytes, expected) in [
        (0, 25),
        (BYTES_PER_PLACE, 25),
        (3 * BYTES_PER_PLACE, 9),
        (1 << 30, 5),
    ] {
        let (mut schedule, now) = (
            Schedule::new(CircuitBreaker::default(), Duration::MAX, 100),
            Instant::now(),
        );
        for number in 0..50 {
            schedule.changed(
                &Key::cluster(&number.to_string()),
                None,
                Priority::Fresh,
                now,
            );
        }
        let first = schedule.next(now).unwrap().key;
        schedule.weigh(&first, bytes);
        schedule.finish(&first, Verdict::Done(Duration::from_hours(1)), false, now);
        assert_eq!(
            std::iter::from_fn(|| schedule.next(now)).count(),
            expected,
            "{bytes} bytes"
        );
    }
}

#[test]
fn a_settled_objects_look_at_its_own_writes_waits_for_fresh_changes_unless_it_has_one() {
    use Priority::{Fresh, Routine};
    for (meanwhile, expected) in [
        (&[Routine][..], ["other", "own"]),
        (&[Routine, Fresh], ["own", "other"]),
        (&[Fresh, Routine], ["own", "other"]),
    ] {
        let (mut schedule, now, own) = (schedule(), Instant::now(), Key::cluster("own"));
        schedule.changed(&own, None, Fresh, now);
        schedule.next(now).unwrap();
        for priority in meanwhile {
            schedule.changed(&own, None, *priority, now);
        }
        schedule.finish(&own, Verdict::Done(Duration::from_hours(1)), true, now);
        schedule.changed(&Key::cluster("other"), None, Fresh, now);
        assert_eq!(drain(&mut schedule, now), expected);
    }
}
