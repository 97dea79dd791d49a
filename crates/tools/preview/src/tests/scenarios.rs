//! Scenarios, on a platform in `Resources` mode.

use std::fs;

use crossplane_object::text::Palette;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{composition, no_functions, settings, xrd};
use crate::scenario::{self, Report};

/// `db` waits for `network`, and is marked in `guarded.yaml`. `lean.yaml` drops it.
fn folder() -> TempDir {
    let part = |name: &str, annotations: Value| {
        let spec = json!({"writeConnectionSecretToRef": {"name": name}});
        json!({
            "name": name,
            "base": {"apiVersion": "cloud.example.org/v1", "kind": "Part", "metadata": {"annotations": annotations}, "spec": spec},
            "patches": [{"fromFieldPath": "spec.value"}, {"type": "ToCompositeFieldPath", "fromFieldPath": "status.id", "toFieldPath": "status.note"}],
        })
    };
    let (network, db) = (
        part("network", json!({})),
        part("db", json!({"crossplane.io/depends-on": "network"})),
    );
    let guarded = part("db", json!({"crossplane.io/prevent-destroy": "true"}));
    let shop = json!({"apiVersion": "example.org/v1", "kind": "App", "metadata": {"name": "shop"}, "spec": {"value": "1"}});
    let folder = TempDir::new().unwrap();
    for (name, content) in [
        (
            "all.yaml",
            json!([xrd("App"), composition("App", &[network.clone(), db]), shop]),
        ),
        (
            "guarded.yaml",
            composition("App", &[network.clone(), guarded]),
        ),
        ("lean.yaml", composition("App", &[network])),
    ] {
        fs::write(folder.path().join(name), content.to_string()).unwrap();
    }
    folder
}

async fn play(folder: &TempDir, scenario: &str, updates: bool) -> (Report, String) {
    fs::write(folder.path().join("a.test.yaml"), scenario).unwrap();
    let (files, settings, functions) = (
        scenario::find(&[folder.path().to_owned()]).unwrap(),
        settings(),
        no_functions(),
    );
    let report = Box::pin(scenario::run(&files, &settings, &functions, updates)).await;
    let text = report
        .text(Palette::Plain)
        .replace(&format!("{}/", folder.path().display()), "");
    (report, text)
}

const CREATION: &str = "\
steps:
  - apply: [all.yaml]
    expect: {created: [network], waiting: [db], conditions: {App/shop: {Ready: false, Synced: 'True'}}}
  - provide:
      network: {ready: true, status: {id: n-1}, connectionDetails: {user: ada}}
    expect:
      created: [shop > db]
      fields: {App/shop: {status: {note: n-1}}, Secret/network: {stringData: {user: ada}}, db: {status: null}}
";

#[tokio::test]
async fn one_file_tests_a_creation_an_upgrade_and_a_teardown() {
    for rest in [
        "  - {provide: {db: {ready: true}}, expect: {created: [], conditions: {App/shop: {Ready: {reason: Available}}}}}",
        "  - {delete: [App/shop], expect: {deleted: [network, db], order: [db, network]}}",
        "  - {apply: [lean.yaml], expect: {deleted: [db], held: [], changed: []}}",
        "  - {apply: [lean.yaml], expect: {deleted: [], held: [db]}}\nbrakeThreshold: 0",
        "  - {apply: [guarded.yaml], expect: {changed: [db]}}\n  - {apply: [lean.yaml], expect: {held: [db]}}\n  - {delete: [db], expect: {errors: [prevent-destroy]}}",
        "  - apply: [{apiVersion: example.org/v1, kind: App, metadata: {name: shop}, spec: {value: 2}}]\n    expect: {errors: [must be a string]}",
        "  - apply: [{apiVersion: example.org/v1, kind: App, metadata: {name: shop}, spec: {note: a}}]\n    expect: {fields: {App/shop: {spec: {value: null}}}}",
    ] {
        let (report, text) = play(&folder(), &format!("{CREATION}{rest}"), false).await;
        assert_eq!(report.exit_code(), 0, "{rest}\n{text}");
    }
}

