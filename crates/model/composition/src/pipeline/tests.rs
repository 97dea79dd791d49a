use std::time::Duration;

use crossplane_api::apiextensions::composition::PipelineStep;
use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_api::protocol::function::{
    Requirements, Resource, ResponseMeta, RunFunctionResponse, SchemaSelector, Severity, State,
    Status, Target, {self as wire},
};
use crossplane_fuzz::recorded::{check, typed};
use crossplane_object::{Unstructured, owner_reference, status};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::adoption::Adoption;
use crate::composed::Observed;

fn xr() -> Value {
    json!({"apiVersion": "g/v1", "kind": "X", "metadata": {"name": "x", "uid": "u", "namespace": "team"}})
}

fn step(name: &str) -> Step {
    Step::from(&typed::<PipelineStep>(
        &json!({"step": name, "functionRef": {"name": "f"}}),
    ))
}

fn map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

/// An existing ConfigMap, known to functions as `key`, and controlled by the object with this UID.
fn held(name: &str, key: &str, controller: Option<&str>) -> Observed {
    let mut object = map(name);
    object.put(&["metadata", "namespace"], "team");
    object.put(&["metadata", "annotations", COMPOSITION_RESOURCE_NAME], key);
    if let Some(uid) = controller {
        object.add_owner(owner_reference(&json!({"metadata": {"uid": uid}}), true));
    }
    Observed::existing(object)
}

fn wanting(objects: &[(&str, Value)]) -> RunFunctionResponse {
    let resources = objects.iter().map(|(name, object)| {
        let resource = Resource {
            resource: Some(object.into()),
            ..Resource::default()
        };
        ((*name).to_owned(), resource)
    });
    RunFunctionResponse {
        desired: Some(State {
            composite: None,
            resources: resources.collect(),
        }),
        ..Default::default()
    }
}

fn run_of(responses: impl IntoIterator<Item = RunFunctionResponse>) -> Run {
    let mut run = Run::new(None);
    for (response, name) in responses.into_iter().zip(["first", "second", "third"]) {
        run.take(&step(name), response).unwrap();
    }
    run
}

/// The names under which functions observe these resources.
fn observable(observed: &[Observed]) -> Result<Vec<String>, Unobservable> {
    let adoption = Adoption::new(&xr(), "x", observed);
    let existing = Existing::new(&xr(), observed, &adoption)?;
    Ok(existing
        .resources()
        .map(|(name, _)| name.to_owned())
        .collect())
}

#[test]
fn names_and_field_managers_are_upstreams() {
    let table = include_str!("../../testdata/composed-names.jsonl");
    // Every XR is given the label before it composes.
    let differences = [
        ("composedName: no label", Some(json!("own-4f641a185937"))),
        // Kubernetes allows it.
        ("composedNameValid: underscore in Role", Some(json!(true))),
    ];
    check(table, &differences, |input| {
        let text = |field: &str| input[field].as_str().unwrap_or_default();
        Some(match text("function") {
            "composedName" if !text("name").is_empty() => json!(text("name")),
            "composedName" => {
                let stem = format!("{}-", text("compositeLabel"));
                let prefix = input.text(&["generateName"]).unwrap_or(&stem);
                json!(naming::generated(prefix, text("uid"), text("key")))
            }
            "composedNameValid" => {
                let kind =
                    json!({"apiVersion": format!("{}/v1", text("group")), "kind": text("kind")});
                json!(
                    crossplane_object::naming::Rule::of(&kind)
                        .check(text("name"))
                        .is_ok()
                )
            }
            _ => {
                let mut xr = input.clone();
                xr.put(&["metadata"], input.clone());
                json!(naming::field_manager(&xr))
            }
        })
    });
}

#[test]
fn a_resource_of_an_anonymous_template_stops_the_pipeline() {
    let refusal = observable(&[held("old", "", Some("u"))]).unwrap_err();
    assert!(
        refusal
            .to_string()
            .starts_with("ConfigMap team/old has no annotation")
    );
    for name in ["", "db"] {
        assert_eq!(observable(&[held("theirs", name, None)]), Ok(Vec::new()));
    }
}

#[test]
fn a_run_leaves_something_in_its_composite_if_the_next_would_be_shown_it() {
    fn composite(response: &mut RunFunctionResponse) -> &mut Resource {
        let desired = response.desired.as_mut().unwrap();
        desired.composite.get_or_insert_default()
    }
    let edits: [fn(&mut RunFunctionResponse); 4] = [
        |_| {},
        |it| composite(it).resource = Some((&json!({"status": {"seed": 4}})).into()),
        |it| _ = (composite(it).connection_details).insert("key".into(), vec![1]),
        |it| it.conditions.push(wire::Condition::default()),
    ];
    for (row, edit) in edits.into_iter().enumerate() {
        let mut response = wanting(&[("a", map("a"))]);
        edit(&mut response);
        assert_eq!(
            run_of([response]).leaves_nothing_in_composite(),
            row == 0,
            "{row}"
        );
    }
}

#[test]
fn a_step_is_called_until_its_requirements_repeat() {
    let asking = |kind: Option<&str>| RunFunctionResponse {
        requirements: kind.map(|kind| Requirements {
            schemas: [(kind.to_owned(), SchemaSelector::default())].into(),
            ..Requirements::default()
        }),
        ..Default::default()
    };
    for (asked, expected) in [
        ("-", Ok(1)),
        ("a a", Ok(2)),
        ("a - -", Ok(3)),
        ("a b c d e e", Ok(6)),
        ("a b c d e f", Err(Unsettled)),
    ] {
        let mut requirements_loop = RequirementsLoop::default();
        let mut heard = (asked.split(' ')).map(|kind| {
            requirements_loop.advance(&step("s"), &asking((kind != "-").then_some(kind)))
        });
        let end = heard.find(|it| !matches!(it, Ok(Some(_)))).unwrap();
        assert_eq!(end.map(|_| requirements_loop.calls()), expected, "{asked}");
    }
}

