//! Whole previews, with files in the place of a cluster.

mod lifecycle;
mod mistakes;
mod scenarios;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crossplane_functions::{Client, Limits, Settings};
use crossplane_object::Unstructured;
use crossplane_object::text::Palette;
use crossplane_schema::conversion::crd::MAPPINGS;
use prometheus_client::registry::Registry;
use serde_json::{Value, json};

use crate::manifest::{Document, parse};
use crate::{Detail, Diff, Functions, Rendering, Source};

const XRD: &str = include_str!("../../../../manifests/examples/definition.yaml");
const COMPOSITION: &str = include_str!("../../../../manifests/examples/composition.yaml");
const CLAIM: &str = include_str!("../../../../manifests/examples/claim.yaml");

fn no_functions() -> Functions {
    let limits = Limits {
        timeout: Duration::ZERO,
        calls_at_once: 1,
        message_size: 0,
        nesting: 0,
    };
    let settings = Settings {
        limits,
        cache: None,
        inspector: None,
    };
    let nobody: crossplane_functions::Identify =
        Arc::new(|| Box::pin(async { Err("none".into()) }));
    Functions {
        client: Client::new(settings, nobody, &mut Registry::default()),
        endpoints: BTreeMap::new(),
        forwarder: None,
        packages: None,
        budget: Duration::ZERO,
    }
}

pub fn documents(objects: &[Value]) -> Vec<Document> {
    parse("f", json!(objects).to_string().as_bytes()).unwrap()
}

fn settings() -> crate::Settings {
    crate::Settings {
        namespace: "default".to_owned(),
        withheld: "gitops".parse().unwrap(),
        max_composite_depth: 8,
        brake_threshold: 3,
        follows_deletion_policy: false,
        allows_unknown_kinds: true,
        shows_secrets: false,
    }
}

async fn diff(source: &Source, files: &[Value]) -> Diff {
    let (files, settings, functions) = (documents(files), settings(), no_functions());
    let diff = crate::diff(source, &files, &settings, &functions);
    Box::pin(diff).await.unwrap()
}

/// The objects that some files make, as a cluster would have them.
async fn composed(files: &[Value]) -> Vec<Value> {
    let rendering = json!(render(&documents(files), &[]).await);
    let mut objects = rendering.items(&["objects"]).to_vec();
    objects
        .iter_mut()
        .for_each(crossplane_engine::memory::normalise);
    objects
}

async fn render(files: &[Document], observed: &[Value]) -> Rendering {
    let (observed, functions) = (documents(observed), no_functions());
    let settings = settings();
    let rendering = crate::render(files, &observed, &settings, &functions, true);
    Box::pin(rendering).await.unwrap()
}

fn findings(rendering: &Rendering) -> String {
    let all: Vec<_> = rendering.findings.iter().map(ToString::to_string).collect();
    all.join("\n")
}

