use super::attempt::{Attempt, Policy};
use super::*;

fn object(api_version: &str, namespace: Option<&str>, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": "Disk", "metadata": {"namespace": namespace, "name": name, "uid": format!("uid-{name}")}})
}

fn usage(namespace: Option<&str>, mut of: Value) -> Value {
    of.put(&["apiVersion"], "example.org/v1");
    of.put(&["kind"], "Disk");
    json!({"kind": "Usage", "metadata": {"namespace": namespace, "name": "keep"}, "spec": {"of": of}})
}

fn read(usage: &Value) -> Usage {
    Usage::read(usage).unwrap()
}

#[test]
fn a_usage_protects_one_object_in_any_version() {
    let (here, there) = (Some("here"), Some("there"));
    let named = json!({"resourceRef": {"name": "a"}});
    let elsewhere = json!({"resourceRef": {"name": "a", "namespace": "there"}});
    let unresolved = json!({"resourceSelector": {}});
    for (own_namespace, of, target, protects) in [
        (here, &named, object("example.org/v2", here, "a"), true),
        (here, &named, object("other.org/v1", here, "a"), false),
        (here, &named, object("example.org/v1", here, "b"), false),
        (here, &named, object("example.org/v1", there, "a"), false),
        (here, &named, object("example.org/v1", None, "a"), false),
        (here, &elsewhere, object("example.org/v1", there, "a"), true),
        (here, &elsewhere, object("example.org/v1", here, "a"), false),
        (None, &named, object("example.org/v1", None, "a"), true),
        (None, &named, object("example.org/v1", there, "a"), true),
        (None, &unresolved, object("example.org/v1", None, ""), false),
    ] {
        let usage = read(&usage(own_namespace, of.clone()));
        assert_eq!(
            usage.protects(Identity::of(&target)),
            protects,
            "{usage:?} {target}"
        );
    }
}

#[test]
fn a_deleted_usage_protects_until_it_loses_our_finalizer() {
    let target = object("example.org/v1", None, "a");
    let mut deleted = usage(None, json!({"resourceRef": {"name": "a"}}));
    deleted.put(&["metadata", "deletionTimestamp"], "2026-01-01T00:00:00Z");
    deleted.add_finalizer("example.org/other");
    assert!(!read(&deleted).protects(Identity::of(&target)));
    deleted.add_finalizer(finalizers::USAGE);
    assert!(read(&deleted).protects(Identity::of(&target)));
}

#[test]
fn a_selector_picks_the_first_name_among_the_objects_that_it_allows() {
    let parent = object("example.org/v1", None, "parent");
    let mut sibling = object("v1", Some("here"), "c");
    sibling.set_controller(&parent).unwrap();
    let labelled = [
        sibling,
        object("v1", Some("here"), "b"),
        object("v1", Some("there"), "a"),
    ];
    for (selector, is_composed, expected) in [
        (json!({}), false, json!({"name": "b"})),
        (
            json!({"namespace": "there"}),
            false,
            json!({"name": "a", "namespace": "there"}),
        ),
        (json!({"namespace": "nowhere"}), false, json!(null)),
        (
            json!({"matchControllerRef": true}),
            true,
            json!({"name": "c"}),
        ),
        (json!({"matchControllerRef": true}), false, json!(null)),
    ] {
        let mut usage = usage(Some("here"), json!({"resourceSelector": selector}));
        if is_composed {
            usage.set_controller(&parent).unwrap();
        }
        let resolved = read(&usage)
            .of
            .resolved(&usage, &labelled)
            .unwrap_or_default();
        assert_eq!(
            resolved["spec"]["of"]["resourceRef"], expected,
            "{selector}"
        );
    }
}

#[test]
fn a_usage_in_force_is_owned_by_its_user_and_settles() {
    let user = object("example.org/v1", None, "b");
    let mut plain = usage(None, json!({"resourceRef": {"name": "a"}}));
    plain.put(
        &["spec", "by"],
        json!({"kind": "Server", "resourceRef": {"name": "b"}}),
    );
    let stored = read(&plain).in_force(&plain, Some(&user));
    assert_eq!(
        stored.annotation(annotations::USAGE_DETAILS),
        Some("Server/b uses Disk/a")
    );
    assert_eq!(stored["metadata"]["ownerReferences"][0]["uid"], "uid-b");
    assert_eq!(read(&stored).in_force(&stored, Some(&user)), stored);

    plain.set_controller(&user).unwrap();
    assert!(
        read(&plain)
            .in_force(&plain, Some(&user))
            .is_controlled_by(&user)
    );
}

#[test]
fn a_refusal_names_the_same_usage_whatever_the_order() {
    let target = object("example.org/v1", Some("here"), "a");
    let [first, second] = ["first", "second"].map(|name| {
        let mut usage = usage(Some("here"), json!({}));
        usage.put(&["metadata", "name"], name);
        usage.put(&["spec", "reason"], "It is needed");
        read(&usage)
    });
    let refuse = |usages: &[&Usage]| refusal(Identity::of(&target), usages.iter().copied());
    assert_eq!(refuse(&[]), None);
    assert_eq!(
        refuse(&[&first]).unwrap(),
        "Disk here/a is in use, and is protected by Usage here/first: It is needed"
    );
    assert_eq!(refuse(&[&second, &first]), refuse(&[&first, &second]));
}

#[test]
fn an_attempt_keeps_its_policy_and_holds_for_one_uid() {
    let target = object("example.org/v1", None, "a");
    for (options, policy) in [
        (json!(null), Policy::Background),
        (
            json!({"propagationPolicy": "Foreground"}),
            Policy::Foreground,
        ),
        (json!({"orphanDependents": true}), Policy::Orphan),
    ] {
        let record = Attempt::unless_noted(&target, &options)
            .unwrap()
            .record("ours");
        assert_eq!(Attempt::in_record(&record, "theirs"), None);
        let attempt = Attempt::in_record(&record, "ours").unwrap();
        let mut noted = attempt.note_on(&target);
        assert_eq!(Policy::noted_on(&noted), Some(policy));
        assert_eq!(Attempt::unless_noted(&noted, &options), None);

        noted.put(&["metadata", "uid"], "restored");
        assert_eq!(Policy::noted_on(&noted), None);
        assert_eq!(Policy::noted_on(&attempt.note_on(&noted)), None);
        noted.unset(&["metadata", "annotations", annotations::DELETION_ATTEMPT_OF]);
        assert_eq!(Policy::noted_on(&noted), Some(policy));
    }
}

#[test]
fn an_attempt_does_not_outlast_the_protection_that_refused_it() {
    let protected = marked(&object("example.org/v1", None, "a"), true);
    let noted = Attempt::unless_noted(&protected, &Value::Null)
        .unwrap()
        .note_on(&protected);
    assert_eq!(marked(&noted, true), noted);
    assert_eq!(
        Policy::noted_on(&marked(&marked(&noted, false), true)),
        None
    );
}
