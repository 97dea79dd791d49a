use crossplane_api::names::{annotations, finalizers};
use crossplane_object::in_use::marked;
use crossplane_object::{OWNERS, Unstructured, status};
use serde_json::{Value, json};

use super::attempt::{Attempt, Policy, Replay, State};
use super::reach::{Grounds, Obstacle, may_be_user};
use super::*;

fn object(api_version: &str, namespace: Option<&str>, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": "Disk", "metadata": {"namespace": namespace, "name": name, "uid": format!("uid-{name}")}})
}

fn usage(namespace: Option<&str>, mut of: Value) -> Value {
    of.put(&["apiVersion"], "example.org/v1");
    of.put(&["kind"], "Disk");
    json!({"kind": "Usage", "metadata": {"namespace": namespace, "name": "keep"}, "spec": {"of": of}})
}

fn open(mut object: Value, to: &str) -> Value {
    object.put(
        &["metadata", "annotations", annotations::ALLOW_USAGES_FROM],
        to,
    );
    object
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
        (
            here,
            &named,
            open(object("example.org/v1", None, "a"), "here"),
            true,
        ),
        (
            here,
            &named,
            open(object("example.org/v1", there, "a"), "*"),
            false,
        ),
        (
            here,
            &elsewhere,
            object("example.org/v1", there, "a"),
            false,
        ),
        (
            here,
            &elsewhere,
            open(object("example.org/v1", there, "a"), "*"),
            true,
        ),
        (
            here,
            &elsewhere,
            open(object("example.org/v1", there, "a"), "x, here"),
            true,
        ),
        (
            here,
            &elsewhere,
            open(object("example.org/v1", there, "a"), "here2"),
            false,
        ),
        (here, &elsewhere, object("example.org/v1", here, "a"), false),
        (None, &named, object("example.org/v1", None, "a"), true),
        (None, &named, object("example.org/v1", there, "a"), true),
        (None, &unresolved, object("example.org/v1", None, ""), false),
    ] {
        let usage = read(&usage(own_namespace, of.clone()));
        assert_eq!(usage.protects(&target), protects, "{usage:?} {target}");
    }
}

#[test]
fn a_cluster_scoped_object_cannot_be_named_in_another_namespace() {
    let of = json!({"resourceRef": {"name": "a", "namespace": "there"}});
    let usage = read(&usage(Some("here"), of));
    let target = object("example.org/v1", None, "a");
    let closed = usage.grounds_for(&target);
    assert!(matches!(closed, Err(Obstacle::Closed { .. })), "{closed:?}");
    assert_eq!(
        usage.grounds_for(&open(target, "*")),
        Err(Obstacle::ClusterScoped("Disk a".into()))
    );
}

#[test]
fn a_deleted_usage_protects_until_it_loses_our_finalizer() {
    let target = object("example.org/v1", None, "a");
    let mut deleted = usage(None, json!({"resourceRef": {"name": "a"}}));
    deleted.put(&["metadata", "deletionTimestamp"], "2026-01-01T00:00:00Z");
    deleted.add_finalizer("example.org/other");
    assert!(!read(&deleted).protects(&target));
    deleted.add_finalizer(finalizers::USAGE);
    assert!(read(&deleted).protects(&target));
}

