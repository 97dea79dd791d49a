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

#[test]
fn a_failure_is_a_cause_and_progress_is_not() {
    let deeper = "Ready|False|Creating|Unready resources: a. Failing: Key k: denied";
    let (own, inherited) = (Some("Disk d: no quota"), Some("Key k: denied"));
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
        (&[deeper], inherited, inherited),
        (&[deeper, "Synced|False|ReconcileError|no quota"], own, own),
        (
            &[deeper, "Synced|False|ReconcileError|Unsynced resources: b"],
            inherited,
            inherited,
        ),
    ] {
        let found = [false, true].map(|is_ready| of(&disk(conditions), is_ready));
        assert_eq!(
            found.each_ref().map(Option::as_deref),
            [if_unready, if_ready],
            "{conditions:?}"
        );
    }
}

#[test]
fn a_failure_of_an_earlier_spec_is_no_cause() {
    let mut resource = disk(&["Synced|False|ReconcileError|no quota"]);
    resource["status"]["conditions"][0]["observedGeneration"] = 1.into();
    assert_eq!(of(&resource, false), None);
}

fn ready_because(why: &str) -> Condition {
    let failing = disk(&[&format!("Synced|False|ReconcileError|{why}")]);
    let mut ready = status::available();
    append(&mut ready, &of(&failing, false).unwrap());
    ready
}

#[test]
fn a_cause_does_not_grow_on_its_way_up() {
    let first = ready_because(&"é".repeat(5000)).message;
    assert!(first.len() <= MARK.len() + LONGEST_CAUSE && first.ends_with(CUT));
    let parent = disk(&[&format!(
        "Ready|False|Creating|Unready resources: a. {first}"
    )]);
    assert_eq!(of(&parent, false).as_deref(), first.strip_prefix(MARK));
}

fn is_rewritten(before: &Condition, after: Condition) -> bool {
    let mut status = Value::Null;
    status::set(&mut status, before.clone(), Timestamp::UNIX_EPOCH);
    steady(after, &status) != *before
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
    let of_disk = |name| status::available().with_message(format!("{MARK}Disk {name}: denied"));
    assert!(is_rewritten(&of_disk("0123456789"), of_disk("9876543210")));
}
