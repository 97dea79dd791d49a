//! `depends-on`: the order of creations and of deletions.

use crossplane_composition::state::Operation;
use crossplane_object::Unstructured;
use serde_json::json;

use super::cluster::Cluster;
use super::fixtures::{MODES, Mode, composition, composition_of, own, template, xr};

const LEVELS: &str = "db:depends-on=subnet subnet:depends-on=net net other";

fn settled(mode: Mode, names: &str) -> Cluster {
    let cluster = Cluster::new(&composition(mode, names), &[]);
    cluster.settle();
    cluster
}

/// The disks that exist after each of some reconciles.
fn stages(cluster: &Cluster, count: usize) -> Vec<String> {
    let stage = |_| {
        cluster.reconcile();
        cluster.labels()
    };
    (0..count).map(stage).collect()
}

#[test]
fn a_resource_is_created_once_its_dependencies_are_ready() {
    for mode in MODES {
        let cluster = Cluster::new(&composition(mode, LEVELS), &[]);
        let mut seen = Vec::new();
        while cluster.disk("db").is_none() {
            assert!(seen.len() < 3 && cluster.reconcile().failure.is_none());
            let waiting = cluster.state().pending_resources.into_iter();
            seen.push(
                waiting
                    .map(|it| format!("{}<{}", it.resource_name, it.depends_on.join(",")))
                    .collect::<Vec<_>>()
                    .join(" "),
            );
            assert!(cluster.condition("Synced").unwrap().is_true(), "{mode:?}");
        }
        // A new XR's pipeline runs twice.
        let expected = ["db<subnet subnet<net", "db<subnet", ""];
        assert_eq!(seen, expected[usize::from(mode == Mode::Pipeline)..]);
        cluster.settle();
        assert!(cluster.condition("Ready").unwrap().is_true());
        let xr = cluster.xr();
        let entry = xr
            .items(&["spec", "resourceRefs"])
            .iter()
            .find(|it| it["resourceName"] == "db");
        assert_eq!(entry.unwrap()["dependsOn"], json!(["subnet"]));
    }
}

#[test]
fn only_a_first_creation_is_progress_and_an_update_never_waits() {
    let mut net = template("net");
    net.unset(&["readinessChecks"]);
    let mut db = template("db");
    db.put(
        &[
            "base",
            "metadata",
            "annotations",
            "crossplane.io/depends-on",
        ],
        "net",
    );
    let cluster = Cluster::new(
        &composition_of(Mode::Resources, &[net.clone(), db.clone()]),
        &[],
    );
    let report = |ready| json!({"status": {"conditions": [{"type": "Ready", "status": ready}]}});
    assert_eq!(stages(&cluster, 2), ["net", "net"]);
    assert_eq!(cluster.xr()["status"]["observedGeneration"], -1);
    cluster.patch(&cluster.disk("net").unwrap(), &report("True"));
    assert!(cluster.reconcile().is_progress);
    cluster.delete(&cluster.disk("db").unwrap());
    assert!(!cluster.reconcile().is_progress);

    cluster.patch(&cluster.disk("net").unwrap(), &report("False"));
    db.put(&["base", "spec", "size"], 2);
    cluster.compose_with(&composition_of(Mode::Resources, &[net, db]));
    cluster.reconcile();
    assert_eq!(cluster.disk("db").unwrap()["spec"]["size"], 2);
}

