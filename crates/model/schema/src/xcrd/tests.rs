use crossplane_api::apiextensions::xrd::CompositeResourceScope;
use crossplane_object::{Unstructured, generation};
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;

fn xrd_with_schema(schema: &Value) -> Xrd {
    Xrd::deserialize(json!({
        "metadata": {"name": "xkilns.example.org", "uid": "1"},
        "spec": {
            "group": "example.org",
            "names": {"kind": "XKiln", "plural": "xkilns"},
            "claimNames": {"kind": "Kiln", "plural": "kilns"},
            "versions": [{
                "name": "v1", "served": true, "referenceable": true,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    }))
    .unwrap()
}

fn root_schemas(crd: &mut Value) -> impl Iterator<Item = &mut Value> {
    let versions = crd["spec"]["versions"].as_array_mut().unwrap();
    versions
        .iter_mut()
        .map(|version| &mut version["schema"]["openAPIV3Schema"])
}

/// Removes a schema's descriptions, and requires each to have been there.
fn strip_descriptions(schema: &mut Value) {
    let keywords = schema.as_object_mut().unwrap();
    assert!(keywords.remove("description").is_some(), "{keywords:?}");
    for (keyword, value) in keywords {
        match keyword.as_str() {
            "properties" => value
                .as_object_mut()
                .unwrap()
                .values_mut()
                .for_each(strip_descriptions),
            "items" | "additionalProperties" => strip_descriptions(value),
            _ => {}
        }
    }
}

/// Undoes the deliberate differences from the recorded CRDs: injected fields have descriptions of our
/// own, legacy composite resources and claims keep `publishConnectionDetailsTo` and have
/// more in `connectionDetails`, `resourceRefs` has an order, and a status has a generation and a state.
fn as_recorded(
    crd: &CustomResourceDefinition,
    xrd: &Xrd,
    injected: &Injected,
) -> CustomResourceDefinition {
    let mut crd = json!(crd);
    let has_generation = generation::is_kept_in(&crd);
    for root in root_schemas(&mut crd) {
        root.unset(&["properties", "status", "properties", "crossplane"]);
        for parent in [
            &["properties", "spec"][..],
            &["properties", "spec", "properties", "crossplane"],
        ] {
            for field in ["resourceName", "dependsOn"] {
                root.unset(
                    &[
                        parent,
                        &["properties", "resourceRefs", "items", "properties", field],
                    ]
                    .concat(),
                );
            }
        }
        if has_generation {
            root.unset(&["properties", "status", "default"]);
            root.unset(&["properties", "status", "properties", generation::FIELD]);
        }
        for (part, fields) in [("spec", &injected.spec), ("status", &injected.status)] {
            for name in fields.keys() {
                strip_descriptions(&mut root["properties"][part]["properties"][name]);
            }
        }
        if let Some(Value::Object(details)) =
            root.pointer_mut("/properties/status/properties/connectionDetails/properties")
        {
            details.retain(|name, _| name == "lastPublishedTime");
        }
        let spec = root["properties"]["spec"]["properties"]
            .as_object_mut()
            .unwrap();
        assert_eq!(
            spec.remove("publishConnectionDetailsTo").is_some(),
            xrd.spec.scope == CompositeResourceScope::LegacyCluster
        );
    }
    CustomResourceDefinition::deserialize(crd).unwrap()
}

/// Where we differ from the recorded cases in which upstream drops a rule: the case, a place under
/// the schema's root, and what we have there.
fn kept_rules() -> Vec<(&'static str, &'static str, Value)> {
    const NAME: &str = "/properties/metadata/properties/name";
    let name = json!({"maxLength": 20, "minLength": 3, "pattern": "^k"});
    let counted = json!({"message": "must have at most 4 fields besides Crossplane's"});
    let junctors = json!({"allOf": [{"required": ["wood"]}], "anyOf": [{"required": ["gas"]}], "not": {"required": ["x"]}, "x-kubernetes-validations": [counted]});
    let open = json!({"x-kubernetes-preserve-unknown-fields": true});
    let unless_generated =
        json!({"maxLength": 63, "anyOf": [name, {"pattern": root::GENERATED_NAME}]});
    vec![
        (
            "name maxLength below 63, pattern dropped (composite)",
            NAME,
            unless_generated,
        ),
        (
            "name maxLength below 63, pattern dropped (claim)",
            NAME,
            name,
        ),
        (
            "oneOf kept; anyOf, allOf, not",
            "/properties/spec",
            junctors,
        ),
        ("preserve-unknown-fields at root", "", open.clone()),
        (
            "preserve-unknown-fields at root",
            "/properties/status",
            open,
        ),
    ]
}

#[test]
fn crds_match_the_recorded_ones() {
    let cases: Vec<_> = include_str!("../../testdata/xrd-to-crd.jsonl")
        .lines()
        .collect();
    assert_eq!(cases.len(), 44);
    for line in cases {
        let case: Value = serde_json::from_str(line).unwrap();
        let name = &case["name"];
        let xrd = Xrd::deserialize(&case["input"]["xrd"]).unwrap();
        let (result, injected) = if case["input"]["for"] == "claim" {
            (for_claim(&xrd), Injected::claim(&xrd.spec))
        } else {
            (for_composite(&xrd), Injected::composite(&xrd.spec))
        };
        if case["error"] == true {
            assert!(result.is_err(), "{name}");
            continue;
        }
        let crd = result.unwrap_or_else(|error| panic!("{name}: {error:?}"));
        let mut recorded = json!(CustomResourceDefinition::deserialize(&case["output"]).unwrap());
        let mut ours = json!(as_recorded(&crd, &xrd, &injected));
        for (title, place, rules) in kept_rules() {
            if name.as_str().unwrap().starts_with(title) {
                let root = root_schemas(&mut recorded).next().unwrap();
                json_patch::merge(root.pointer_mut(place).unwrap(), &rules);
            }
        }
        // Only an API server can say whether the expression that counts fields is right.
        let count = "/properties/spec/x-kubernetes-validations/0";
        for root in root_schemas(&mut ours) {
            if let Some(rule) = root
                .pointer_mut(count)
                .filter(|it| it["rule"].to_string().contains("dyn(self)"))
            {
                rule.unset(&["rule"]);
            }
        }
        assert_eq!(ours, recorded, "{name}");
    }
}

/// The CRD is that of an empty schema, and `place` is all that is reported.
fn assert_left_out(schema: &Value, place: Option<&str>) {
    let plain = for_composite(&xrd_with_schema(&json!({}))).unwrap();
    let xrd = xrd_with_schema(schema);
    let found: Vec<_> = unworkable_rules(&xrd.spec)
        .into_iter()
        .map(|it| it.field)
        .collect();
    let place = place.map(|it| format!("spec.versions[0].schema.openAPIV3Schema.{it}"));
    assert_eq!(found, Vec::from_iter(place), "{schema}");
    assert_eq!(for_composite(&xrd).unwrap(), plain, "{schema}");
}

#[test]
fn a_rule_that_cannot_work_is_left_out_and_reported() {
    let needs = |field| json!({"required": [field]});
    let part = |name: &str, rules| json!({"properties": {name: rules}});
    for (schema, place) in [
        (json!({"oneOf": [needs("spec")]}), Some("oneOf")),
        (json!({"maxProperties": 4}), Some("maxProperties")),
        (needs("status"), Some("required")),
        (
            part("data", json!({"type": "string"})),
            Some("properties[data]"),
        ),
        (
            part("metadata", needs("labels")),
            Some("properties[metadata].required"),
        ),
        (
            part("metadata", part("namespace", json!({"pattern": "^a"}))),
            Some("properties[metadata].properties[namespace]"),
        ),
        (
            part("spec", json!({"enum": [{}]})),
            Some("properties[spec].enum"),
        ),
        (
            part("spec", json!({"type": "string"})),
            Some("properties[spec].type"),
        ),
        (
            part("spec", json!({"additionalProperties": {}})),
            Some("properties[spec].additionalProperties"),
        ),
        (
            part("spec", json!({"not": needs("resourceRef")})),
            Some("properties[spec].not"),
        ),
        (
            part("spec", json!({"anyOf": [{"not": {"minProperties": 2}}]})),
            Some("properties[spec].anyOf"),
        ),
        (
            part("status", json!({"minProperties": 1})),
            Some("properties[status].minProperties"),
        ),
        (
            part("status", json!({"allOf": [needs("a")]})),
            Some("properties[status].allOf"),
        ),
        (
            json!({"required": ["spec", "metadata"], "additionalProperties": false}),
            None,
        ),
        (
            part("metadata", part("labels", json!({"type": "object"}))),
            None,
        ),
        (
            part("spec", json!({"additionalProperties": false, "title": "a"})),
            None,
        ),
    ] {
        assert_left_out(&schema, place);
    }
}

#[test]
fn what_kubernetes_would_refuse_the_crd_for_is_left_out() {
    let part = |name: &str, rules| json!({"properties": {name: rules}});
    for (schema, place) in [
        (
            part("spec", json!({"anyOf": [{"description": "a"}]})),
            Some("properties[spec].anyOf"),
        ),
        (
            part(
                "spec",
                json!({"anyOf": [part("a", json!({"type": "string"}))]}),
            ),
            Some("properties[spec].anyOf"),
        ),
        (
            part(
                "spec",
                json!({"not": part("a", json!({"items": {"default": false}}))}),
            ),
            Some("properties[spec].not"),
        ),
        (
            part(
                "spec",
                json!({"allOf": [{"oneOf": [part("a", json!({"pattern": "(?=a)"}))]}]}),
            ),
            Some("properties[spec].allOf"),
        ),
        (
            part("metadata", part("name", json!({"pattern": "^(?!kube-)"}))),
            Some("properties[metadata].properties[name].pattern"),
        ),
        (
            part(
                "metadata",
                part("generateName", json!({"oneOf": [{"type": "string"}]})),
            ),
            Some("properties[metadata].properties[generateName].oneOf"),
        ),
        (part("spec", json!({"default": {"undeclared": 1}})), None),
        (part("status", json!({"default": {"undeclared": 1}})), None),
    ] {
        assert_left_out(&schema, place);
    }
}

#[test]
fn a_junctor_may_be_about_fields_that_are_named_like_keywords() {
    let rule = json!({"enum": [{"type": "a"}], "pattern": "^a", "nullable": false});
    let any_of = json!([{"required": ["type"], "properties": {"type": rule, "default": {}}}]);
    let xrd = xrd_with_schema(&json!({"properties": {"spec": {"anyOf": any_of}}}));
    assert_eq!(unworkable_rules(&xrd.spec), []);
}

#[test]
fn a_limit_to_a_names_length_leaves_room_for_the_suffix_of_a_claims_composite_resource() {
    let metadata = json!({"properties": {"name": {"maxLength": 20}}});
    let xrd = xrd_with_schema(&json!({"properties": {"metadata": metadata}}));
    let name = |crd| {
        let mut crd = json!(crd);
        let root = root_schemas(&mut crd).next().unwrap();
        root["properties"]["metadata"]["properties"]["name"].take()
    };
    assert_eq!(
        name(for_claim(&xrd).unwrap()),
        json!({"type": "string", "maxLength": 20})
    );
    let either = json!([{"maxLength": 20}, {"pattern": root::GENERATED_NAME}]);
    assert_eq!(
        name(for_composite(&xrd).unwrap()),
        json!({"type": "string", "maxLength": 63, "anyOf": either})
    );
}

#[test]
fn every_name_that_a_claim_gives_its_composite_resource_counts_as_generated() {
    let generated = crossplane_gocompat::regexp::compile(root::GENERATED_NAME).unwrap();
    for claim in ["a", "a.b", &"x".repeat(63)] {
        for name in crossplane_object::naming::candidates(claim, "uid", "") {
            assert!(generated.is_match(&name), "{name}");
        }
    }
}

#[test]
fn a_malformed_schema_is_reported_with_its_place() {
    for (schema, place) in [
        (json!({"required": "spec"}), ".required"),
        (json!({"properties": ["spec"]}), ".properties"),
        (
            json!({"properties": {"spec": "object"}}),
            ".properties[spec]",
        ),
        (
            json!({"properties": {"a": {"items": {"type": "string", "maxLength": "9"}}}}),
            ".properties[a].items.maxLength",
        ),
        (
            json!({"properties": {"spec": {"oneOf": [{}, {"not": {"type": 1}}]}}}),
            ".properties[spec].oneOf[1].not.type",
        ),
    ] {
        let Err(Error::Schema { version, source }) = for_composite(&xrd_with_schema(&schema))
        else {
            panic!("{schema} was not refused for its schema");
        };
        assert_eq!(version, "v1");
        assert_eq!(
            source.to_string(),
            format!("openAPIV3Schema{place} is malformed")
        );
    }
}

#[test]
fn null_stands_for_an_absent_keyword_or_an_empty_schema() {
    let generate =
        |spec| for_composite(&xrd_with_schema(&json!({"properties": {"spec": spec}}))).unwrap();
    assert_eq!(
        generate(json!({"required": null, "properties": {"a": null, "b": {"properties": null}}})),
        generate(json!({"properties": {"a": {}, "b": {}}})),
    );
}

#[test]
fn a_status_gets_a_generation_and_a_default_where_every_version_allows_them() {
    let status = |schema| json!({"properties": {"status": schema}});
    let rule = |rule| json!({"x-kubernetes-validations": [{"rule": rule}]});
    for (schema, is_kept, has_default) in [
        (json!({}), true, true),
        (rule("has(self.spec.size)"), true, true),
        (rule("!has(self.status) || self.status.up"), true, false),
        (status(rule("self.up")), true, false),
        (status(json!({"required": ["up"]})), true, false),
        (
            status(json!({"oneOf": [{"required": ["up"]}]})),
            true,
            false,
        ),
        (
            status(json!({"properties": {"observedGeneration": {"type": "string"}}})),
            false,
            false,
        ),
    ] {
        let mut xrd = xrd_with_schema(&schema);
        let mut plain = xrd_with_schema(&json!({})).spec.versions.remove(0);
        plain.referenceable = false;
        xrd.spec.versions.insert(0, plain);
        for crd in [for_composite(&xrd), for_claim(&xrd)] {
            let mut crd = json!(crd.unwrap());
            assert_eq!(generation::is_kept_in(&crd), is_kept, "{schema}");
            for root in root_schemas(&mut crd) {
                let default = &root["properties"]["status"]["default"];
                assert_eq!(default[generation::FIELD] == -1, has_default, "{schema}");
            }
        }
    }
}

#[test]
fn exactly_one_version_must_be_referenceable() {
    let mut xrd = xrd_with_schema(&json!({}));
    xrd.spec.versions.push(xrd.spec.versions[0].clone());
    assert!(matches!(for_composite(&xrd), Err(Error::Referenceable(2))));
    xrd.spec.versions.clear();
    assert!(matches!(for_claim(&xrd), Err(Error::Referenceable(0))));
}

#[test]
fn a_clash_of_names_says_which_name() {
    let mut xrd = xrd_with_schema(&json!({}));
    xrd.spec.names.list_kind = Some("Kilns".into());
    xrd.spec.claim_names.as_mut().unwrap().list_kind = Some("Kilns".into());
    assert_eq!(
        for_claim(&xrd).unwrap_err().to_string(),
        r#"spec.claimNames.listKind must differ from spec.names.listKind, but both are "Kilns""#
    );
}

#[test]
fn a_schema_as_deep_as_json_may_be_fits_the_stack() {
    let deep = (0..128).fold(
        json!({"type": "string"}),
        |items, _| json!({"type": "array", "items": items}),
    );
    let schema = json!({"properties": {"spec": {"properties": {"deep": deep}}}});
    let mut crd = json!(for_composite(&xrd_with_schema(&schema)).unwrap());
    let root = root_schemas(&mut crd).next().unwrap();
    assert_eq!(root["properties"]["spec"]["properties"]["deep"], deep);
}
