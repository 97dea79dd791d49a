//! Each check, on the least that sets it off.

mod lifecycle;
mod releases;

use crossplane_api::apiextensions::composition::Composition;
use crossplane_composition::hash::Hashes;
use crossplane_object::Unstructured;
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::Release::{Ours, V1_20, V2_3, V2_4, V2_5};
use crate::guard::{COMPOSITION_CRD, Field, XRD_CRD};

fn accept_all(_: &Command) -> Acceptance {
    Acceptance::Accepted {
        notices: Vec::new(),
    }
}

fn object(kind: &str, name: &str, mut fields: Value) -> Value {
    fields.put(&["kind"], kind);
    fields.put(&["metadata", "name"], name);
    fields
}

fn with_spec(kind: &str, spec: &Value) -> Value {
    object(kind, "it", json!({ "spec": spec }))
}

fn crd_with(name: &str, fields: &[Field]) -> Value {
    let mut version = json!({"storage": true});
    for field in fields {
        version.put(&field.schema_path(), json!({}));
    }
    object(
        "CustomResourceDefinition",
        name,
        json!({"spec": {"versions": [version]}}),
    )
}

fn cluster(from: Release, objects: &[Value]) -> Inventory {
    let mut cluster = Inventory::default();
    let mut fields = Field::ALL.to_vec();
    fields.retain(|it| !it.is_dropped_by(from));
    cluster.add(crd_with(XRD_CRD, &fields));
    let pins: &[_] = if from == V2_5 {
        &[Field::Function]
    } else {
        &[]
    };
    cluster.add(crd_with(COMPOSITION_CRD, pins));
    if from >= V2_4 {
        let columns = json!([{"additionalPrinterColumns": [{"name": "RUNTIME-ACTIVE"}]}]);
        let (name, spec) = (
            "providerrevisions.pkg.crossplane.io",
            json!({"spec": {"versions": columns}}),
        );
        cluster.add(object("CustomResourceDefinition", name, spec));
    }
    for object in objects {
        match object.kind() {
            "XApp" => {
                (cluster.composites.entry("it".into()).or_default()).push(object.clone().into());
            }
            "App" => cluster.claims.push(object.clone().into()),
            _ => cluster.add(object.clone()),
        }
    }
    cluster
}

/// The checks that find something, with `!` after the unsafe ones.
fn found(cluster: &Inventory, to: Release) -> String {
    let report = assess(cluster, to, accept_all);
    let name = |it: &Finding| match it.severity {
        Severity::Unsafe => format!("{}!", it.check),
        Severity::Change => it.check.to_owned(),
    };
    let names: Vec<_> = report.findings.iter().map(name).collect();
    assert_eq!(report.safe, !names.concat().contains('!'));
    names.join(" ")
}

/// Expects these findings on a move from ours to v2.3, and to v1.20. Staying is always safe.
#[track_caller]
fn leaving(objects: &[Value], to_v2: &str, to_v1: &str) {
    let cluster = cluster(Ours, objects);
    assert_eq!([V2_3, V1_20].map(|to| found(&cluster, to)), [to_v2, to_v1]);
    assert!(!found(&cluster, Ours).contains('!'));
}

fn composition(mut spec: Value) -> Value {
    let composite = json!({"apiVersion": "example.org/v1", "kind": "XApp"});
    spec.put(&["compositeTypeRef"], composite);
    let fields = json!({"apiVersion": "apiextensions.crossplane.io/v1", "spec": spec});
    object("Composition", "it", fields)
}

fn pipeline(more: &Value, steps: usize) -> Value {
    let step = |number| {
        let mut step = json!({"step": format!("s{number}"), "functionRef": {"name": "f"}});
        step.overlay(&[], more);
        step
    };
    composition(json!({"mode": "Pipeline", "pipeline": (0..steps).map(step).collect::<Value>()}))
}

fn deployment(args: &[&str], variables: &[(&str, &str)]) -> Value {
    let variables = variables
        .iter()
        .map(|(name, value)| json!({"name": name, "value": value}));
    let container = json!({"args": args, "env": variables.collect::<Value>()});
    with_spec(
        "Deployment",
        &json!({"template": {"spec": {"containers": [container]}}}),
    )
}

