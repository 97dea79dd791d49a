use jiff::Timestamp;
use serde_json::json;

use super::*;

/// Each condition is written `TYPE|STATUS|REASON|MESSAGE`.
fn disk(conditions: &[&str]) -> Value {
    let entry = |text: &&str| {
        let fields = ["type", "status", "reason", "message"].into_iter();
        fields.zip(text.split('|')).collect::<Value>()
    };
    let conditions: Value = conditions.iter().map(entry).collect();
    json!({"kind": "Disk", "metadata": {"name": "d", "generation": 2}, "status": {"conditions": conditions}})
}

/// Gives a nested XR a cause from below, and an `operation` that is pending.
fn with_state(mut xr: Value, operation: Option<&str>) -> Value {
    let failing = json!({"kind": "Key", "name": "k", "message": "denied"});
    let pending = operation.map(|it| json!({"operation": it, "reason": ""}));
    xr["status"]["crossplane"] =
        json!({"failing": failing, "pendingResources": Vec::from_iter(pending)});
    xr
}

#[test]
fn a_failure_is_a_cause_and_progress_is_not() {
    let own = Some("Disk d: no quota");
    for (conditions, if_unready, if_ready) in [
        (&[][..], None, None),
        (&["Ready|False|Creating|Unready resources: a"], None, None),
        (&["Synced|False|ReconcileError|no\n\tquota"], own, own),
        (&["LastAsyncOperation|False|Failure|no quota"], own, own),
        (&["Stalled|True|Failed|no quota"], own, own),
        (&["Synced|False|ReconcilePaused|no quota"], own, None),
        (&["Progressing|False|Deadline|no quota"], own, None),
        (
            &["Ready|False|Unavailable"],
            Some("Disk d: Unavailable"),
            None,
        ),
        (
            &["Ready|False|Creating|Failing: Key k: only words"],
            None,
            None,
        ),
    ] {
        let found =
            [false, true].map(|is_ready| Some(of(&disk(conditions), is_ready)?.to_string()));
        assert_eq!(
            found.each_ref().map(Option::as_deref),
            [if_unready, if_ready],
            "{conditions:?}"
        );
    }
}

#[test]
fn a_cause_from_below_comes_first_unless_the_composite_fails_itself() {
    let (own, inherited) = ("Disk d: no", "Key k: denied");
    for (synced, pending, expected) in [
        ("Synced|True|ReconcileSuccess|", None, inherited),
        ("Synced|False|ReconcileError|no", None, own),
        ("Synced|False|ReconcileError|no", Some("Create"), inherited),
        ("Synced|False|ReconcileError|no", Some("Delete"), own),
        ("Synced|False|ReconcilePaused|no", Some("Create"), own),
    ] {
        let xr = with_state(disk(&["Ready|False|Creating|", synced]), pending);
        assert_eq!(
            of(&xr, false).unwrap().to_string(),
            expected,
            "{synced} {pending:?}"
        );
    }
}

#[test]
fn a_failure_of_an_earlier_spec_is_no_cause() {
    let mut resource = disk(&["Synced|False|ReconcileError|no quota"]);
    resource["status"]["conditions"][0]["observedGeneration"] = 1.into();
    assert_eq!(of(&resource, false), None);
}

fn ready_because(why: &str) -> Readiness {
    let failing = disk(&[&format!("Synced|False|ReconcileError|{why}")]);
    Readiness {
        own: status::available().with_message("Its own words"),
        failing: of(&failing, false),
    }
}

fn status_with(readiness: &Readiness) -> Value {
    let mut status = Value::Null;
    status::set(&mut status, readiness.condition(), Timestamp::UNIX_EPOCH);
    let failing = readiness.failing.clone();
    State {
        failing,
        ..State::default()
    }
    .record(&mut status);
    status
}

#[test]
fn a_cause_does_not_grow_on_its_way_up() {
    let first = ready_because(&"é".repeat(5000));
    let cause = first.failing.as_ref().unwrap().to_string();
    assert!(cause.len() <= LONGEST_CAUSE && cause.ends_with(CUT));
    let parent = json!({"status": status_with(&first)});
    assert_eq!(of(&parent, false), first.failing);
    assert_eq!(
        Readiness::of(&parent["status"]).unwrap().own.message,
        "Its own words"
    );
}

fn is_rewritten(before: &Readiness, after: Readiness) -> bool {
    after.steadied(&status_with(before)) != *before
}

#[test]
fn another_try_changes_no_message_and_another_cause_does() {
    let long = |id: &str| format!("RequestID: {id}, {}", "very long ".repeat(200));
    for (before, after, expected) in [
        ("RequestID: ab, denied", "RequestID: cde, denied", false),
        ("x-request-id=a: denied", "x-request-id=b: denied", false),
        ("denied (4f9c2e1a-77b0)", "denied (0badcafe-1234)", false),
        ("at 2026-01-02T10:11:12Z", "at 2026-01-02T10:11:59Z", false),
        ("10.0.0.1:40000: reset", "10.0.0.1:5: reset", false),
        ("attempt 9 took 1.5s", "attempt 10 took 20ms", false),
        (&long("a"), &long("abcdefghijklmnopqrstuvwxyz"), false),
        ("(deadbeef-77b0-4e21)", "(cafebabe-1234-4a07)", false),
        ("(req-4f9c2e1a-77b0)", "(req-0badcafe-1234)", false),
        ("no ami-0123456789", "no ami-9876543210", true),
        ("subnet ID 'subnet-0a'", "subnet ID 'subnet-0b'", true),
        ("arn:aws:iam::1234:root", "arn:aws:iam::5678:root", true),
        ("no projects/20260101", "no projects/20260102", true),
        ("status 403", "status 404", true),
        ("no db.t3.micro", "no db.t3.small", true),
        ("invalid size", "invalid zone", true),
        ("denied", "denied again", true),
    ] {
        let found = is_rewritten(&ready_because(before), ready_because(after));
        assert_eq!(found, expected, "{before} | {after}");
    }
}

#[test]
fn another_resource_is_another_cause_however_it_is_named() {
    let of_disk = |name: &str| {
        let mut readiness = ready_because("denied");
        readiness.failing.as_mut().unwrap().resource.name = name.to_owned();
        readiness
    };
    assert!(is_rewritten(&of_disk("0123456789"), of_disk("9876543210")));
}
