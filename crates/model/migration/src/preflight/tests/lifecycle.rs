use super::*;

fn annotated(kind: &str, key: &str, value: &str) -> Value {
    let annotations = json!({format!("crossplane.io/{key}"): value});
    object(
        kind,
        "it",
        json!({"metadata": {"annotations": annotations}}),
    )
}

/// The objects of one check's finding.
fn named(cluster: &Inventory, check: &str) -> Vec<String> {
    let findings = assess(cluster, V2_3, accept_all).findings;
    let finding = findings.iter().find(|it| it.check == check).unwrap();
    finding.objects.iter().map(Subject::to_string).collect()
}

#[test]
fn what_core_has_stored_on_a_composite() {
    let deletion = |mut entry: Value| {
        entry.overlay(
            &[],
            &json!({"resourceName": "db", "operation": "Delete", "reason": "why"}),
        );
        json!({"pendingResources": [entry]})
    };
    let waiting = json!({"operation": "Create", "reason": "why", "dependsOn": ["network"]});
    for (state, expected) in [
        (deletion(json!({"heldBy": "Brake"})), "held-deletions!"),
        (
            deletion(json!({"heldBy": "PreventDestroy"})),
            "held-deletions!",
        ),
        (
            deletion(json!({"dependsOn": ["app"], "deadlocked": true})),
            "held-deletions! ordered-resources!",
        ),
        (
            json!({"removals": {"unrequested": ["db"], "affected": 1}}),
            "held-deletions!",
        ),
        // A deletion that has begun, or has consent, is one that upstream may finish.
        (deletion(json!({})), ""),
        (
            json!({"removals": {"unrequested": ["db"], "approved": ["cache"]}}),
            "",
        ),
        (json!({"pendingResources": [waiting]}), "ordered-resources!"),
        (
            json!({"protectedResources": [{"kind": "Disk", "name": "a"}]}),
            "protected-resources!",
        ),
        (json!({"deletionPolicy": "Pipeline"}), "deletion-policy!"),
        (json!({"deletionPolicy": "Background"}), ""),
    ] {
        let xr = object("XApp", "it", json!({"status": {"crossplane": state}}));
        leaving(&[xr], expected, expected);
    }

    let held = json!([{"type": "Synced", "status": "False", "reason": "DeletionHeld"}]);
    let stateless = object("XApp", "it", json!({"status": {"conditions": held}}));
    leaving(&[stateless], "held-deletions!", "held-deletions!");
    let references =
        json!({"resourceRefs": [{"name": "a", "resourceName": "db", "dependsOn": ["network"]}]});
    for spec in [json!({"crossplane": references}), references] {
        leaving(
            &[with_spec("XApp", &spec)],
            "ordered-resources!",
            "ordered-resources!",
        );
    }
}

#[test]
fn annotations_count_on_any_object_but_a_revision() {
    for (key, value, expected) in [
        ("prevent-destroy", "true", "protected-resources!"),
        ("prevent-destroy", "false", ""),
        ("on-removal", "Keep", "kept-resources!"),
        ("on-removal", "Delete", ""),
        ("depends-on", "network", "ordered-resources!"),
        ("depends-on", "", ""),
        ("renamed-from", "db", "ignored-annotations"),
        ("allow-removal", "db", "ignored-annotations"),
    ] {
        for kind in ["App", "XApp", "CompositeResourceDefinition"] {
            let objects = [annotated(kind, key, value)];
            leaving(&objects, expected, expected);
            assert_eq!(found(&cluster(V1_20, &objects), V2_3), "");
        }
        leaving(&[annotated("CompositionRevision", key, value)], "", "");
        let mut cluster = cluster(Ours, &[]);
        cluster.add_composed("a.org/v1", "Disk", vec![annotated("", key, value).into()]);
        assert_eq!(found(&cluster, V2_3), expected, "{key}: {value}");
    }
}

#[test]
fn a_marked_object_is_named_once_however_many_report_it() {
    let state =
        json!({"status": {"crossplane": {"protectedResources": [{"kind": "Disk", "name": "it"}]}}});
    let mut cluster = cluster(
        Ours,
        &["App", "XApp"].map(|it| object(it, "it", state.clone())),
    );
    let disk = annotated("", "prevent-destroy", "true");
    cluster.add_composed("a.org/v1", "Disk", vec![disk.into()]);
    assert_eq!(named(&cluster, "protected-resources"), ["Disk it"]);
}

#[test]
fn a_composition_is_judged_by_its_policy_and_searched_for_annotations() {
    for (policy, expected) in [
        ("Background", ""),
        ("Foreground", "deletion-policy!"),
        ("Pipeline", "deletion-policy!"),
    ] {
        let mut composition = pipeline(&json!({}), 1);
        composition["spec"]["deletionPolicy"] = policy.into();
        leaving(&[composition], expected, expected);
    }
    let inline = "crossplane.io/renamed-from: db\ncrossplane.io/on-removal: Keep";
    let composition = pipeline(&json!({"input": {"template": inline}}), 1);
    assert_eq!(
        named(&cluster(Ours, &[composition]), "ignored-annotations"),
        ["Composition it: its spec has crossplane.io/on-removal, crossplane.io/renamed-from"]
    );
}
