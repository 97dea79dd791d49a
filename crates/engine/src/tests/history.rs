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
    warn(&mut cluster, None);
    cluster.settle();
    assert!(cluster.state().pipeline.is_empty());
}