fn xrd(kind: &str) -> Value {
    let text = json!({"type": "string"});
    let fields = json!({"type": "object", "properties": {"value": text, "note": text}});
    let schema = json!({"type": "object", "properties": {"spec": fields, "status": fields}});
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.crossplane.io/v2",
        "kind": "CompositeResourceDefinition",
        "metadata": {"name": format!("{plural}.example.org")},
        "spec": {
            "group": "example.org",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

fn composition(kind: &str, templates: &[Value]) -> Value {
    json!({
        "apiVersion": "apiextensions.crossplane.io/v1",
        "kind": "Composition",
        "metadata": {"name": kind.to_lowercase()},
        "spec": {"compositeTypeRef": {"apiVersion": "example.org/v1", "kind": kind}, "resources": templates},
    })
}

fn consent(composition: &mut Value) {
    composition.put(
        &["metadata", "annotations", "crossplane.io/allow-removal"],
        "*",
    );
}

fn composite(kind: &str, name: &str, value: &str) -> Value {
    json!({"apiVersion": "example.org/v1", "kind": kind, "metadata": {"name": name, "namespace": "n"}, "spec": {"value": value}})
}

fn patch(from: &str, to: &str, format: &str) -> Value {
    json!({"fromFieldPath": from, "toFieldPath": to, "transforms": [{"type": "string", "string": {"fmt": format}}]})
}

/// A template for an object called `XR-NAME`.
fn template(name: &str, kind: &str, patches: &[Value]) -> Value {
    let api_version = if matches!(kind, "ConfigMap" | "Secret") {
        "v1"
    } else {
        "example.org/v1"
    };
    let named = patch("metadata.name", "metadata.name", &format!("%s-{name}"));
    json!({"name": name, "base": {"apiVersion": api_version, "kind": kind}, "patches": ([&[named], patches].concat())})
}

#[tokio::test]
async fn what_admission_would_refuse_is_told_with_its_file_line_and_field() {
    for (from, to, expected) in [
        (
            "size: small",
            "sise: small",
            "claim:9: Workspace default/payments: spec.sise: is not in the schema",
        ),
        (
            "  team: payments\n",
            "",
            "claim:7: Workspace default/payments: spec.team: must be set",
        ),
        (
            "kind: Workspace\nmeta",
            "kind: Workplace\nmeta",
            "claim:3: Workplace default/payments: kind: no XRD",
        ),
        (
            "name: quota",
            "name: namespace",
            "composition:42: Composition workspace: spec.resources[1].name: ",
        ),
        (
            "type: map",
            "type: mop",
            "composition:52: Composition workspace: spec.resources[1].patches[1].transforms[0].type: must be one of",
        ),
        (
            "small: {",
            "tiny: {",
            "composition:49: XWorkspace payments-",
        ),
        (
            "name: xworkspaces.",
            "name: others.",
            "xrd:5: CompositeResourceDefinition others.platform.example.org: metadata.name: ",
        ),
        (
            "default: small",
            "default: tiny",
            "xrd:46: CompositeResourceDefinition xworkspaces.platform.example.org: spec.versions[0]",
        ),
    ] {
        let read =
            |(file, text): (&str, &str)| parse(file, text.replace(from, to).as_bytes()).unwrap();
        let files = [("claim", CLAIM), ("composition", COMPOSITION), ("xrd", XRD)]
            .map(read)
            .concat();
        let rendering = render(&files, &[]).await;
        let told = findings(&rendering);
        assert!(
            told.starts_with(&format!("error: {expected}")),
            "{to}: {told}"
        );
        assert_eq!(rendering.exit_code(), 1);
    }
}

#[tokio::test]
async fn defaults_come_from_the_xrd_and_rendering_works_without_one() {
    let claim = CLAIM.replace("  size: small\n", "");
    let files = parse("f", [XRD, COMPOSITION, &claim].join("---\n").as_bytes()).unwrap();
    assert!(render(&files, &[]).await.yaml().contains("memory: 4Gi"));

    let map = template(
        "map",
        "ConfigMap",
        &[patch("spec.value", "data.value", "%s")],
    );
    let rendering = render(
        &documents(&[composition("App", &[map]), composite("App", "a", "x")]),
        &[],
    )
    .await;
    assert_eq!(json!(rendering)["objects"][1]["data"]["value"], "x");
    assert!(findings(&rendering).contains("no XRD is given for App"));
    assert_eq!(rendering.exit_code(), 0);
}

#[tokio::test]
async fn a_value_is_masked_all_along_its_way_to_or_from_a_secret() {
    let mut back = patch("data.token", "status.note", "%.6s");
    back["type"] = "ToCompositeFieldPath".into();
    let upper = json!({"type": "string", "string": {"type": "Convert", "convert": "ToUpper"}});
    let onward =
        json!({"fromFieldPath": "status.note", "toFieldPath": "data.loud", "transforms": [upper]});
    let mut secret = template(
        "login",
        "Secret",
        &[patch("spec.value", "stringData.url", "pg://%s@db"), back],
    );
    secret["base"]["data"] = json!({"token": "dG9wLXNlY3JldA=="});
    let copy = template(
        "copy",
        "ConfigMap",
        &[patch("spec.value", "data.value", "is %s"), onward],
    );
    let files = [
        xrd("App"),
        composition("App", &[copy, secret]),
        composite("App", "a", "hunter2"),
    ];

    let rendering = render(&documents(&files), &[]).await;
    let answer = json!(rendering);
    assert_eq!(
        answer["objects"][1]["data"],
        json!({"value": "(secret)", "loud": "(secret)"})
    );
    for output in [rendering.yaml(), answer.to_string()] {
        for secret in ["hunter2", "cGc6", "dg9wlx", "top-secret"] {
            assert!(
                !output.to_lowercase().contains(&secret.to_lowercase()),
                "{secret} in {output}"
            );
        }
    }
}

#[tokio::test]
async fn a_composition_that_composes_its_own_kind_is_stopped() {
    let nested = template("n", "App", &[patch("spec.value", "spec.value", "%s")]);
    let files = [
        xrd("App"),
        composition("App", &[nested]),
        composite("App", "a", "x"),
    ];
    let rendering = render(&documents(&files), &[]).await;
    assert!(findings(&rendering).contains("does a Composition compose its own kind?"));
    assert_eq!(rendering.exit_code(), 1);
}

#[tokio::test]
async fn control_characters_do_not_reach_the_output_and_the_value_survives() {
    let hostile = "\u{1b}[2J\u{9b}\u{202e}\n```";
    let map = template(
        "map",
        "ConfigMap",
        &[patch("spec.value", "data.value", "%s")],
    );
    let files = [
        xrd("App"),
        composition("App", &[map]),
        composite("App", "a", hostile),
    ];
    let yaml = render(&documents(&files), &[]).await.yaml();
    assert!(!yaml.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{yaml}");
    assert_eq!(
        parse("f", yaml.as_bytes()).unwrap()[1].object["data"]["value"],
        hostile
    );
}

/// Fifty XRs as they were rendered, each with a ConfigMap and a nested XR that has one too.
async fn fleet() -> (Source, Vec<Value>) {
    let value = |to| [patch("spec.value", to, "%s")];
    let outer = [
        template("map", "ConfigMap", &value("data.value")),
        template("db", "Store", &value("spec.value")),
    ];
    let inner = [template("disk", "ConfigMap", &[])];
    let shared = vec![
        xrd("App"),
        xrd("Store"),
        composition("App", &outer),
        composition("Store", &inner),
    ];
    let apps = (0..50).map(|it| composite("App", &format!("app-{it:02}"), &format!("v{}", it % 5)));
    let files: Vec<_> = shared.iter().cloned().chain(apps).collect();
    let mut objects = composed(&files).await;
    objects[0].put(&["metadata", "annotations", "crossplane.io/paused"], "true");
    (
        Source::files(objects.into_iter().chain(shared[..2].to_vec())),
        shared,
    )
}

#[tokio::test]
async fn what_render_prints_can_be_given_back_as_observed() {
    let files = [
        xrd("App"),
        xrd("Store"),
        composition(
            "App",
            &[template(
                "db",
                "Store",
                &[patch("spec.value", "spec.value", "%s")],
            )],
        ),
        composition("Store", &[template("disk", "ConfigMap", &[])]),
        composite("App", "shop", "1"),
    ];
    let first = json!(render(&documents(&files), &[]).await);
    let again = render(&documents(&files), first.items(&["objects"])).await;
    assert_eq!(findings(&again), "");
    assert_eq!(json!(again)["objects"], first["objects"]);
}

#[tokio::test]
async fn like_changes_are_grouped_and_a_deleted_xr_takes_its_resources_along() {
    let (source, mut files) = fleet().await;
    files[2] = composition(
        "App",
        &[template(
            "map",
            "ConfigMap",
            &[patch("spec.value", "data.value", "%s!")],
        )],
    );
    consent(&mut files[2]);
    let diff = diff(&source, &files[2..3]).await;
    let text = diff.text(Detail::Grouped, Palette::Plain);
    let skipped = |line: &&str| line.contains("app-") && !line.contains("app-01");
    let lines: Vec<_> = text.lines().filter(|it| !skipped(it)).collect();
    assert_eq!(
        lines.join("\n"),
        r#"49 of 49 composite resources affected. Resources: 98 to DELETE, 0 to create, 49 to change.
Left out: 1 composite resource paused.

+ apply Composition app

- DELETE db (Store), 49 times
    n/app-01-db, of App n/app-01
    and 29 more

- DELETE db > disk (ConfigMap), 49 times
    n/app-01-db-disk, of App n/app-01
    and 29 more

~ change map (ConfigMap), 49 times
    n/app-01-map, of App n/app-01
    and 46 more
      ~ data.value: "v1" -> "v1!" (in 10)
      ~ data.value: "v2" -> "v2!" (in 10)
      ~ data.value: "v3" -> "v3!" (in 10)
      ~ data.value: and 2 other values"#
    );
    assert_eq!(diff.exit_code(), 1);
    let each = diff.text(Detail::Each, Palette::Plain);
    assert_eq!(each.matches("- DELETE").count(), 98);
}

fn required(from: &str, to: &str) -> Value {
    json!({"fromFieldPath": from, "toFieldPath": to, "policy": {"fromFieldPath": "Required"}})
}

#[tokio::test]
async fn a_deletion_that_is_held_up_is_still_counted_and_shown() {
    let (source, mut files) = fleet().await;
    let map = template("map", "ConfigMap", &[]);
    let waiting = template("new", "Store", &[required("status.note", "spec.note")]);
    let mut failing = template("new", "ConfigMap", &[]);
    failing["base"]["metadata"] = json!({"labels": {"a": "not a label"}});
    for (obstacle, code) in [(waiting, 1), (failing, 2)] {
        files[2] = composition("App", &[map.clone(), obstacle]);
        consent(&mut files[2]);
        let diff = diff(&source, &files[2..3]).await;
        let text = diff.text(Detail::Grouped, Palette::Plain);
        for words in [
            "98 to DELETE",
            "98 deletions wait until",
            "- DELETE later db (Store), 49 times",
            "- DELETE later db > disk (ConfigMap), 49 times",
        ] {
            assert!(text.contains(words), "{words}: {text}");
        }
        assert_eq!(diff.exit_code(), code);
    }
}

#[tokio::test]
async fn a_value_is_masked_before_its_secret_exists_and_above_the_xr_that_has_it() {
    let fill = patch("spec.value", "stringData.url", "%s");
    let wait = required("status.note", "stringData.host");
    let nested = template(
        "db",
        "Store",
        &[patch("spec.value", "spec.value", "pg://%s")],
    );
    for patches in [vec![fill.clone()], vec![wait, fill]] {
        let files = [
            xrd("App"),
            xrd("Store"),
            composition("App", std::slice::from_ref(&nested)),
            composition("Store", &[template("login", "Secret", &patches)]),
            composite("App", "a", "hunter2"),
        ];
        let rendered = render(&documents(&files), &[]).await.yaml();
        let compared = json!(diff(&Source::files([]), &files).await).to_string();
        for output in [rendered, compared] {
            assert!(
                output.contains("(secret)") && !output.contains("hunter2"),
                "{output}"
            );
        }
    }
}

#[tokio::test]
async fn two_xrs_cannot_both_have_an_object() {
    let map = template(
        "map",
        "ConfigMap",
        &[patch("spec.value", "metadata.name", "%s")],
    );
    let files = [
        xrd("App"),
        composition("App", &[map]),
        composite("App", "a", "same"),
        composite("App", "b", "same"),
    ];
    let error = "error: App b: ConfigMap n/same is composed by App a too, and only one can have it";
    assert_eq!(findings(&render(&documents(&files), &[]).await), error);
    let diff = diff(&Source::files([]), &files).await;
    assert!(diff.text(Detail::Grouped, Palette::Plain).contains(error));
    assert_eq!(diff.exit_code(), 2);
}

fn example() -> [Value; 3] {
    [XRD, COMPOSITION, CLAIM].map(|it| parse("f", it.as_bytes()).unwrap().remove(0).object)
}

#[tokio::test]
async fn a_claim_from_git_gets_the_xr_that_names_it_and_keeps_its_tracking_keys() {
    let mut files = example();
    let source = Source::files(composed(&files).await);
    let claim = &mut files[2];
    // Its names are not those of the claim that was lost.
    claim.put(&["metadata", "uid"], "another");
    claim.put(
        &["metadata", "labels"],
        json!({"argocd.argoproj.io/instance": "a", "tier": "b"}),
    );
    let answer = json!(diff(&source, &files).await);
    assert_eq!(answer["summary"]["created"], 0, "{answer}");
    assert_eq!(
        answer["composites"][0]["changes"][0]["fields"],
        json!([{"path": "metadata.labels.tier", "after": "b"}])
    );
}

#[tokio::test]
async fn a_legacy_xrd_is_rendered_as_kubectl_prints_it() {
    let mut files = example();
    files[0]["apiVersion"] = "apiextensions.crossplane.io/v2".into();
    files[0]["spec"]["scope"] = "LegacyCluster".into();
    assert_eq!(composed(&files).await, composed(&example()).await);
}

#[tokio::test]
async fn an_xr_that_was_once_applied_with_its_uid_and_status_keeps_them() {
    let map = template("map", "ConfigMap", &[required("status.note", "data.note")]);
    let mut files = [
        xrd("App"),
        composition("App", &[map]),
        composite("App", "a", "x"),
    ];
    files[2].put(&["metadata", "uid"], "its-own");
    files[2].put(&["status", "note"], "noted");
    let mut objects = composed(&files).await;
    objects[0].put(&["metadata", "uid"], "its-own");
    objects[0].unset(&["status", "conditions"]);
    objects[0].put(
        crossplane_engine::memory::LAST_APPLIED,
        files[2].to_string(),
    );
    files[2] = composite("App", "a", "x");
    let answer = json!(diff(&Source::files(objects), &files).await);
    assert_eq!(
        json!([answer["composites"], answer["findings"]]),
        json!([[], []])
    );
}

#[tokio::test]
async fn resources_go_with_their_namespace() {
    let mut files = example();
    let source = Source::files(composed(&files).await.into_iter().chain([files[0].clone()]));
    files[1]["spec"]["resources"]
        .as_array_mut()
        .unwrap()
        .remove(0);
    let text = diff(&source, &files)
        .await
        .text(Detail::Grouped, Palette::Plain);
    let deletions: Vec<_> = text.lines().filter(|it| it.starts_with('-')).collect();
    assert_eq!(
        deletions,
        [
            "- DELETE access (RoleBinding), with its namespace",
            "- DELETE namespace (Namespace), with all that is in it",
            "- DELETE quota (ResourceQuota), with its namespace",
        ]
    );
}

#[tokio::test]
async fn what_an_earlier_pass_made_of_a_secret_is_masked_too() {
    let mut back = patch("data.token", "status.note", "%.6s");
    back["type"] = "ToCompositeFieldPath".into();
    let mut secret = template("login", "Secret", &[back]);
    secret["base"]["data"] = json!({"token": "dG9wLXNlY3JldA=="});
    let mut xr = composite("App", "a", "x");
    xr.put(&["status", "note"], "dG9wLX");
    let files = [xrd("App"), composition("App", &[secret]), xr];
    let answer = json!(render(&documents(&files), &[]).await);
    assert_eq!(answer["objects"][0]["status"]["note"], "(secret)");
}

#[tokio::test]
async fn a_composition_for_another_version_stops_an_xr_while_its_crd_keeps_mappings() {
    let mut old = composition("App", &[template("map", "ConfigMap", &[])]);
    old["spec"]["compositeTypeRef"]["apiVersion"] = "example.org/v0".into();
    let mut xr = composite("App", "a", "x");
    xr.put(&["spec", "crossplane", "compositionRef", "name"], "app");
    let files = [xrd("App"), old, xr];
    let webhook = json!({"clientConfig": {"url": "https://core/convert/apps.example.org/0"}});
    let held_up = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "apps.example.org", "annotations": {MAPPINGS: "[]"}},
        "spec": {"conversion": {"webhook": webhook}},
    });
    for (crd, is_composed, code) in [(None, true, 1), (Some(held_up), false, 2)] {
        let diff = diff(&Source::files(crd), &files).await;
        let answer = json!(diff);
        assert!(
            answer["findings"]
                .to_string()
                .contains("is for App in example.org/v0"),
            "{answer}"
        );
        assert_eq!(
            answer["composites"].to_string().contains("a-map"),
            is_composed,
            "{answer}"
        );
        assert_eq!(diff.exit_code(), code, "{answer}");
    }
}

