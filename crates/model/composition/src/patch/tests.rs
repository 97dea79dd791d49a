use crossplane_api::apiextensions::composition::{ComposedTemplate, PatchSet};
use crossplane_fuzz::recorded;
use crossplane_fuzz::recorded::{cases, chain, random_value, typed};
use fastrand::Rng;
use serde_json::json;

use super::*;

const TABLE: &str = include_str!("../../testdata/patches.jsonl");

fn template(patches: &Value) -> ComposedTemplate {
    ComposedTemplate {
        patches: typed(patches),
        ..ComposedTemplate::default()
    }
}

fn answer(input: &Value) -> Option<Value> {
    let sets: Vec<_> = input.get("patchSets").map(typed).unwrap_or_default();
    let patches = inline_patch_sets(&sets, &[template(&input["patches"])])
        .ok()?
        .remove(0)
        .patches;
    let (mut xr, mut composed) = (input["composite"].clone(), input["composed"].clone());
    apply_from_composite(&patches, &Patterns::default(), &xr, &mut composed).ok()?;
    if let Some(live) = input.get("live") {
        merge_with_live(&patches, &xr, &mut composed, live).ok()?;
    }
    apply_to_composite(&patches, &Patterns::default(), &mut xr, &composed).ok()?;
    Some(json!({"composite": xr, "composed": composed}))
}

fn failure(patches: &Value, xr: &Value, mut composed: Value) -> Error {
    apply_from_composite(
        &typed::<Vec<_>>(patches),
        &Patterns::default(),
        xr,
        &mut composed,
    )
    .unwrap_err()
}

#[test]
fn answers_as_upstream_does() {
    // Upstream appends a nested list to the live one whole, so it grows with every reconcile.
    let differences = [
        "live, appendSlice: maps",
        "live, keepMapValues and appendSlice: maps",
    ]
    .map(|name| {
        let mut output = cases(TABLE).find(|case| case["name"] == name).unwrap()["output"].take();
        output["composed"]["spec"]["b"]["list"] = json!([1, 2, 3]);
        (name, Some(output))
    });
    // A null on the way counts as absent.
    let mut under_null = cases(TABLE)
        .find(|it| it["name"] == "target under null")
        .unwrap()["input"]
        .take();
    under_null["composed"]["spec"]["b"] = json!({"c": under_null["composite"]["spec"]["a"]});
    let written = json!({"composite": under_null["composite"], "composed": under_null["composed"]});
    let differences = [&differences[..], &[("target under null", Some(written))]].concat();
    recorded::check(TABLE, &differences, answer);
}

fn merging_patch(rng: &mut Rng, kind: &str) -> Vec<Patch> {
    let options = json!({"keepMapValues": rng.bool(), "appendSlice": rng.bool()});
    typed(
        &json!([{"type": kind, "fromFieldPath": "a", "toFieldPath": "b", "policy": {"mergeOptions": options}}]),
    )
}

#[test]
fn a_second_reconcile_changes_no_composed_resource() {
    let mut rng = Rng::with_seed(4);
    let mut checked = 0;
    for _ in 0..5_000 {
        let patches = merging_patch(&mut rng, "FromCompositeFieldPath");
        let [xr, base, live] = ["a", "b", "b"].map(|key| json!({key: random_value(&mut rng, 3)}));
        let reconcile = |live: &Value| {
            let mut desired = base.clone();
            apply_from_composite(&patches, &Patterns::default(), &xr, &mut desired)?;
            merge_with_live(&patches, &xr, &mut desired, live).map(|()| desired)
        };
        if let Ok(first) = reconcile(&live) {
            assert_eq!(reconcile(&first).unwrap(), first, "{xr} {base} {live}");
            checked += 1;
        }
    }
    assert!(checked > 4_000);
}

#[test]
fn a_second_reconcile_changes_no_composite() {
    let mut rng = Rng::with_seed(5);
    let mut checked = 0;
    for _ in 0..5_000 {
        let patches = merging_patch(&mut rng, "ToCompositeFieldPath");
        let [composed, xr] = ["a", "b"].map(|key| json!({key: random_value(&mut rng, 3)}));
        let reconcile = |live: &Value| {
            let mut desired = live.clone();
            apply_to_composite(&patches, &Patterns::default(), &mut desired, &composed)?;
            merge_with_live_composite(&patches, Some(&composed), &mut desired, live)
                .map(|()| desired)
        };
        if let Ok(first) = reconcile(&xr) {
            assert_eq!(reconcile(&first).unwrap(), first, "{composed} {xr}");
            checked += 1;
        }
    }
    assert!(checked > 4_000);
}

#[test]
fn a_transformed_number_is_appended_to_the_composite_once() {
    let patches: Vec<_> = typed(&json!([{
        "type": "ToCompositeFieldPath", "fromFieldPath": "a",
        "transforms": [{"type": "map", "map": {"web": [80, 443]}}],
        "policy": {"mergeOptions": {"appendSlice": true}},
    }]));
    let mut xr = json!({"a": [80]});
    apply_to_composite(
        &patches,
        &Patterns::default(),
        &mut xr,
        &json!({"a": "web"}),
    )
    .unwrap();
    assert_eq!(xr, json!({"a": [80, 443]}));
}

#[test]
fn each_live_merge_takes_only_its_own_direction() {
    let patches: Vec<_> = typed(&json!([
        {"fromFieldPath": "a", "toFieldPath": "a", "policy": {}},
        {"type": "ToCompositeFieldPath", "fromFieldPath": "b", "toFieldPath": "b", "policy": {}},
    ]));
    let (live, mut composed, mut xr) = (json!({"a": 1, "b": 2}), json!({}), json!({}));
    merge_with_live(&patches, &xr, &mut composed, &live).unwrap();
    merge_with_live_composite(&patches, Some(&composed), &mut xr, &live).unwrap();
    assert_eq!((composed, xr), (json!({"a": 1}), json!({"b": 2})));
}

