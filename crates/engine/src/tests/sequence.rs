//! The order of a reconcile's requests, and what it does when one fails or a cache is late.

use crossplane_api::protocol::function::{Result as FunctionResult, Severity};
use crossplane_object::{Reference, Unstructured};
use serde_json::json;

use super::cluster::Cluster;
use super::fixtures::{
    MODES, Mode, bases, composition, composition_of, own, references, template, xr,
};
use super::replica::Request;
use crate::{Failure, StoreError, StoreErrorKind};

/// A cluster whose XR has the disks `a` and `old`, and is at rest.
fn settled(mode: Mode) -> Cluster {
    let cluster = Cluster::new(&composition(mode, "a old"), &[own("a"), own("old")]);
    cluster.settle();
    cluster
}

#[test]
fn names_are_stored_before_their_objects_are_created() {
    for (mode, expected) in [
        (Mode::Resources, "read read save create:+ create:+ status"),
        (
            Mode::Pipeline,
            "read read save save create:+ create:+ status",
        ),
    ] {
        let cluster = Cluster::new(&composition(mode, "a b"), &[]);
        assert_eq!(cluster.reconcile().summary(), expected);
        assert!(cluster.condition("Ready").unwrap().is_true(), "{mode:?}");
        assert_eq!(cluster.reconcile().summary(), "", "{mode:?}");
    }
}

#[test]
fn references_that_either_release_has_sorted_stay_as_they_are() {
    let config_map = |name: &str| {
        let disk = own(name);
        let mut map =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": disk["metadata"]});
        map.put(&["metadata", "namespace"], "prod");
        map
    };
    let templates = ["db", "db-replica", "cache"].map(|name| {
        let base =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "prod"}});
        json!({"name": name, "base": base})
    });
    for (stored, expected) in [
        ("cache db db-replica", "cache db db-replica"),
        ("cache db-replica db", "cache db-replica db"),
        ("db db-replica cache", "cache db-replica db"),
    ] {
        let resources: Vec<_> = stored.split(' ').map(config_map).collect();
        let cluster = Cluster::new(&composition_of(Mode::Pipeline, &templates), &resources);
        cluster.settle();
        let names: Vec<_> = references(&cluster.xr())
            .into_iter()
            .map(|it| it.name)
            .collect();
        assert_eq!(names.join(" "), expected, "{stored}");
    }
}

#[test]
fn a_deletion_comes_last_and_after_live_reads_of_the_composite_and_its_revision() {
    for (mode, expected, reason) in [
        (
            Mode::Resources,
            "read save create:+ confirm read read delete:old status",
            "has no template for it",
        ),
        (
            Mode::Pipeline,
            "read save confirm read read save create:+ confirm read read delete:old status",
            "after the move to CompositionRevision",
        ),
    ] {
        let cluster = settled(mode);
        cluster.compose_with(&composition(mode, "a new"));
        let trace = cluster.reconcile();
        assert_eq!(trace.summary(), expected);
        assert!(
            trace.deletions[0].starts_with("old: ") && trace.deletions[0].contains(reason),
            "{trace:?}"
        );
        cluster.settle();
    }
}

#[test]
fn whichever_request_fails_nothing_is_deleted_after_it_and_nothing_is_forgotten() {
    for mode in MODES {
        let edited = || {
            let cluster = settled(mode);
            cluster.compose_with(&composition(mode, "a new"));
            cluster
        };
        let requests = edited().reconcile().requests;
        let deletion = requests
            .iter()
            .position(|it| matches!(it, Request::Delete(_)))
            .unwrap();
        for failing in 0..=deletion {
            let mut cluster = edited();
            let count = std::sync::atomic::AtomicUsize::new(0);
            cluster.refusals = Box::new(move |_| {
                let position = count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
                (position == failing).then(|| StoreError::new(StoreErrorKind::Refused, "denied"))
            });
            let summary = cluster.reconcile().summary();
            assert!(
                cluster.find(&own("old")).is_some(),
                "{mode:?} {failing}: {summary}"
            );
            assert!(references(&cluster.xr()).contains(&Reference::to(&own("old"))));
            assert!(
                cluster
                    .condition("Synced")
                    .unwrap()
                    .message
                    .contains("denied"),
                "{mode:?} {failing}"
            );
            cluster.settle();
            assert!(cluster.find(&own("old")).is_none());
        }
    }
}

