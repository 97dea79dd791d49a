use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::conversion::crd::MAPPINGS;

fn fields(properties: &Value) -> Value {
    json!({"type": "object", "properties": properties})
}

/// An XRD whose versions `v1`, `v2` and so on have these specs. The last is stored.
fn xrd(specs: &[&Value]) -> Xrd {
    let version = |(spec, number): (&&Value, usize)| {
        let root = fields(&json!({"spec": spec, "status": spec}));
        json!({"name": format!("v{number}"), "served": true, "referenceable": number == specs.len(), "schema": {"openAPIV3Schema": root}})
    };
    let versions: Value = specs.iter().zip(1..).map(version).collect();
    Xrd::deserialize(json!({
        "metadata": {"name": "xs.g.org"},
        "spec": {"group": "g.org", "names": {"kind": "X", "plural": "xs"}, "versions": versions},
    }))
    .unwrap()
}

fn live(xrd: &Xrd, stored: &[&str]) -> Value {
    let mut crd = json!(xcrd::for_composite(xrd).unwrap());
    let established = json!({"type": "Established", "status": "True", "reason": "InitialNamesAccepted", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    crd["status"] = json!({"conditions": [established], "storedVersions": stored});
    crd
}

fn removal(live: &Value, edited: &Xrd) -> Option<Removal> {
    Removal::between(edited, live, &json!(xcrd::for_composite(edited).unwrap()))
}

/// The consent that an edit needs for an object that is stored with this content.
fn needed(live: &Value, edited: &Xrd, content: &Value) -> String {
    let Some(mut removal) = removal(live, edited) else {
        return String::new();
    };
    for source in removal.sources() {
        let mut object = content.clone();
        object["apiVersion"] = source.type_reference().api_version.into();
        object["kind"] = "X".into();
        removal.observe(&object);
    }
    let in_use = removal.verdict().err();
    in_use.map(|it| consent(it.0.keys())).unwrap_or_default()
}

#[test]
fn an_edit_is_stopped_by_just_the_values_that_it_would_erase() {
    let text = json!({"type": "string"});
    let (both, one) = (
        fields(&json!({"a": text, "b": text})),
        fields(&json!({"a": text})),
    );
    let list = |item| json!({"type": "array", "items": item});
    let map = |value| json!({"type": "object", "additionalProperties": value});
    let mut open = one.clone();
    open["x-kubernetes-preserve-unknown-fields"] = true.into();
    let (a, b) = (json!({"a": "1"}), json!({"b": "1"}));
    for (before, after, used, unused, path) in [
        (&both, &one, &b, &a, "f.b"),
        (&both, &text, &b, &json!({"b": null}), "f.b"),
        (
            &list(&both),
            &list(&one),
            &json!([a, b]),
            &json!([a]),
            "f[*].b",
        ),
        (
            &map(&both),
            &map(&one),
            &json!({"k": b}),
            &json!({"k": a}),
            "f[*].b",
        ),
        (&map(&text), &one, &b, &a, "f[*]"),
        (&open, &one, &b, &a, "f[*]"),
        (
            &open,
            &fields(&json!({"a": text, "o": one})),
            &json!({"o": b}),
            &json!({"o": a}),
            "f.o[*]",
        ),
        (&list(&one), &one, &json!([a]), &json!([]), "f[*]"),
        (
            &fields(&json!({"o": one})),
            &one,
            &json!({"o": {}}),
            &json!({}),
            "f.o",
        ),
    ] {
        let [before, after] = [before, after].map(|it| xrd(&[&fields(&json!({"f": it}))]));
        let live = live(&before, &["v1"]);
        for part in ["spec", "status"] {
            let verdicts =
                [used, unused].map(|it| needed(&live, &after, &json!({part: {"f": it}})));
            assert_eq!(
                verdicts,
                [format!("{part}.{path}"), String::new()],
                "{used}"
            );
        }
    }
    let narrow = live(&xrd(&[&one]), &["v1"]);
    for wider in [&one, &both, &open] {
        assert!(removal(&narrow, &xrd(&[wider])).is_none(), "{wider}");
    }
}

#[test]
fn crossplanes_own_fields_never_hold_an_edit_up() {
    let plain = xrd(&[&fields(&json!({}))]);
    let mut live = live(&plain, &["v1"]);
    let root = &mut live["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    root["spec"]["properties"]["claimRef"]["properties"]["uid"] = json!({"type": "string"});
    root["metadata"]["properties"]["generateName"] = json!({"type": "string"});
    assert!(removal(&live, &plain).is_none());
}

#[test]
fn a_version_is_in_use_while_objects_may_be_stored_in_it_or_keep_its_fields() {
    let text = json!({"type": "string"});
    let (wide, narrow) = (fields(&json!({"a": text})), fields(&json!({})));
    let (two, set) = (xrd(&[&wide, &wide]), json!({"spec": {"a": "1"}}));
    let (mut unserved, mut removed) = (two.clone(), two.clone());
    unserved.spec.versions[0].served = false;
    removed.spec.versions.remove(0);
    for edited in [&unserved, &removed] {
        assert_eq!(needed(&live(&two, &["v1", "v2"]), edited, &set), "v1");
        assert_eq!(needed(&live(&two, &["v2"]), edited, &set), "");
    }
    let moved = xrd(&[&wide, &narrow]);
    assert_eq!(
        needed(&live(&xrd(&[&wide]), &["v1"]), &moved, &set),
        "spec.a"
    );

    let mut mapped = live(&moved, &["v2"]);
    mapped["metadata"]["annotations"] = json!({MAPPINGS: r#"[{"from": "v1", "to": "v2"}]"#});
    let written = json!({"apiVersion": "g.org/v1", "kind": "X", "spec": {"a": "1"}});
    let kept = Converter::of(&mapped)
        .unwrap()
        .convert(written, "g.org/v2")
        .unwrap();
    let mut retired = moved.clone();
    retired.spec.versions.remove(0);
    for (edited, part) in [(&xrd(&[&narrow, &narrow]), "spec.a"), (&retired, "v1")] {
        assert_eq!(needed(&mapped, edited, &kept), part);
        assert_eq!(needed(&mapped, edited, &json!({"spec": {}})), "");
    }
}

#[test]
fn consent_covers_what_it_names_and_a_refusal_names_a_few_objects() {
    let text = json!({"type": "string"});
    let live = live(&xrd(&[&fields(&json!({"a": text, "ab": text}))]), &["v1"]);
    let mut edited = xrd(&[&fields(&json!({}))]);
    let mut allow = |names: &str| {
        edited.metadata.annotations = Some([(ALLOW_REMOVAL.into(), names.into())].into());
        removal(&live, &edited)
    };
    assert!(allow("spec.a, spec.ab,status.a,status.ab").is_none());
    assert_eq!(
        allow("true").unwrap().consent(),
        "spec.a,spec.ab,status.a,status.ab"
    );

    let mut removal = allow("spec.a,status.a,status.ab").unwrap();
    let object = |n| json!({"apiVersion": "g.org/v1", "kind": "X", "metadata": {"name": format!("x{n}")}, "spec": {"ab": "hunter2"}});
    assert_eq!(
        (0..9).position(|n| removal.observe(&object(n))),
        Some(NAMED)
    );
    assert_eq!(
        removal.verdict().unwrap_err().to_string(),
        "spec.ab is dropped, and would be erased from X x0, X x1, X x2 and more. To go on all the same, annotate the XRD with crossplane.io/allow-removal=spec.ab"
    );
}