#[test]
fn dropped_resources_go_in_reverse_and_stay_referenced_until_they_have_gone() {
    for mode in MODES {
        let cluster = settled(mode, LEVELS);
        let db = cluster.disk("db").unwrap();
        cluster.patch(&db, &json!({"metadata": {"finalizers": ["provider"]}}));
        cluster.compose_with(&composition(mode, "other"));
        cluster.settle();
        assert_eq!(cluster.labels(), "db net other subnet");
        assert_eq!(cluster.xr().items(&["spec", "resourceRefs"]).len(), 4);
        let pending = cluster.state().pending_resources;
        assert!(pending.iter().all(|it| it.operation == Operation::Delete));
        let reasons: Vec<_> = pending.iter().map(|it| &it.reason).collect();
        assert_eq!(
            reasons,
            [
                "it is being deleted",
                "subnet must go first",
                "db must go first"
            ]
        );

        cluster.patch(&db, &json!({"metadata": {"finalizers": null}}));
        assert_eq!(stages(&cluster, 3), ["net other", "other", "other"]);
        assert_eq!(
            cluster.xr()["spec"]["resourceRefs"][0]
                .as_object()
                .unwrap()
                .len(),
            3
        );
    }
}

#[test]
fn a_teardown_needs_neither_function_nor_composition() {
    for mode in MODES {
        for (missing, expected) in [
            (None, &["net subnet", "net", "", ""][..]),
            (Some("subnet"), &["net", "", ""]),
        ] {
            let mut cluster = settled(mode, LEVELS);
            cluster.compose_with(&composition(mode, "new"));
            cluster.function = Box::new(|_| unreachable!());
            cluster.fail_over();
            if let Some(label) = missing {
                cluster.delete(&cluster.disk(label).unwrap());
            }
            cluster.delete(&xr());
            assert_eq!(stages(&cluster, expected.len()), expected, "{mode:?}");
            assert!(cluster.find(&xr()).is_none());
        }
    }
}

#[test]
fn a_composite_outlasts_its_last_level_too() {
    for mode in MODES {
        let cluster = settled(mode, LEVELS);
        let net = cluster.disk("net").unwrap();
        cluster.patch(&net, &json!({"metadata": {"finalizers": ["provider"]}}));
        cluster.delete(&xr());
        cluster.settle();
        assert_eq!(
            cluster.condition("Ready").unwrap().message,
            "Remaining resources: net"
        );
        cluster.patch(&net, &json!({"metadata": {"finalizers": null}}));
        cluster.reconcile();
        assert!(cluster.find(&xr()).is_none());
    }
}

#[test]
fn what_a_wanted_resource_depends_on_is_not_deleted() {
    for mode in MODES {
        let cluster = settled(mode, "db:depends-on=net net");
        assert!(
            cluster
                .disk("net")
                .unwrap()
                .annotation("crossplane.io/depended-on")
                .is_some()
        );
        cluster.compose_with(&composition(mode, "db:depends-on=net"));
        cluster.settle();
        assert!(cluster.state().pending_resources[0].deadlocked);
        assert_eq!(cluster.condition("Synced").unwrap().reason, "DeletionHeld");

        cluster.compose_with(&composition(mode, "db:depends-on= net"));
        cluster.settle();
        assert_eq!(
            cluster
                .disk("net")
                .unwrap()
                .annotation("crossplane.io/depended-on"),
            None
        );
    }
}

#[test]
fn a_mistake_fails_its_resource_and_deletes_nothing() {
    for (names, created, message) in [
        (
            "a:depends-on=b b:depends-on=a c",
            "c old",
            "b: crossplane.io/depends-on forms a cycle: b -> a -> b",
        ),
        (
            "a:depends-on=netwrok network",
            "network old",
            "which is not composed (did you mean \"network\"?)",
        ),
    ] {
        for mode in MODES {
            let cluster = Cluster::new(&composition(mode, names), &[own("old")]);
            cluster.settle();
            let synced = cluster.condition("Synced").unwrap();
            assert!(synced.message.contains(message), "{synced:?}");
            assert_eq!(cluster.labels(), created);
        }
    }
}

#[test]
fn the_names_that_a_nested_composite_passes_down_are_not_its_own() {
    let cluster = Cluster::new(&composition(Mode::Resources, "net:depends-on=net,vpc"), &[]);
    cluster.annotate(&xr(), "depends-on", "net,vpc");
    cluster.settle();
    assert!(cluster.condition("Ready").unwrap().is_true());
}
