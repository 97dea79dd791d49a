use crossplane_api::apiextensions::composition::{CompositionMode, CompositionSpec, TypeReference};
use crossplane_fuzz::recorded::typed;
use crossplane_object::problem::{Problem, Report};
use fastrand::Rng;
use serde_json::{Value, json};

use super::schemas::{Mode, Served};
use super::{schemas, structure};

fn merged(mut base: Value, more: &Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    base
}

fn spec(content: &Value) -> CompositionSpec {
    typed(&merged(
        json!({"compositeTypeRef": {"apiVersion": "example.org/v1", "kind": "XApp"}}),
        content,
    ))
}

fn template(fields: &Value) -> Value {
    merged(
        json!({"base": {"apiVersion": "example.org/v1", "kind": "Bucket"}}),
        fields,
    )
}

fn one(fields: &Value) -> Value {
    json!({"resources": [template(fields)]})
}

fn patching(patch: &Value) -> Value {
    one(&json!({"patches": [patch]}))
}

fn copying(from: &str, to: &str) -> Value {
    patching(&json!({"fromFieldPath": from, "toFieldPath": to}))
}

fn transforming(from: &str, transforms: &Value, to: &str) -> Value {
    patching(&json!({"fromFieldPath": from, "toFieldPath": to, "transforms": transforms}))
}

fn lines(problems: &[Problem]) -> Vec<String> {
    problems.iter().map(ToString::to_string).collect()
}

fn fields(problems: &[Problem]) -> Vec<&str> {
    problems
        .iter()
        .map(|problem| problem.field.as_str())
        .collect()
}

#[test]
fn sound_content_yields_its_mode() {
    let steps = json!([{"step": "a", "functionRef": {"name": "f"}}]);
    let named = template(&json!({"name": "a"}));
    for (content, mode) in [
        (one(&json!({})), CompositionMode::Resources),
        (json!({"pipeline": steps}), CompositionMode::Pipeline),
        (
            json!({"mode": "Pipeline", "pipeline": steps, "resources": [named]}),
            CompositionMode::Pipeline,
        ),
    ] {
        assert_eq!(structure(&spec(&content)), Ok(mode));
    }
}

#[test]
fn unsound_lists_are_refused_at_their_field() {
    let step = json!({"step": "a", "functionRef": {"name": "f"}});
    let credentials =
        |list: Value| json!({"pipeline": [merged(step.clone(), &json!({"credentials": list}))]});
    let none = json!({"name": "c", "source": "None"});
    let (named, anonymous) = (template(&json!({"name": "a"})), template(&json!({})));
    let nested = json!([{"name": "s", "patches": [{"type": "PatchSet", "patchSetName": "s"}]}]);
    for (content, field) in [
        (json!({}), "spec"),
        (
            json!({"mode": "Resources", "pipeline": [step]}),
            "spec.resources",
        ),
        (
            json!({"mode": "Pipeline", "resources": [named]}),
            "spec.pipeline",
        ),
        (
            json!({"pipeline": [step], "resources": [named]}),
            "spec.mode",
        ),
        (
            json!({"resources": [named, named]}),
            "spec.resources[1].name",
        ),
        (
            json!({"resources": [named, anonymous]}),
            "spec.resources[1].name",
        ),
        (
            json!({"mode": "Resources", "pipeline": [step], "resources": [anonymous]}),
            "spec.resources[0].name",
        ),
        (json!({"pipeline": [step, step]}), "spec.pipeline[1].step"),
        (
            credentials(json!([none, none])),
            "spec.pipeline[0].credentials[1].name",
        ),
        (
            credentials(json!([{"name": "c", "source": "Secret"}])),
            "spec.pipeline[0].credentials[0].secretRef",
        ),
        (
            json!({"resources": [named], "patchSets": nested}),
            "spec.patchSets[0].patches[0].type",
        ),
    ] {
        assert_eq!(
            fields(structure(&spec(&content)).unwrap_err().problems()),
            [field],
            "{content}"
        );
    }
}

