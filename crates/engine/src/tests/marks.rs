//! `prevent-destroy`, `on-removal` and `renamed-from`.

use crossplane_composition::state::{Holder, State};
use crossplane_object::{Reference, Unstructured};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::fixtures::{API_VERSION, MODES, Mode, bases, claim, composition, own, references, xr};
use super::replica::Request;
use crate::{StoreError, StoreErrorKind};

fn settled(mode: Mode, names: &str) -> Cluster {
    let cluster = Cluster::new(&composition(mode, names), &[]);
    cluster.settle();
    cluster
}

fn recompose(cluster: &Cluster, mode: Mode, names: &str) {
    cluster.compose_with(&composition(mode, names));
    cluster.settle();
}

#[test]
fn a_protection_outlasts_its_annotation_and_its_template() {
    for mode in MODES {
        for lifted in [Value::Null, "false".into()] {
            let cluster = settled(mode, "a db:prevent-destroy=True");
            let db = cluster.disk("db").unwrap();
            recompose(&cluster, mode, "a db");
            recompose(&cluster, mode, "a");
            let state = cluster.state();
            assert_eq!(state.protected_resources, [Reference::to(&db)]);
            assert_eq!(
                state.pending_resources[0].held_by,
                Some(Holder::PreventDestroy)
            );
            assert_eq!(cluster.condition("Synced").unwrap().reason, "DeletionHeld");

            cluster.annotate(&db, "prevent-destroy", lifted);
            cluster.settle();
            let state = State {
                history: Vec::new(),
                ..cluster.state()
            };
            assert_eq!((&*cluster.labels(), state), ("a", State::default()));
        }
    }
}

#[test]
fn a_composite_that_is_not_composed_still_reports_what_is_protected() {
    for obstacle in [
        json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}}),
        json!({"spec": {"compositionRef": {"name": "missing"}}}),
    ] {
        let cluster = settled(Mode::Pipeline, "db");
        cluster.patch(&xr(), &obstacle);
        cluster.annotate(&cluster.disk("db").unwrap(), "prevent-destroy", "true");
        cluster.reconcile();
        assert_eq!(cluster.state().protected_resources.len(), 1, "{obstacle}");
    }
}

#[test]
fn a_teardown_that_got_past_the_webhook_deletes_nothing() {
    let cluster = settled(Mode::Resources, "a db:prevent-destroy=true");
    cluster.delete(&xr());
    cluster.settle();
    assert!(
        cluster
            .condition("Synced")
            .unwrap()
            .message
            .contains("is marked crossplane.io/prevent-destroy")
    );
    assert_eq!(cluster.labels(), "a db");

    cluster.annotate(&cluster.disk("db").unwrap(), "prevent-destroy", "false");
    cluster.reconcile();
    assert!(cluster.find(&xr()).is_none());
}

#[test]
fn a_claim_passes_on_its_own_mark_and_cannot_lift_the_platforms() {
    for is_platforms in [false, true] {
        let cluster = Cluster::new(&composition(Mode::Resources, "a"), &[]);
        cluster.delete(&xr());
        let claim = claim("c");
        cluster.truth.put(claim.clone(), None);
        let reconcile = || {
            cluster.sync();
            cluster
                .reconcile_cached(&claim)
                .failure
                .map(|it| it.message())
        };
        reconcile();
        let composite = || cluster.all(API_VERSION, "XApp").pop();
        let marked = if is_platforms {
            composite()
        } else {
            cluster.find(&claim)
        };
        cluster.annotate(&marked.unwrap(), "prevent-destroy", "true");
        cluster.annotate(&claim, "on-removal", "Keep");
        reconcile();
        let annotations = composite().unwrap()["metadata"]["annotations"].clone();
        assert_eq!(
            annotations,
            json!({"crossplane.io/prevent-destroy": "true"})
        );
        let reported = State::of(&cluster.find(&claim).unwrap()["status"]).protected_resources;
        assert_eq!(reported.len(), usize::from(is_platforms));

        cluster.annotate(&claim, "prevent-destroy", "false");
        if is_platforms {
            reconcile();
        }
        cluster.delete(&claim);
        assert_eq!(reconcile().is_some(), is_platforms);
        assert_eq!(composite().is_some(), is_platforms);
    }
}

#[test]
fn a_kept_resource_is_released_and_only_its_own_composite_takes_it_back() {
    for mode in MODES {
        let cluster = settled(mode, "a db:on-removal=Keep:prevent-destroy=true");
        let uid = cluster.disk("db").unwrap().uid().to_owned();
        assert_eq!(cluster.state().protected_resources, []);
        recompose(&cluster, mode, "a db");
        recompose(&cluster, mode, "a");
        let released = cluster.disk("db").unwrap();
        assert!(
            released.controller().is_none() && released.label("crossplane.io/composite").is_none()
        );
        assert_eq!(references(&cluster.xr()).len(), 1);

        recompose(&cluster, mode, "a db");
        let db = cluster.disk("db").unwrap();
        assert_eq!((&*cluster.labels(), db.uid()), ("a db", &*uid));
        assert!(db.is_controlled_by(&xr()) && db.annotation("crossplane.io/released-by").is_none());

        cluster.delete(&xr());
        cluster.reconcile();
        cluster.delete(&cluster.disk("a").unwrap());
        let mut namesake = xr();
        namesake["metadata"]["uid"] = "later".into();
        namesake["spec"]["resourceRefs"] = json!([Reference::to(&db)]);
        cluster.truth.put(namesake.clone(), None);
        cluster.settle();
        assert!(
            cluster.find(&db).unwrap().controller().is_none(),
            "{mode:?}"
        );
        cluster.annotate(&db, "allow-adoption", "XApp/x");
        cluster.settle();
        assert!(
            cluster.find(&db).unwrap().is_controlled_by(&namesake),
            "{mode:?}"
        );
    }
}