#[tokio::test]
async fn a_required_patch_to_the_xr_waits_for_a_new_resource_and_fails_for_a_ready_one() {
    let mut back = required("status.id", "status.note");
    back["type"] = "ToCompositeFieldPath".into();
    let files = documents(&[
        xrd("App"),
        composition("App", &[template("map", "ConfigMap", &[back])]),
        composite("App", "a", "x"),
    ]);
    let rendering = render(&files, &[]).await;
    assert!(findings(&rendering).contains("it waits for a resource's controller"));
    assert_eq!(rendering.exit_code(), 0);

    let mut ready = json!(rendering)["objects"][1].clone();
    ready["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    assert_eq!(render(&files, &[ready]).await.exit_code(), 1);
}

#[tokio::test]
async fn a_connection_detail_is_masked_even_if_the_xrd_keeps_it_out_of_the_secret() {
    let mut files = example();
    files[0]["spec"]["connectionSecretKeys"] = json!(["other"]);
    files[1]["spec"]["writeConnectionSecretsToNamespace"] = "system".into();
    let first = &mut files[1]["spec"]["resources"][0];
    first["base"]["metadata"]["annotations"] = json!({"token": "hunter2"});
    first["connectionDetails"] = json!([{"name": "token", "type": "FromFieldPath", "fromFieldPath": "metadata.annotations.token"}]);
    let yaml = render(&documents(&files), &[]).await.yaml();
    assert!(
        yaml.contains("token: (secret)") && !yaml.contains("hunter2"),
        "{yaml}"
    );
}

#[tokio::test]
async fn an_edit_of_a_terminating_namespace_is_no_deletion() {
    let mut files = example();
    let mut objects = composed(&files).await;
    let namespace = objects
        .iter_mut()
        .find(|it| it.kind() == "Namespace")
        .unwrap();
    namespace.put(&["metadata", "deletionTimestamp"], "2026-01-01T00:00:00Z");
    let source = Source::files(objects.into_iter().chain([files[0].clone()]));
    files[1]["spec"]["resources"][0]["base"]["metadata"]["labels"] = json!({"new": "label"});
    let summary = &json!(diff(&source, &files).await)["summary"];
    assert_eq!([&summary["deleted"], &summary["changed"]], [0, 1]);
}
