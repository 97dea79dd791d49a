use super::*;

const COMPOSITIONS: &str = "compositions.apiextensions.crossplane.io";

fn ours() -> Value {
    let mut crds = crossplane_api::crds::all().into_iter().map(|it| json!(it));
    crds.find(|it| it.name() == COMPOSITIONS).unwrap()
}

fn established(mut crd: Value) -> Value {
    crd["status"] = json!({"conditions": [{"type": "Established", "status": "True"}]});
    crd
}

/// A CRD whose first version has the schema `leaf` at a path such as `spec.pipeline.[].colour`.
fn with(mut crd: Value, path: &str, leaf: Value) -> Value {
    let root = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    *path.split('.').fold(root, |schema, name| match name {
        "[]" => &mut schema["items"],
        _ => &mut schema["properties"][name],
    }) = leaf;
    established(crd)
}

fn losses(replacement: Option<Replacement>, objects: &[Value]) -> Losses {
    let mut losses = Losses::default();
    if let Some(mut replacement) = replacement {
        objects.iter().any(|it| replacement.observe(it));
        losses.add(replacement);
    }
    losses
}

fn lost(replacement: Option<Replacement>, object: Value) -> String {
    let losses = losses(replacement, &[object]);
    losses.all().iter().map(Loss::what).collect()
}

#[test]
fn a_gap_is_a_loss_only_where_an_object_has_chosen_a_value() {
    let ours = ours();
    let nested = json!({"type": "object", "default": {}, "properties": {"n": {"type": "integer", "default": 1}}});
    for (path, schema, used, unused, expected) in [
        (
            "spec.colour",
            json!({"type": "string"}),
            json!({"spec": {"colour": ""}}),
            json!({"spec": {"colour": null}}),
            "the field spec.colour",
        ),
        (
            "spec.pipeline.[].retries",
            json!({"type": "integer", "default": 3}),
            json!({"spec": {"pipeline": [{"retries": 3}, {"retries": 0}]}}),
            json!({"spec": {"pipeline": [{"retries": 3}]}}),
            "the field spec.pipeline[*].retries",
        ),
        (
            "spec.limits",
            nested,
            json!({"spec": {"limits": {"n": 2}}}),
            json!({"spec": {"limits": {"n": 1}}}),
            "the field spec.limits",
        ),
        (
            "status",
            json!({"type": "object"}),
            json!({"status": {}}),
            json!({}),
            "the field status",
        ),
        (
            "spec.mode",
            json!({"type": "string", "enum": ["Pipeline", "Graph"], "default": "Graph"}),
            json!({"spec": {"mode": "Graph"}}),
            json!({"spec": {"mode": "Pipeline"}}),
            "a value of spec.mode",
        ),
    ] {
        let present = with(ours.clone(), path, schema);
        let verdicts = [used, unused].map(|it| lost(Replacement::of_core(&present, &ours), it));
        assert_eq!(verdicts, [expected, ""]);
    }
}

#[test]
fn nothing_is_listed_unless_the_present_crd_is_served_and_has_more() {
    let ours = ours();
    let wider = with(ours.clone(), "spec.colour", json!({"type": "string"}));
    let mut unserved = wider.clone();
    unserved.unset(&["status"]);
    let fewer_modes = json!({"type": "string", "enum": ["Pipeline"]});
    for (present, ours) in [
        (&established(ours.clone()), &ours),
        (&established(ours.clone()), &wider),
        (&with(ours.clone(), "spec.mode", fewer_modes), &ours),
        (&unserved, &ours),
    ] {
        assert!(Replacement::of_core(present, ours).is_none());
    }
}

#[test]
fn a_storage_version_that_we_lack_is_used_by_any_object_and_its_fields_are_compared() {
    let ours = ours();
    let mut present = with(ours.clone(), "spec.colour", json!({"type": "string"}));
    present["spec"]["versions"][0]["name"] = "v3".into();
    let replacement = || Replacement::of_core(&present, &ours);
    assert_eq!(replacement().unwrap().source().version, "v3");
    assert!(losses(replacement(), &[]).all().is_empty());
    assert_eq!(lost(replacement(), json!({})), "the version v3");
    assert!(lost(replacement(), json!({"spec": {"colour": "red"}})).contains("spec.colour"));
}

