//! The schema of one kind, out of an OpenAPI v3 document.

use crossplane_object::Unstructured;
use serde_json::{Value, json};

const REFERENCE_PREFIX: &str = "#/components/schemas/";

/// Kubernetes' own kinds need a dozen.
const LONGEST_CHAIN: usize = 32;

/// The kind's schema with its references written out, if the document has it.
pub fn of_kind(document: &Value, api_version: &str, kind: &str) -> Option<Value> {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let wanted = [json!({"group": group, "version": version, "kind": kind})];
    let schemas = document.at(&["components", "schemas"]);
    // Types that serve many groups, such as DeleteOptions, are no kind's schema.
    let (name, schema) = (schemas.as_object()?.iter())
        .find(|(_, schema)| schema.items(&["x-kubernetes-group-version-kind"]) == wanted)?;
    Some(inline(schema, schemas, &mut vec![name]))
}

/// `within` has the schemas that are being written out. One that holds itself is cut off there.
fn inline<'a>(schema: &'a Value, schemas: &'a Value, within: &mut Vec<&'a str>) -> Value {
    let reference = (std::iter::once(schema).chain(schema.items(&["allOf"])))
        .find_map(|it| it.text(&["$ref"])?.strip_prefix(REFERENCE_PREFIX));
    if let Some(name) = reference {
        if within.contains(&name) || within.len() >= LONGEST_CHAIN || schemas[name].is_null() {
            return json!({"type": "object"});
        }
        within.push(name);
        let inlined = inline(&schemas[name], schemas, within);
        within.pop();
        return inlined;
    }
    let Some(fields) = schema.as_object() else {
        return schema.clone();
    };
    let field = |(keyword, value): (&'a String, &'a Value)| match (keyword.as_str(), value) {
        ("items" | "additionalProperties", _) => (keyword, inline(value, schemas, within)),
        ("properties", Value::Object(properties)) => {
            let inlined = (properties.iter()).map(|(name, it)| (name, inline(it, schemas, within)));
            (keyword, inlined.collect())
        }
        _ => (keyword, value.clone()),
    };
    fields.iter().map(field).collect()
}
