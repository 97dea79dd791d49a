//! What the API server makes of an object, given the schema of its kind.

mod check;
mod rules;
#[cfg(test)]
mod tests;

use crossplane_object::fieldpath::{Path, Segment};
use crossplane_object::problem::{Problem, did_you_mean, nearest};
use crossplane_object::{Unstructured, is_native};
use serde_json::{Value, json};

pub use self::check::structural;
use self::rules::Rules;
pub use self::rules::doubtful_rules;
use crate::options::StatusSchema;

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const SUBDOMAIN: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// One version of a kind.
#[derive(Debug)]
pub struct Shape {
    /// Whether the kind's objects are in namespaces, if that is known.
    pub is_namespaced: Option<bool>,
    /// Whether the schema is the kind's own, and not one that takes anything.
    pub is_known: bool,
    /// Kubernetes' own kinds publish their types, but default and validate in code.
    pub is_native: bool,
    pub status_schema: StatusSchema,
    pub schema: Value,
    pub(super) rules: Rules,
}

impl Shape {
    pub fn new(api_version: &str, is_namespaced: Option<bool>, schema: Option<Value>) -> Self {
        let (is_known, is_native) = (schema.is_some(), is_native(api_version));
        let mut schema = schema.unwrap_or(json!({"type": "object", KEEPS_UNKNOWN: true}));
        let mut metadata = metadata();
        let name = &["properties", "metadata", "properties", "name"];
        metadata.overlay(&name[2..], schema.at(name));
        if !is_native {
            metadata.put_default(&["properties", "name", "pattern"], SUBDOMAIN);
        }
        let text = json!({"type": "string"});
        let common = json!({"apiVersion": text, "kind": text, "metadata": metadata});
        schema.overlay(&["properties"], &common);
        Self {
            is_namespaced,
            is_known,
            is_native,
            status_schema: StatusSchema::default(),
            schema,
            rules: Rules::default(),
        }
    }

    /// A kind of which nothing is known or checked, not even its objects' metadata.
    pub fn unchecked() -> Self {
        Self {
            is_namespaced: None,
            is_known: false,
            is_native: false,
            status_schema: StatusSchema::default(),
            schema: json!({"type": "object", KEEPS_UNKNOWN: true}),
            rules: Rules::default(),
        }
    }

    /// Fills in defaults, and drops nulls and unknown fields. Returns a problem for each of the latter.
    pub fn conform(&self, object: &mut Value) -> Vec<Problem> {
        let mut walk = Walk::new(self);
        walk.conform(object, &self.schema);
        walk.problems
    }

    /// What the API server would refuse in a conformed object. What stays as it was in `old` is let be.
    pub fn check(&self, object: &Value, old: Option<&Value>) -> Vec<Problem> {
        let mut walk = Walk::new(self);
        walk.check(object, old, &self.schema);
        // The API server too asks the rules only about an object of the right shape.
        if walk.problems.is_empty() {
            return self.rules.check(&self.schema, object, old);
        }
        walk.problems
    }
}

fn metadata() -> Value {
    let map = |value: Value| json!({"type": "object", "additionalProperties": value});
    let label = "^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$";
    let anything = json!({KEEPS_UNKNOWN: true});
    let mut fields = json!({
        "name": {"type": "string", "maxLength": 253},
        "namespace": {"type": "string"},
        "generateName": {"type": "string"},
        "labels": map(json!({"type": "string", "maxLength": 63, "pattern": label})),
        "annotations": map(json!({"type": "string"})),
        "finalizers": {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}},
        "ownerReferences": {
            "type": "array",
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["uid"],
            "items": {"x-kubernetes-map-type": "atomic", KEEPS_UNKNOWN: true},
        },
    });
    for field in [
        "creationTimestamp",
        "deletionGracePeriodSeconds",
        "deletionTimestamp",
        "generation",
        "managedFields",
        "resourceVersion",
        "selfLink",
        "uid",
    ] {
        fields[field] = anything.clone();
    }
    json!({"type": "object", "properties": fields})
}

/// The schema of an object's field, if it has one.
pub fn of_field<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    (schema["properties"].get(name)).or(schema.get("additionalProperties"))
}

/// A walk of an object beside its schema.
struct Walk {
    is_native: bool,
    path: Vec<Segment>,
    problems: Vec<Problem>,
}

impl Walk {
    fn new(shape: &Shape) -> Self {
        Self {
            is_native: shape.is_native,
            path: Vec::new(),
            problems: Vec::new(),
        }
    }

    fn within(&mut self, segment: Segment, work: impl FnOnce(&mut Self)) {
        self.path.push(segment);
        work(self);
        self.path.pop();
    }

    fn object_to(&mut self, message: impl Into<String>) {
        let field = self.path.iter().cloned().collect::<Path>().to_string();
        self.problems.push(Problem::invalid(field, message));
    }

    fn conform(&mut self, value: &mut Value, schema: &Value) {
        let fields = match value {
            Value::Object(fields) if schema["type"] == "object" => fields,
            Value::Array(items) if schema["items"].is_object() => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.within(Segment::Index(index), |it| {
                        it.conform(item, &schema["items"]);
                    });
                }
                return;
            }
            _ => return,
        };
        let properties = schema["properties"].as_object();
        let keeps_unknown =
            schema[KEEPS_UNKNOWN] == true || (self.is_native && properties.is_none());
        let is_embedded = schema["x-kubernetes-embedded-resource"] == true;
        fields.retain(|name, field| match of_field(schema, name) {
            _ if is_embedded && matches!(&**name, "apiVersion" | "kind" | "metadata") => true,
            Some(schema) => !field.is_null() || schema["nullable"] == true,
            None if keeps_unknown => true,
            None => {
                self.within(Segment::Field(name.clone()), |it| {
                    let known = properties
                        .into_iter()
                        .flat_map(|it| it.keys())
                        .map(String::as_str);
                    it.object_to(format!(
                        "is not in the schema{}",
                        did_you_mean(nearest(name, known))
                    ));
                });
                false
            }
        });
        for (name, property) in properties.into_iter().flatten() {
            if let Some(default) = property.get("default").filter(|_| !self.is_native) {
                fields.entry(name).or_insert_with(|| default.clone());
            }
        }
        for (name, field) in fields {
            if let Some(schema) = of_field(schema, name)
                && !(is_embedded && name == "metadata")
            {
                self.within(Segment::Field(name.clone()), |it| it.conform(field, schema));
            }
        }
    }
}
