//! Whole rollouts, played through on plain values.

use std::collections::BTreeSet;

use crossplane_api::names::annotations::{APPROVE, UNDO};
use serde_json::{Value, json};

use crate::Phase;
use crate::testing::World;

/// Steps of 10%, 50% and 100% that soak for a minute each, and a deadline of ten.
fn world(count: usize, fields: &Value) -> World {
    let mut spec = json!({"steps": ([10, 50, 100].map(|it| json!({"percentage": it, "soak": "1m"}))), "deadline": "10m"});
    crossplane_object::Unstructured::overlay(&mut spec, &[], fields);
    World::new(count, &spec)
}

fn begin(world: &mut World, revision: &str) {
    world.edit(revision);
    world.wait(1);
}

#[test]
fn each_step_moves_its_share_rounded_up_after_the_soak_before_it() {
    for (count, shares) in [
        (1, [1, 1, 1]),
        (3, [1, 2, 3]),
        (11, [2, 6, 11]),
        (100, [10, 50, 100]),
    ] {
        let mut world = world(count, &json!({}));
        begin(&mut world, "b");
        for share in shares {
            world.wait(59);
            assert_eq!(
                (world.phase(), world.on("b").len()),
                (Phase::Soaking, share),
                "of {count}"
            );
            world.wait(1);
        }
        assert_eq!(
            (world.phase(), &*world.status().stable_revision),
            (Phase::Complete, "b")
        );
    }
}

#[test]
fn labels_put_some_first_and_some_last() {
    let tier = |it| json!({"matchLabels": {"tier": it}});
    let mut world = world(20, &json!({"first": tier("dev"), "last": tier("prod")}));
    for (index, xr) in world.xrs.iter_mut().enumerate().take(12) {
        xr["metadata"]["labels"] = json!({"tier": if index < 10 { "prod" } else { "dev" }});
    }
    begin(&mut world, "b");
    assert_eq!(world.on("b"), [10, 11].into());
    world.wait(60);
    assert_eq!(world.on("b"), (10..20).collect());
    assert!(!world.status().message.contains("spec."));
    world.rollout.spec.last = serde_json::from_value(tier("production")).unwrap();
    world.wait(1);
    assert!(
        world
            .status()
            .message
            .ends_with("(no composite resource is selected by spec.last)")
    );
}

#[test]
fn no_more_are_in_flight_than_the_window_holds() {
    let mut world = world(100, &json!({"maxInFlight": 3}));
    begin(&mut world, "bad");
    assert_eq!(
        (world.phase(), world.on("bad").len()),
        (Phase::Progressing, 3)
    );
}

#[test]
fn a_failure_halts_or_rolls_back_at_the_deadline() {
    for (on_failure, phase, left) in [
        ("Halt", Phase::Halted, 2),
        ("Rollback", Phase::RolledBack, 0),
    ] {
        let mut world = world(20, &json!({"onFailure": on_failure}));
        begin(&mut world, "bad");
        world.wait(599);
        assert_eq!(world.phase(), Phase::Progressing);
        world.wait(1);
        world.wait(86_400);
        let status = world.status();
        assert_eq!(
            (world.phase(), world.on("bad").len(), status.counts.failed),
            (phase, left, 2)
        );
        assert_eq!(status.failures[0].cause, "it is not Ready: Creating");
    }
}

#[test]
fn failures_up_to_the_limit_are_borne_and_a_relapse_counts() {
    for (most, expected) in [(0, Phase::Halted), (1, Phase::Soaking)] {
        let mut world = world(20, &json!({"maxFailures": most}));
        begin(&mut world, "b");
        world.ill.extend(world.on("b").first());
        world.wait(30);
        world.wait(60);
        assert_eq!(world.status().step, 1, "the soak waits for it");
        world.wait(600);
        assert_eq!(world.phase(), expected);
    }
}

#[test]
fn those_that_were_unhealthy_before_count_neither_way() {
    let mut world = world(10, &json!({}));
    world.ill = (0..5).collect();
    world.settle();
    begin(&mut world, "b");
    world.wait(60);
    world.wait(60);
    let counts = world.status().counts;
    assert_eq!(
        [
            counts.updated,
            counts.healthy,
            counts.unhealthy_before,
            counts.failed
        ],
        [10, 5, 5, 0]
    );
    world.wait(60);
    assert_eq!(world.phase(), Phase::Complete);
}

#[test]
fn a_fatal_preview_halts_with_none_moved() {
    let mut world = world(10, &json!({"onFailure": "Rollback"}));
    begin(&mut world, "fatal");
    assert_eq!((world.phase(), world.on("a").len()), (Phase::Halted, 10));
}

#[test]
fn an_approval_is_for_one_revision_and_one_step() {
    let steps = [50, 100].map(|it| json!({"percentage": it, "approval": "Required"}));
    let mut world = world(10, &json!({"steps": steps}));
    begin(&mut world, "b");
    for (approval, moved) in [("a/1", 0), ("b/2", 0), ("b", 0), ("b/3, b/1", 5)] {
        world.annotate(APPROVE, approval);
        world.wait(1);
        assert_eq!(
            (world.phase(), world.on("b").len()),
            (Phase::AwaitingApproval, moved),
            "{approval}"
        );
    }
    begin(&mut world, "c");
    assert_eq!(
        (world.phase(), world.on("c").len()),
        (Phase::AwaitingApproval, 0)
    );
}

