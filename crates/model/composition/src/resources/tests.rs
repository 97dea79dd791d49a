use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::composed::{Observed, ResourceError, Severity};
use crate::composite::Composite;

fn xr(uid: &str) -> Composite {
    let object = json!({"apiVersion": "g/v1", "kind": "X", "metadata": {"name": "x", "uid": uid}, "spec": {"name": "fixed"}});
    Composite::new(object, Scope::LegacyCluster)
}

fn template(name: Option<&str>, patches: &Value) -> Value {
    json!({"name": name, "base": {"apiVersion": "p/v1", "kind": "Disk"}, "patches": patches, "readinessChecks": [{"type": "None"}]})
}

fn try_recipe(templates: &[Value]) -> Result<Templates, Error> {
    let spec = json!({"compositeTypeRef": {"apiVersion": "g/v1", "kind": "X"}, "mode": "Resources", "resources": templates});
    Templates::new(&CompositionSpec::deserialize(spec).unwrap())
}

/// `_` stands for a template without a name.
fn recipe(names: &str) -> Templates {
    let templates: Vec<_> = names
        .split(' ')
        .map(|name| template(Some(name).filter(|name| *name != "_"), &json!([])))
        .collect();
    try_recipe(&templates).unwrap()
}

/// An existing disk, composed from the template `annotation` by the XR with the UID `controller`.
fn disk(name: &str, annotation: Option<&str>, controller: Option<&str>) -> Observed {
    let mut object = json!({"apiVersion": "p/v1", "kind": "Disk", "metadata": {"name": name}});
    object.put(
        &["metadata", "annotations", COMPOSITION_RESOURCE_NAME],
        annotation,
    );
    if let Some(uid) = controller {
        object.set_controller(xr(uid).object()).unwrap();
    }
    Observed {
        reference: Reference::to(&object),
        object: Some(object),
    }
}

fn own(name: &str) -> Observed {
    disk(name, Some(name), Some("own"))
}

/// Names the parts as a reconcile would, calling each new one `+`.
fn planned<'a>(recipe: &'a Templates, observed: &'a [Observed]) -> Plan<'a> {
    let mut plan = recipe.plan(&xr("own"), observed).unwrap();
    for part in &mut plan.parts {
        let name = part
            .resource()
            .map(|resource| resource.name().to_owned())
            .unwrap_or_default();
        part.name(if name.is_empty() { "+" } else { &name });
    }
    plan
}

/// The names that are kept, deleted and abandoned.
fn fates(mut plan: Plan) -> [String; 3] {
    let abandoned: Vec<_> = plan
        .abandoned()
        .iter()
        .map(|reference| reference.name.as_str())
        .collect();
    let deleted: Vec<_> = plan
        .take_garbage()
        .iter()
        .map(|object| object.name())
        .collect();
    let kept: Vec<_> = plan
        .references()
        .into_iter()
        .map(|reference| reference.name)
        .collect();
    [kept.join(" "), deleted.join(" "), abandoned.join(" ")]
}

#[test]
fn each_resource_is_kept_deleted_or_abandoned() {
    let gone = |name| Observed {
        object: None,
        ..own(name)
    };
    let plain = |name| disk(name, None, Some("own"));
    for (case, templates, observed, expected) in [
        (
            "reordered",
            "b a c",
            vec![own("a"), own("b")],
            ["b a +", "", ""],
        ),
        ("dropped", "b", vec![own("a"), own("b")], ["b", "a", ""]),
        ("deleted by somebody", "a", vec![gone("a")], ["+", "", ""]),
        (
            "dropped, and another's",
            "b",
            vec![disk("a", Some("a"), Some("other")), own("b")],
            ["b", "", "a"],
        ),
        (
            "dropped, and nobody's",
            "b",
            vec![disk("a", Some("a"), None), own("b")],
            ["b", "", "a"],
        ),
        (
            "restored from a backup",
            "a",
            vec![disk("a", Some("a"), None)],
            ["a", "", ""],
        ),
        (
            "imported",
            "a b",
            vec![disk("i", None, None), own("b")],
            ["i b", "", ""],
        ),
        (
            "an impostor",
            "a",
            vec![disk("i", Some("a"), None), own("a")],
            ["a", "", "i"],
        ),
        (
            "twice composed",
            "a",
            vec![own("a"), disk("twin", Some("a"), Some("own"))],
            ["a twin", "", ""],
        ),
        (
            "unnamed",
            "_ _",
            vec![plain("a"), gone("b"), plain("c")],
            ["a b", "", "c"],
        ),
        (
            "newly named",
            "x y",
            vec![plain("a"), plain("b"), plain("c")],
            ["a b", "", "c"],
        ),
        (
            "no longer named",
            "_",
            vec![own("a"), own("b")],
            ["a", "", "b"],
        ),
    ] {
        assert_eq!(
            fates(planned(&recipe(templates), &observed)),
            expected,
            "{case}"
        );
    }
}

