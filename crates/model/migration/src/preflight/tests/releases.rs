//! What differs between upstream's releases of v2, and releases that are not known.

use crossplane_packages::names::Naming;

use super::*;

/// The findings on a move to v2.5, v2.4 and v2.3.
fn to_each(from: Release, objects: &[Value]) -> [String; 3] {
    [V2_5, V2_4, V2_3].map(|to| found(&cluster(from, objects), to))
}

#[test]
fn the_crds_tell_the_release_and_the_image_tells_whether_it_is_known() {
    let digest = format!("@sha256:{}", "0".repeat(64));
    let both = format!(":v2.4.1{digest}");
    for (from, suffix, version, words) in [
        (V2_5, ":v2.5.3", Some("v2.5.3"), ""),
        (V2_4, ":2.4.0", Some("v2.4.0"), ""),
        (V2_4, &both, Some("v2.4.1"), ""),
        (V2_3, ":v2.3.4", Some("v2.3.4"), ""),
        (V1_20, ":v1.20.11", Some("v1.20.11"), ""),
        (Ours, ":v7.0.0", None, ""),
        (V2_5, ":v2.6.0", Some("v2.6.0"), "is newer"),
        (V2_5, ":v2.10.0-rc.1", Some("v2.10.0-rc.1"), "is newer"),
        (V2_5, ":v3.0.0", Some("v3.0.0"), "is newer"),
        (V2_3, ":v2.0.2", Some("v2.0.2"), "is older"),
        (V1_20, ":v1.19.0", Some("v1.19.0"), "is older"),
        (V2_5, ":v2.5.0-rc.1", Some("v2.5.0-rc.1"), "pre-release"),
        (V2_4, ":v2.4.1-up.2", Some("v2.4.1-up.2"), "vendor's"),
        (V2_4, &digest, None, "by a digest"),
        (V2_4, ":latest", None, "by a digest"),
        (V2_4, "", None, "by a digest"),
        (V2_3, ":v2.4.0", None, "rollout"),
        (V1_20, ":v0.1.0", None, "rollout"),
    ] {
        let core = core_of(&format!("example.org:5000/core{suffix}"), &["-l"]);
        let report = assess(&cluster(from, &[core]), Ours, accept_all);
        assert_eq!(
            (report.from, report.version.as_deref()),
            (Some(from), version)
        );
        let unknown = report
            .findings
            .iter()
            .filter(|it| it.check == "unknown-release");
        let said: String = unknown.map(|it| &*it.effect).collect();
        assert!(
            said.contains(words) && said.is_empty() == words.is_empty(),
            "{suffix}: {said}"
        );
        assert_eq!(report.safe, words != "is newer", "{suffix}");
    }

    let mut labelled = core_of(&format!("core{digest}"), &["-l"]);
    labelled.put(
        &["metadata", "labels", "app.kubernetes.io/version"],
        "2.6.0",
    );
    assert_eq!(
        found(&cluster(V2_5, &[labelled]), Ours),
        "unknown-release! chart"
    );
}

#[test]
fn what_came_with_v2_5_is_lost_in_any_older_release() {
    let steps = json!([{"step": "a", "function": "example.org/f@sha256:0"}]);
    let piped = json!({"mode": "Pipeline", "pipeline": steps});
    let template = json!({"operationTemplate": {"spec": piped}});
    let ended =
        json!({"spec": piped, "status": {"conditions": [{"type": "Succeeded", "status": "True"}]}});
    let referring = with_spec("XApp", &json!({"compositionRevisionRef": {"name": "it"}}));
    let having = |field: &str, value: Value| {
        let mut composition = pipeline(&json!({}), 1);
        composition["spec"][field] = value;
        vec![composition]
    };
    let recorded = json!({"status": {"crossplane": {"deletionPolicy": "Pipeline"}}});
    let shared = json!({
        "spec": {"package": format!("example.org/f/g@sha256:{}", "0".repeat(64))},
        "status": {"externalRevisionRefs": [{"name": "a"}]},
    });
    let pinned = "pinned-functions!";
    for (objects, expected) in [
        (vec![composition(piped.clone())], pinned),
        (vec![with_spec("CompositionRevision", &piped)], ""),
        (
            vec![with_spec("CompositionRevision", &piped), referring],
            pinned,
        ),
        (vec![with_spec("Operation", &piped)], pinned),
        (vec![object("Operation", "it", ended)], ""),
        (vec![with_spec("CronOperation", &template)], pinned),
        (vec![with_spec("WatchOperation", &template)], pinned),
        (
            vec![with_spec("Function", &json!({}))],
            "external-revisions!",
        ),
        (
            vec![object("Function", "it", shared)],
            "external-revisions!",
        ),
        (
            having("deletionPolicy", json!("Pipeline")),
            "deletion-policy!",
        ),
        (vec![object("XApp", "it", recorded)], "deletion-policy!"),
        (having("unusedRevisionHistoryLimit", json!(1)), ""),
        (
            having("unusedRevisionHistoryLimit", json!(0)),
            "revision-limit",
        ),
    ] {
        for from in [Ours, V2_5] {
            assert_eq!(
                to_each(from, &objects),
                ["", expected, expected],
                "{objects:?}"
            );
        }
    }
}

