use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_object::problem::Problem;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{cast, crd_of, moved, string, times, xrd, xrd_of};
use crate::definition::{Api, Error};
use crate::validation::mappings;

fn expect(problems: &[Problem], field: &str, words: &str) {
    let field = format!("spec.versionMappings{field}");
    assert!(
        problems
            .iter()
            .any(|it| it.field == field && it.message.contains(words)),
        "no {words:?} at {field} in {problems:#?}"
    );
}

fn expect_refusal(xrd: &Value, field: &str, words: &str) {
    expect(
        &mappings(&Xrd::deserialize(xrd).unwrap()).errors,
        field,
        words,
    );
    for api in [Api::Composite, Api::Claim] {
        assert!(matches!(crd_of(api, xrd), Err(Error::Mappings(_))));
    }
}

#[test]
fn mappings_must_join_all_versions_once() {
    let (spec, link) = (json!({}), |from, to| json!({"from": from, "to": to}));
    for (links, field, words) in [
        (json!([link("v1", "v2")]), "", "nothing joins v1 to v3"),
        (json!([link("v1", "v22")]), "[0].to", "did you mean \"v2\""),
        (json!([link("v1", "v1")]), "[0]", "already"),
        (
            json!([link("v1", "v2"), link("v2", "v3"), link("v3", "v1")]),
            "[2]",
            "already",
        ),
    ] {
        expect_refusal(&xrd_of(&[&spec; 3], &links), field, words);
    }
    let mut both = xrd(&spec, &spec, &json!([]));
    both["spec"]["conversion"] =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"]}});
    expect_refusal(&both, "", "cannot be combined with spec.conversion");
}

#[test]
fn paths_must_pair_each_field_with_one_other() {
    let map = json!({"is": {"type": "object", "additionalProperties": {"type": "string"}}});
    let spec = json!({"a": "string", "b": "string", "n": "integer", "l": ["string"], "items": [{"x": "string"}], "map": map, "o": {"x": "string"}});
    let to_json = json!([string(&json!({"type": "Convert", "convert": "ToJson"}))]);
    let whole = json!({"fromFieldPath": "spec.a", "toFieldPath": "spec.o", "transforms": [{"type": "convert", "convert": {"toType": "object", "format": "json"}}], "reverseTransforms": to_json});
    for (fields, field, words) in [
        (
            json!([moved("spec..a", "spec.b")]),
            "[0].fromFieldPath",
            "not a field path",
        ),
        (
            json!([moved("metadata.name", "spec.b")]),
            "[0].fromFieldPath",
            "inside spec or status",
        ),
        (
            json!([moved("spec.a", "spec.itmes")]),
            "[0].toFieldPath",
            "spec of v2 has no field \"itmes\" (did you mean",
        ),
        (
            json!([moved("spec.a", "status.a")]),
            "[0].toFieldPath",
            "between spec and status",
        ),
        (
            json!([moved("spec.a", "spec.compositionRef.name")]),
            "[0].toFieldPath",
            "Crossplane's own",
        ),
        (
            json!([moved("spec.a", "spec.b"), moved("spec.a", "spec.o.x")]),
            "[1].fromFieldPath",
            "only one other",
        ),
        (
            json!([moved("spec.a", "spec.b"), moved("spec.b", "spec.b")]),
            "[1].toFieldPath",
            "only one other",
        ),
        (
            json!([whole, moved("spec.b", "spec.o.x")]),
            "[1].toFieldPath",
            "converted whole",
        ),
        (
            json!([
                moved("spec.map[*]", "spec.map[*]"),
                moved("spec.map.k", "spec.a")
            ]),
            "[1].fromFieldPath",
            "a wildcard covers both",
        ),
        (
            json!([moved("spec.l[*]", "spec.a")]),
            "[0].toFieldPath",
            "must have a wildcard",
        ),
        (
            json!([moved("spec.l[*]", "spec.map[*]")]),
            "[0].toFieldPath",
            "must have a wildcard",
        ),
        (
            json!([moved("spec.l[*]", "spec.items[*].x")]),
            "[0].toFieldPath",
            "must be required",
        ),
        (
            json!([moved("spec.a", "spec.l[1]")]),
            "[0].toFieldPath",
            "but the first",
        ),
        (
            json!([moved("spec.a", "spec.l[0]")]),
            "[0].toFieldPath",
            "v1 has spec.l too",
        ),
        (
            json!([moved("spec.a", "spec.n")]),
            "",
            "spec.a is a string in v1, and spec.n is an integer in v2",
        ),
    ] {
        expect_refusal(
            &xrd(&spec, &spec, &fields),
            &format!("[0].fields{field}"),
            words,
        );
    }
    let retyped = xrd(
        &json!({"o": [{"x": "string"}]}),
        &json!({"o": [{"x": "integer"}]}),
        &json!([]),
    );
    expect_refusal(&retyped, "[0].fields", "spec.o[0].x is a string in v1");
}