#[test]
fn only_the_composites_own_resources_without_a_template_are_ever_deleted() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut deletions = 0;
    for _ in 0..500 {
        let mut names = ["a", "b", "c", "d"];
        random.shuffle(&mut names);
        let names = &names[..random.usize(1..=4)];
        let mut pick = |options: &[Option<&'static str>]| options[random.usize(..options.len())];
        let observed = ["0", "1", "2", "3"].map(|name| {
            let annotation = pick(&[Some("a"), Some("b"), Some("c"), Some("d"), Some("e"), None]);
            disk(
                name,
                annotation,
                pick(&[Some("own"), Some("own"), Some("other"), None]),
            )
        });
        let recipe = recipe(&names.join(" "));
        for object in planned(&recipe, &observed).take_garbage() {
            assert!(object.is_controlled_by(xr("own").object()));
            assert!(!names.contains(&object.annotation(COMPOSITION_RESOURCE_NAME).unwrap()));
            deletions += 1;
        }
    }
    assert!(deletions > 100, "{deletions}");
}

#[test]
fn an_error_holds_deletions_back_but_a_wait_does_not() {
    let (recipe, observed) = (recipe("new"), [own("old")]);
    for (severity, expected) in [
        (Severity::Waiting, ["+", "old", ""]),
        (Severity::Invalid, ["+ old", "", ""]),
        (Severity::Unreached, ["+ old", "", ""]),
    ] {
        let mut plan = planned(&recipe, &observed);
        plan.parts[0].set(Err(ResourceError {
            severity,
            message: "no".into(),
        }));
        let report = plan.report().unwrap();
        assert_eq!(report.ready.is_none(), severity == Severity::Unreached);
        assert_eq!(
            report
                .unsynced
                .unwrap()
                .1
                .contains("Disk old is not deleted"),
            severity != Severity::Waiting
        );
        assert_eq!(fates(plan), expected, "{severity:?}");
    }
}

#[test]
fn a_renamed_template_keeps_the_object_that_it_names() {
    let patches = json!([{"fromFieldPath": "spec.name", "toFieldPath": "metadata.name"}]);
    let recipe = try_recipe(&[template(Some("new"), &patches)]).unwrap();
    assert_eq!(
        fates(planned(&recipe, &[disk("fixed", Some("old"), Some("own"))])),
        ["fixed", "", ""]
    );
}

#[test]
fn an_existing_resource_keeps_its_name_and_its_namespace_whatever_patches_say() {
    for (field, asked) in [("name", "Disk team/fixed"), ("namespace", "Disk fixed/a")] {
        let patches =
            json!([{"fromFieldPath": "spec.name", "toFieldPath": format!("metadata.{field}")}]);
        let recipe = try_recipe(&[template(Some("a"), &patches)]).unwrap();
        let mut observed = [own("a")];
        observed[0].reference.namespace = "team".into();
        let plan = planned(&recipe, &observed);
        assert_eq!(plan.references(), [observed[0].reference.clone()]);
        let warning = plan.parts[0].refused_move().unwrap();
        assert!(
            warning.starts_with(&format!("a asks to be {asked}, but stays Disk team/a")),
            "{warning}"
        );
    }
}

