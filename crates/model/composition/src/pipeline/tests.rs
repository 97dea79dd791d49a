use std::time::Duration;

use crossplane_api::apiextensions::composition::PipelineStep;
use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_api::pkg::capability::{COMPOSITION, OPERATION};
use crossplane_api::protocol::function::{
    Ready, Requirements, Resource, ResponseMeta, RunFunctionResponse, SchemaSelector, Severity,
    State, Status, Target, {self as wire},
};
use crossplane_fuzz::recorded::{check, typed};
use crossplane_object::{Reference, Unstructured, owner_reference, status};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::function::Unusable;
use super::*;
use crate::adoption::Adoption;
use crate::composed::{Observed, ResourceError};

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
    Observed {
        reference: Reference::to(&object),
        object: Some(object),
    }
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

fn existing(observed: Vec<Observed>) -> Result<Existing, Unobservable> {
    let adoption = Adoption::new(&xr(), "x", &observed);
    Existing::new(&xr(), observed, adoption)
}

fn plan(observed: Vec<Observed>, run: &Run) -> Plan {
    let mut plan = Plan::new(&xr(), existing(observed).unwrap(), run).unwrap();
    plan.place(&xr(), |object| Ok(object.kind() != "Namespace"));
    plan
}

fn names(references: &[Reference]) -> Vec<&str> {
    references.iter().map(|it| it.name.as_str()).collect()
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
fn an_existing_resource_keeps_its_name_whatever_the_function_says() {
    let run = run_of([wanting(&[("a", map("new")), ("b", map(""))])]);
    let plan = plan(vec![held("old", "a", Some("u"))], &run);
    assert_eq!(
        names(&plan.references()),
        ["old", &naming::generated("x-", "u", "b")]
    );
    assert_eq!((plan.garbage(), plan.abandoned().len()), (None, 0));
}

#[test]
fn only_the_composites_own_resources_are_garbage() {
    let observed = vec![
        held("own", "a", Some("u")),
        held("free", "b", None),
        held("theirs", "c", Some("other")),
        held("renamed", "d", Some("u")),
    ];
    let plan = plan(observed, &run_of([wanting(&[("e", map("renamed"))])]));
    let garbage: Vec<_> = plan.garbage().unwrap().iter().map(Value::name).collect();
    let abandoned: Vec<_> = plan.abandoned().into_iter().cloned().collect();
    assert_eq!(
        (garbage, names(&abandoned)),
        (vec!["own"], vec!["free", "theirs"])
    );
    assert_eq!(names(&plan.references()), ["own", "renamed"]);
    assert_eq!(names(&plan.references_with(Vec::new())), ["renamed"]);
}

#[test]
fn a_restored_resource_that_is_not_wanted_keeps_its_reference_and_a_detached_one_does_not() {
    let detached = naming::generated("x-", "u", "b");
    let mut observed = vec![held("restored", "a", None), held(&detached, "b", None)];
    for object in observed.iter_mut().filter_map(|it| it.object.as_mut()) {
        object.put(&["metadata", "labels", "crossplane.io/composite"], "x");
    }
    let plan = plan(observed, &run_of([wanting(&[])]));
    assert_eq!(names(&plan.references()), ["restored"]);
    assert_eq!(plan.garbage(), None);
}

#[test]
fn a_resource_with_a_stale_owner_is_an_error_and_is_not_composed_again() {
    let (mut earlier, mut stale) = (xr(), held("stale", "a", None));
    earlier.put(&["metadata", "uid"], "earlier");
    let object = stale.object.as_mut().unwrap();
    object.set_controller(&earlier).unwrap();
    let plan = plan(vec![stale], &run_of([wanting(&[("a", map(""))])]));
    assert_eq!(names(&plan.references()), ["stale"]);
    assert!(plan.report().unsynced.unwrap().1.contains("another UID"));
}

#[test]
fn a_bad_resource_names_its_step_keeps_its_reference_and_holds_back_deletions() {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace"});
    for (key, object, cause) in [
        ("a", json!({"apiVersion": "v1"}), "it has no kind"),
        ("a", json!({"kind": "ConfigMap"}), "it has no apiVersion"),
        ("a", namespace, "cannot compose the cluster-scoped kind"),
        ("new", map("Upper"), "\"Upper\" is not a name"),
        ("0", map("kept"), "is already composed as a"),
        ("", map("fine"), "needs a name in the pipeline"),
    ] {
        let bad = wanting(&[("a", map("")), (key, object)]);
        let run = run_of([wanting(&[("a", map(""))]), bad.clone(), bad]);
        let observed = vec![
            held("kept", "a", Some("u")),
            held("dropped", "b", Some("u")),
        ];
        let plan = plan(observed, &run);
        let (_, message) = plan.report().unsynced.unwrap();
        for words in [cause, "step \"second\"", "team/dropped is not deleted"] {
            assert!(message.contains(words), "{message}");
        }
        assert_eq!(names(&plan.references()), ["dropped", "kept"]);
        assert_eq!(plan.garbage(), None);
    }
}

#[test]
fn nothing_that_exists_is_ever_both_wanted_and_deleted_or_lost_in_silence() {
    let mut rng = fastrand::Rng::with_seed(6);
    let mut deletions = 0;
    for _ in 0..3_000 {
        let keys = ["a", "b", "c"];
        let observed: Vec<_> = ["p", "q", "r"][..rng.usize(..4)]
            .iter()
            .map(|name| {
                held(
                    name,
                    keys[rng.usize(..3)],
                    [None, Some("u"), Some("u"), Some("v")][rng.usize(..4)],
                )
            })
            .collect();
        let wanted: Vec<_> = (0..rng.u8(..3))
            .map(|_| {
                (
                    keys[rng.usize(..3)],
                    map(["", "p", "q", "Bad"][rng.usize(..4)]),
                )
            })
            .collect();
        let plan = plan(observed.clone(), &run_of([wanting(&wanted)]));
        let (references, kept) = (plan.references(), plan.references_with(Vec::new()));
        for garbage in plan.garbage().unwrap_or_default() {
            let key = garbage.annotation(COMPOSITION_RESOURCE_NAME);
            assert!(garbage.is_controlled_by(&xr()) && !kept.contains(&Reference::to(garbage)));
            assert!(wanted.iter().all(|(name, _)| Some(*name) != key));
            deletions += 1;
        }
        for Observed { reference, .. } in &observed {
            let count = references.iter().filter(|it| *it == reference).count();
            assert_eq!(
                count + usize::from(plan.abandoned().contains(&reference)),
                1
            );
        }
    }
    assert!(deletions > 300, "{deletions}");
}

#[test]
fn a_resource_of_an_anonymous_template_stops_the_pipeline() {
    let refusal = existing(vec![held("old", "", Some("u"))]).unwrap_err();
    assert!(
        refusal
            .to_string()
            .starts_with("ConfigMap team/old has no annotation")
    );
    assert!(existing(vec![held("theirs", "", None)]).is_ok());
}

#[test]
fn functions_decide_readiness() {
    for (resource, composite, expected) in [
        (Ready::Unspecified, Ready::Unspecified, false),
        (Ready::True, Ready::Unspecified, true),
        (Ready::False, Ready::True, true),
        (Ready::True, Ready::False, false),
    ] {
        let mut response = wanting(&[("a", map(""))]);
        let desired = response.desired.as_mut().unwrap();
        desired.resources.get_mut("a").unwrap().set_ready(resource);
        desired
            .composite
            .get_or_insert_default()
            .set_ready(composite);
        let mut plan = plan(Vec::new(), &run_of([response]));
        assert_eq!(plan.report().ready.unwrap().is_true(), expected);
        plan.parts[0].set_back(ResourceError {
            severity: crate::composed::Severity::Unreached,
            message: String::new(),
        });
        assert_eq!(plan.report().ready, None);
    }
}

#[test]
fn a_run_is_only_a_start_if_another_can_take_its_place_with_nothing_lost() {
    fn composite(response: &mut RunFunctionResponse) -> &mut Resource {
        let desired = response.desired.as_mut().unwrap();
        desired.composite.get_or_insert_default()
    }
    let is_only_a_start = |is_applied, edit: fn(&mut RunFunctionResponse)| {
        let mut response = wanting(&[("a", map("a"))]);
        edit(&mut response);
        let run = run_of([response]);
        let mut plan = plan(Vec::new(), &run);
        if is_applied {
            plan.parts[0].applied(map("a"));
        }
        plan.is_only_a_start(&run)
    };
    assert!(is_only_a_start(true, |_| {}));
    assert!(!is_only_a_start(false, |_| {}));
    let kept: [fn(&mut RunFunctionResponse); 4] = [
        |it| composite(it).resource = Some((&json!({"status": {"seed": 4}})).into()),
        |it| _ = (composite(it).connection_details).insert("key".into(), vec![1]),
        |it| it.conditions.push(wire::Condition::default()),
        |it| {
            let resources = &mut it.desired.as_mut().unwrap().resources;
            resources.get_mut("a").unwrap().set_ready(Ready::True);
        },
    ];
    for (row, edit) in kept.into_iter().enumerate() {
        assert!(!is_only_a_start(true, edit), "{row}");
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
        let mut dialogue = Dialogue::default();
        let mut heard = (asked.split(' '))
            .map(|kind| dialogue.hear(&step("s"), &asking((kind != "-").then_some(kind))));
        let end = heard.find(|it| !matches!(it, Ok(Some(_)))).unwrap();
        assert_eq!(end.map(|_| dialogue.calls()), expected, "{asked}");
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
fn a_function_is_found_by_its_active_revision_and_its_capabilities() {
    for (state, status, needed, expected) in [
        (
            "Inactive",
            json!({"endpoint": "e"}),
            COMPOSITION,
            Err(Unusable::NotInstalled),
        ),
        ("Active", json!({}), OPERATION, Err(Unusable::NotRunning)),
        ("Active", json!({"endpoint": "e"}), COMPOSITION, Ok("e")),
        (
            "Active",
            json!({"endpoint": "e"}),
            OPERATION,
            Err(Unusable::Incapable(OPERATION)),
        ),
        (
            "Active",
            json!({"endpoint": "e", "capabilities": ["Opera-tion"]}),
            OPERATION,
            Ok("e"),
        ),
        (
            "Active",
            json!({"capabilities": ["operation"]}),
            COMPOSITION,
            Err(Unusable::Incapable(COMPOSITION)),
        ),
    ] {
        let revision = typed(&json!({"spec": {"desiredState": state}, "status": status}));
        let found = function::locate([&revision], needed).map(|(endpoint, _)| endpoint);
        assert_eq!(found, expected, "{status}");
    }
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
fn a_resource_stays_referred_to_when_one_of_another_kind_takes_its_place() {
    let account = json!({"apiVersion": "v1", "kind": "Account"});
    let run = run_of([wanting(&[("db", account)])]);
    let kinds = |plan: &Plan| {
        plan.references()
            .into_iter()
            .map(|it| it.kind)
            .collect::<Vec<_>>()
    };
    let old = held("db", "db", Some("u"));
    let first = plan(vec![old.clone()], &run);
    assert_eq!(kinds(&first), ["ConfigMap", "Account"]);
    assert_eq!(first.replaced().collect::<Vec<_>>(), [&old.reference]);

    let new = first.parts[0].resource().cloned();
    let reference = Reference::to(new.as_ref().unwrap());
    let second = plan(
        vec![
            old.clone(),
            Observed {
                reference,
                object: new,
            },
        ],
        &run,
    );
    assert_eq!(second.existing().get("db").unwrap().kind(), "Account");
    assert_eq!(second.references(), first.references());
    assert_eq!((second.replaced().count(), second.garbage()), (0, None));

    let mut unreadable = plan(vec![old], &run);
    unreadable.parts[0].withdraw(ResourceError::invalid("forbidden"));
    assert_eq!(kinds(&unreadable), ["ConfigMap"]);
}

#[test]
fn a_reference_stays_while_its_kind_is_wanted_and_not_served() {
    let lost = Observed {
        object: None,
        ..held("imported", "db", None)
    };
    for (wanted, expected) in [(&[("db", map(""))][..], &["imported"][..]), (&[], &[])] {
        let existing = existing(vec![lost.clone()]).unwrap();
        let mut plan = Plan::new(&xr(), existing, &run_of([wanting(wanted)])).unwrap();
        plan.place(&xr(), |_| Err(ResourceError::invalid("not served")));
        assert_eq!(names(&plan.references()), expected);
    }
}

#[test]
fn a_neighbour_is_neither_observed_nor_composed_a_second_time() {
    let observed = || vec![held("theirs", "db", None)];
    assert_eq!(existing(observed()).unwrap().resources().count(), 0);
    let waiting = plan(observed(), &run_of([wanting(&[("db", map(""))])]));
    assert_eq!(names(&waiting.references()), ["theirs"]);
    assert!(
        waiting
            .report()
            .unsynced
            .unwrap()
            .1
            .contains("allow-adoption=X/x")
    );
    let elsewhere = plan(observed(), &run_of([wanting(&[("db", map("mine"))])]));
    assert_eq!(names(&elsewhere.references()), ["mine"]);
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
        let existing = existing(Vec::from_iter(
            has_resources.then(|| held("a", "a", Some("u"))),
        ))
        .unwrap();
        let mut run = Run::new(Some(existing.state(&xr(), [].into(), [].into())));
        for response in responses {
            run.take(&step("s"), response).unwrap();
        }
        assert_eq!(Plan::new(&xr(), existing, &run).is_err(), is_error);
    }
}

#[test]
fn a_resource_that_is_being_deleted_is_not_ready_whatever_functions_say() {
    let mut dying = held("a", "a", Some("u"));
    (dying.object.as_mut().unwrap()).put(&["metadata", "deletionTimestamp"], "now");
    let mut response = wanting(&[("a", map(""))]);
    let desired = response.desired.as_mut().unwrap();
    desired
        .resources
        .get_mut("a")
        .unwrap()
        .set_ready(Ready::True);
    desired
        .composite
        .get_or_insert_default()
        .set_ready(Ready::True);
    let ready = plan(vec![dying], &run_of([response]))
        .report()
        .ready
        .unwrap();
    assert!(!ready.is_true() && ready.message.ends_with("it is being deleted"));
}

#[test]
fn a_ban_keeps_what_is_not_wanted_and_says_why() {
    let mut plan = plan(vec![held("old", "a", Some("u"))], &run_of([wanting(&[])]));
    plan.ban_deletions(Some("it is late"));
    assert_eq!(
        (plan.garbage(), names(&plan.references())),
        (None, vec!["old"])
    );
    assert_eq!(
        plan.report().unsynced.unwrap().1,
        "ConfigMap team/old is not deleted, since it is late"
    );
}

#[test]
fn an_object_that_was_never_adopted_needs_no_name() {
    for (root, is_sound) in [("x", false), ("another", true)] {
        let mut object = map("standalone");
        object.put(&["metadata", "namespace"], "team");
        object.put(&["metadata", "labels", "crossplane.io/composite"], root);
        let observed = Observed {
            reference: Reference::to(&object),
            object: Some(object),
        };
        assert_eq!(existing(vec![observed]).is_ok(), is_sound, "{root}");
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
        let disowned = crate::composed::disowned(&resource);
        assert_eq!(disowned.is_some_and(|it| it != resource), is_changed);
    }
}