fn core_of(image: &str, flags: &[&str]) -> Value {
    let mut core = deployment(&[&["core", "start"], flags].concat(), &[]);
    core["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    core
}

#[test]
fn compositions() {
    let none = json!({});
    leaving(&[pipeline(&none, 99)], "", "");
    leaving(&[pipeline(&none, 100)], "too-many-steps!", "");
    let resources = composition(json!({"resources": [{"name": "a", "base": {}}]}));
    leaving(&[resources], "resources-mode!", "");
    let stepless = composition(json!({"mode": "Pipeline", "resources": [{"base": {}}]}));
    leaving(&[stepless], "resources-mode!", "");
    let mut modeless = pipeline(&none, 1);
    modeless.unset(&["spec", "mode"]);
    leaving(&[modeless], "", "implied-mode!");
    let credentials = json!({"credentials": [{"name": "a", "source": "None"}]});
    leaving(&[pipeline(&credentials, 1)], "credentials-source!", "");
    leaving(&[pipeline(&json!({"requirements": {}}), 1)], "", "");

    let requiring = json!({"requirements": {"requiredResources": [{}]}});
    let old = json!({"mode": "Resources", "pipeline": [requiring]});
    let old = with_spec("CompositionRevision", &old);
    let pinned = with_spec("XApp", &json!({"compositionRevisionRef": {"name": "it"}}));
    leaving(&[old.clone(), with_spec("XApp", &none)], "", "");
    let pinned = [old, pinned];
    leaving(&pinned, "resources-mode!", "step-requirements!");
    assert_eq!(found(&cluster(V2_3, &pinned), Ours), "hidden-resources!");

    let emptied = [composition(json!({"mode": "Resources"}))];
    assert_eq!(found(&cluster(V2_3, &emptied), Ours), "hidden-resources!");
    assert_eq!(found(&cluster(V1_20, &emptied), Ours), "faulty-composition");
}

#[test]
fn a_resource_without_a_controller_is_in_danger_while_a_composite_refers_to_it() {
    let to = |name, namespace| json!({"resourceRefs": [{"apiVersion": "a.org/v1", "kind": "Disk", "name": name, "namespace": namespace}]});
    let controlled = json!({"ownerReferences": [{"controller": true}]});
    let namespaced = json!({"metadata": {"namespace": "ns"}, "spec": {"crossplane": to("it", "")}});
    for (composite, metadata, is_unsafe) in [
        (json!({"spec": to("it", "")}), json!({}), true),
        (json!({"spec": to("it", "ns")}), json!({}), true),
        (
            json!({"spec": to("it", "ns")}),
            json!({"namespace": "ns"}),
            true,
        ),
        (namespaced, json!({"namespace": "ns"}), true),
        (
            json!({"spec": to("it", "ns")}),
            json!({"namespace": "other"}),
            false,
        ),
        (json!({"spec": to("other", "")}), json!({}), false),
        (json!({"spec": to("it", "")}), controlled, false),
    ] {
        let mut cluster = cluster(Ours, &[object("XApp", "it", composite)]);
        let disk = object("Disk", "it", json!({ "metadata": metadata }));
        cluster.add_composed("a.org/v2", "Disk", vec![disk.into()]);
        let expected = if is_unsafe {
            "uncontrolled-resources!"
        } else {
            ""
        };
        let verdicts = [V2_3, V1_20, Release::V2_4, Ours].map(|to| found(&cluster, to));
        assert_eq!(verdicts, [expected, expected, "", ""], "{cluster:?}");
    }
}

#[test]
fn a_revision_is_minted_only_by_the_release_that_hashes_otherwise() {
    let of_v2 = pipeline(&json!({}), 1);
    let mut of_v1 = of_v2.clone();
    of_v1["spec"]["publishConnectionDetailsWithStoreConfigRef"] = json!({"name": "default"});
    let revision = |of: &Value| {
        let hashes = Hashes::of(&Composition::deserialize(of).unwrap());
        let labels = json!({"crossplane.io/composition-name": "it", "crossplane.io/composition-hash": hashes.label()});
        object(
            "CompositionRevision",
            "it-1",
            json!({"metadata": {"labels": labels}}),
        )
    };
    let mut with_policy = of_v2.clone();
    with_policy["spec"]["deletionPolicy"] = "Background".into();
    let both = [revision(&with_policy), with_policy];
    leaving(&both, "new-revision", "new-revision");
    for stored in [&of_v1, &of_v2] {
        leaving(&[stored.clone(), revision(&of_v2)], "", "new-revision");
        leaving(&[stored.clone(), revision(&of_v1)], "new-revision", "");
        assert_eq!(
            found(&cluster(V1_20, &[stored.clone(), revision(&of_v1)]), Ours),
            ""
        );
    }
}

#[test]
fn definitions_and_kinds() {
    let xrd = "CompositeResourceDefinition";
    let publishing = json!({"publishConnectionDetailsTo": {"name": "a"}});
    for (kind, spec, to_v2, to_v1) in [
        (xrd, json!({"scope": "LegacyCluster"}), "", ""),
        (xrd, json!({"scope": "Namespaced"}), "", "v2-composites!"),
        (
            xrd,
            json!({"versionMappings": [{}]}),
            "version-mappings!",
            "version-mappings!",
        ),
        (
            xrd,
            json!({"versions": [{"subresources": {"scale": {}}}]}),
            "",
            "v2-xrd-fields!",
        ),
        (
            xrd,
            json!({"conversion": {"strategy": "None"}}),
            "conversion-strategy",
            "",
        ),
        ("ClusterUsage", json!({}), "", "v2-usages!"),
        ("Operation", json!({}), "", "operations!"),
        (
            "CronOperation",
            json!({"operationTemplate": {"metadata": {"labels": {}}}}),
            "operation-metadata",
            "operations!",
        ),
        (
            "AdmissionRollout",
            json!({}),
            "admission-rollouts",
            "admission-rollouts",
        ),
        ("App", publishing.clone(), "secret-stores!", ""),
        ("XApp", publishing, "secret-stores!", ""),
        ("StoreConfig", json!({"type": "Kubernetes"}), "", ""),
        ("StoreConfig", json!({"type": "Vault"}), "", "vault-store!"),
        (
            "ImageConfig",
            json!({"runtime": {}}),
            "",
            "image-config-runtime!",
        ),
        (
            "Provider",
            json!({"excludedAPIs": []}),
            "api-filters!",
            "api-filters!",
        ),
        (
            "Provider",
            json!({"controllerConfigRef": {"name": "a"}}),
            "controller-config!",
            "",
        ),
        (
            "Provider",
            json!({"commonAnnotations": {}}),
            "",
            "common-annotations",
        ),
    ] {
        leaving(&[with_spec(kind, &spec)], to_v2, to_v1);
    }
    let ended = json!({"status": {"conditions": [{"type": "Succeeded", "status": "False"}]}});
    leaving(&[object("Operation", "it", ended)], "", "");
}

#[test]
fn a_local_registry_may_need_the_flag_after_v1() {
    let local = "registry.tools.svc.cluster.local:5000/a/b:v1";
    for (from, stated, resolved, expected) in [
        (V1_20, local, None, "plain-http"),
        (V1_20, "example.org/a/b:v1", Some(local), "plain-http"),
        (V1_20, local, Some("local.example.org/a/b:v1"), ""),
        (V2_3, local, None, ""),
    ] {
        let fields = json!({"spec": {"package": stated}, "status": {"resolvedPackage": resolved}});
        let cluster = cluster(from, &[object("Configuration", "it", fields)]);
        assert_eq!(found(&cluster, Ours), expected, "{stated}");
    }
}

#[test]
fn packages() {
    let pinned = format!("example.org/a/b@sha256:{}", "0".repeat(64));
    for (reference, to_v2) in [
        (pinned.as_str(), ""),
        ("example.org:5000/a/b:v1", "moving-tags"),
        ("example.org/a/b", "short-package-names! moving-tags"),
        ("acme/provider:v1", "short-package-names!"),
        ("localhost:5000/provider:v1", "short-package-names!"),
    ] {
        leaving(
            &[with_spec("Function", &json!({"package": reference}))],
            to_v2,
            "",
        );
    }
    let lock = json!({"packages": [{"name": "a", "dependencies": [{"package": "acme/provider"}]}]});
    leaving(&[object("Lock", "lock", lock)], "short-package-names!", "");

    let installing = |version: &str, kind| json!({"objectRefs": [{"apiVersion": format!("apiextensions.crossplane.io/{version}"), "kind": kind}]});
    for (kind, status, to_v2, to_v1) in [
        (
            "Provider",
            json!({"permissionRequests": [{}]}),
            "permission-requests!",
            "",
        ),
        (
            "Provider",
            installing("v1alpha1", "ManagedResourceDefinition"),
            "",
            "managed-definitions",
        ),
        ("Function", json!({}), "function-capabilities", ""),
        ("Configuration", installing("v1", "Composition"), "", ""),
        (
            "Configuration",
            installing("v2", "CompositeResourceDefinition"),
            "",
            "v2-package-contents!",
        ),
    ] {
        let revision = |state| {
            let fields = json!({"spec": {"desiredState": state}, "status": status});
            [object(&format!("{kind}Revision"), "it", fields)]
        };
        leaving(&revision("Active"), to_v2, to_v1);
        leaving(&revision("Inactive"), "", "");
    }
}

#[test]
fn runtimes() {
    let running = |package, selected, variable| {
        let mut pods = deployment(&[], &[(variable, "x")]);
        let selector =
            json!({"pkg.crossplane.io/revision": "rev", "pkg.crossplane.io/provider": selected});
        pods.put(&["spec", "selector", "matchLabels"], selector);
        let revision = json!({"metadata": {"labels": {"pkg.crossplane.io/package": package}}, "spec": {"image": "example.org/acme/nop:v1"}});
        [pods, object("ProviderRevision", "rev", revision)]
    };
    let (of_v1, of_v2) = ("ESS_TLS_CERTS_DIR", "REVISION_UID");
    leaving(&running("nop", "nop", of_v1), "package-restart", "");
    leaving(&running("nop", "nop", of_v2), "", "package-restart");
    leaving(
        &running("mine", "nop", of_v1),
        "provider-selector package-restart",
        "",
    );
    leaving(
        &running("mine", "mine", of_v2),
        "",
        "provider-selector! package-restart",
    );

    let mut moved = running("nop", "nop", of_v2);
    moved[0]["spec"]["template"]["spec"]["containers"][0]["ports"] =
        json!([{"name": "webhook", "containerPort": 9444}]);
    leaving(&moved, "moved-ports", "package-restart moved-ports");
}

#[test]
fn arguments() {
    for (args, refused) in [
        ("core start --debug -s 1h --poll-interval=1m", ["", ""]),
        ("core start --registry example.org", ["--registry", ""]),
        (
            "core start --enable-external-secret-stores",
            ["--enable-external-secret-stores", ""],
        ),
        ("core start --enable-external-secret-stores=false", ["", ""]),
        (
            "core start --enable-composition-functions=false",
            ["--enable-composition-functions", ""],
        ),
        (
            "core start --enable-operations",
            ["", "--enable-operations"],
        ),
        ("core start --package-runtime=External", ["", ""]),
        (
            "core start --package-runtime=Provider=External",
            ["", "this value of --package-runtime"],
        ),
        (
            "core start --package-runtime Provider=Deployment",
            ["", "this value of --package-runtime"],
        ),
        (
            "core start --package-runtime=External;Function=Deployment",
            ["this value of --package-runtime"; 2],
        ),
        (
            "core start --deletion-brake-threshold 0",
            ["--deletion-brake-threshold"; 2],
        ),
        (
            "core start --enable-function-controlled-deletion",
            ["--enable-function-controlled-deletion"; 2],
        ),
        ("--debug core start --ours", ["--ours"; 2]),
        (
            "core start --replicas=3 --ours=secret",
            ["--replicas, --ours"; 2],
        ),
        (
            "rbac start -r example.org --max-concurrent-reconciles=1",
            ["-r", "--max-concurrent-reconciles"],
        ),
    ] {
        let cluster = cluster(
            Ours,
            &[deployment(&args.split(' ').collect::<Vec<_>>(), &[])],
        );
        let details = [V2_3, V1_20].map(|to| {
            let mut findings = assess(&cluster, to, accept_all).findings.into_iter();
            let finding = findings.find(|it| it.check == "arguments");
            finding
                .and_then(|mut it| it.objects.remove(0).detail)
                .unwrap_or_default()
        });
        assert_eq!(details, refused, "{args}");
    }
}

#[test]
fn the_installation() {
    let charted = deployment(
        &[
            "core",
            "start",
            "-l",
            "--replicas=3",
            "--deletion-brake-threshold=3",
        ],
        &[("POD_DEPLOYMENT", "it")],
    );
    leaving(&[charted], "chart", "chart metric-names");
    let elects = ("LEADER_ELECTION", "true");
    for (flags, variables, expected) in [
        (&[][..], &[][..], "leader-election!"),
        (&[], &[("LEADER_ELECTION", "false")], "leader-election!"),
        (&[], &[elects], ""),
        (&["-l=false"], &[elects], "leader-election!"),
        (&["-l", "--leader-election=false"], &[], "leader-election!"),
        (&["-l"], &[("WEBHOOKS_ONLY", "true")], "separate-webhooks!"),
        (&["-l"], &[("WEBHOOK_HOSTS", "a")], "admission-files!"),
        (
            &["-l"],
            &[("WEBHOOK_CA_SECRET_NAME", "a")],
            "own-certificate",
        ),
        (
            &["-l", "--claim-only-metadata=gitops"],
            &[],
            "arguments! claim-only-metadata",
        ),
    ] {
        let core = deployment(&[&["core", "start"][..], flags].concat(), variables);
        assert_eq!(found(&cluster(Ours, &[core]), V2_3), expected, "{flags:?}");
    }
    for (from, expected) in [
        (Ours, ""),
        (V2_3, "leader-election! chart"),
        (V1_20, "leader-election! chart rights metric-names"),
    ] {
        let untold = [core_of(&format!("core:{}.0", from.name()), &[])];
        assert_eq!(found(&cluster(from, &untold), Ours), expected);
    }
    for (version, expected) in [("v1.27.16-eks-1", "kubernetes-version!"), ("v1.30.0", "")] {
        let mut cluster = cluster(V1_20, &[]);
        cluster.kubernetes = Some(version.to_owned());
        assert_eq!(found(&cluster, Ours), expected);
    }

    let name = "environmentconfigs.apiextensions.crossplane.io";
    let stored = json!({"status": {"storedVersions": ["v1alpha1", "v1beta1"]}});
    let stored = [object("CustomResourceDefinition", name, stored)];
    leaving(&stored, "stored-versions!", "");
    assert_eq!(found(&cluster(V1_20, &stored), Ours), "stored-versions");

    let guard = json!({"webhooks": [{"name": Field::Resources.webhook()}]});
    let guard = object("ValidatingWebhookConfiguration", "guard", guard);
    let mut crd = crd_with(Field::Resources.crds()[0], &[Field::Resources]);
    leaving(&[guard.clone(), crd.clone()], "rollback-guard!", "");
    crd["metadata"]["annotations"] = json!({"rollback-guard.crossplane.io/resources": "lifted"});
    leaving(&[guard, crd], "", "");
}

#[test]
fn an_authority_must_suit_the_target() {
    let (pkcs1, pkcs8) = (
        "-----BEGIN RSA PRIVATE KEY-----",
        "-----BEGIN PRIVATE KEY-----",
    );
    for (key, flaw, expected) in [
        (pkcs1, None, ["", ""]),
        (pkcs8, None, ["", "authority!"]),
        (pkcs1, Some("another key"), ["authority!", ""]),
        ("", Some("no key"), ["", ""]),
    ] {
        let mut cluster = cluster(Ours, &[deployment(&["core", "start", "-l"], &[])]);
        let flaw = flaw.map(String::from);
        cluster.authority = Some(AuthorityKey::of("ns", "ca", "certificate", key, flaw));
        assert_eq!(
            [Ours, V2_3].map(|to| found(&cluster, to)),
            expected,
            "{key}"
        );
    }
}

#[test]
fn what_was_not_seen_is_not_safe_and_no_shape_of_object_breaks_a_check() {
    let mut blind = cluster(Ours, &[]);
    blind.unseen.push(Unseen {
        what: "a".into(),
        cause: "b".into(),
    });
    assert!(!assess(&blind, Ours, accept_all).safe);

    let mut rng = fastrand::Rng::with_seed(1);
    let kinds = [
        "Composition",
        "CompositeResourceDefinition",
        "Deployment",
        "Lock",
        "Provider",
        "XApp",
    ];
    let fields = [
        "spec",
        "status",
        "pipeline",
        "versions",
        "package",
        "template",
        "containers",
        "args",
    ];
    let mut odd = |_| {
        let mut value = [json!(null), json!("-é"), json!(1)][rng.usize(..3)].clone();
        for _ in 0..rng.usize(..5) {
            let field = fields[rng.usize(..fields.len())];
            value = if rng.bool() {
                json!({field: value})
            } else {
                json!([value])
            };
        }
        with_spec(kinds[rng.usize(..kinds.len())], &value)
    };
    let objects: Vec<_> = (0..2000).map(&mut odd).collect();
    assert!(found(&cluster(V1_20, &objects), Ours).contains("faulty-composition"));
    for to in Release::ALL {
        let report = assess(&cluster(Ours, &objects), to, accept_all);
        assert!(report.findings.iter().all(|it| !it.objects.is_empty()));
    }
}