#[test]
fn a_resource_stays_referred_to_when_its_template_moves_to_another_group() {
    let mut observed = [own("a")];
    observed[0].reference.api_version = "old/v1".into();
    let references = planned(&recipe("a"), &observed).references();
    let groups = references.iter().map(|it| it.api_version.as_str());
    assert_eq!(groups.collect::<Vec<_>>(), ["p/v1", "old/v1"]);
}

#[test]
fn a_ban_keeps_what_has_no_template() {
    let (recipe, observed) = (recipe("new"), [own("old")]);
    let mut plan = planned(&recipe, &observed);
    plan.ban_deletions(Some("it is late"));
    assert!(
        plan.report()
            .unwrap()
            .unsynced
            .unwrap()
            .1
            .ends_with("since it is late")
    );
    assert_eq!(fates(plan), ["+ old", "", ""]);
}

#[test]
fn a_resource_that_is_being_deleted_is_not_ready() {
    let (recipe, observed) = (recipe("a"), [own("a")]);
    let mut dying = observed[0].object.clone().unwrap();
    dying.put(&["metadata", "deletionTimestamp"], "now");
    let mut plan = planned(&recipe, &observed);
    plan.parts[0].set(Ok(dying));
    assert!(!plan.report().unwrap().ready.unwrap().is_true());
}

#[test]
fn a_resource_that_cannot_be_rendered_keeps_its_reference() {
    let patches = json!([{"fromFieldPath": "status.id", "policy": {"fromFieldPath": "Required"}}]);
    let recipe =
        try_recipe(&[template(Some("a"), &patches), template(Some("b"), &patches)]).unwrap();
    let observed = [own("b")];
    let plan = planned(&recipe, &observed);
    let (severity, message) = plan.report().unwrap().unsynced.unwrap();
    assert_eq!(severity, Severity::Waiting);
    assert!(
        message.starts_with("Unsynced resources: a, b. a: ") && message.contains("status.id"),
        "{message}"
    );
    assert_eq!(fates(plan), [" b", "", ""]);
}

#[test]
fn an_existing_resource_cannot_change_its_kind() {
    let mut observed = [own("a")];
    observed[0].reference.kind = "Bucket".into();
    assert!(matches!(
        recipe("a").plan(&xr("own"), &observed),
        Err(Error::KindChanged { .. })
    ));
    observed[0].object = None;
    assert_eq!(fates(planned(&recipe("_"), &observed)), ["+", "", ""]);
}

#[test]
fn a_revision_without_resources_is_an_error() {
    assert!(matches!(try_recipe(&[]), Err(Error::Invalid(_))));
}

#[test]
fn patches_reach_the_spec_and_status_of_the_composite_but_not_its_identity() {
    let to = |path| json!({"type": "ToCompositeFieldPath", "fromFieldPath": "metadata.name", "toFieldPath": path});
    let patches = json!(
        [
            "metadata.name",
            "metadata.labels.disk",
            "spec.disk",
            "status.disk"
        ]
        .map(to)
    );
    let (recipe, observed) = (
        try_recipe(&[template(Some("a"), &patches)]).unwrap(),
        [own("a")],
    );
    let (mut xr, mut status) = (xr("own"), Value::Null);
    assert!(
        planned(&recipe, &observed)
            .feed_back(&mut xr, &mut status)
            .unwrap()
    );
    let xr = xr.object();
    assert_eq!(
        (xr.name(), xr.label("disk"), xr.text(&["spec", "disk"])),
        ("x", Some("a"), Some("a"))
    );
    assert_eq!(status, json!({"disk": "a"}));
}

