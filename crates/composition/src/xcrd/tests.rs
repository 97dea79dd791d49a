use crossplane_api::apiextensions::xrd::CompositeResourceScope;
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::{generation, object::Unstructured};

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
/// `publishedTo`, and a status has a generation.
fn as_recorded(
    crd: &CustomResourceDefinition,
    xrd: &Xrd,
    injected: &Injected,
) -> CustomResourceDefinition {
    let mut crd = json!(crd);
    let has_generation = generation::is_kept_in(&crd);
    for root in root_schemas(&mut crd) {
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
            details.remove("publishedTo");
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
        let recorded = CustomResourceDefinition::deserialize(&case["output"]).unwrap();
        assert_eq!(
            json!(as_recorded(&crd, &xrd, &injected)),
            json!(recorded),
            "{name}"
        );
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
            json!({"oneOf": [{}, {"not": {"type": 1}}]}),
            ".oneOf[1].not.type",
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
