//! The brake in a whole reconcile. The rules for a fleet are tested with the ledger.

use crossplane_api::names::finalizers;
use crossplane_composition::state::{BrakeReason, Holder};
use crossplane_object::{Reference, Unstructured};
use serde_json::{Value, json};

use super::clock;
use super::cluster::Cluster;
use super::fixtures::{
    API_VERSION, MODES, Mode, bases, composition, composition_of, own, template, xr,
};
use super::replica::Request;
use crate::StoreError;

/// A cluster whose function leaves out the names in the XR's `spec.without`.
fn braked(mode: Mode, names: &str, threshold: usize) -> Cluster {
    let mut cluster = Cluster::new(&composition(mode, names), &[]);
    cluster.brake_threshold = Some(threshold);
    cluster.function = Box::new(|request| {
        let xr = request.observed.clone().unwrap().composite.unwrap();
        let xr = xr.resource.unwrap().to_json().unwrap();
        bases(request, |name| {
            !xr.items(&["spec", "without"]).contains(&name.into())
        })
    });
    cluster.settle();
    cluster
}

#[test]
fn the_brake_costs_no_request_until_something_is_dropped() {
    for mode in MODES {
        let requests = |threshold| {
            let mut cluster = Cluster::new(&composition(mode, "a b"), &[]);
            cluster.brake_threshold = threshold;
            let mut all = vec![cluster.reconcile().summary(), cluster.reconcile().summary()];
            cluster.patch(&xr(), &json!({"spec": {"size": 2}}));
            all.push(cluster.reconcile().summary());
            cluster.compose_with(&composition(mode, "a b c"));
            all.extend([cluster.reconcile().summary(), cluster.reconcile().summary()]);
            cluster.delete(&xr());
            (all, cluster.reconcile().summary())
        };
        assert_eq!(requests(Some(3)), requests(None));
    }
}

#[test]
fn a_lone_deletion_waits_for_ten_seconds_and_is_no_fault() {
    for mode in MODES {
        let cluster = braked(mode, "a db", 3);
        cluster.compose_with(&composition(mode, "a"));
        for (seconds, expected) in [(0, "a db"), (9, "a db"), (1, "a")] {
            clock::advance(seconds);
            cluster.settle();
            assert_eq!(cluster.labels(), expected);
            assert!(cluster.condition("Synced").unwrap().is_true());
        }
    }
}

#[test]
fn a_hold_outlasts_edits_failures_and_leaders_until_somebody_consents() {
    for (mode, is_on_composition) in MODES.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut cluster = braked(mode, "a db", 0);
        let mut edited = composition(mode, "a new");
        cluster.compose_with(&edited);
        for patch in [
            json!({"size": 2}),
            json!({"compositionRef": {"name": "missing"}}),
            json!({"compositionRef": {"name": "main"}}),
        ] {
            cluster.settle();
            cluster.fail_over();
            cluster.patch(&xr(), &json!({"spec": patch}));
            clock::advance(7_200);
            cluster.settle();
            assert_eq!(cluster.labels(), "a db new");
            assert_eq!(
                cluster.state().pending_resources[0].held_by,
                Some(Holder::Brake)
            );
        }
        let synced = cluster.condition("Synced").unwrap();
        assert!(
            synced
                .message
                .ends_with("with crossplane.io/allow-removal=db"),
            "{synced:?}"
        );

        if is_on_composition {
            edited.put(
                &["metadata", "annotations", "crossplane.io/allow-removal"],
                "d*",
            );
            cluster.compose_with(&edited);
        } else {
            cluster.annotate(&xr(), "allow-removal", "db");
        }
        cluster.settle();
        assert_eq!(cluster.labels(), "a new");
        assert!(cluster.state().removals.is_empty());
    }
}

#[test]
fn an_edit_of_the_spec_is_never_held_whoever_led_when_it_was_made() {
    let mut cluster = braked(Mode::Pipeline, "a b:depends-on=a", 0);
    cluster.patch(&xr(), &json!({"spec": {"without": ["a", "b"]}}));
    cluster.refusals =
        Box::new(|it| (*it == Request::Confirm).then(|| StoreError::unavailable("down")));
    cluster.reconcile();
    cluster.refusals = Box::new(|_| None);
    for expected in ["a", ""] {
        cluster.fail_over();
        cluster.reconcile();
        assert_eq!(cluster.labels(), expected);
    }

    for mode in MODES {
        let cluster = braked(mode, "a db", 0);
        let mut other = composition(mode, "a");
        other["metadata"] = json!({"name": "other", "uid": "other"});
        cluster.compose_with(&other);
        cluster.patch(
            &xr(),
            &json!({"spec": {"compositionRef": {"name": "other"}}}),
        );
        cluster.reconcile();
        assert_eq!(cluster.labels(), "a");
    }
}

