//! Gives an object the form in which the API server would store it.
//!
//! What the cluster holds can then be compared with it exactly: a field that was added there is
//! drift, a default is not, and a new leader needs no write to find that out.

use std::collections::HashMap;
use std::sync::LazyLock;

use crossplane_object::{ANNOTATIONS, LABELS, Unstructured};
use serde_json::{Value, json};

use super::error::{ObjectError, SchemaError};
use crate::kinds::{CRD, MRD};
use crate::managed::default_crd;

/// The schemas of the `spec` of our own kinds that packages may hold, by `apiVersion` and `kind`.
static SCHEMAS: LazyLock<HashMap<(String, String), Value>> = LazyLock::new(|| {
    let mut schemas = HashMap::new();
    for crd in crossplane_api::crds::all() {
        let (group, kind) = (crd.spec.group, crd.spec.names.kind);
        if matches!(&*group, "apiextensions.crossplane.io" | "ops.crossplane.io") {
            for version in crd.spec.versions {
                let spec = json!(version.schema)["openAPIV3Schema"]["properties"]["spec"].take();
                schemas.insert((format!("{group}/{}", version.name), kind.clone()), spec);
            }
        }
    }
    schemas
});

pub(super) fn is_own_kind(api_version: &str, kind: &str) -> bool {
    SCHEMAS.contains_key(&(api_version.to_owned(), kind.to_owned()))
}

/// The object's name, labels, annotations and substance.
pub(super) fn form(document: &Value, as_mrd: bool) -> Result<Value, ObjectError> {
    if document.name().is_empty() {
        return Err(ObjectError::NoName);
    }
    let (api_version, kind) = if as_mrd {
        ("apiextensions.crossplane.io/v1alpha1", MRD)
    } else {
        (document.api_version(), document.kind())
    };
    let mut object =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": document.name()}});
    object.overlay(LABELS, document.at(LABELS));
    object.overlay(ANNOTATIONS, document.at(ANNOTATIONS));

    if let Some(schema) = SCHEMAS.get(&(api_version.to_owned(), kind.to_owned())) {
        let mut spec = document["spec"].clone();
        conform(&mut spec, schema).map_err(ObjectError::Schema)?;
        object.put(&["spec"], spec);
    } else if kind == CRD {
        object.copy_from(document, &["spec"]);
        default_crd(&mut object);
    } else {
        let webhooks = document
            .items(&["webhooks"])
            .iter()
            .map(|it| default_webhook(it.clone(), kind));
        object.put_unless_empty(&["webhooks"], webhooks.collect::<Value>());
    }
    Ok(object)
}

/// Checks types, drops unknown fields and fills in defaults, as a structural schema asks.
fn conform(value: &mut Value, schema: &Value) -> Result<(), SchemaError> {
    let expected = schema["type"].as_str().unwrap_or_default();
    match (expected, value) {
        ("object", Value::Object(fields)) => {
            let properties = schema["properties"].as_object();
            let of = |name: &str| {
                properties
                    .and_then(|it| it.get(name))
                    .or(schema.get("additionalProperties"))
            };
            let keeps_unknown = schema["x-kubernetes-preserve-unknown-fields"] == true;
            fields.retain(|name, field| of(name).map_or(keeps_unknown, |_| !field.is_null()));
            for (name, property) in properties.into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            for name in schema.items(&["required"]).iter().filter_map(Value::as_str) {
                if !fields.contains_key(name) {
                    let zero = of(name).and_then(zero_of);
                    fields.insert(
                        name.to_owned(),
                        zero.ok_or_else(|| SchemaError::Missing {
                            path: format!(".{name}"),
                        })?,
                    );
                }
            }
            fields.iter_mut().try_for_each(|(name, field)| {
                conform(field, of(name).unwrap_or(&Value::Null))
                    .map_err(|error| error.under(&format!(".{name}")))
            })
        }
        ("array", Value::Array(items)) => {
            items.iter_mut().enumerate().try_for_each(|(index, item)| {
                conform(item, &schema["items"]).map_err(|error| error.under(&format!("[{index}]")))
            })
        }
        ("", _)
        | ("string", Value::String(_))
        | ("boolean", Value::Bool(_))
        | ("integer" | "number", Value::Number(_)) => Ok(()),
        _ => Err(SchemaError::WrongType {
            path: String::new(),
            expected: expected.to_owned(),
        }),
    }
}

/// Upstream reads a document into Go's types, so a plain field that it leaves out is there after all.
fn zero_of(schema: &Value) -> Option<Value> {
    match schema["type"].as_str()? {
        "boolean" => Some(json!(false)),
        "integer" => Some(json!(0)),
        "string" => Some(json!("")),
        _ => None,
    }
}

fn default_webhook(mut webhook: Value, kind: &str) -> Value {
    webhook.put_default(&["failurePolicy"], "Fail");
    webhook.put_default(&["matchPolicy"], "Equivalent");
    webhook.put_default(&["namespaceSelector"], json!({}));
    webhook.put_default(&["objectSelector"], json!({}));
    webhook.put_default(&["timeoutSeconds"], 10);
    if kind.starts_with("Mutating") {
        webhook.put_default(&["reinvocationPolicy"], "Never");
    }
    for rule in webhook
        .get_mut("rules")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        rule.put_default(&["scope"], "*");
    }
    webhook
}