#[test]
fn a_newer_edit_goes_to_the_moved_first_and_must_mend_them() {
    let mut world = world(20, &json!({}));
    begin(&mut world, "bad");
    let moved = world.on("bad");
    // Their labels no longer decide.
    world.rollout.spec.last =
        serde_json::from_value(json!({"matchLabels": {"hurt": "yes"}})).unwrap();
    for index in &moved {
        world.xrs[*index]["metadata"]["labels"] = json!({"hurt": "yes"});
    }
    begin(&mut world, "bad-too");
    world.wait(600);
    assert_eq!(
        (world.phase(), world.on("bad-too")),
        (Phase::Halted, moved.clone())
    );
    begin(&mut world, "mended");
    assert_eq!((world.phase(), world.on("mended")), (Phase::Soaking, moved));
}

#[test]
fn a_revert_or_an_undo_brings_all_back_and_a_retry_starts_again() {
    let mut world = world(20, &json!({}));
    begin(&mut world, "b");
    world.wait(60);
    world.annotate(UNDO, "b");
    world.wait(1);
    assert_eq!(
        (world.phase(), world.on("a").len()),
        (Phase::RolledBack, 20)
    );

    world.annotate(UNDO, "");
    world.wait(1);
    assert_eq!(world.phase(), Phase::RolledBack);
    world.rollout.spec.attempt += 1;
    world.wait(1);
    assert_eq!((world.phase(), world.on("b").len()), (Phase::Soaking, 2));

    begin(&mut world, "a");
    assert_eq!((world.phase(), world.on("a").len()), (Phase::Complete, 20));
}

#[test]
fn new_composites_get_the_stable_revision_until_the_last_step() {
    let mut world = world(10, &json!({}));
    begin(&mut world, "b");
    for expected in ["a", "a", "b"] {
        world.pass(1);
        let new = world.create();
        world.reconcile(new);
        assert!(
            world.on(expected).contains(&new),
            "in step {}",
            world.status().step
        );
        world.wait(59);
    }
    assert_eq!((world.phase(), world.on("b").len()), (Phase::Complete, 13));
}

#[test]
fn pinned_and_paused_composites_are_counted_and_left_alone() {
    let mut world = world(4, &json!({"steps": [{"percentage": 100}]}));
    world.xrs[0]["spec"]["compositionUpdatePolicy"] = "Manual".into();
    begin(&mut world, "b");
    world.xrs[1]["metadata"]["annotations"] = json!({"crossplane.io/paused": "true"});
    world.wait(1);
    let counts = world.status().counts;
    assert_eq!(
        (world.phase(), world.on("a")),
        (Phase::Complete, [0].into())
    );
    assert_eq!([counts.total, counts.pinned, counts.paused], [2, 1, 1]);
}

#[test]
fn a_restore_moves_nothing_and_a_halt_outlives_it() {
    for (revision, expected) in [("b", Phase::Soaking), ("bad", Phase::Halted)] {
        let mut world = world(20, &json!({"deadline": "10s"}));
        begin(&mut world, revision);
        world.wait(10);
        let moved = world.on(revision);
        world.restore();
        world.wait(1);
        assert_eq!(
            (world.phase(), world.on(revision), world.on("a").len()),
            (expected, moved, 18)
        );
    }
}

#[test]
fn a_rollout_that_is_made_after_the_edit_takes_the_commonest_revision_as_stable() {
    let mut world = world(10, &json!({}));
    world.rollout.metadata.annotations = None;
    world.rollout.status = crate::Status::default();
    begin(&mut world, "b");
    assert_eq!(
        (&*world.status().stable_revision, world.on("b").len()),
        ("a", 1)
    );
}

#[test]
fn a_rollout_is_complete_only_once_one_composite_is_healthy_with_it() {
    let mut world = world(3, &json!({"steps": [{"percentage": 100}]}));
    world.ill = (0..3).collect();
    world.settle();
    begin(&mut world, "b");
    assert_eq!(world.phase(), Phase::Soaking);
    world.ill.remove(&0);
    world.wait(1);
    assert_eq!(world.phase(), Phase::Complete);
}

#[test]
fn one_that_a_candidate_broke_counts_until_it_has_recovered() {
    for (has_recovered, expected) in [(false, Phase::RolledBack), (true, Phase::Complete)] {
        let mut world = world(10, &json!({"onFailure": "Rollback"}));
        begin(&mut world, "bad");
        let hurt = world.on("bad");
        world.ill.clone_from(&hurt);
        world.wait(600);
        if has_recovered {
            world.ill.clear();
            world.wait(1);
            world.ill = hurt;
            world.wait(1);
        }
        begin(&mut world, "c");
        for _ in 0..3 {
            world.wait(600);
        }
        assert_eq!(world.phase(), expected);
    }
}