#[test]
fn an_incomplete_template_is_refused_at_its_field() {
    let transform = |transform: Value| transforming("a", &json!([transform]), "b");
    let readiness = |check: Value| one(&json!({"readinessChecks": [check]}));
    for (content, field) in [
        (
            patching(&json!({"toFieldPath": "a"})),
            "patches[0].fromFieldPath",
        ),
        (
            patching(&json!({"type": "CombineToComposite", "toFieldPath": "a"})),
            "patches[0].combine",
        ),
        (
            patching(&json!({"type": "PatchSet"})),
            "patches[0].patchSetName",
        ),
        (
            transform(json!({"type": "map", "map": {}})),
            "patches[0].transforms[0].map",
        ),
        (
            transform(json!({"type": "convert"})),
            "patches[0].transforms[0].convert",
        ),
        (
            transform(json!({"type": "math", "math": {"type": "ClampMin"}})),
            "patches[0].transforms[0].math.clampMin",
        ),
        (
            transform(json!({"type": "string", "string": {}})),
            "patches[0].transforms[0].string.fmt",
        ),
        (
            transform(
                json!({"type": "string", "string": {"type": "Regexp", "regexp": {"match": "("}}}),
            ),
            "patches[0].transforms[0].string.regexp.match",
        ),
        (
            transform(
                json!({"type": "match", "match": {"patterns": [{"type": "regexp", "regexp": "[", "result": 1}]}}),
            ),
            "patches[0].transforms[0].match.patterns[0].regexp",
        ),
        (
            readiness(json!({"type": "MatchString", "fieldPath": "a"})),
            "readinessChecks[0].matchString",
        ),
        (
            readiness(json!({"type": "MatchInteger", "fieldPath": "a"})),
            "readinessChecks[0].matchInteger",
        ),
        (
            readiness(json!({"type": "NonEmpty"})),
            "readinessChecks[0].fieldPath",
        ),
    ] {
        let invalid = structure(&spec(&content)).unwrap_err();
        assert_eq!(
            fields(invalid.problems()),
            [format!("spec.resources[0].{field}")]
        );
    }
}

#[test]
fn a_mistyped_patch_set_gets_a_suggestion() {
    let content = patching(&json!({"type": "PatchSet", "patchSetName": "comon"}));
    let content = merged(
        content,
        &json!({"patchSets": [{"name": "common", "patches": []}]}),
    );
    assert_eq!(
        structure(&spec(&content)).unwrap_err().to_string(),
        r#"spec.resources[0].patches[0].patchSetName: spec.patchSets has no set named "comon" (did you mean "common"?)"#
    );
}

fn kind(name: &str) -> TypeReference {
    TypeReference {
        api_version: "example.org/v1".into(),
        kind: name.into(),
    }
}

