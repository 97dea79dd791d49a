//! What one XR may have, and which XRs a change wakes.

use serde_json::json;

use super::*;
use crate::testing::World;

/// Half of ten XRs have moved to `b`. This gives one of each half.
fn halfway() -> (World, [usize; 2]) {
    let steps = [50, 100].map(|it| json!({"percentage": it, "soak": "1m"}));
    let mut world = World::new(10, &json!({"steps": steps}));
    world.edit("b");
    world.wait(1);
    let examples = ["a", "b"].map(|it| world.on(it).pop_first().unwrap());
    (world, examples)
}

#[test]
fn a_tenant_cannot_get_the_candidate_early() {
    let (mut world, [waiting, _]) = halfway();
    let new = world.create();
    for index in [waiting, new] {
        world.xrs[index]["spec"]["compositionRevisionRef"] = json!({"name": "b"});
        world.xrs[index]["spec"]["compositionUpdatePolicy"] = "Manual".into();
        assert!(!world.reconcile(index));
        world.xrs[index]["spec"]["compositionUpdatePolicy"] = "Automatic".into();
        assert!(world.reconcile(index) && world.on("a").contains(&index));
    }
}

#[test]
fn a_revision_that_was_passed_over_stays_out_of_reach() {
    let (mut world, [waiting, _]) = halfway();
    world.edit("c");
    for _ in 0..3 {
        world.wait(60);
    }
    assert_eq!(world.phase(), Phase::Complete);
    world.xrs[waiting]["spec"]["compositionUpdatePolicy"] = "Manual".into();
    for (revision, is_allowed) in [("b", false), ("a", true)] {
        world.xrs[waiting]["spec"]["compositionRevisionRef"] = json!({"name": revision});
        assert_eq!(world.reconcile(waiting), is_allowed, "{revision}");
    }
}

#[test]
fn nothing_moves_until_the_rollout_has_been_read_or_while_its_stable_revision_is_gone() {
    let accidents: [fn(&mut World); 2] = [
        |it| it.rollout.status = Status::default(),
        |it| it.revisions.retain(|it| it.name != "a"),
    ];
    for accident in accidents {
        let (mut world, _) = halfway();
        let before = ["a", "b"].map(|it| world.on(it));
        world.edit("c");
        accident(&mut world);
        for index in 0..10 {
            world.reconcile(index);
        }
        assert_eq!(["a", "b"].map(|it| world.on(it)), before);
    }
}

#[test]
fn what_is_dropped_is_held_until_the_rollout_is_complete() {
    let (mut world, _) = halfway();
    let holds = |world: &World| {
        [("a", false), ("a", true), ("b", false), ("b", true)]
            .map(|(revision, is_pinned)| world.gate().holds(revision, is_pinned))
    };
    assert_eq!(
        holds(&world),
        [Holds::Unconsented, Holds::Nothing, Holds::All, Holds::All]
    );
    world.wait(60);
    world.wait(60);
    assert_eq!(holds(&world), [Holds::Nothing; 4]);
}

#[test]
fn a_step_is_news_for_those_that_it_moves_and_the_end_for_all() {
    let (mut world, _) = halfway();
    let (waiting, before) = (world.on("a"), world.gate());
    world.pass(60);
    world.lead();
    let moving = world.gate();
    let expected: Vec<_> = waiting.iter().map(|it| format!("db/x{it}")).collect();
    assert_eq!(news(Some(&before), Some(&moving)), expected);

    world.settle();
    let soaking = world.gate();
    assert_eq!(news(Some(&moving), Some(&soaking)), [""; 0]);
    world.wait(60);
    assert!(news(Some(&soaking), Some(&world.gate())).contains(&"db".to_owned()));
    assert_eq!(news(Some(&soaking), None), ["db"]);
}

#[test]
fn the_oldest_rollout_that_has_been_read_is_in_force() {
    let gate = |name: &str, second: u8, phase: Option<&str>| {
        let metadata =
            json!({"name": name, "creationTimestamp": format!("2025-01-01T00:00:0{second}Z")});
        let spec = json!({"compositionRef": {"name": "db"}, "steps": []});
        Gate::deserialize(json!({"metadata": metadata, "spec": spec, "status": {"phase": phase}}))
            .unwrap()
    };
    let all = [
        gate("unread", 1, None),
        gate("new", 3, Some("Complete")),
        gate("old", 2, Some("Halted")),
    ];
    assert_eq!(in_force(&all).unwrap().name, "old");
}
