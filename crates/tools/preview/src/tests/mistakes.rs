//! Ordinary mistakes that `render` catches, and what it prints.

use crossplane_object::Unstructured;
use serde_json::{Value, json};

use super::{composition, documents, findings, no_functions, settings, xrd};
use crate::{Rendering, Settings};

async fn render(files: &[Value], settings: &Settings) -> Rendering {
    let (files, functions) = (documents(files), no_functions());
    Box::pin(crate::render(&files, &[], settings, &functions, false))
        .await
        .unwrap()
}

fn app(value: &str) -> Value {
    json!({"apiVersion": "example.org/v1", "kind": "App", "metadata": {"name": "shop"}, "spec": {"value": value}})
}

fn secret() -> Value {
    let patches = [
        ("metadata.name", "stringData.name"),
        ("spec.value", "stringData.password"),
        ("metadata.name", "metadata.labels.app"),
    ];
    let patches = patches.map(|(from, to)| json!({"fromFieldPath": from, "toFieldPath": to}));
    json!({"name": "login", "base": {"apiVersion": "v1", "kind": "Secret"}, "patches": patches})
}

#[tokio::test]
async fn each_mistake_is_named() {
    let mut ruled = xrd("App");
    let spec = &mut ruled["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    spec["x-kubernetes-validations"] =
        json!([{"rule": "self.value.size() < 3", "message": "the value is too long"}]);
    spec["requierd"] = json!([]);
    let unknown = composition(
        "App",
        &[json!({"name": "a", "base": {"apiVersion": "example.org/v1", "kind": "Bukcet"}})],
    );
    let mut misspelt = composition("App", &[secret()]);
    misspelt["kind"] = "Compositon".into();
    let strict = Settings {
        allows_unknown_kinds: false,
        ..settings()
    };
    for (files, code, words) in [
        (
            [ruled.clone(), composition("App", &[secret()]), app("a")],
            0,
            r#"did you mean "required""#,
        ),
        (
            [ruled, composition("App", &[secret()]), app("long")],
            1,
            "spec: the value is too long",
        ),
        (
            [xrd("App"), misspelt, app("a")],
            1,
            r#"no Compositon in apiextensions.crossplane.io/v1 (did you mean "Composition""#,
        ),
        (
            [xrd("App"), unknown, app("a")],
            1,
            "nothing defines Bukcet in example.org/v1",
        ),
    ] {
        let rendering = render(&files, &strict).await;
        assert!(
            rendering.exit_code() == code && findings(&rendering).contains(words),
            "{}",
            findings(&rendering)
        );
    }
}

#[tokio::test]
async fn names_are_not_masked_and_the_output_does_not_follow_the_revision() {
    let mut files = [xrd("App"), composition("App", &[secret()]), app("hunter2")];
    let masked = render(&files, &settings()).await;
    let login = &json!(masked)["objects"][1];
    assert_eq!(
        [login.label("app"), login.label("crossplane.io/composite")],
        [Some("shop"); 2]
    );
    assert!(!masked.yaml().contains("hunter2"));
    assert!(
        render(
            &files,
            &Settings {
                shows_secrets: true,
                ..settings()
            }
        )
        .await
        .yaml()
        .contains("hunter2")
    );

    files[1]["metadata"]["annotations"] = json!({"note": "another revision"});
    assert_eq!(render(&files, &settings()).await.yaml(), masked.yaml());
}

#[tokio::test]
async fn a_rules_message_does_not_show_a_secret() {
    let mut ruled = xrd("App");
    let spec = &mut ruled["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    spec["x-kubernetes-validations"] =
        json!([{"rule": "false", "messageExpression": "'weak: ' + self.value"}]);
    let login = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": "hunter2"}});
    let files = [
        ruled,
        composition("App", &[secret()]),
        login,
        app("hunter2"),
    ];
    let said = findings(&render(&files, &settings()).await);
    assert!(said.contains("weak: (secret)"), "{said}");
}
