//! What an XR's status keeps of its past, and of what its functions say.

use crossplane_api::protocol::function::{self, Severity};
use crossplane_composition::state::history::Change;
use serde_json::json;

use super::cluster::Cluster;
use super::fixtures::{MODES, Mode, bases, composition, own};
use super::replica::Request;
use crate::StoreError;

fn changes(cluster: &Cluster) -> Vec<(Change, String)> {
    let history = cluster.state().history.into_iter();
    history.map(|it| (it.change, it.resource_name)).collect()
}

#[test]
fn an_edit_a_move_and_a_deletion_are_recorded_once() {
    for mode in MODES {
        let mut cluster = Cluster::new(&composition(mode, "a b"), &[own("a"), own("b")]);
        cluster.brake_threshold = Some(3);
        cluster.settle();
        assert_eq!(changes(&cluster), []);

        cluster.patch(&cluster.xr(), &json!({"spec": {"password": "hunter2"}}));
        cluster.settle();
        cluster.annotate(&cluster.xr(), "allow-removal", "b");
        cluster.compose_with(&composition(mode, "a"));
        cluster.settle();
        let expected = [
            (Change::Edited, ""),
            (Change::Moved, ""),
            (Change::Deleted, "b"),
        ];
        assert_eq!(
            changes(&cluster),
            expected.map(|(change, name)| (change, name.to_owned()))
        );
        assert_eq!(cluster.state().history[2].cause, "revision");
        assert!(!cluster.xr()["status"].to_string().contains("hunter2"));
    }
}

#[test]
fn a_conflict_after_a_deletion_does_not_lose_its_record() {
    for mode in MODES {
        let mut cluster = Cluster::new(&composition(mode, "a"), &[own("a"), own("old")]);
        cluster.refusals =
            Box::new(|it| matches!(it, Request::Status).then(|| StoreError::outdated("the XR")));
        assert_eq!(cluster.reconcile().deletions.len(), 1);
        assert_eq!(changes(&cluster), []);

        cluster.refusals = Box::new(|_| None);
        cluster.settle();
        assert_eq!(changes(&cluster), [(Change::Deleted, "old".to_owned())]);
    }
}

#[test]
fn a_move_that_breaks_the_pipeline_is_recorded_and_so_is_the_way_back() {
    let good = composition(Mode::Pipeline, "a");
    let mut cluster = Cluster::new(&good, &[own("a")]);
    cluster.brake_threshold = Some(3);
    cluster.settle();
    cluster.function = Box::new(|_| function::RunFunctionResponse {
        results: vec![function::Result {
            severity: Severity::Fatal.into(),
            ..Default::default()
        }],
        ..Default::default()
    });
    cluster.compose_with(&composition(Mode::Pipeline, "a b"));
    assert!(cluster.reconcile().failure.is_some());
    assert_eq!(cluster.reconcile().summary(), "");
    assert_eq!(changes(&cluster), [(Change::Moved, String::new())]);

    cluster.function = Box::new(|request| bases(request, |_| true));
    cluster.compose_with(&good);
    cluster.settle();
    assert_eq!(
        (changes(&cluster).len(), cluster.state().last_tried),
        (2, None)
    );
}

#[test]
fn the_time_since_an_xr_has_been_unready_outlasts_its_edits_and_ends_with_its_readiness() {
    let mut cluster = Cluster::new(&composition(Mode::Pipeline, "a"), &[own("a")]);
    cluster.function = Box::new(|request| {
        let mut response = bases(request, |_| true);
        let desired = response.desired.iter_mut();
        for resource in desired.flat_map(|it| it.resources.values_mut()) {
            resource.set_ready(function::Ready::False);
        }
        response
    });
    cluster.settle();
    assert!(cluster.state().unready_since.is_some());
    let long_ago = "2001-01-01T00:00:00Z";
    let edit =
        json!({"spec": {"password": "new"}, "status": {"crossplane": {"unreadySince": long_ago}}});
    cluster.patch(&cluster.xr(), &edit);
    cluster.settle();
    assert_eq!(cluster.state().unready_since, long_ago.parse().ok());

    cluster.function = Box::new(|request| bases(request, |_| true));
    cluster.settle();
    assert_eq!(cluster.state().unready_since, None);
}

#[test]
fn a_hold_and_a_release_are_recorded() {
    let resources = [own("a"), own("marked"), own("kept")];
    let cluster = Cluster::new(&composition(Mode::Resources, "a"), &resources);
    cluster.annotate(&own("marked"), "prevent-destroy", "true");
    cluster.annotate(&own("kept"), "on-removal", "Keep");
    cluster.settle();
    assert_eq!(
        changes(&cluster),
        [
            (Change::Held, String::new()),
            (Change::Released, "kept".to_owned())
        ]
    );
}

#[test]
fn a_warning_is_in_the_status_while_it_is_given_and_its_retries_cost_no_write() {
    let mut cluster = Cluster::new(&composition(Mode::Pipeline, "a"), &[own("a")]);
    let warn = |cluster: &mut Cluster, message: Option<&'static str>| {
        cluster.function = Box::new(move |request| {
            let mut response = bases(request, |_| true);
            let resources = response
                .desired
                .iter_mut()
                .flat_map(|it| it.resources.values_mut());
            for resource in resources {
                resource.set_ready(function::Ready::False);
            }
            response.results.extend(message.map(|it| function::Result {
                severity: Severity::Warning.into(),
                message: it.to_owned(),
                ..Default::default()
            }));
            response
        });
    };
    warn(&mut cluster, Some("no zone, attempt 1"));
    cluster.settle();
    let results = cluster.state().pipeline.results;
    assert_eq!(
        (&*results[0].step, &*results[0].message),
        ("only", "no zone, attempt 1")
    );

    warn(&mut cluster, Some("no zone, attempt 2"));
    assert_eq!(cluster.reconcile().summary(), "");
    warn(&mut cluster, Some("waiting for a, b at version 4711"));
    cluster.settle();
    warn(&mut cluster, Some("waiting for b, a at version 4712"));
    assert_eq!(cluster.reconcile().summary(), "");
    warn(&mut cluster, None);
    cluster.settle();
    assert!(cluster.state().pipeline.is_empty());
}