#[test]
fn an_error_after_the_writes_deletes_nothing_either() {
    let cluster = settled(Mode::Resources);
    let mut a = template("a");
    a["patches"] = json!([{"type": "ToCompositeFieldPath", "fromFieldPath": "status.id", "policy": {"fromFieldPath": "Required"}}]);
    cluster.compose_with(&composition_of(Mode::Resources, &[a]));
    assert!(
        cluster
            .reconcile()
            .failure
            .unwrap()
            .message()
            .contains("status.id")
    );
    assert!(cluster.find(&own("old")).is_some());

    let mut cluster = settled(Mode::Pipeline);
    cluster.function = Box::new(|request| {
        let mut response = bases(request, |name| name == "a");
        response.results.push(FunctionResult {
            severity: Severity::Fatal.into(),
            ..FunctionResult::default()
        });
        response
    });
    assert!(cluster.reconcile().failure.is_some());
    assert!(cluster.find(&own("old")).is_some());
}

#[test]
fn a_late_cache_of_the_revisions_deletes_nothing() {
    for mode in MODES {
        let cluster = settled(mode);
        cluster.compose_with(&composition(mode, "a"));
        cluster.sync();
        cluster.compose_with(&composition(mode, "a old new"));
        let trace = cluster.reconcile_cached(&xr());
        assert!(
            trace.failure.as_ref().is_some_and(Failure::is_conflict),
            "{trace:?}"
        );
        assert!(cluster.find(&own("old")).is_some(), "{mode:?}");
    }
}

#[test]
fn a_late_cache_of_the_composite_neither_deletes_nor_creates() {
    let mut cluster = settled(Mode::Pipeline);
    cluster.function = Box::new(|request| {
        let xr = request
            .observed
            .as_ref()
            .unwrap()
            .composite
            .clone()
            .unwrap()
            .resource
            .unwrap();
        let is_small = xr.to_json().unwrap()["spec"]["small"] == true;
        bases(request, |name| !is_small || name == "a")
    });
    cluster.patch(&xr(), &json!({"spec": {"small": true}}));
    cluster.sync();
    cluster.patch(&xr(), &json!({"spec": {"small": false}}));
    assert_eq!(cluster.reconcile_cached(&xr()).summary(), "confirm");

    // The garbage collector takes a resource of an XR whose deletion the cache does not show yet.
    for mode in MODES {
        let cluster = Cluster::new(&composition(mode, "a"), &[]);
        cluster.settle();
        cluster.delete(&cluster.all("p.io/v1", "Disk")[0]);
        cluster.sync();
        cluster.delete(&xr());
        assert_eq!(
            cluster.reconcile_cached(&xr()).summary(),
            "read confirm",
            "{mode:?}"
        );
    }
}

#[test]
fn a_revision_for_another_version_stops_a_legacy_composite() {
    let cluster = settled(Mode::Resources);
    let mut other = composition(Mode::Resources, "a");
    other["spec"]["compositeTypeRef"]["apiVersion"] = "example.org/v0".into();
    cluster.compose_with(&other);
    let failure = cluster.reconcile().failure.unwrap();
    assert!(
        failure.message().contains("is for XApp in example.org/v0"),
        "{failure:?}"
    );
    assert!(cluster.find(&own("old")).is_some());
}

#[test]
fn a_deleted_composite_tells_of_its_resources_and_leaves_them_to_the_garbage_collector() {
    let cluster = settled(Mode::Resources);
    cluster.patch(&own("old"), &json!({"metadata": {"ownerReferences": null}}));
    cluster.patch(
        &xr(),
        &json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}}),
    );
    cluster.delete(&xr());
    assert_eq!(cluster.reconcile().summary(), "status");
    assert!(cluster.xr().is_deleting());

    cluster.patch(&xr(), &json!({"metadata": {"annotations": null}}));
    let trace = cluster.reconcile();
    assert_eq!(trace.summary(), "save");
    assert_eq!(trace.deletions, ["a: the composite resource is deleted"]);
    assert!(cluster.find(&xr()).is_none());
}
