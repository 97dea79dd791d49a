//! What `status --all` lists, and how many reads that takes.

use jiff::Timestamp;

use super::plane::INSTALLATION;
use super::*;
use crate::explain::overview::{Filter, Overview};

const EVERYTHING: Filter = Filter {
    namespace: None,
    selector: "",
    fallback_namespace: "default",
};

fn now() -> Timestamp {
    "2026-01-02T00:00:00Z".parse().unwrap()
}

fn overview(world: &World, filter: &Filter) -> Overview {
    world.decide(|facts| Overview::of(facts, &INSTALLATION, filter, now()))
}

/// Each group's cause, culprit and count.
fn groups(world: &World, filter: &Filter) -> Vec<String> {
    let problems = overview(world, filter).problems.into_iter();
    problems
        .map(|it| format!("{:?} {} {}", it.finding.cause, it.culprit.name, it.count))
        .collect()
}

/// Adds XRs whose queues fail alike, though each message has its own name and request ID.
fn add_failing(world: &mut World, count: usize) {
    let mut model = World::store();
    for number in 0..count {
        let queue = format!("s{number}-queue");
        model.stall_queue(&format!("no quota for {queue}, RequestID: {number}"));
        let mut xr = model.orders().clone();
        xr["metadata"] = json!({"name": format!("s{number}"), "namespace": "shop", "labels": {"odd": (number % 2).to_string()}});
        xr["status"]["crossplane"]["failing"]["name"] = queue.into();
        world.objects.push(xr);
    }
}

#[test]
fn each_kind_of_trouble_is_listed_under_its_root_cause() {
    let mut world = World::store();
    assert!(groups(&world, &EVERYTHING).is_empty());
    add_failing(&mut world, 5);
    world.objects.extend(World::shop().objects);
    world.fail_composite("the call has failed");
    world.break_pod("Function", "templates", "ImagePullBackOff");

    let mut held = World::store().orders().clone();
    held["metadata"]["name"] = "held".into();
    let pending =
        json!({"resourceName": "cache", "operation": "Delete", "reason": "", "heldBy": "Brake"});
    held["status"]["crossplane"] = json!({"pendingResources": [pending]});
    let mut left = world.queue().clone();
    left["metadata"]["name"] = "left".into();
    left["metadata"]["ownerReferences"][0]["uid"] = "earlier".into();
    left.put(
        CONDITIONS,
        conditions(&[("Synced", "False", "it is not empty")]),
    );
    delete(&mut left, &[store::MANAGED]);
    let rollout = json!({
        "apiVersion": "apiextensions.crossplane.io/v1alpha1", "kind": "CompositionRollout", "metadata": {"name": "store"},
        "spec": {"compositionRef": {"name": "store"}, "steps": []},
        "status": {"phase": "Halted", "message": "2 XRs have failed \u{1b}[2J"},
    });
    world.objects.extend([held, left, rollout]);
    let unestablished = conditions(&[("Established", "False", "another CRD has its name")]);
    world
        .edit("CompositeResourceDefinition", "xdatabases.example.org")
        .put(CONDITIONS, unestablished);
    golden(
        "overview",
        &show::overview(&overview(&world, &EVERYTHING), &EVERYTHING, true, PLAIN),
    );
}

#[test]
fn a_namespace_and_a_selector_narrow_the_objects_but_not_their_causes() {
    let mut world = World::shop();
    add_failing(&mut world, 5);
    let within = |namespace| Filter {
        namespace: Some(namespace),
        ..EVERYTHING
    };
    assert_eq!(groups(&world, &within("team")), ["Error shop-instance 1"]);
    assert_eq!(groups(&world, &within("shop")), ["Error s0-queue 5"]);
    let odd = Filter {
        selector: "odd=1",
        ..EVERYTHING
    };
    assert_eq!(groups(&world, &odd), ["Error s1-queue 2"]);

    world.hidden = vec!["XApp", "XDatabase"];
    assert_eq!(groups(&world, &within("team")), ["Error shop-instance 1"]);
    assert!(!overview(&world, &EVERYTHING).is_blind);
    world.hidden.extend(["App", "XStore"]);
    assert!(overview(&world, &EVERYTHING).is_blind);
}

#[test]
fn a_wait_needs_a_person_only_once_it_has_lasted() {
    for (since, expected) in [
        ("2026-01-01T23:56:00Z", (0, 1)),
        ("2026-01-01T23:54:00Z", (1, 0)),
    ] {
        let mut world = World::store();
        world.stall_queue("");
        world.orders()["status"]["conditions"][1]["lastTransitionTime"] = since.into();
        let found = overview(&world, &EVERYTHING);
        assert_eq!((found.problems.len(), found.in_progress.len()), expected);
    }
}