fn served() -> Served {
    let object = |fields: Value| json!({"type": "object", "properties": fields});
    let [text, integer, number] = ["string", "integer", "number"].map(|name| json!({"type": name}));
    let composite = object(json!({
        "spec": object(json!({
            "region": text, "size": integer, "ratio": number,
            "zones": {"type": "array", "items": text, "maxItems": 2},
        })),
        "status": object(json!({"url": text})),
    }));
    let composed = object(json!({
        "spec": object(json!({"forProvider": object(json!({
            "region": text, "capacity": integer, "weight": number,
            "port": {"x-kubernetes-int-or-string": true},
            "tags": {"type": "object", "additionalProperties": text},
            "rules": {"type": "array", "items": object(json!({"name": text}))},
            "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        }))})),
        "status": object(json!({"phase": text})),
    }));
    [
        (kind("XApp"), Some(composite)),
        (kind("Bucket"), Some(composed)),
    ]
    .into()
}

fn strictly(content: &Value) -> Report {
    schemas::check(&spec(content), Mode::Strict, &served())
}

#[test]
fn paths_and_types_that_work_pass() {
    let convert = |to: &str| json!([{"type": "convert", "convert": {"toType": to}}]);
    for content in [
        copying("spec.region", "spec.forProvider.region"),
        copying("spec.size", "spec.forProvider.weight"),
        copying("spec.size", "spec.forProvider.port"),
        copying("spec.zones[1]", "spec.forProvider.tags[example.org/zone]"),
        copying("spec.zones", "spec.forProvider.values.any[3].depth"),
        copying("spec.region", "spec.forProvider.rules[*].name"),
        copying("metadata.labels[team]", "metadata.annotations[team]"),
        copying("metadata.generation", "spec.forProvider.capacity"),
        patching(
            &json!({"type": "ToCompositeFieldPath", "fromFieldPath": "status.phase", "toFieldPath": "status.url"}),
        ),
        transforming("spec.size", &convert("string"), "spec.forProvider.region"),
        transforming("spec.region", &convert("int"), "spec.forProvider.capacity"),
        transforming(
            "spec.size",
            &json!([{"type": "math", "math": {"multiply": 2}}]),
            "spec.forProvider.capacity",
        ),
        transforming(
            "spec.region",
            &json!([{"type": "map", "map": {"eu": 1}}]),
            "spec.forProvider.capacity",
        ),
    ] {
        assert_eq!(strictly(&content), Report::default(), "{content}");
    }
}

#[test]
fn a_wrong_path_is_explained() {
    for (to, why) in [
        (
            "spec.forProvider.regoin",
            r#""spec.forProvider" has no field "regoin" (did you mean "spec.forProvider.region"?)"#,
        ),
        (
            "spec.forprovider.rule[0].nme",
            r#""spec" has no field "forprovider" (did you mean "spec.forProvider.rules[0].name"?)"#,
        ),
        (
            "spec.region",
            r#""spec" has no field "region" (did you mean "spec.forProvider.region"?)"#,
        ),
        (
            "metadata.lables.a",
            r#""metadata" has no field "lables" (did you mean "metadata.labels.a"?)"#,
        ),
        ("unheard", r#"the top level has no field "unheard""#),
        (
            "spec.forProvider.rules.name",
            r#""spec.forProvider.rules" is a list, not an object"#,
        ),
        (
            "status.phase[0]",
            r#""status.phase" is a string, not a list"#,
        ),
        ("spec..a", "unexpected '.' at position 5"),
    ] {
        let expected = format!(
            r#"spec.resources[0].patches[0].toFieldPath: "{to}" is not a path in "Bucket": {why}"#
        );
        assert_eq!(
            lines(&strictly(&copying("spec.region", to)).errors),
            [expected]
        );
    }
}

#[test]
fn every_place_that_holds_a_path_or_a_type_is_checked() {
    let variables = json!([{"fromFieldPath": "spec.size"}, {"fromFieldPath": "spec.sise"}]);
    let combine = json!({"strategy": "string", "string": {"fmt": "%d%d"}, "variables": variables});
    let to = "spec.forProvider.region";
    for (content, field, why) in [
        (
            copying("spec.zones[2]", to),
            "patches[0].fromFieldPath",
            "holds at most 2 items",
        ),
        (
            copying("spec.zones[*]", to),
            "patches[0].fromFieldPath",
            "is a list, not an object",
        ),
        (
            copying("spec.size", to),
            "patches[0].toFieldPath",
            "takes a string, but the patch gives it an integer",
        ),
        (
            copying("spec.ratio", "spec.forProvider.capacity"),
            "patches[0].toFieldPath",
            "gives it a number",
        ),
        (
            transforming(
                "spec.region",
                &json!([{"type": "math", "math": {"multiply": 2}}]),
                to,
            ),
            "patches[0].transforms[0]",
            "the input is a string, not a number",
        ),
        (
            transforming(
                "spec.size",
                &json!([{"type": "convert", "convert": {"toType": "object"}}]),
                to,
            ),
            "patches[0].transforms[0]",
            "cannot convert an integer to an object",
        ),
        (
            patching(
                &json!({"type": "CombineFromComposite", "combine": combine, "toFieldPath": to}),
            ),
            "patches[0].combine.variables[1].fromFieldPath",
            r#"did you mean "spec.size"?"#,
        ),
        (
            one(&json!({"readinessChecks": [{"type": "MatchTrue", "fieldPath": "status.phase"}]})),
            "readinessChecks[0].fieldPath",
            "is a string, but MatchTrue needs a boolean",
        ),
        (
            one(&json!({"connectionDetails": [{"name": "a", "fromFieldPath": "status.phaze"}]})),
            "connectionDetails[0].fromFieldPath",
            r#"did you mean "status.phase"?"#,
        ),
    ] {
        let errors = strictly(&content).errors;
        assert_eq!(fields(&errors), [format!("spec.resources[0].{field}")]);
        assert!(errors[0].message.contains(why), "{}", errors[0]);
    }
}

#[test]
fn a_shared_patch_set_is_reported_once() {
    let user = template(&json!({"patches": [{"type": "PatchSet", "patchSetName": "s"}]}));
    let set = json!({"name": "s", "patches": [{"fromFieldPath": "spec.typo"}]});
    let report = strictly(&json!({"patchSets": [set], "resources": [user, user]}));
    assert_eq!(
        fields(&report.errors),
        ["spec.patchSets[0].patches[0].fromFieldPath"]
    );
}

#[test]
fn an_implied_target_only_gets_a_warning() {
    let report = strictly(&patching(&json!({"fromFieldPath": "spec.region"})));
    assert_eq!(report.errors, []);
    assert_eq!(
        fields(&report.warnings),
        ["spec.resources[0].patches[0].toFieldPath"]
    );
}

#[test]
fn the_mode_decides_what_is_refused() {
    const TYPO: &str = "spec.resources[0].patches[0].fromFieldPath";
    const KIND: &str = "spec.resources[0].base";
    let content = spec(&copying("spec.typo", "spec.forProvider.region"));
    let (all, mut built_in, mut missing) = (served(), served(), served());
    built_in.insert(kind("Bucket"), None);
    missing.remove(&kind("Bucket"));
    let cases: [(_, _, &[&str], &[&str]); 8] = [
        (Mode::Warn, &all, &[], &[TYPO]),
        (Mode::Warn, &missing, &[], &[TYPO, KIND]),
        (Mode::Loose, &all, &[TYPO], &[]),
        (Mode::Loose, &built_in, &[], &[TYPO]),
        (Mode::Loose, &missing, &[], &[TYPO, KIND]),
        (Mode::Strict, &all, &[TYPO], &[]),
        (Mode::Strict, &built_in, &[TYPO], &[]),
        (Mode::Strict, &missing, &[TYPO, KIND], &[]),
    ];
    for (case, (mode, served, errors, warnings)) in cases.into_iter().enumerate() {
        let report = schemas::check(&content, mode, served);
        assert_eq!(fields(&report.errors), errors, "case {case}");
        assert_eq!(fields(&report.warnings), warnings, "case {case}");
    }
}

#[test]
fn a_suggested_path_exists() {
    let words = [
        "spec",
        "spek",
        "forProvider",
        "forProvder",
        "rules[0]",
        "rule[*]",
        "name",
        "nam",
        "tags",
        "region",
    ];
    let mut rng = Rng::with_seed(1);
    let mut suggestions = 0;
    for _ in 0..2000 {
        let path: Vec<_> = (0..rng.usize(1..5))
            .filter_map(|_| rng.choice(words))
            .collect();
        let report = strictly(&copying("spec.region", &path.join(".")));
        let suggested = report
            .errors
            .first()
            .and_then(|error| error.message.split_once("did you mean \""));
        if let Some((_, rest)) = suggested {
            suggestions += 1;
            let errors =
                strictly(&copying("spec.region", rest.strip_suffix("\"?)").unwrap())).errors;
            assert!(
                errors
                    .iter()
                    .all(|error| !error.message.contains("is not a path")),
                "{path:?}: {errors:?}"
            );
        }
    }
    assert!(suggestions > 50, "only {suggestions} suggestions");
}
