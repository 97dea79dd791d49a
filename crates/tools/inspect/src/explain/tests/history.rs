//! Timelines.

use super::*;
use crate::explain::facts::reference;
use crate::explain::history::Timeline;

const HISTORY: &[&str] = &["status", "crossplane", "history"];

fn deletion(time: &str) -> Value {
    json!({
        "time": time, "change": "Deleted", "resourceName": "cache", "cause": "revision",
        "resource": {"apiVersion": "cloud.io/v1", "kind": "Queue", "namespace": "team", "name": "orders-cache"},
        "message": "no pipeline step wants it, after the move to CompositionRevision store-1",
    })
}

fn event(name: &str, time: &str, reason: &str, message: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": name, "namespace": "team"},
        "involvedObject": {"kind": "XStore", "name": "orders"},
        "type": "Warning", "reason": reason, "message": message, "lastTimestamp": time,
    })
}

fn timeline(world: &World) -> Timeline {
    world.decide(|facts| Timeline::of(facts, world.find("XStore", "orders")))
}

#[test]
fn each_source_has_its_place_and_no_change_is_told_twice() {
    let mut world = World::store();
    let records = json!([
        {"time": "2026-01-01T10:00:01Z", "change": "Edited", "message": "the spec changed, at generation 4"},
        {"time": "2026-01-01T12:00:00Z", "change": "Moved", "message": "from CompositionRevision store-0 to store-1"},
        deletion("2026-01-01T12:00:00Z"),
    ]);
    world.orders().put(HISTORY, records);
    let managed = |manager, field: &str| json!([{"manager": manager, "time": "2026-01-01T10:00:00Z", "fieldsV1": {field: {}}}]);
    world.orders()["metadata"]["managedFields"] = managed("argocd", "f:spec");
    world.queue()["metadata"]["managedFields"] = managed("provider", "f:status");
    world.orders()["status"]["conditions"][1]["lastTransitionTime"] = "2026-01-01T09:02:00Z".into();
    world.edit("FunctionRevision", "templates-1")["metadata"]["creationTimestamp"] =
        "2026-01-01T11:00:00Z".into();
    world.edit("CompositionRevision", "store-1")["metadata"]["creationTimestamp"] =
        "2026-01-01T12:00:00Z".into();
    world.objects.extend([
        event(
            "a",
            "2026-01-01T12:00:01Z",
            "DeleteComposedResource",
            "a repetition",
        ),
        event(
            "b",
            "2026-01-01T12:10:00Z",
            "ComposeResources",
            "no zone\u{1b}[2J",
        ),
        event(
            "c",
            "2026-01-01T12:20:00Z",
            "ComposeResources",
            "no zone\u{1b}[2J",
        ),
    ]);
    golden("history", &show::timeline(&timeline(&world), PLAIN));
}

#[test]
fn a_resource_that_has_gone_is_found_in_the_record_of_its_composite() {
    let mut world = World::store();
    world
        .orders()
        .put(HISTORY, json!([deletion("2026-01-01T12:00:00Z")]));
    let causes = |namespace, name| {
        let gone = reference("cloud.io/v1", "Queue", namespace, name);
        let entries = world
            .decide(|facts| Timeline::of_absent(facts, &gone))
            .entries;
        entries.into_iter().map(|it| it.cause).collect::<Vec<_>>()
    };
    assert_eq!(causes("team", "orders-cache"), ["revision"]);
    assert!(causes("team", "another").is_empty() && causes("other", "orders-cache").is_empty());
}

#[test]
fn a_resource_that_is_still_there_has_the_record_of_its_deletion() {
    let mut world = World::store();
    let mut record = deletion("2026-01-01T12:00:00Z");
    record["resource"]["name"] = "orders-queue".into();
    world.orders().put(HISTORY, json!([record]));
    let queue = world.queue().clone();
    let entries = world.decide(|facts| Timeline::of(facts, &queue)).entries;
    assert!(
        entries.iter().any(|it| it.cause == "revision"),
        "{entries:?}"
    );
}

#[test]
fn a_record_that_is_full_or_missing_is_pointed_out() {
    let mut world = World::store();
    let records = (10..30).map(|it| deletion(&format!("2026-01-01T12:{it}:00Z")));
    world.orders().put(HISTORY, records.collect::<Value>());
    let text = show::timeline(&timeline(&world), PLAIN);
    assert!(
        text.contains("no record of deletions and releases before 2026-01-01T12:10:00Z"),
        "{text}"
    );

    world.orders().unset(&["status", "crossplane"]);
    assert_eq!(timeline(&world).reach.unrecorded.len(), 1);
}
