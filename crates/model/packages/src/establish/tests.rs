use super::*;
use crate::webhooks::WebhookService;

fn revision(name: &str) -> Value {
    let package = json!({"kind": "Provider", "name": "p", "uid": "p", "controller": true});
    json!({"kind": "ProviderRevision", "metadata": {"name": name, "uid": name, "ownerReferences": [package]}})
}

fn owners(object: &Value) -> Vec<(&str, bool)> {
    let owners = object.items(OWNERS).iter();
    owners
        .map(|it| (it["uid"].as_str().unwrap(), it["controller"] == true))
        .collect()
}

#[test]
fn in_any_order_of_hand_overs_there_is_one_controller_at_most_and_the_package_stays_an_owner() {
    let revisions = ["a", "b", "c"].map(revision);
    let desired = json!({"kind": MRD, "metadata": {"name": "disks"}, "spec": {}});
    let mut object = Installer(&revisions[0]).controlling(&desired, None);
    assert_eq!(owners(&object), [("a", true), ("p", false)]);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let (installer, takes) = (Installer(&revisions[rng.usize(..3)]), rng.bool());
        let step = |live: &Value| {
            if takes {
                installer.controlling(&desired, Some(live))
            } else {
                installer.sharing(live)
            }
        };
        object = step(&object);
        assert_eq!(step(&object), object);
        assert_eq!(object.is_controlled_by(installer.0), takes);
        assert!(owners(&object).contains(&("p", false)));
        assert!(
            owners(&object)
                .iter()
                .filter(|(_, controls)| *controls)
                .count()
                <= 1
        );
    }
}

#[test]
fn drift_is_undone_and_what_belongs_to_others_stays() {
    let ours = json!({"f:metadata": {"f:labels": {"f:old": {}, "f:crossplane.io/in-use": {}}}});
    let live = json!({
        "kind": MRD,
        "metadata": {
            "name": "disks", "finalizers": ["theirs"],
            "labels": {"old": "1", "theirs": "1", "crossplane.io/in-use": "true"},
            "managedFields": [{"manager": "crossplane", "fieldsV1": ours}],
        },
        "spec": {"state": "Active", "group": "edited", "added": true},
    });
    let desired = json!({"kind": MRD, "metadata": {"name": "disks", "labels": {"new": "1"}}, "spec": {"state": "Inactive", "group": "g"}});
    let edited = Installer(&revision("a")).controlling(&desired, Some(&live));
    assert_eq!(edited["spec"], json!({"state": "Active", "group": "g"}));
    assert_eq!(
        *edited.at(LABELS),
        json!({"new": "1", "theirs": "1", "crossplane.io/in-use": "true"})
    );
    assert!(edited.has_finalizer("theirs"));
}

#[test]
fn a_composition_keeps_the_defaults_that_upstream_gave_it() {
    let composition = |spec| json!({"kind": "Composition", "metadata": {}, "spec": spec});
    let stored = json!({"mode": "Resources", "resources": [1], "publishConnectionDetailsWithStoreConfigRef": {"name": "default"}});
    let (live, revision) = (composition(stored.clone()), revision("a"));
    let after =
        |spec| Installer(&revision).controlling(&composition(spec), Some(&live))["spec"].take();
    assert_eq!(after(json!({"resources": [1]})), stored);
    assert_eq!(after(json!({"pipeline": [1]}))["mode"], Value::Null);
}

#[test]
fn webhooks_keep_their_paths_and_the_selectors_that_aks_enforces() {
    let webhook_service = WebhookService {
        namespace: "ns".into(),
        service: "p".into(),
        ca_bundle: "ca".into(),
    };
    let packaged = json!({"clientConfig": {"service": {"name": "x", "path": "/v"}}});
    let mut desired =
        json!({"kind": "ValidatingWebhookConfiguration", "metadata": {}, "webhooks": [packaged]});
    webhook_service.apply(&mut desired);
    let service = json!({"namespace": "ns", "name": "p", "port": 9443, "path": "/v"});
    assert_eq!(
        desired["webhooks"][0]["clientConfig"],
        json!({"caBundle": "ca", "service": service})
    );

    let mut live = desired.clone();
    live["webhooks"][0]["namespaceSelector"] =
        json!({"matchExpressions": [{"key": "control-plane"}, {"key": "drift"}]});
    let edited = Installer(&revision("a")).controlling(&desired, Some(&live));
    assert_eq!(
        edited["webhooks"][0]["namespaceSelector"],
        json!({"matchExpressions": [{"key": "control-plane"}]})
    );
}

#[test]
fn a_users_object_of_the_same_name_is_not_the_revisions() {
    let (revision, reference) = (revision("a"), json!({"uid": "installed"}));
    let of = |uid| json!({"metadata": {"uid": uid}});
    let installer = Installer(&revision);
    assert!(installer.has_installed(&reference, &of("installed")));
    assert!(installer.has_installed(&reference, &installer.sharing(&of("restored"))));
    assert!(!installer.has_installed(&reference, &of("theirs")));
}

#[test]
fn what_only_a_later_revision_lists_has_not_been_withdrawn() {
    let theirs = json!({"kind": "CronOperation", "name": "backup"});
    let revisions = [
        json!({"spec": {"revision": 1}}),
        json!({"spec": {"revision": 2}, "status": {"objectRefs": [theirs]}}),
    ];
    assert!(withdrawn(&revisions[0], &revisions, &[]).is_empty());
}

#[test]
fn of_what_a_version_drops_only_what_acts_by_itself_and_is_the_packages_alone_may_go() {
    let entry = |kind, name| json!({"kind": kind, "name": name});
    let (kept, lost) = (entry("CronOperation", "a"), entry("CronOperation", "b"));
    let mut revisions = ["old", "older", "new"].map(revision);
    for old in &mut revisions[..2] {
        old.put(
            &["status", "objectRefs"],
            json!([kept, lost, entry(MRD, "c"), entry("Composition", "d")]),
        );
    }
    for (revision, number) in revisions.iter_mut().zip([2, 1, 3]) {
        revision.put(&["spec", "revision"], number);
    }
    assert_eq!(withdrawn(&revisions[2], &revisions, &[kept]), [&lost]);

    let [old, _, new] = revisions.each_ref().map(Installer);
    let controlled = old.controlling(&json!({"kind": "CronOperation"}), None);
    let released = old.sharing(&controlled);
    let shared = Installer(&revision("stranger")).sharing(&released);
    for (live, may_go) in [
        (released, true),
        (controlled, false),
        (shared, false),
        (json!({}), false),
    ] {
        assert_eq!(new.is_abandoned(&live, &revisions), may_go, "{live}");
    }
}