#[test]
fn a_renamed_resource_keeps_its_object() {
    for mode in MODES {
        let cluster = Cluster::new(
            &composition(mode, "new:renamed-from=older,old"),
            &[own("old")],
        );
        assert!(cluster.reconcile().deletions.is_empty());
        assert!(cluster.condition("Ready").unwrap().is_true(), "{mode:?}");
        assert_eq!(
            (&*cluster.labels(), cluster.disk("new").unwrap().name()),
            ("new", "old")
        );

        // A later resource of the old name is another one.
        recompose(&cluster, mode, "new:renamed-from=older,old old");
        assert_eq!(cluster.labels(), "new old");
        recompose(&cluster, mode, "new:renamed-from=older,old");
        assert_eq!(
            (&*cluster.labels(), cluster.disk("new").unwrap().name()),
            ("new", "old")
        );
    }
}

#[test]
fn a_rename_that_comes_late_or_is_ambiguous_loses_nothing() {
    for mode in MODES {
        let cluster = Cluster::new(
            &composition(mode, "new:renamed-from=old"),
            &[own("new"), own("old")],
        );
        cluster.settle();
        assert_eq!(cluster.labels(), "new new");
        let plan = cluster.reconcile().plan.unwrap();
        assert_eq!(plan.steps()[0].reference.name, "old", "{mode:?}");

        let cluster = Cluster::new(
            &composition(mode, "new:renamed-from=old old"),
            &[own("old")],
        );
        cluster.settle();
        assert!(
            cluster
                .condition("Synced")
                .unwrap()
                .message
                .contains("whose object another resource has")
        );
        assert_eq!(cluster.labels(), "old");
    }
}

#[test]
fn a_resource_that_is_kept_and_protected_holds_only_its_namespace() {
    let mut db = own("db");
    db.put(&["metadata", "namespace"], "team");
    let cluster = Cluster::new(
        &composition(Mode::Resources, "db:on-removal=Keep:prevent-destroy=true"),
        std::slice::from_ref(&db),
    );
    cluster.settle();
    let state = cluster.state();
    assert_eq!(
        (state.protected_resources, state.protected_kept_resources),
        (vec![], vec![Reference::to(&db)])
    );
}

#[test]
fn a_released_object_of_any_name_is_taken_back() {
    for mode in MODES {
        let mut cluster = Cluster::new(&composition(mode, "a db:on-removal=Keep"), &[own("db")]);
        cluster.settle();
        recompose(&cluster, mode, "a");
        assert!(cluster.find(&own("db")).unwrap().controller().is_none());
        cluster.fail_over();
        recompose(&cluster, mode, "a db");
        assert!(
            cluster.find(&own("db")).unwrap().is_controlled_by(&xr()),
            "{mode:?}"
        );
        assert_eq!(
            (&*cluster.labels(), cluster.state().released_resources),
            ("a db", vec![])
        );
    }
}

#[test]
fn a_rename_that_shows_only_after_another_keeps_its_object_too() {
    let renamed = composition(
        Mode::Pipeline,
        "network:renamed-from=net database:renamed-from=db",
    );
    let mut cluster = Cluster::new(&renamed, &[own("net"), own("db")]);
    cluster.function = Box::new(|request| {
        let observed = &request.observed.as_ref().unwrap().resources;
        bases(request, |name| {
            name == "network" || observed.contains_key("network")
        })
    });
    cluster.settle();
    assert_eq!(
        (&*cluster.labels(), cluster.disk("database").unwrap().name()),
        ("database network", "db")
    );
}

#[test]
fn a_replaced_composite_forgets_neither_what_is_held_nor_what_is_kept() {
    for mode in MODES {
        let cluster = settled(mode, "a:on-removal=Keep db:prevent-destroy=true");
        recompose(&cluster, mode, "a:on-removal=Keep");
        let (before, replaced) = (
            references(&cluster.xr()),
            json!({"metadata": {"finalizers": null}, "spec": {"resourceRefs": null}}),
        );
        cluster.patch(&xr(), &replaced);
        cluster.settle();
        assert_eq!(references(&cluster.xr()), before);
        assert_eq!(cluster.state().protected_resources.len(), 1);

        cluster.patch(&xr(), &replaced);
        cluster.patch(
            &xr(),
            &json!({"metadata": {"finalizers": ["foregroundDeletion"]}}),
        );
        cluster.delete(&xr());
        cluster.reconcile();
        assert!(
            cluster.disk("a").unwrap().controller().is_none(),
            "{mode:?}"
        );
    }
}

#[test]
fn a_mark_protects_before_it_can_be_written() {
    for mode in MODES {
        let mut cluster = settled(mode, "db");
        let refusal = StoreError::new(StoreErrorKind::Invalid, "a field is immutable");
        cluster.refusals =
            Box::new(move |it| matches!(it, Request::Update(_)).then(|| refusal.clone()));
        cluster.compose_with(&composition(mode, "db:prevent-destroy=true"));
        cluster.reconcile();
        assert_eq!(cluster.state().protected_resources.len(), 1, "{mode:?}");
    }
}
