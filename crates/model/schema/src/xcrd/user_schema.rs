//! Reads the OpenAPI schema of an XRD version, which the API server stores unchecked.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps as Schema, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// A part of a schema that is not what OpenAPI expects there.
#[derive(Debug, thiserror::Error)]
#[error("openAPIV3Schema{path} is malformed")]
pub struct SchemaError {
    pub(crate) path: String,
    pub(crate) source: serde_json::Error,
}

impl SchemaError {
    fn under(mut self, step: &str) -> Self {
        self.path.insert_str(0, step);
        self
    }
}

/// Parses a schema into the form in which the API server would return it.
///
/// Subschemas are parsed one at a time, so that an error can say where it is, and so that a deep
/// schema does not stack up the deserialiser's very large frames.
pub(super) fn parse(value: &Value) -> Result<Box<Schema>, SchemaError> {
    let mut schema = parse_own_keywords(value)?;
    for (keyword, value) in value.as_object().into_iter().flatten() {
        if holds_subschemas(keyword, value) {
            parse_subschemas(&mut schema, keyword, value)
                .map_err(|error| error.under(&format!(".{keyword}")))?;
        }
    }
    drop_zero_values(&mut schema);
    Ok(schema)
}

fn holds_subschemas(keyword: &str, value: &Value) -> bool {
    match keyword {
        "properties" | "items" | "additionalProperties" | "not" => value.is_object(),
        "allOf" | "anyOf" | "oneOf" => value.is_array(),
        _ => false,
    }
}

fn parse_own_keywords(value: &Value) -> Result<Box<Schema>, SchemaError> {
    let Value::Object(keywords) = value else {
        // YAML's `field:` with nothing after it is null, and stands for the empty schema.
        return Option::deserialize(value)
            .map(Option::unwrap_or_default)
            .map_err(|source| SchemaError {
                path: String::new(),
                source,
            });
    };
    let own: Map<_, _> = keywords
        .iter()
        .filter(|(keyword, value)| !holds_subschemas(keyword, value))
        .map(|(keyword, value)| (keyword.clone(), value.clone()))
        .collect();
    Box::deserialize(&own).map_err(|source| {
        let culprit = own
            .iter()
            .find(|(keyword, value)| Schema::deserialize(json!({*keyword: value})).is_err());
        let path = culprit
            .map(|(keyword, _)| format!(".{keyword}"))
            .unwrap_or_default();
        SchemaError { path, source }
    })
}

fn parse_subschemas(schema: &mut Schema, keyword: &str, value: &Value) -> Result<(), SchemaError> {
    match keyword {
        "properties" => {
            let properties = schema.properties.insert([].into());
            for (name, value) in value.as_object().into_iter().flatten() {
                let property = parse(value).map_err(|error| error.under(&format!("[{name}]")))?;
                properties.insert(name.clone(), *property);
            }
        }
        "items" => schema.items = Some(JSONSchemaPropsOrArray::Schema(parse(value)?)),
        "additionalProperties" => {
            schema.additional_properties = Some(JSONSchemaPropsOrBool::Schema(parse(value)?));
        }
        "not" => schema.not = Some(parse(value)?),
        "allOf" => schema.all_of = Some(parse_list(value)?),
        "anyOf" => schema.any_of = Some(parse_list(value)?),
        "oneOf" => schema.one_of = Some(parse_list(value)?),
        _ => {}
    }
    Ok(())
}

fn parse_list(list: &Value) -> Result<Vec<Schema>, SchemaError> {
    let mut schemas = Vec::new();
    for (index, value) in list.as_array().into_iter().flatten().enumerate() {
        schemas.push(*parse(value).map_err(|error| error.under(&format!("[{index}]")))?);
    }
    Ok(schemas)
}

/// The API server leaves these out when they are empty. Were they sent, the stored CRD would never
/// equal the desired one.
fn drop_zero_values(schema: &mut Schema) {
    for text in [
        &mut schema.description,
        &mut schema.format,
        &mut schema.pattern,
        &mut schema.title,
        &mut schema.type_,
    ] {
        drop_zero(text);
    }
    for flag in [
        &mut schema.exclusive_maximum,
        &mut schema.exclusive_minimum,
        &mut schema.nullable,
        &mut schema.unique_items,
        &mut schema.x_kubernetes_embedded_resource,
        &mut schema.x_kubernetes_int_or_string,
    ] {
        drop_zero(flag);
    }
    for list in [&mut schema.all_of, &mut schema.any_of, &mut schema.one_of] {
        drop_zero(list);
    }
    drop_zero(&mut schema.enum_);
    drop_zero(&mut schema.properties);
    drop_zero(&mut schema.required);
    drop_zero(&mut schema.x_kubernetes_list_map_keys);
    drop_zero(&mut schema.x_kubernetes_validations);
    for rule in schema.x_kubernetes_validations.iter_mut().flatten() {
        drop_zero(&mut rule.field_path);
        drop_zero(&mut rule.message);
        drop_zero(&mut rule.message_expression);
    }
}

pub(super) fn drop_zero<T: Default + PartialEq>(field: &mut Option<T>) {
    field.take_if(|value| *value == T::default());
}
