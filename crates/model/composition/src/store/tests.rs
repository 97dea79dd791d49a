use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_api::names::labels::OWNER_UID;

use super::*;
use crate::secret::Publication;

fn place(store: &str, scope: &str, name: &str) -> Place {
    let [store, scope, name] = [store, scope, name].map(str::to_owned);
    Place { store, scope, name }
}

fn target(metadata: &Value) -> Destination {
    Destination::of(&json!({"spec": {FIELD: {"name": "db", "metadata": metadata}}})).unwrap()
}

fn password(value: &str) -> Publication {
    Publication::adding([("password".to_owned(), value.into())].into())
}

#[test]
fn a_name_cannot_leave_its_scope() {
    for (scope, name, path) in [
        ("team", "db", Some("team/db")),
        ("/a//b/", "/c/d", Some("a/b/c/d")),
        ("", "db", Some("db")),
        ("team", "../other/db", None),
        ("team", ".", None),
        ("team", "/", None),
        ("team", "", None),
    ] {
        assert_eq!(place("s", scope, name).path().as_deref(), path, "{name}");
    }
    let claim = json!({"metadata": {"namespace": "team"}, "spec": {FIELD: {"name": "db"}}});
    assert_eq!(
        Destination::of(&claim).unwrap().place("system"),
        place(DEFAULT, "team", "db")
    );
}

#[test]
fn only_a_legacy_composite_without_an_entry_is_given_one() {
    let vault = json!({"publishConnectionDetailsWithStoreConfigRef": {"name": "vault"}});
    let named = json!({FIELD: {"name": "db"}});
    for (scope, spec, revision, expected) in [
        (
            Scope::LegacyCluster,
            json!({}),
            &vault,
            Some(("vault", "uid")),
        ),
        (
            Scope::LegacyCluster,
            json!({}),
            &json!({}),
            Some((DEFAULT, "uid")),
        ),
        (Scope::LegacyCluster, named, &vault, Some((DEFAULT, "db"))),
        (Scope::Cluster, json!({}), &vault, None),
    ] {
        let mut xr = Composite::new(json!({"metadata": {"uid": "uid"}, "spec": spec}), scope);
        assign(
            &mut xr,
            &Revision::deserialize(json!({"spec": revision})).unwrap(),
        );
        let given = Destination::of(xr.object());
        assert_eq!(given.as_ref().map(|it| (&*it.store, &*it.name)), expected);
    }
}

#[test]
fn an_owner_reference_counts_before_the_label() {
    for (label, reference, ownership) in [
        (Some("me"), None, Ownership::Own),
        (Some("you"), None, Ownership::Held("you")),
        (Some("you"), Some("me"), Ownership::Shared),
        (Some("me"), Some("you"), Ownership::Foreign),
        (Some(""), None, Ownership::Foreign),
        (None, None, Ownership::Foreign),
    ] {
        let owners = Vec::from_iter(reference.map(|uid| json!({"uid": uid})));
        let secret = json!({"metadata": {"labels": {OWNER_UID: label}, "ownerReferences": owners}});
        assert_eq!(Entry::of_secret(&secret).ownership("me"), ownership);
    }
}

#[test]
fn what_v1_20_wrote_is_not_written_again() {
    let asked = target(&json!({"type": "Opaque"}));
    for metadata in [
        json!({"labels": {OWNER_UID: "me"}}),
        json!({"ownerReferences": [{"uid": "me", "controller": true}]}),
    ] {
        let secret =
            json!({"metadata": metadata, "type": "other", "data": {"password": "YQ==", "old": ""}});
        let live = Entry::of_secret(&secret);
        assert!(Entry::revised(Some(&live), "me", &asked, &password("a"), true).is_none());
        assert!(Entry::revised(Some(&live), "me", &asked, &password("b"), true).is_some());
    }
}

#[test]
fn a_secret_loses_the_keys_and_labels_that_are_no_longer_asked_for() {
    let fields = |key: &str| json!({"f:data": {key: {}}, "f:metadata": {"f:labels": {key: {}}}});
    let live = json!({"data": {"ours": "", "theirs": ""}, "metadata": {
        "labels": {OWNER_UID: "me", "ours": "", "theirs": ""},
        "managedFields": [
            {"manager": "crossplane", "fieldsV1": fields("f:ours")},
            {"manager": "kubectl", "fieldsV1": fields("f:theirs")},
        ],
    }});
    let (asked, nothing) = (target(&Value::Null), Publication::exactly([].into()));
    let entry = Entry::revised(Some(&Entry::of_secret(&live)), "me", &asked, &nothing, true);
    let secret = entry
        .unwrap()
        .to_secret(&place("s", "team", "db"), Some(&live));
    assert_eq!(secret["data"], json!({"theirs": ""}));
    assert_eq!(
        secret["metadata"]["labels"],
        json!({OWNER_UID: "me", "theirs": ""})
    );
}

#[test]
fn only_a_secret_is_created_empty() {
    let (asked, nothing) = (target(&Value::Null), Publication::default());
    let created = |is_secret| Entry::revised(None, "me", &asked, &nothing, is_secret).is_some();
    assert_eq!([true, false].map(created), [true, false]);
}

#[test]
fn revising_loses_no_key_keeps_the_owner_and_settles() {
    let mut random = fastrand::Rng::with_seed(9);
    let at = place("s", "team", "db");
    for _ in 0..100 {
        let (is_secret, mut live) = (random.bool(), None::<Entry>);
        for _ in 0..4 {
            let mut word = || random.char('a'..='c').to_string();
            let labels = json!({word(): word(), OWNER_UID: "forged"});
            let asked = target(&json!({"labels": labels, "annotations": {word(): word()}}));
            let data = Publication::adding([(word(), word().into_bytes())].into());
            let Some(next) = Entry::revised(live.as_ref(), "me", &asked, &data, is_secret) else {
                continue;
            };
            let stored = if is_secret {
                Entry::of_secret(&next.to_secret(&at, None))
            } else {
                Entry::new(next.data, next.labels)
            };
            let mut before = live.iter().flat_map(|it| it.data.keys());
            assert!(before.all(|key| stored.data.contains_key(key)));
            assert_eq!(stored.ownership("me"), Ownership::Own);
            assert!(Entry::revised(Some(&stored), "me", &asked, &data, is_secret).is_none());
            live = Some(stored);
        }
    }
}

#[test]
fn an_old_place_that_may_be_the_new_one_is_not_kept_for_deletion() {
    let old = place("plugin", "team", "db");
    for (new, is_occupied, is_spared) in [
        (place("vault", "team", "db"), true, true),
        (place("plugin", "", "team/db"), true, true),
        (place("vault", "team", "db"), false, false),
        (place("plugin", "team", "other"), true, false),
    ] {
        let (mut published_to, mut status) = (PublishedTo::default(), Value::Null);
        published_to.arrive(&old, false);
        assert_eq!(
            published_to.arrive(&new, is_occupied).len(),
            usize::from(is_spared)
        );
        // Once it is written, the new place is occupied, and that says nothing of the old.
        assert_eq!(published_to.arrive(&new, true), []);
        published_to.record(&mut status);
        assert_eq!(PublishedTo::of(&status).places().contains(&old), !is_spared);
        assert_eq!(PublishedTo::of(&status).places().last(), Some(&new));
    }
}