#[tokio::test]
async fn a_failure_shows_the_file_the_line_and_the_difference() {
    #[rustfmt::skip]
    let cases = [
        ("  - expect:\n      fields:\n        db:\n          spec:\n            value: '2'", 1, r#"a.test.yaml:13: step 3: db: spec.value: expected "2", and found "1""#),
        ("  - name: end\n    delete: [App/shop]\n    expect: {deleted: [db, cache]}", 1, "a.test.yaml:11: step 3, end: deleted: cache is missing; shop > network is unexpected"),
        ("  - {delete: [App/shop], expect: {order: [network, db]}}", 1, "db came before network"),
        ("  - provide: {netwrok: {ready: true}}", 1, r#"a.test.yaml:9: step 3: there is no netwrok (did you mean "network""#),
        ("  - expect: {errors: [anything]}", 1, r#"no error says "anything""#),
        ("  - expect: {conditions: {App/shop: {Redy: false}}}", 1, "Redy: expected false, and found nothing"),
        ("  - {apply: [lean.yaml], expect: {deleted: [db, db]}}", 1, "db is missing"),
        ("  - apply: [lean.yaml]\n    expect:\n      deleted:", 2, "a.test.yaml:11: deleted has no value"),
        ("  - apply: [{apiVersion: example.org/v1, kind: Ap, metadata: {name: a}}]", 1, "among the files is for Ap in"),
        ("  - delete: [CompositeResourceDefinition/apps.example.org]", 1, "cannot follow the deletion of a CompositeResourceDefinition"),
        ("  - expect: {fields: {db: {spec: {value:2}}}}", 2, "value:2 lacks a space after its colon"),
        ("  - expect: {fields: {db: {spec.value: null}}}", 2, "spec.value is a path"),
        ("  - expect: {conditions: {shop: {Ready: true}}}", 1, r#"did you mean "App/shop""#),
        ("  - {apply: [lean.yaml, lean.yaml], expect: {warnings: []}}", 1, "is given twice"),
        ("  - expect: {golden: a.golden.yaml}\n  - expect: {golden: a.golden.yaml}", 2, "a.test.yaml:10: an earlier step has this file too"),
        ("  - expect:\n      creatd: []", 2, "a.test.yaml:10: unknown field `creatd`"),
        ("  - apply: [missing.yaml]", 2, "missing.yaml: cannot read it"),
        ("  - expect: {golden: all.yaml}", 2, "must end in .golden.yaml"),
    ];
    for (rest, code, expected) in cases {
        let (report, text) = play(&folder(), &format!("{CREATION}{rest}"), true).await;
        assert!(
            report.exit_code() == code && text.contains(expected),
            "{text}"
        );
        assert!(
            report
                .junit()
                .contains(if code == 1 { "<failure " } else { "<error " })
                && !report.junit().contains("shop > ")
        );
    }
}

#[tokio::test]
async fn a_golden_file_is_written_only_when_that_is_asked_for() {
    let (folder, golden) = (
        folder(),
        format!("{CREATION}  - expect: {{golden: out/a.golden.yaml}}"),
    );
    let edited =
        format!("{CREATION}  - {{apply: [guarded.yaml], expect: {{golden: out/a.golden.yaml}}}}");
    for (scenario, updates, expected) in [
        (&golden, false, "does not exist; --update writes it"),
        (&golden, true, "1 passed"),
        (&golden, false, "1 passed"),
        (&edited, false, "+    crossplane.io/prevent-destroy"),
    ] {
        let (_, text) = play(&folder, scenario, updates).await;
        assert!(text.contains(expected), "{text}");
    }
}

#[tokio::test]
async fn a_resource_without_a_name_goes_by_its_position_and_an_empty_file_is_told_of() {
    let folder = folder();
    let unnamed = json!({"base": {"apiVersion": "v1", "kind": "ConfigMap"}});
    let more = folder.path().join("more");
    fs::create_dir(&more).unwrap();
    fs::write(
        more.join("a.yaml"),
        composition("App", &[unnamed]).to_string(),
    )
    .unwrap();
    fs::write(more.join("empty.yaml"), "").unwrap();
    let scenario = "steps:
  - {apply: [all.yaml, more], expect: {created: [shop > 0]}}
  - {delete: [App/shop], expect: {deleted: ['0']}}";
    let (report, text) = play(&folder, scenario, false).await;
    let is_told = text.contains("more/empty.yaml: it has no objects");
    assert!(report.exit_code() == 0 && is_told, "{text}");
}