#[test]
fn a_live_resource_keeps_its_other_owners_and_is_not_taken_from_another_controller() {
    let (recipe, xr) = (recipe("a"), xr("own"));
    let plan = planned(&recipe, &[]);
    let mut live = disk("a", None, None).object.unwrap();
    live.add_owner(json!({"uid": "user"}));
    let patch = plan.parts[0].patch_for(xr.object(), Some(&live)).unwrap();
    let owners: Vec<_> = patch
        .items(crossplane_object::OWNERS)
        .iter()
        .map(|owner| &owner["uid"])
        .collect();
    assert_eq!(owners, ["user", "own"]);
    assert!(
        plan.parts[0]
            .patch_for(xr.object(), disk("a", None, Some("other")).object.as_ref())
            .is_err()
    );
}

#[test]
fn a_waiting_template_holds_back_the_deletion_of_what_it_may_name() {
    let wait = json!({"fromFieldPath": "spec.unset", "policy": {"fromFieldPath": "Required"}});
    let name = json!({"fromFieldPath": "spec.name", "toFieldPath": "metadata.name"});
    let observed = [disk("fixed", Some("old"), Some("own"))];
    for (patches, expected) in [
        (json!([name, wait]), [" fixed", "", ""]),
        (json!([wait]), ["", "fixed", ""]),
    ] {
        let recipe = try_recipe(&[template(Some("new"), &patches)]).unwrap();
        assert_eq!(fates(planned(&recipe, &observed)), expected);
    }
}

#[test]
fn a_map_that_is_patched_onto_the_composite_keeps_its_other_keys_and_its_name_in_a_parent() {
    let to = |path| json!({"type": "ToCompositeFieldPath", "fromFieldPath": "metadata.annotations", "toFieldPath": path});
    let patches = json!(["spec", "metadata.annotations"].map(to));
    let (recipe, observed) = (
        try_recipe(&[template(Some("a"), &patches)]).unwrap(),
        [own("a")],
    );
    let mut nested = xr("own").object().clone();
    nested.put(
        &["metadata", "annotations"],
        json!({COMPOSITION_RESOURCE_NAME: "nested", "team": "a"}),
    );
    let mut xr = Composite::new(nested.clone(), Scope::LegacyCluster);
    planned(&recipe, &observed)
        .feed_back(&mut xr, &mut Value::Null)
        .unwrap();
    assert_eq!(
        xr.object()["spec"],
        json!({"name": "fixed", COMPOSITION_RESOURCE_NAME: "a"})
    );
    assert_eq!(xr.object()["metadata"], nested["metadata"]);
}

#[test]
fn a_resource_that_is_not_waited_for_is_still_named_when_it_fails() {
    let (recipe, observed) = (recipe("a"), [own("a")]);
    let mut failing = observed[0].object.clone().unwrap();
    let error = json!({"type": "Synced", "status": "False", "reason": "ReconcileError", "message": "no quota"});
    failing.put(&["status", "conditions"], json!([error]));
    let mut plan = planned(&recipe, &observed);
    plan.parts[0].set(Ok(failing));
    let report = plan.report().unwrap();
    assert!(report.has_taken_effect());
    let ready = report.ready.unwrap();
    assert!(ready.is_true());
    assert_eq!(ready.message, "Failing: Disk a: no quota");
}

#[test]
fn many_templates_that_are_each_within_the_limit_stop_at_one_for_all() {
    let wide = json!([{"type": "string", "string": {"fmt": "%4000000s"}}]);
    let recipe = |direction: &str| {
        let templates = (0..100).map(|it| {
            let patch = json!({"type": direction, "fromFieldPath": "kind", "toFieldPath": format!("status.k{it}"), "transforms": wide});
            template(None, &json!([patch]))
        });
        try_recipe(&templates.collect::<Vec<_>>()).unwrap()
    };
    let mut xr = xr("own");
    let outward = recipe("FromCompositeFieldPath");
    assert!(matches!(outward.plan(&xr, &[]), Err(Error::TooLarge(_))));
    let inward = recipe("ToCompositeFieldPath");
    let fed_back = planned(&inward, &[]).feed_back(&mut xr, &mut Value::Null);
    assert!(matches!(fed_back, Err(Error::TooLarge(_))));
}
