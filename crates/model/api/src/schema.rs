//! Kubernetes' extensions to OpenAPI, for use in `#[schemars(transform = ...)]`.

use schemars::Schema;
use serde_json::{Value, json};

pub(crate) const PRESERVE_UNKNOWN_FIELDS: &str = "x-kubernetes-preserve-unknown-fields";
pub(crate) const VALIDATIONS: &str = "x-kubernetes-validations";

/// Adds a CEL rule, which the API server enforces.
pub(crate) fn rule(rule: &'static str, message: &'static str) -> impl Fn(&mut Schema) {
    move |schema| {
        let rules = schema.ensure_object().entry(VALIDATIONS);
        if let Value::Array(rules) = rules.or_insert(json!([])) {
            rules.push(json!({"rule": rule, "message": message}));
        }
    }
}

/// Refuses changes to a value once it is set.
pub(crate) fn immutable(schema: &mut Schema) {
    rule("self == oldSelf", "this field cannot be changed")(schema);
}

/// Makes `key` unique in a list, whose entries server-side apply then merges one by one.
pub(crate) fn list_map(key: &'static str) -> impl Fn(&mut Schema) {
    move |schema| {
        schema.insert("x-kubernetes-list-type".into(), json!("map"));
        schema.insert("x-kubernetes-list-map-keys".into(), json!([key]));
    }
}

/// Leaves a field of a flattened type out of the schema.
pub(crate) fn without(field: &'static str) -> impl Fn(&mut Schema) {
    move |schema| {
        if let Some(Value::Object(fields)) = schema.get_mut("properties") {
            fields.remove(field);
        }
    }
}

/// Refuses a kind's plural or singular name that has a capital.
pub(crate) fn lower_case_names(names: &mut Schema) {
    rule(
        "self.plural == self.plural.lowerAscii()",
        "plural must be in lower case",
    )(names);
    rule(
        "!has(self.singular) || self.singular == self.singular.lowerAscii()",
        "singular must be in lower case",
    )(names);
}

/// Accepts and keeps any object.
pub(crate) fn any_object(schema: &mut Schema) {
    schema.insert("type".into(), json!("object"));
    schema.insert(PRESERVE_UNKNOWN_FIELDS.into(), json!(true));
}

/// Accepts and keeps any object that has an `apiVersion` and a `kind`.
pub(crate) fn embedded_resource(schema: &mut Schema) {
    any_object(schema);
    schema.insert("x-kubernetes-embedded-resource".into(), json!(true));
}