#[test]
fn errors_name_the_patch_the_path_and_the_types_but_no_value() {
    let multiply = json!([{"type": "math", "math": {"multiply": 2}}]);
    for (patch, message) in [
        (
            json!({"fromFieldPath": "s.x"}),
            r#"cannot read "s.x": "s" is a string, not an object"#,
        ),
        (
            json!({"fromFieldPath": "s", "toFieldPath": "t[0]"}),
            r#"cannot write "t[0]": "t" is a string, not a list"#,
        ),
        (
            json!({"fromFieldPath": "gone", "policy": {"fromFieldPath": "Required"}}),
            r#""gone" is not set, and policy.fromFieldPath is Required"#,
        ),
        (
            json!({"fromFieldPath": "s", "transforms": multiply}),
            r#"cannot transform the value for "s": transforms[0] failed: the input is a string, not a number"#,
        ),
    ] {
        let patches = json!([{"fromFieldPath": "s"}, patch]);
        let error = failure(&patches, &json!({"s": "hunter2"}), json!({"t": "hunter2"}));
        assert_eq!(
            chain(&error),
            format!("patches[1] (FromCompositeFieldPath) failed: {message}")
        );
    }
}

#[test]
fn multiplying_a_value_stops_at_the_limit() {
    let xr = json!({"big": "x".repeat(1 << 20), "small": 1, "maps": vec![json!({"a": 1}); 200]});
    let copies = |from: &str, tail: &str| -> Value {
        (0..1_000)
            .map(|i| json!({"fromFieldPath": from, "toFieldPath": format!("k{i}{tail}")}))
            .collect()
    };
    let variables = vec![json!({"fromFieldPath": "big"}); 1_000];
    for patches in [
        json!([{"fromFieldPath": "big", "toFieldPath": "list[*]"}]),
        copies("big", ""),
        copies("small", &"[1024]".repeat(100)),
        copies("small", &".a".repeat(120)),
        json!([{"fromFieldPath": "maps", "toFieldPath": "list[*]"}]),
        json!([{"type": "CombineFromComposite", "toFieldPath": "a",
            "combine": {"strategy": "string", "string": {"fmt": "%[1]T"}, "variables": variables}}]),
    ] {
        let error = failure(&patches, &xr, json!({"list": vec![0; 1_000]}));
        assert!(
            matches!(error.problem, Problem::TooLarge(_)),
            "{}",
            chain(&error)
        );
    }
}

#[test]
fn multiplying_a_patch_set_stops_at_the_limit() {
    let set: PatchSet =
        typed(&json!({"name": "s", "patches": [{"fromFieldPath": "x".repeat(1 << 20)}]}));
    let uses = template(&json!(vec![
        json!({"type": "PatchSet", "patchSetName": "s"});
        1_000
    ]));
    assert!(matches!(
        inline_patch_sets(&[set], &[uses]),
        Err(PatchSetError::TooLarge(_))
    ));
}

/// The field `b` of a resource whose base, XR and live object have these.
fn reconciled(patches: &Value, base: &Value, xr: &Value, live: &Value) -> Value {
    let input =
        json!({"patches": patches, "composite": xr, "composed": {"b": base}, "live": {"b": live}});
    answer(&input).unwrap()["composed"]["b"].take()
}

#[test]
fn an_edit_doubles_no_item_of_a_list_that_is_appended_to() {
    let patches = |first: &str| {
        json!([
            {"fromFieldPath": "image", "toFieldPath": first},
            {"fromFieldPath": "more", "toFieldPath": "b", "policy": {"mergeOptions": {"appendSlice": true}}},
        ])
    };
    let (edited, live) = (
        json!({"image": "new"}),
        json!(["old", "taken out of the XR"]),
    );
    assert_eq!(
        reconciled(&patches("b[0]"), &json!([]), &edited, &live),
        json!(["new"])
    );

    let item = |name, image| json!({"name": name, "image": image});
    let (patches, base) = (patches("b[0].image"), json!([{"name": "main"}]));
    let edited = json!({"image": "new", "more": [item("side", "new")]});
    let live = json!([
        item("main", "old"),
        item("theirs", "old"),
        item("side", "old")
    ]);
    assert_eq!(
        reconciled(&patches, &base, &edited, &live),
        json!([
            item("main", "new"),
            item("theirs", "old"),
            item("side", "new")
        ])
    );
    // Where names repeat, they do not say which item is meant.
    let live = json!([item("main", "new"), item("side", "a"), item("side", "b")]);
    assert_eq!(
        reconciled(&patches, &base, &edited, &live)[3],
        item("side", "new")
    );
}

#[test]
fn a_combined_map_or_list_is_merged_into_the_base() {
    for (format, to_type, option, base, merged) in [
        (
            r#"{"%s": 2}"#,
            "object",
            "keepMapValues",
            json!({"fixed": 1}),
            json!({"fixed": 1, "x": 2}),
        ),
        (
            r#"["%s"]"#,
            "array",
            "appendSlice",
            json!(["fixed"]),
            json!(["fixed", "x"]),
        ),
    ] {
        let patches = json!([{
            "type": "CombineFromComposite", "toFieldPath": "b", "policy": {"mergeOptions": {option: true}},
            "combine": {"strategy": "string", "string": {"fmt": format}, "variables": [{"fromFieldPath": "a"}]},
            "transforms": [{"type": "convert", "convert": {"toType": to_type, "format": "json"}}],
        }]);
        assert_eq!(
            reconciled(&patches, &base, &json!({"a": "x"}), &Value::Null),
            merged
        );
    }
}
