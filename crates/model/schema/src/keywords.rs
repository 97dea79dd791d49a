//! Slips in a schema that the API server lets pass, and that make it say less than its author meant.

use crossplane_object::Unstructured;
use crossplane_object::problem::{Problem, did_you_mean, nearest, quote};
use serde_json::Value;

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

#[rustfmt::skip]
const KEYWORDS: [&str; 44] = [
    "$ref", "$schema", "additionalItems", "additionalProperties", "allOf", "anyOf", "default", "definitions", "dependencies",
    "description", "enum", "example", "exclusiveMaximum", "exclusiveMinimum", "externalDocs", "format", "id", "items", "maxItems",
    "maxLength", "maxProperties", "maximum", "minItems", "minLength", "minProperties", "minimum", "multipleOf", "not", "nullable",
    "oneOf", "pattern", "patternProperties", "properties", "required", "title", "type", "uniqueItems",
    "x-kubernetes-embedded-resource", "x-kubernetes-int-or-string", "x-kubernetes-list-map-keys", "x-kubernetes-list-type",
    "x-kubernetes-map-type", KEEPS_UNKNOWN, "x-kubernetes-validations",
];

/// The unknown keywords of a `schema` that is written in `field`, and its required fields that can never be set.
pub fn slips(schema: &Value, field: &str, is_root: bool) -> Vec<Problem> {
    let mut problems = Vec::new();
    let written = schema.as_object().into_iter().flat_map(|it| it.keys());
    for keyword in written.filter(|it| !KEYWORDS.contains(&it.as_str())) {
        let hint = did_you_mean(nearest(keyword, KEYWORDS));
        problems.push(Problem::invalid(
            format!("{field}[{keyword}]"),
            format!("is no keyword of a schema, and is ignored{hint}"),
        ));
    }
    let properties = || schema["properties"].as_object().into_iter().flatten();
    // Crossplane adds fields of its own at the root.
    let is_open = is_root
        || schema[KEEPS_UNKNOWN] == true
        || !schema["additionalProperties"].is_null()
        || schema["x-kubernetes-embedded-resource"] == true;
    for (index, name) in schema
        .items(&["required"])
        .iter()
        .filter_map(Value::as_str)
        .enumerate()
    {
        if !is_open && schema["properties"][name].is_null() && !is_machinery(field, name) {
            let hint = did_you_mean(nearest(name, properties().map(|(it, _)| it.as_str())));
            let message = format!(
                "{} is not among the properties, so no object can have it{hint}",
                quote(name)
            );
            problems.push(Problem::invalid(
                format!("{field}.required[{index}]"),
                message,
            ));
        }
    }
    for (name, property) in properties() {
        problems.extend(slips(
            property,
            &format!("{field}.properties[{name}]"),
            false,
        ));
    }
    for keyword in ["items", "additionalProperties"] {
        problems.extend(
            schema
                .get(keyword)
                .into_iter()
                .flat_map(|it| slips(it, &format!("{field}.{keyword}"), false)),
        );
    }
    problems
}

/// Whether a name may be that of a field which Crossplane adds to the spec.
fn is_machinery(field: &str, name: &str) -> bool {
    let is_added = name == "crossplane"
        || ["composit", "writeConnection", "publishConnection"]
            .iter()
            .any(|it| name.starts_with(it));
    is_added && field.ends_with("openAPIV3Schema.properties[spec]")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_slip_is_named_with_what_was_probably_meant() {
        let size = json!({"size": {"type": "string"}});
        for (spec, expected) in [
            (
                json!({"properties": size, "required": ["size", "compositionRef"]}),
                None,
            ),
            (json!({"required": ["any"], KEEPS_UNKNOWN: true}), None),
            (
                json!({"properties": size, "required": ["siez"]}),
                Some((".required[0]", "size")),
            ),
            (
                json!({"items": {"defualt": 1}}),
                Some((".items[defualt]", "default")),
            ),
        ] {
            let problems = slips(
                &json!({"properties": {"spec": spec}}),
                "openAPIV3Schema",
                true,
            );
            assert_eq!(
                problems.len(),
                usize::from(expected.is_some()),
                "{problems:?}"
            );
            for (problem, (field, meant)) in problems.iter().zip(expected) {
                assert!(
                    problem.field.ends_with(field) && problem.message.contains(&quote(meant)),
                    "{problem}"
                );
            }
        }
    }
}