#[test]
fn an_edit_that_overtakes_the_first_status_is_not_held_either() {
    let mut cluster = Cluster::new(&composition(Mode::Pipeline, "a db"), &[]);
    cluster.brake_threshold = Some(0);
    cluster.refusals = Box::new(|it| (*it == Request::Status).then(|| StoreError::outdated("x")));
    cluster.reconcile();
    cluster.refusals = Box::new(|_| None);
    cluster.function = Box::new(|request| bases(request, |name| name == "a"));
    cluster.patch(&xr(), &json!({"spec": {"size": 2}}));
    cluster.reconcile();
    assert_eq!(cluster.labels(), "a");
}

#[test]
fn whichever_request_is_a_leaders_last_the_next_holds_all_that_the_composite_had() {
    for (mode, last) in MODES
        .into_iter()
        .flat_map(|mode| (0..6).map(move |it| (mode, it)))
    {
        let mut cluster = braked(mode, "db", 3);
        cluster.compose_with(&composition(mode, "database"));
        let count = std::sync::atomic::AtomicUsize::new(0);
        cluster.refusals = Box::new(move |_| {
            (count.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= last)
                .then(|| StoreError::outdated("the term"))
        });
        cluster.reconcile();
        cluster.refusals = Box::new(|_| None);
        cluster.fail_over();
        cluster.settle();
        clock::advance(60);
        cluster.settle();
        assert_eq!(cluster.labels(), "database db", "{mode:?} {last}");
        assert_eq!(cluster.state().removals.held, Some(BrakeReason::Everything));
    }
}

/// An XR of this name below `parent`, with these resources.
fn nested(name: &str, parent: &Value, resources: &[Value]) -> Value {
    let mut nested = own(name);
    (nested["apiVersion"], nested["kind"]) = (API_VERSION.into(), "XApp".into());
    nested["metadata"]["uid"] = name.into();
    nested["metadata"]["ownerReferences"] = json!([]);
    nested.set_controller(parent).unwrap();
    nested.add_finalizer(finalizers::COMPOSITE);
    nested["spec"] =
        json!({"resourceRefs": resources.iter().map(Reference::to).collect::<Vec<_>>()});
    nested
}

#[test]
fn a_dropped_nested_composite_counts_with_those_below_it() {
    for (below, expected) in [(1, None), (2, Some(BrakeReason::Burst))] {
        let top = nested("top", &xr(), &[]);
        let children: Vec<_> = ["one", "two"][..below]
            .iter()
            .map(|it| nested(it, &top, &[]))
            .collect();
        let mut cluster = Cluster::new(
            &composition(Mode::Resources, "a"),
            &[own("a"), nested("top", &xr(), &children)],
        );
        cluster.brake_threshold = Some(3);
        for child in children {
            cluster.truth.put(child, None);
        }
        cluster.reconcile();
        assert_eq!(cluster.state().removals.held, expected);
    }
}

#[test]
fn a_nested_composite_is_told_which_changes_nobody_asked_for() {
    let parent = |size: u8| {
        let mut child = template("child");
        child["base"] = json!({"apiVersion": API_VERSION, "kind": "XApp", "spec": {"size": size}});
        child["patches"] = json!([{"fromFieldPath": "spec.name"}]);
        composition_of(Mode::Resources, &[child])
    };
    let child = nested("child", &xr(), &[]);
    let mut cluster = Cluster::new(&parent(1), std::slice::from_ref(&child));
    cluster.brake_threshold = Some(3);
    let stamp = || {
        cluster.settle();
        cluster
            .find(&child)
            .unwrap()
            .annotation("crossplane.io/unrequested-change")
            .map(str::to_owned)
    };
    let first = stamp();
    cluster.patch(&xr(), &json!({"spec": {"name": "edited"}}));
    assert_eq!(stamp(), first);
    assert_eq!(cluster.find(&child).unwrap()["spec"]["name"], "edited");
    cluster.compose_with(&parent(2));
    assert_ne!(stamp(), first);
}