#[test]
fn a_selector_picks_the_first_name_among_the_objects_that_it_allows() {
    let parent = object("example.org/v1", None, "parent");
    let mut sibling = object("v1", Some("here"), "c");
    sibling.set_controller(&parent).unwrap();
    let labelled = [
        object("v1", Some("there"), "a"),
        open(object("v1", Some("there"), "aa"), "here"),
        object("v1", Some("here"), "b"),
        sibling,
        object("v1", None, "d"),
    ];
    for (selector, is_composed, expected) in [
        (json!({}), false, json!({"name": "b"})),
        (
            json!({"namespace": "there"}),
            false,
            json!({"name": "aa", "namespace": "there"}),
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
        let of = read(&usage).of;
        let chosen = labelled.iter().find(|it| of.selects(&usage, it));
        let resolved = chosen.map(|it| of.resolved(&usage, it)).unwrap_or_default();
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
        let record = Attempt::new(&target, &options, false)
            .unwrap()
            .record("ours");
        assert_eq!(Attempt::in_record(&record, "theirs"), None);
        let attempt = Attempt::in_record(&record, "ours").unwrap();
        let mut noted = attempt.note_on(&target);
        assert_eq!(Policy::noted_on(&noted), Some(policy));
        assert_eq!(Attempt::new(&noted, &options, false), None);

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
    let noted = Attempt::new(&protected, &Value::Null, false)
        .unwrap()
        .note_on(&protected);
    assert_eq!(marked(&noted, true), noted);
    assert_eq!(
        Policy::noted_on(&marked(&marked(&noted, false), true)),
        None
    );
}

#[test]
fn an_earlier_hold_on_another_namespace_lasts_until_either_side_changes() {
    let target = marked(&object("example.org/v1", Some("there"), "a"), true);
    let of = json!({"resourceRef": {"name": "a", "namespace": "there"}});
    let mut earlier = usage(Some("here"), of);
    earlier.put(&["metadata", "generation"], 1);
    let ready = status::available().with_observed_generation(Some(1));
    earlier.put(&["status", "conditions"], json!([ready]));
    assert_eq!(read(&earlier).grounds_for(&target), Ok(Grounds::Inherited));

    let (mut edited, mut ours) = (earlier.clone(), earlier.clone());
    edited.put(&["metadata", "generation"], 2);
    set_labelled(&mut ours, Some(&target));
    for (usage, target) in [
        (&edited, target.clone()),
        (&ours, target.clone()),
        (&earlier, open(target.clone(), "")),
        (&earlier, marked(&target, false)),
        (&earlier, marked(&object("example.org/v1", None, "a"), true)),
    ] {
        let absent = read(usage).missing(Identity::of(&target));
        assert_eq!(
            read(usage).grounds_for(&target),
            Err(absent),
            "{usage} {target}"
        );
    }
}

#[test]
fn what_cannot_be_refused_is_not_called_protected() {
    let usage = read(&usage(None, json!({"resourceRef": {"name": "a"}})));
    let mut going = object("example.org/v1", None, "a");
    going.put(&["metadata", "deletionTimestamp"], "2026-01-01T00:00:00Z");
    let hook = object("admissionregistration.k8s.io/v1", None, "a");
    assert!(matches!(
        usage.effective_grounds_for(&going),
        Err(Obstacle::Deleting(_))
    ));
    assert!(matches!(
        usage.effective_grounds_for(&hook),
        Err(Obstacle::Unreviewed(_))
    ));
}

#[test]
fn an_edit_of_either_end_lets_go_of_the_former_object_and_no_other() {
    let [a, b, c] = ["a", "b", "c"].map(|name| object("example.org/v2", None, name));
    let by = |name| json!({"kind": "Disk", "resourceRef": {"name": name}});
    let mut stored = usage(Some("here"), json!({"resourceRef": {"name": "a"}}));
    stored.put(&["spec", "by"], by("b"));
    stored.add_owner(json!({"uid": "other"}));
    assert!(!may_be_user(&stored, &b));
    let mut stored = read(&stored).in_force(&stored, Some(&b));
    assert!(may_be_user(&stored, &b));

    for (by, user, expected) in [
        (by("b"), None, vec!["other", "uid-b"]),
        (by("c"), None, vec!["other"]),
        (by("c"), Some(&c), vec!["other", "uid-c"]),
        (Value::Null, None, vec!["other"]),
    ] {
        let mut edited = stored.clone();
        edited.put(&["spec", "by"], by);
        let edited = read(&edited).in_force(&edited, user);
        let owners: Vec<_> = edited.items(OWNERS).iter().map(|it| &it["uid"]).collect();
        assert_eq!(owners, expected);
    }

    set_labelled(&mut stored, Some(&a));
    assert_eq!(read(&stored).former(), None);
    stored.put(&["spec", "of", "resourceRef", "name"], "z");
    assert_eq!(read(&stored).former().unwrap().identity(), Identity::of(&a));
}

#[test]
fn only_a_recorded_request_is_replayed_whatever_the_owners_want() {
    let (now, unsure) = (
        Replay::Now(Policy::Background),
        Replay::IfOwnersGone(Policy::Background),
    );
    let plain = object("example.org/v1", Some("here"), "a");
    let attempt = |options, replays| Attempt::new(&plain, &options, replays).unwrap();
    let requested = attempt(json!({}), true);
    let pending = Attempt {
        state: State::Pending,
        ..requested.clone()
    };
    let by_controller = attempt(json!({"preconditions": {"uid": "uid-a"}}), true);
    let before_replay_was_set = attempt(json!({}), false);
    let noted = requested.note_on(&plain);
    let mut upstreams = noted.clone();
    upstreams.unset(&["metadata", "annotations", annotations::DELETION_ATTEMPT_OF]);
    let (mut owned, mut remade) = (upstreams.clone(), plain.clone());
    owned.add_owner(json!({"uid": "xr"}));
    remade.put(&["metadata", "uid"], "another");

    for (namespace, object, attempt, expected) in [
        (Some("here"), &plain, Some(&requested), now),
        (Some("here"), &owned, Some(&pending), now),
        (Some("here"), &plain, Some(&pending), Replay::Never),
        (Some("here"), &remade, Some(&requested), Replay::Never),
        (Some("here"), &plain, Some(&by_controller), unsure),
        (Some("here"), &plain, Some(&before_replay_was_set), unsure),
        (Some("here"), &noted, None, unsure),
        (Some("here"), &upstreams, None, unsure),
        (Some("there"), &plain, Some(&requested), Replay::Never),
        (None, &upstreams, None, now),
        (None, &owned, None, unsure),
    ] {
        let mut usage = usage(namespace, json!({"resourceRef": {"name": "a"}}));
        let attempts = Vec::from_iter(attempt.cloned());
        assert_eq!(read(&usage).replay(object, &attempts), Replay::Never);
        usage.put(&["spec", "replayDeletion"], true);
        let replay = read(&usage).replay(object, &attempts);
        assert_eq!(replay, expected, "{namespace:?} {object} {attempt:?}");
    }
}
