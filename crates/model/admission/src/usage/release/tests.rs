use serde_json::json;

use super::Trigger::{NoLongerProtected, UsageDeleted};
use super::*;

fn usage(replays: bool) -> Usage {
    let of = json!({"apiVersion": "v1", "kind": "Disk", "resourceRef": {"name": "a"}});
    let spec = json!({"of": of, "replayDeletion": replays});
    Usage::read(&json!({"metadata": {"uid": "own"}, "spec": spec})).unwrap()
}

fn disk() -> Value {
    json!({"apiVersion": "v1", "kind": "Disk", "metadata": {"name": "a", "uid": "a"}})
}

fn attempt(is_requested: bool) -> Attempt {
    let options = json!({"propagationPolicy": "Orphan"});
    Attempt::new(&disk(), &options, is_requested).unwrap()
}

/// What has been observed once the only Usage has removed the label.
fn unlabelled(object: &Value, attempts: &[Attempt]) -> Observed {
    Observed {
        object: object.clone(),
        usages: Some(vec!["own".to_owned()]),
        is_label_removed: true,
        attempts: Some(attempts.to_vec()),
        ..Observed::default()
    }
}

fn delete(cause: &'static str) -> Step {
    Step::Delete {
        policy: Policy::Orphan,
        cause,
    }
}

#[test]
fn the_label_goes_only_with_the_last_usage() {
    let labelled = attempt(true).note_on(&marked(&disk(), true));
    let noted = marked(&labelled, false);
    let mut clean = noted.clone();
    forget_attempt(&mut clean);
    let remove = |object: &Value| Step::RemoveLabel(object.clone());
    let (unlisted, own, shared) = (None, Some(&["own"][..]), Some(&["own", "other"][..]));

    for (replays, trigger, object, usages, is_label_removed, expected) in [
        (false, UsageDeleted, &noted, unlisted, false, Step::Done),
        (true, NoLongerProtected, &clean, unlisted, false, Step::Done),
        (
            true,
            UsageDeleted,
            &noted,
            unlisted,
            false,
            Step::ListUsages,
        ),
        (
            false,
            UsageDeleted,
            &labelled,
            unlisted,
            false,
            Step::ListUsages,
        ),
        (true, UsageDeleted, &labelled, shared, false, Step::Done),
        (true, UsageDeleted, &noted, shared, false, Step::Done),
        (true, UsageDeleted, &labelled, own, false, remove(&noted)),
        (false, UsageDeleted, &labelled, own, false, remove(&noted)),
        (
            true,
            NoLongerProtected,
            &labelled,
            own,
            false,
            remove(&clean),
        ),
        (true, UsageDeleted, &noted, own, true, Step::ListAttempts),
        (true, NoLongerProtected, &clean, own, true, Step::Done),
        // A mutating webhook that puts the label back must not cause a loop.
        (false, UsageDeleted, &labelled, own, true, Step::Done),
    ] {
        let observed = Observed {
            object: object.clone(),
            usages: usages.map(|uids| uids.iter().map(|&uid| uid.to_owned()).collect()),
            is_label_removed,
            ..Observed::default()
        };
        let step = next_step(&usage(replays), trigger, &observed);
        assert_eq!(step, expected, "{replays} {trigger:?} {observed:?}");
    }
}

#[test]
fn a_requested_deletion_is_replayed_once() {
    let noted = attempt(true).note_on(&disk());
    let mut clean = noted.clone();
    forget_attempt(&mut clean);
    for (object, attempts, is_deletion_denied, expected) in [
        (&noted, vec![attempt(true)], false, delete(REQUESTED)),
        (
            &noted,
            vec![attempt(true)],
            true,
            Step::ForgetAttempt(clean.clone()),
        ),
        (&disk(), vec![], false, Step::ForgetAttempt(disk())),
        (
            &noted,
            vec![attempt(false)],
            false,
            Step::DeclineReplay(clean.clone()),
        ),
    ] {
        let observed = Observed {
            is_deletion_denied,
            ..unlabelled(object, &attempts)
        };
        let step = next_step(&usage(true), UsageDeleted, &observed);
        assert_eq!(step, expected, "{observed:?}");
    }
}

#[test]
fn any_other_deletion_is_replayed_only_if_every_owner_has_let_go() {
    let [first, second] = ["first", "second"].map(|uid| json!({"uid": uid}));
    let mut owned = disk();
    owned.put(OWNERS, vec![first.clone(), second.clone()]);
    let present = |finalizer, deleted: Option<&str>| {
        Owner::Present(
            json!({"metadata": {"finalizers": [finalizer], "deletionTimestamp": deleted}}),
        )
    };
    let deleted = Some("2026-01-01T00:00:00Z");
    let decline = || Step::DeclineReplay(owned.clone());

    for (owners, expected) in [
        (vec![], Step::ReadOwner(first)),
        (vec![Owner::Absent], Step::ReadOwner(second)),
        (vec![Owner::Absent, Owner::Absent], delete(OWNERS_GONE)),
        (
            vec![Owner::Absent, present("foregroundDeletion", deleted)],
            delete(OWNERS_GONE),
        ),
        (vec![Owner::Absent, Owner::Unknown], decline()),
        (vec![present("foregroundDeletion", None)], decline()),
        (vec![present("orphan", deleted)], decline()),
    ] {
        let observed = Observed {
            owners,
            ..unlabelled(&owned, &[attempt(false)])
        };
        let step = next_step(&usage(true), UsageDeleted, &observed);
        assert_eq!(step, expected, "{:?}", observed.owners);
    }
}
