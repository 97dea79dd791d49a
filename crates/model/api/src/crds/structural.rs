//! Turns the JSON Schema of a Rust type into the "structural" subset that a CRD takes: no
//! references, no alternatives, and a type or leave to do without one at every node.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::kubernetes;
use crate::schema::{PRESERVE_UNKNOWN_FIELDS, VALIDATIONS};

type Node = Map<String, Value>;

/// The schema of a kind.
#[expect(
    clippy::expect_used,
    reason = "the input is this crate's own types, all of which a test converts"
)]
pub(super) fn of<K: JsonSchema>() -> JSONSchemaProps {
    let mut generator = SchemaGenerator::default();
    let root = K::json_schema(&mut generator).to_value();
    let mut definitions = generator.take_definitions(false);
    kubernetes::complete(&mut definitions);

    let mut root = convert(root, &definitions);
    let fields = &mut root["properties"];
    fields["apiVersion"] =
        json!({"type": "string", "description": "The group and version of this object's kind."});
    fields["kind"] = json!({"type": "string", "description": "This object's kind."});
    fields["metadata"] = json!({"type": "object"});
    serde_json::from_value(root).expect("a converted schema is OpenAPI")
}

fn convert(schema: Value, definitions: &Node) -> Value {
    let mut node = resolve(schema, definitions);
    if let Some(Value::String(text)) = node.get_mut("description") {
        // Doc comments are wrapped for the editor, and kubectl wraps them again.
        let paragraphs: Vec<_> = text
            .split("\n\n")
            .map(|lines| lines.replace('\n', " "))
            .collect();
        *text = paragraphs.join("\n\n");
    }
    if let Some(Value::Array(variants)) = node.remove("oneOf") {
        enumerate(&mut node, &variants);
    }
    node.retain(|_, value| !value.is_null());
    if !node.contains_key("type") && !node.contains_key("x-kubernetes-int-or-string") {
        node.insert(PRESERVE_UNKNOWN_FIELDS.into(), json!(true));
    }
    for (keyword, value) in &mut node {
        match (keyword.as_str(), value) {
            ("items" | "additionalProperties", child) => {
                *child = convert(child.take(), definitions);
            }
            ("properties", Value::Object(fields)) => {
                for child in fields.values_mut() {
                    *child = convert(child.take(), definitions);
                }
            }
            _ => {}
        }
    }
    node.into()
}

/// Inlines a reference, and reads `Option<T>` as `T`: the API server drops a null before it validates.
///
/// What a field says of itself wins over what its type says, but the rules of both apply.
fn resolve(schema: Value, definitions: &Node) -> Node {
    // The schema `true` accepts anything, like an empty one.
    let Value::Object(mut node) = schema else {
        return Node::new();
    };
    if let Some(Value::Array(types)) = node.get("type") {
        node["type"] = types
            .iter()
            .find(|name| *name != "null")
            .cloned()
            .unwrap_or_default();
    }
    let inner = match (node.remove("$ref"), node.remove("anyOf")) {
        (Some(Value::String(path)), _) => path
            .rsplit('/')
            .next()
            .and_then(|name| definitions.get(name))
            .cloned(),
        (_, Some(Value::Array(options))) => {
            options.into_iter().find(|option| option["type"] != "null")
        }
        _ => None,
    };
    for (keyword, value) in inner
        .into_iter()
        .flat_map(|inner| resolve(inner, definitions))
    {
        match (node.get_mut(&keyword), value) {
            (Some(Value::Array(rules)), Value::Array(more)) if keyword == VALIDATIONS => {
                rules.extend(more);
            }
            (Some(_), _) => {}
            (None, value) => _ = node.insert(keyword, value),
        }
    }
    node
}

/// Lists the variants of a Rust enum as allowed values, and explains each in the description.
fn enumerate(node: &mut Node, variants: &[Value]) {
    let text = |value: &Value| value.as_str().unwrap_or_default().replace('\n', " ");
    let mut lines = Vec::from_iter(node.get("description").map(|own| text(own) + "\n"));
    for variant in variants {
        lines.push(format!(
            "- `{}`: {}",
            text(&variant["const"]),
            text(&variant["description"])
        ));
    }
    node.insert("type".into(), json!("string"));
    node.insert(
        "enum".into(),
        variants
            .iter()
            .map(|variant| variant["const"].clone())
            .collect(),
    );
    node.insert("description".into(), lines.join("\n").into());
}