#[test]
fn transforms_must_round_trip() {
    let choice = |values| json!({"is": {"type": "string", "enum": values}});
    let (sizes, codes) = (choice(json!(["small", "large"])), choice(json!(["S", "L"])));
    let map = |table| json!([{"type": "map", "map": table}]);
    let hash = json!([string(&json!({"type": "Convert", "convert": "ToSha256"}))]);
    let (text, number, none) = (json!("string"), json!("integer"), json!([]));
    for (types, there, back, field, words) in [
        (
            [&text, &text],
            hash.clone(),
            none.clone(),
            "reverseTransforms",
            "transforms[0] cannot be undone",
        ),
        (
            [&text, &text],
            hash.clone(),
            hash,
            "transforms",
            "cannot round-trip",
        ),
        (
            [&number, &number],
            json!([times(0)]),
            none.clone(),
            "reverseTransforms",
            "cannot be undone",
        ),
        (
            [&number, &number],
            json!([times(2)]),
            json!([times(2)]),
            "transforms",
            "1 becomes 2 and comes back as 4",
        ),
        (
            [&number, &text],
            json!([times(2)]),
            none.clone(),
            "transforms",
            "the schema wants a string",
        ),
        (
            [&text, &text],
            json!([times(2)]),
            none.clone(),
            "transforms",
            "not a number",
        ),
        (
            [&text, &text],
            json!([{"type": "math"}]),
            none.clone(),
            "transforms[0].math",
            "must be filled in",
        ),
        (
            [&sizes, &codes],
            map(json!({"small": "S", "large": "S"})),
            none.clone(),
            "reverseTransforms",
            "cannot be undone",
        ),
        (
            [&sizes, &codes],
            map(json!({"small": "S"})),
            none.clone(),
            "transforms",
            "\"large\" cannot be converted",
        ),
        (
            [&sizes, &codes],
            map(json!({"small": "S", "large": "XL"})),
            none,
            "transforms",
            "enum lacks",
        ),
        (
            [&sizes, &codes],
            map(json!({"small": "S", "large": "L"})),
            map(json!({"S": "large", "L": "small"})),
            "transforms",
            "comes back as \"large\"",
        ),
        (
            [&text, &text],
            map(json!({"a": "b"})),
            map(json!({"c": "d"})),
            "transforms",
            "cannot come back",
        ),
    ] {
        let fields =
            json!([{"fromFieldPath": "spec.f", "transforms": there, "reverseTransforms": back}]);
        let xrd = xrd(&json!({"f": types[0]}), &json!({"f": types[1]}), &fields);
        expect_refusal(&xrd, &format!("[0].fields[0].{field}"), words);
    }
}

#[test]
fn what_only_some_objects_would_suffer_from_is_a_warning() {
    let report = |old: Value, new: Value, fields: Value| {
        let report = mappings(&Xrd::deserialize(xrd(&old, &new, &fields)).unwrap());
        assert_eq!(report.errors, []);
        report.warnings
    };
    let parsed = json!([{"fromFieldPath": "spec.f", "transforms": [cast("int")]}]);
    let number = json!({"f": "integer"});
    let digits = json!({"f": {"is": {"type": "string", "pattern": "^[0-9]+$"}}});
    let warnings = report(json!({"f": "string"}), number.clone(), parsed.clone());
    expect(
        &warnings,
        "[0].fields[0].transforms",
        "an enum or a pattern",
    );
    assert_eq!(report(digits, number, parsed), []);

    let defaulted = json!({"f": {"is": {"type": "string", "default": "d"}}});
    let warnings = report(defaulted, json!({"f": "string"}), json!([]));
    expect(&warnings, "[0].fields", "spec.f has a default in v1");

    let demanding = json!({"is": {"type": "object", "required": ["x"], "properties": {"x": {"type": "string"}}}});
    expect(
        &report(json!({}), demanding, json!([])),
        "[0].fields",
        "v2 requires spec.x",
    );
}