#[test]
fn a_required_patch_that_waits_is_no_error_and_hides_none() {
    let mut world = World::store();
    world.fail_composite("Unsynced resources: a");
    let waiting = json!({"resourceName": "a", "operation": "Create", "reason": "", "awaitedField": "status.host"});
    let refused = json!({"resourceName": "z", "operation": "Create", "reason": "it is invalid"});
    for (pending, cause, words) in [
        (
            json!([waiting]),
            Cause::RequiredPatch,
            "of a waits for status.host",
        ),
        (json!([waiting, refused]), Cause::Error, "z: it is invalid"),
    ] {
        world
            .orders()
            .put(&["status", "crossplane", "pendingResources"], pending);
        let found = overview(&world, &EVERYTHING);
        let group = found
            .problems
            .iter()
            .chain(&found.in_progress)
            .next()
            .unwrap();
        assert!(
            group.finding.cause == cause && group.finding.message.contains(words),
            "{group:?}"
        );
    }
}

#[test]
fn a_required_patch_needs_a_person_at_once_if_no_resource_is_on_its_way() {
    for (unready, expected) in [(json!(["a"]), (1, 0)), (json!(["a", "queue"]), (0, 1))] {
        let mut world = World::store();
        world.fail_composite("Unsynced resources: a");
        let waiting = json!({"resourceName": "a", "operation": "Create", "reason": "", "awaitedField": "status.host"});
        let state = json!({"pendingResources": [waiting], "unreadyResources": unready, "unreadySince": now()});
        world.orders().put(&["status", "crossplane"], state);
        let found = overview(&world, &EVERYTHING);
        assert_eq!((found.problems.len(), found.in_progress.len()), expected);
    }
}

#[test]
fn a_rollout_that_cannot_proceed_and_a_nested_composite_that_is_left_are_listed() {
    let mut world = World::store();
    let mut nested = world.orders().clone();
    let gone = json!({"apiVersion": "example.org/v1", "kind": "XStore", "name": "gone", "uid": "g", "controller": true});
    let labels = json!({"crossplane.io/in-use": "true", "crossplane.io/composite": "gone"});
    nested["metadata"] =
        json!({"name": "nested", "namespace": "team", "labels": labels, "ownerReferences": [gone]});
    let rollout = json!({
        "apiVersion": "apiextensions.crossplane.io/v1alpha1", "kind": "CompositionRollout", "metadata": {"name": "typo"},
        "spec": {"compositionRef": {"name": "none"}, "steps": []},
        "status": {"conditions": conditions(&[("Synced", "False", "there is no such Composition")])},
    });
    world.objects.extend([nested, rollout]);
    assert_eq!(
        groups(&world, &EVERYTHING),
        ["InUse nested 1", "Rollout typo 1"]
    );
}

#[test]
fn a_resource_in_use_is_listed_only_if_its_composite_is_known_to_have_gone() {
    let mut world = World::store();
    world
        .queue()
        .put(&["metadata", "labels", "crossplane.io/in-use"], "true");
    assert!(groups(&world, &EVERYTHING).is_empty());
    world.orders()["metadata"]["name"] = "another".into();
    assert_eq!(groups(&world, &EVERYTHING), ["InUse orders-queue 1"]);
    world.hidden = vec!["XStore"];
    assert!(groups(&world, &EVERYTHING).is_empty());
}

#[test]
fn composites_that_refer_to_each_other_are_listed() {
    let mut world = World::store();
    world.leave_unready(json!({}));
    world.orders()["spec"]["crossplane"]["resourceRefs"] =
        json!([{"apiVersion": "example.org/v1", "kind": "XStore", "name": "orders"}]);
    assert_eq!(groups(&world, &EVERYTHING), ["NotReady orders 1"]);
}

#[test]
fn the_number_of_reads_does_not_grow_with_the_composites() {
    let reads = |count| {
        let mut world = World::store();
        add_failing(&mut world, count);
        world.fail_composite("the call has failed");
        let broken = world.orders().clone();
        for number in 0..count {
            world.objects.push(broken.clone());
            world.objects.last_mut().unwrap()["metadata"]["name"] = format!("b{number}").into();
        }
        let (found, reads) =
            world.decide_counting(|facts| Overview::of(facts, &INSTALLATION, &EVERYTHING, now()));
        assert_eq!((found.affected(), found.problems.len()), (2 * count + 1, 2));
        reads
    };
    assert_eq!(reads(2_500), reads(1));
    assert!(reads(1) <= 20, "{}", reads(1));
}