#[test]
fn one_that_is_too_broken_to_move_stops_nothing() {
    let mut world = world(2, &json!({"steps": [{"percentage": 100}]}));
    world.ill.insert(0);
    world.settle();
    world.edit("b");
    for seconds in [1, 1, 600] {
        world.pass(seconds);
        world.reconcile(1);
        world.lead();
    }
    assert_eq!(
        (world.phase(), world.on("a")),
        (Phase::Complete, [0].into())
    );
}

#[test]
fn neither_an_edit_of_the_steps_nor_an_old_approval_skips_an_approval() {
    let steps = |all: &[i32]| {
        all.iter().map(|it| json!({"percentage": it, "approval": if *it == 10 { "None" } else { "Required" }})).collect::<Value>()
    };
    let mut world = world(10, &json!({"steps": steps(&[10, 50, 100])}));
    begin(&mut world, "b");
    world.annotate(APPROVE, "b/2");
    world.wait(1);
    for edited in [&[50, 100][..], &[100], &[10, 50, 100]] {
        world.rollout.spec.steps = serde_json::from_value(steps(edited)).unwrap();
        world.wait(1);
        assert_eq!(
            (world.phase(), world.on("b").len()),
            (Phase::AwaitingApproval, 5),
            "{edited:?}"
        );
    }
    begin(&mut world, "a");
    world.annotate(APPROVE, "b/2");
    begin(&mut world, "b");
    assert_eq!(
        (world.phase(), world.on("b").len()),
        (Phase::AwaitingApproval, 1)
    );
}

#[test]
fn an_edit_for_another_channel_moves_nobody() {
    let mut world = world(10, &json!({}));
    let publish = |world: &mut World, revision, channel: &str| {
        world.edit(revision);
        world
            .revisions
            .last_mut()
            .unwrap()
            .labels
            .insert("channel".into(), channel.into());
        world.wait(1);
    };
    publish(&mut world, "a", "stable");
    for xr in &mut world.xrs {
        xr["spec"]["compositionUpdatePolicy"] = "Automatic".into();
        xr["spec"]["compositionRevisionSelector"] = json!({"matchLabels": {"channel": "stable"}});
    }
    publish(&mut world, "b", "stable");
    let moved = world.on("b");
    publish(&mut world, "c", "edge");
    assert_eq!(
        (world.phase(), moved.len(), world.on("b")),
        (Phase::Complete, 1, moved)
    );
    assert_eq!(world.gate().holds("b", false), crate::gate::Holds::All);
}

#[test]
fn a_restored_rollout_waits_for_its_stable_revision_and_for_paused_composites() {
    let mut world = world(
        10,
        &json!({"steps": [{"percentage": 50, "soak": "1m"}, {"percentage": 100}]}),
    );
    begin(&mut world, "b");
    world.restore();
    let (stable, mut xrs) = (world.revisions.remove(0), std::mem::take(&mut world.xrs));
    world.wait(1);
    assert_eq!(world.status().phase, None);

    world.revisions.insert(0, stable);
    for xr in &mut xrs {
        xr["metadata"]["annotations"] = json!({"crossplane.io/paused": "true"});
    }
    world.xrs = xrs;
    world.wait(1);
    assert_eq!(world.phase(), Phase::Halted);
    world.rollout.spec.attempt += 1;
    world.wait(600);
    assert_eq!(
        (world.phase(), world.status().step),
        (Phase::Progressing, 0)
    );
}

#[test]
fn whatever_happens_bad_revisions_reach_only_the_first_step_and_a_good_one_reaches_all() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let on_failure = ["Halt", "Rollback"][rng.usize(..2)];
        let mut world = world(
            rng.usize(1..25),
            &json!({"maxInFlight": rng.usize(1..5), "onFailure": on_failure}),
        );
        for turn in 0..150 {
            match rng.u8(..20) {
                0 => world.edit(["a", "bad-1", "bad-2", "bad-3"][rng.usize(..4)]),
                1 => {
                    // One that is moved before it has ever been healthy would not count.
                    let new = world.create();
                    world.reconcile(new);
                }
                2 => world.rollout.spec.attempt += 1,
                3 => world.annotate(UNDO, ["", "bad-1"][rng.usize(..2)]),
                4 if rng.u8(..4) == 0 => world.restore(),
                4..=7 => world.pass(rng.i64(1..400)),
                8..=11 => world.lead(),
                _ => {
                    for index in (0..world.xrs.len()).filter(|_| rng.bool()) {
                        world.reconcile(index);
                    }
                }
            }
            let hurt: BTreeSet<_> = ["bad-1", "bad-2", "bad-3"]
                .iter()
                .flat_map(|it| world.on(it))
                .collect();
            assert!(
                hurt.len() <= world.xrs.len().div_ceil(10),
                "seed {seed}, turn {turn}: {hurt:?} in {:#?}",
                world.status()
            );
        }
        world.settle();
        begin(&mut world, "good");
        for _ in 0..3 {
            world.wait(60);
        }
        assert_eq!(
            (world.phase(), world.on("good").len()),
            (Phase::Complete, world.xrs.len()),
            "seed {seed}"
        );
    }
}
