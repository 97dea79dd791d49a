//! What an XR's status says of its resources, in words and as data.

use crossplane_api::protocol::function::Ready;
use crossplane_composition::state::{Operation, State};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::fixtures::{MODES, Mode, bases, composition, composition_of, own, template};
use super::replica::Request;
use crate::{StoreError, StoreErrorKind};

fn state(cluster: &Cluster) -> State {
    State::of(&cluster.xr()["status"])
}

fn pending(cluster: &Cluster) -> Vec<(Operation, String)> {
    let all = state(cluster).pending_resources.into_iter();
    all.map(|it| (it.operation, it.resource_name)).collect()
}

fn failing_with(message: &str) -> Value {
    json!({"status": {"conditions": [{"type": "Synced", "status": "False", "reason": "ReconcileError", "message": message}]}})
}

#[test]
fn what_waits_is_in_the_status_until_it_is_written() {
    let mut waiting = template("b");
    waiting["patches"] =
        json!([{"fromFieldPath": "spec.host", "policy": {"fromFieldPath": "Required"}}]);
    let cluster = Cluster::new(
        &composition_of(Mode::Resources, &[template("a"), waiting]),
        &[],
    );
    cluster.settle();
    let message = cluster.condition("Synced").unwrap().message;
    assert!(
        message.starts_with("Unsynced resources: b. b: ") && message.contains("spec.host"),
        "{message}"
    );
    assert_eq!(pending(&cluster), [(Operation::Create, "b".to_owned())]);
    assert_eq!(state(&cluster).unready_resources, ["b"]);

    cluster.patch(&cluster.xr(), &json!({"spec": {"host": "h"}}));
    cluster.settle();
    let xr = cluster.xr();
    assert_eq!(xr["status"]["crossplane"], json!({}));
    assert_eq!(
        xr["status"]["observedGeneration"],
        xr["metadata"]["generation"]
    );
}

#[test]
fn an_error_holds_deletions_back_and_only_an_invalid_resource_is_known_to_be_unready() {
    for mode in MODES {
        for (kind, is_ready_known) in [
            (StoreErrorKind::Invalid, true),
            (StoreErrorKind::Refused, false),
            (StoreErrorKind::Unavailable, false),
        ] {
            let mut cluster = Cluster::new(&composition(mode, "new"), &[own("old")]);
            cluster.refusals = Box::new(move |it| {
                matches!(it, Request::Create(_)).then(|| StoreError::new(kind, "no"))
            });
            cluster.reconcile();
            assert_eq!(
                cluster.condition("Ready").is_some(),
                is_ready_known,
                "{mode:?} {kind:?}"
            );
            let message = cluster.condition("Synced").unwrap().message;
            assert!(
                message.contains("Disk old is not deleted until this is mended"),
                "{message}"
            );
            assert_eq!(
                message.contains("pipeline step \"only\""),
                mode == Mode::Pipeline
            );
            assert_eq!(
                pending(&cluster),
                [
                    (Operation::Create, "new".to_owned()),
                    (Operation::Delete, "old".to_owned())
                ]
            );
        }
    }
}

#[test]
fn a_refused_deletion_is_pending_and_a_failure_of_the_whole_leaves_nothing_pending() {
    let mut cluster = Cluster::new(&composition(Mode::Resources, "a"), &[own("a"), own("old")]);
    let in_use = || StoreError::new(StoreErrorKind::Refused, "it is in use");
    cluster.refusals = Box::new(move |it| matches!(it, Request::Delete(_)).then(in_use));
    cluster.reconcile();
    assert_eq!(cluster.condition("Synced").unwrap().message, "it is in use");
    assert_eq!(state(&cluster).pending_resources[0].reason, "it is in use");

    cluster.patch(
        &cluster.xr(),
        &json!({"spec": {"compositionRef": {"name": "missing"}}}),
    );
    assert!(cluster.reconcile().failure.is_some());
    assert_eq!(pending(&cluster), []);
}

#[test]
fn a_failing_resource_is_named_even_if_it_is_not_waited_for_and_its_retries_cost_no_write() {
    let cluster = Cluster::new(&composition(Mode::Resources, "a"), &[own("a")]);
    cluster.patch(&own("a"), &failing_with("no quota, RequestID: 1"));
    cluster.settle();
    let ready = cluster.condition("Ready").unwrap();
    assert!(ready.is_true());
    assert_eq!(ready.message, "Failing: Disk a: no quota, RequestID: 1");
    assert_eq!(state(&cluster).failing.unwrap().resource.name, "a");

    cluster.patch(&own("a"), &failing_with("no quota, RequestID: 2"));
    assert_eq!(cluster.reconcile().summary(), "");
    cluster.patch(&own("a"), &failing_with("denied"));
    assert_eq!(cluster.reconcile().summary(), "status");
}

#[test]
fn functions_decide_readiness_but_not_that_of_a_resource_that_is_being_deleted() {
    for (resource, composite, is_deleting, expected) in [
        (
            Ready::Unspecified,
            Ready::Unspecified,
            false,
            "Unready resources: a",
        ),
        (Ready::True, Ready::Unspecified, false, ""),
        (Ready::False, Ready::True, false, ""),
        (
            Ready::True,
            Ready::False,
            false,
            "A function says that the composite resource is not ready",
        ),
        (
            Ready::True,
            Ready::True,
            true,
            "Unready resources: a. Failing: Disk a: it is being deleted",
        ),
    ] {
        let mut cluster = Cluster::new(&composition(Mode::Pipeline, "a"), &[own("a")]);
        cluster.function = Box::new(move |request| {
            let mut response = bases(request, |_| true);
            let desired = response.desired.as_mut().unwrap();
            desired.resources.get_mut("a").unwrap().set_ready(resource);
            desired
                .composite
                .get_or_insert_default()
                .set_ready(composite);
            response
        });
        if is_deleting {
            cluster.patch(
                &own("a"),
                &json!({"metadata": {"finalizers": ["provider"]}}),
            );
            cluster.delete(&own("a"));
        }
        cluster.settle();
        let ready = cluster.condition("Ready").unwrap();
        assert_eq!(
            (ready.is_true(), &*ready.message),
            (expected.is_empty(), expected)
        );
    }
}
