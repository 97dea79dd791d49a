//! A claim's reconcile.

use crossplane_composition::secret::details;
use crossplane_composition::state::State;
use crossplane_object::{Unstructured, status};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::fixtures::{API_VERSION, Mode, claim, composition_of, template, xr};
use super::replica::Request;
use crate::StoreError;

/// A cluster with the claim `c`, whose XR has one disk and publishes that disk's kind.
fn claimed() -> (Cluster, Value) {
    claimed_in(Mode::Resources)
}

fn claimed_in(mode: Mode) -> (Cluster, Value) {
    let mut disk = template("a");
    disk["connectionDetails"] =
        json!([{"name": "kind", "type": "FromFieldPath", "fromFieldPath": "kind"}]);
    let mut composition = composition_of(mode, &[disk]);
    composition["spec"]["writeConnectionSecretsToNamespace"] = "system".into();
    let cluster = Cluster::new(&composition, &[]);
    cluster.delete(&xr());
    let mut claim = claim("c");
    claim["spec"]["writeConnectionSecretToRef"] = json!({"name": "first"});
    cluster.truth.put(claim.clone(), None);
    cluster.sync();
    assert_eq!(
        cluster.reconcile_cached(&claim).summary(),
        "save create:+ status"
    );
    (cluster, claim)
}

fn reconcile_both(cluster: &Cluster, claim: &Value) -> String {
    cluster.sync();
    cluster.reconcile_cached(&cluster.all(API_VERSION, "XApp")[0]);
    cluster.reconcile_cached(claim).summary()
}

#[test]
fn a_claim_is_ready_with_its_secret_and_deletes_the_one_that_it_no_longer_names() {
    let (cluster, claim) = claimed();
    assert_eq!(
        reconcile_both(&cluster, &claim),
        "confirm save update:+ create:first status"
    );
    assert_eq!(reconcile_both(&cluster, &claim), "");
    cluster.patch(
        &claim,
        &json!({"spec": {"writeConnectionSecretToRef": {"name": "second"}}}),
    );
    assert_eq!(
        reconcile_both(&cluster, &claim),
        "create:second confirm delete:first status"
    );
    let secrets = cluster.all("v1", "Secret");
    let own = secrets.iter().find(|it| it.name() == "second").unwrap();
    assert_eq!(details(own)["kind"], b"Disk");
}

#[test]
fn a_claim_and_its_pipeline_come_to_rest() {
    let (cluster, claim) = claimed_in(Mode::Pipeline);
    let round = || {
        reconcile_both(&cluster, &claim);
        cluster.all(API_VERSION, "XApp")
    };
    let rounds: Vec<_> = std::iter::repeat_with(round).take(5).collect();
    assert_eq!(rounds[3], rounds[4]);
}

#[test]
fn a_secret_goes_although_the_edit_that_drops_it_has_cost_the_claim_its_record() {
    let (mut cluster, claim) = claimed();
    reconcile_both(&cluster, &claim);
    let naming = |reference| json!({"spec": {"writeConnectionSecretToRef": reference}});
    cluster.patch(&claim, &naming(json!({"name": "second"})));
    cluster.refusals =
        Box::new(|request| matches!(request, Request::Status).then(|| StoreError::outdated("c")));
    reconcile_both(&cluster, &claim);

    cluster.refusals = Box::new(|_| None);
    cluster.patch(&claim, &naming(Value::Null));
    assert_eq!(
        reconcile_both(&cluster, &claim),
        "confirm delete:second status"
    );
}

#[test]
fn a_claim_has_the_cause_from_below_as_data_and_no_other_state_of_its_composite() {
    let (cluster, claim) = claimed();
    reconcile_both(&cluster, &claim);
    let error = json!({"type": "Synced", "status": "False", "reason": "ReconcileError", "message": "no quota"});
    let disk = &cluster.all("p.io/v1", "Disk")[0];
    cluster.patch(
        disk,
        &json!({"metadata": {"finalizers": ["provider"]}, "status": {"conditions": [error]}}),
    );
    cluster.delete(disk);
    reconcile_both(&cluster, &claim);

    let (stored, xr) = (
        cluster.find(&claim).unwrap(),
        &cluster.all(API_VERSION, "XApp")[0],
    );
    let state = State::of(&stored["status"]);
    assert_eq!(
        (
            state.failing.unwrap().resource.name,
            state.unready_resources
        ),
        (disk.name().to_owned(), Vec::new())
    );
    assert_eq!(
        status::find(&stored["status"], "Ready").unwrap().message,
        format!(
            "Waiting for XApp {}. Unready resources: a. Failing: Disk {}: no quota",
            xr.name(),
            disk.name()
        )
    );
}

#[test]
fn a_claim_changes_or_deletes_its_composite_only_if_it_is_current() {
    let (cluster, claim) = claimed();
    reconcile_both(&cluster, &claim);
    cluster.patch(&claim, &json!({"spec": {"size": "none"}}));
    cluster.sync();
    cluster.patch(&claim, &json!({"spec": {"size": null}}));
    assert_eq!(cluster.reconcile_cached(&claim).summary(), "confirm");

    cluster.delete(&claim);
    cluster.sync();
    assert_eq!(
        cluster.reconcile_cached(&claim).summary(),
        "confirm delete:+ save"
    );
    assert!(cluster.find(&claim).is_none() && cluster.all(API_VERSION, "XApp")[0].is_deleting());
}