#[test]
fn the_message_has_examples_and_a_command_that_keeps_earlier_consent_but_no_value() {
    let ours = ours();
    let fields = ["a", "b", "it's", "unused"].into_iter();
    let mut present = fields.fold(ours.clone(), |crd, name| {
        with(crd, &format!("spec.{name}"), json!({"type": "string"}))
    });
    present.put(&["metadata", "annotations", ALLOW_REMOVAL], "spec.a");
    let objects = [("one", "a"), ("two", "b"), ("three", "b"), ("four", "it's")].map(
        |(name, field)| json!({"kind": "Composition", "metadata": {"name": name}, "spec": {field: "secret"}}),
    );
    assert_eq!(
        losses(Replacement::of_core(&present, &ours), &objects).to_string(),
        format!(
            "Composition two uses the field spec.b. Composition four uses the field spec.it's. To go on and lose these, \
             run: kubectl annotate --overwrite crd/{COMPOSITIONS} 'crossplane.io/allow-removal=spec.a,spec.b,spec.it'\\''s'"
        )
    );
    withdraw_consent(&mut present);
    assert_eq!(present.annotation(ALLOW_REMOVAL), None);
}

#[test]
fn another_cores_machinery_in_a_generated_crd_counts_and_the_xrd_consents() {
    let mut xrd = json!({
        "apiVersion": "apiextensions.crossplane.io/v1", "kind": "CompositeResourceDefinition",
        "metadata": {"name": "apps.g.org"},
        "spec": {
            "group": "g.org", "scope": "Namespaced", "names": {"kind": "App", "plural": "apps"},
            "versions": [{"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": {}}}],
        },
    });
    let text = json!({"type": "string"});
    let ours = json!(xcrd::for_composite(&Xrd::deserialize(&xrd).unwrap()).unwrap());
    let own = with(ours, "spec.crossplane.resourceRefs.[].wave", text.clone());
    let state = json!({"type": "object", "properties": {"deletionPolicy": text, "phase": text}});
    let theirs = with(own.clone(), "status.crossplane", state);
    let of = |xrd: &Value, present| Replacement::of_generated(xrd, Api::Composite, present);

    let waved = json!({"spec": {"crossplane": {"resourceRefs": [{"name": "a", "wave": "1"}]}}});
    let recording = |field: &str| json!({"status": {"crossplane": {field: "Pipeline"}}});
    for (object, expected) in [
        (waved, "the field spec.crossplane.resourceRefs[*].wave"),
        (recording("phase"), "the field status.crossplane.phase"),
        (recording("deletionPolicy"), ""),
    ] {
        assert_eq!(lost(of(&xrd, &theirs), object), expected);
    }
    assert!(of(&xrd, &own).is_none());
    for (field, value) in [
        ("/spec/versions/0/name", json!("v1alpha1")),
        ("/spec/names/categories", json!(["managed"])),
    ] {
        let mut left_alone = theirs.clone();
        left_alone.unset(&["metadata", "ownerReferences"]);
        *left_alone.pointer_mut(field).unwrap() = value;
        assert!(Replacement::of_generated(&xrd, Api::Composite, &left_alone).is_none());
    }

    let command = losses(of(&xrd, &theirs), &[recording("phase")]).consenting();
    assert!(command.contains(" xrd/apps.g.org "), "{command}");
    xrd.put(
        &["metadata", "annotations", ALLOW_REMOVAL],
        "status.crossplane.phase",
    );
    assert_eq!(lost(of(&xrd, &theirs), recording("phase")), "");
}

#[test]
fn a_field_of_an_open_object_counts_once_that_object_is_closed() {
    let crd = |schema: Value| {
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": schema}}}});
        let names = json!({"kind": "App", "plural": "apps"});
        json!({"spec": {"group": "g.org", "names": names, "scope": "Cluster", "versions": [version]}})
    };
    let open = crd(json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
    let closed = crd(json!({"type": "object"}));
    let replacement = Replacement::of_core(&established(open), &closed);
    assert_eq!(
        lost(replacement, json!({"spec": {"colour": "red"}})),
        "the field spec[*]"
    );
}