#[test]
fn only_v2_5_takes_its_flags_and_it_needs_one_for_pinned_functions() {
    let with = |flag| [core_of("core", &["-l", flag])];
    let pinning = "--enable-pipeline-oci-references";
    for (flag, to_v2_5) in [
        (pinning, ""),
        ("--enable-function-controlled-deletion", ""),
        ("--enable-composition-revision-gc", "revision-pruning"),
    ] {
        assert_eq!(
            to_each(Ours, &with(flag)),
            [to_v2_5, "arguments!", "arguments!"]
        );
    }
    let pinned = composition(json!({"pipeline": [{"function": "example.org/f@sha256:0"}]}));
    for (flag, expected) in [(pinning, ""), ("--debug", "pinned-functions!")] {
        let objects = [&with(flag)[..], std::slice::from_ref(&pinned)].concat();
        assert_eq!(found(&cluster(Ours, &objects), V2_5), expected);
    }
}

#[test]
fn what_only_some_releases_of_v2_do() {
    let revision = |kind, status: Value| {
        object(
            kind,
            "it",
            json!({"spec": {"desiredState": "Active"}, "status": status}),
        )
    };
    let served_at = |name| {
        let endpoint = format!("dns:///{name}.ns:9443");
        revision(
            "FunctionRevision",
            json!({"capabilities": ["composition"], "endpoint": endpoint}),
        )
    };
    let idle = json!({"conditions": [{"type": "RuntimeActive", "status": "False"}]});
    let declaring = |scope| {
        let mut version = json!({});
        let path = [
            "schema",
            "openAPIV3Schema",
            "properties",
            "status",
            "properties",
            "crossplane",
        ];
        version.put(&path, json!({}));
        with_spec(
            "CompositeResourceDefinition",
            &json!({"scope": scope, "versions": [version]}),
        )
    };
    let services = "function-services";
    for (object, expected) in [
        (
            revision("ProviderRevision", idle),
            ["", "", "idle-providers"],
        ),
        (served_at("package"), [services, "", ""]),
        (served_at("it"), ["", services, services]),
        (declaring("Namespaced"), ["reserved-status!", "", ""]),
        (declaring("LegacyCluster"), ["", "", ""]),
    ] {
        assert_eq!(to_each(Ours, &[object]), expected);
    }
}

#[test]
fn a_package_gets_a_new_revision_from_a_release_that_would_name_it_otherwise() {
    let hex = "0".repeat(64);
    let package = |version: &str, naming: Naming, generation| {
        let reference = format!("example.org/a/b{version}");
        let current = naming.revision_name("it", &hex, generation);
        object(
            "Provider",
            "it",
            json!({
                "metadata": {"generation": 2},
                "spec": {"package": reference, "packagePullPolicy": "IfNotPresent"},
                "status": {"currentRevision": current, "currentIdentifier": reference},
            }),
        )
    };
    let said = |from, objects: &[Value]| {
        [V2_5, V2_4, V2_3, V1_20, Ours]
            .map(|to| {
                let findings = assess(&cluster(from, objects), to, accept_all).findings;
                let is_replaced = findings.iter().any(|it| it.check == "new-package-revision");
                if is_replaced { 'x' } else { '=' }
            })
            .iter()
            .collect::<String>()
    };
    let by_digest = format!("@sha256:{hex}");
    let (old, new) = (Naming::Digest, Naming::DigestAndGeneration);
    for (from, version, naming, generation, expected) in [
        (Ours, &*by_digest, old, 2, "xx==="),
        (Ours, &by_digest, new, 2, "==x=="),
        (Ours, &by_digest, new, 1, "xxx=="),
        (Ours, ":v1", old, 2, "xx==="),
        (V2_3, ":v1", old, 2, "xx==="),
        (V2_4, ":v1", new, 2, "==x=="),
    ] {
        let objects = [package(version, naming, generation)];
        assert_eq!(said(from, &objects), expected, "{from} {version}");
    }

    let tagged = package(":v1", new, 2);
    let metadata =
        json!({"metadata": {"annotations": {"pkg.crossplane.io/digest": format!("sha256:{hex}")}}});
    let current = tagged.text(&["status", "currentRevision"]).unwrap();
    let recorded = object("ProviderRevision", current, metadata);
    assert_eq!(said(Ours, &[tagged, recorded]), "==x==");

    let mut manual = package(&by_digest, new, 2);
    manual["spec"]["packagePullPolicy"] = "Always".into();
    manual["spec"]["revisionActivationPolicy"] = "Manual".into();
    assert_eq!(
        found(&cluster(Ours, &[manual]), V1_20),
        "new-package-revision!"
    );
}