#[test]
fn the_shortest_positive_ttl_counts() {
    let lasting = |seconds| RunFunctionResponse {
        meta: Some(ResponseMeta {
            tag: String::new(),
            ttl: Some(crossplane_api::protocol::Duration { seconds, nanos: 0 }),
        }),
        ..Default::default()
    };
    assert_eq!(
        run_of([60, 0, 5].map(lasting)).ttl(),
        Some(Duration::from_secs(5))
    );
    assert_eq!(run_of([-1, 0].map(lasting)).ttl(), None);
}

#[test]
fn conditions_are_unknown_after_a_failure_and_only_until_a_complete_run() {
    let saying = |types: &[(&str, Status)]| RunFunctionResponse {
        conditions: (types.iter())
            .map(|(r#type, status)| wire::Condition {
                r#type: (*r#type).to_owned(),
                status: (*status).into(),
                target: Some(Target::CompositeAndClaim.into()),
                ..Default::default()
            })
            .collect(),
        ..Default::default()
    };
    let at = |second| Timestamp::from_second(second).unwrap();
    let (yes, no) = (Status::ConditionTrue, Status::ConditionFalse);
    let run = run_of([saying(&[
        ("Db", no),
        ("Ready", yes),
        ("Once", yes),
        ("Db", yes),
    ])]);
    let mut held = Value::Null;
    run.set_conditions(&mut held, true, true, at(1));
    let first = held.clone();
    run.set_conditions(&mut held, true, true, at(2));
    assert_eq!(held, first);
    assert_eq!(held["claimConditionTypes"], json!(["Db", "Once"]));
    assert!(status::find(&held, "Db").unwrap().is_true());

    let mut failed = Run::new(None);
    let mut fatal = saying(&[("Db", no)]);
    fatal.results.push(wire::Result {
        severity: Severity::Fatal.into(),
        ..Default::default()
    });
    failed.take(&step("s"), fatal).unwrap_err();
    failed.set_conditions(&mut held, true, false, at(3));
    assert_eq!(held["conditions"][0]["status"], "False");
    assert_eq!(held["conditions"][1]["reason"], "FatalError");

    run_of([saying(&[("Db", yes)])]).set_conditions(&mut held, true, true, at(4));
    assert_eq!(held.items(&["conditions"]).len(), 1);
}

#[test]
fn a_schemas_references_are_written_out_until_they_loop() {
    let to = |name: &str| json!({"$ref": format!("#/components/schemas/{name}")});
    let kinds = json!([{"group": "", "version": "v1", "kind": "Tree"}]);
    let document = json!({"components": {"schemas": {
        "tree": {"x-kubernetes-group-version-kind": kinds, "properties": {"spec": {"allOf": [to("spec")]}}},
        "spec": {"properties": {"items": {"type": "array", "items": to("tree")}}},
    }}});
    let schema = schema::of_kind(&document, "v1", "Tree").unwrap();
    let expected = json!({"properties": {"items": {"type": "array", "items": {"type": "object"}}}});
    assert_eq!(schema["properties"]["spec"], expected);
    assert_eq!(schema::of_kind(&document, "g/v1", "Tree"), None);
}

#[test]
fn a_step_that_returns_no_desired_state_deletes_nothing() {
    let (blank, empty, some) = (
        RunFunctionResponse::default,
        || wanting(&[]),
        || wanting(&[("a", map(""))]),
    );
    assert_eq!(
        run_of([some()]).take(&step("s"), blank()),
        Err(Ended::Blank)
    );
    for (responses, has_resources, is_error) in [
        ([blank(), empty()], true, true),
        ([empty(), blank()], true, true),
        ([blank(), empty()], false, false),
        ([blank(), some()], true, false),
        ([some(), empty()], true, false),
    ] {
        let observed = Vec::from_iter(has_resources.then(|| held("a", "a", Some("u"))));
        let adoption = Adoption::unconditional(&xr());
        let existing = Existing::new(&xr(), &observed, &adoption).unwrap();
        let mut run = Run::new(Some(existing.state(&xr(), [].into(), [].into())));
        for response in responses {
            run.take(&step("s"), response).unwrap();
        }
        assert_eq!(run.check_answered().is_err(), is_error);
    }
}

#[test]
fn an_object_that_was_never_adopted_needs_no_name() {
    for (root, is_sound) in [("x", false), ("another", true)] {
        let mut object = map("standalone");
        object.put(&["metadata", "namespace"], "team");
        object.put(&["metadata", "labels", "crossplane.io/composite"], root);
        assert_eq!(
            observable(&[Observed::existing(object)]).is_ok(),
            is_sound,
            "{root}"
        );
    }
}

#[test]
fn only_a_usage_is_changed_before_it_is_deleted() {
    let labels = json!({"crossplane.io/composite": "x"});
    for (finalizer, is_changed) in [
        ("usage.apiextensions.crossplane.io", true),
        ("other", false),
    ] {
        let resource = json!({"metadata": {"labels": labels, "finalizers": [finalizer]}});
        let disowned = crate::lifecycle::cleared_for_deletion(&resource, &json!({}));
        assert_eq!(disowned.is_some_and(|it| it != resource), is_changed);
    }
}
