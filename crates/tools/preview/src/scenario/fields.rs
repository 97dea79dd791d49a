//! Where an object's fields or conditions are not the expected ones.

use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_object::fieldpath::{self, Segment};
use crossplane_object::{Unstructured, status};
use serde_json::{Value, json};

pub struct Mismatch {
    pub path: String,
    pub message: String,
}

pub fn in_fields(object: &Value, expected: &Value) -> Vec<Mismatch> {
    between(expected, &readable(object))
}

pub fn in_conditions(object: &Value, expected: &Value) -> Vec<Mismatch> {
    between(expected, &conditions_of(object, expected))
}

fn between(expected: &Value, actual: &Value) -> Vec<Mismatch> {
    let mut found = Vec::new();
    let mut tell = |path, message| found.push(Mismatch { path, message });
    mismatches(expected, actual, &mut Vec::new(), &mut tell);
    found
}

/// A Secret's values can be expected as they are, under `stringData`.
fn readable(object: &Value) -> Value {
    let mut readable = object.clone();
    for (key, encoded) in object["data"]
        .as_object()
        .filter(|_| object.kind() == "Secret")
        .into_iter()
        .flatten()
    {
        let bytes = BASE64_STANDARD
            .decode(encoded.as_str().unwrap_or_default())
            .unwrap_or_default();
        readable.put(&["stringData", key], String::from_utf8_lossy(&bytes));
    }
    readable
}

/// An object's conditions, each in the form in which it is `expected`: a truth, a status or a whole condition.
fn conditions_of(object: &Value, expected: &Value) -> Value {
    let form = |(r#type, expected): (&String, &Value)| {
        let found = status::find(&object["status"], r#type);
        let actual = match expected {
            Value::Bool(_) => json!(found.map(|it| it.is_true())),
            Value::String(_) => json!(found.map(|it| it.status)),
            _ => json!(found),
        };
        (r#type.clone(), actual)
    };
    Value::Object(
        expected
            .as_object()
            .into_iter()
            .flatten()
            .map(form)
            .collect(),
    )
}

/// A map may have more keys than are expected, and a list no more items. Null expects a field's absence.
fn mismatches(
    expected: &Value,
    actual: &Value,
    path: &mut Vec<Segment>,
    tell: &mut impl FnMut(String, String),
) {
    let children: Vec<_> = match (expected, actual) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .map(|(name, it)| (Segment::Field(name.clone()), it, &actual[name]))
            .collect(),
        (Value::Array(items), Value::Array(found)) if items.len() == found.len() => items
            .iter()
            .zip(found)
            .enumerate()
            .map(|(index, (it, found))| (Segment::Index(index), it, found))
            .collect(),
        _ if expected == actual => return,
        _ => {
            let shown = |it: &Value| {
                if it.is_null() {
                    "nothing".to_owned()
                } else {
                    it.to_string()
                }
            };
            let at = path
                .iter()
                .cloned()
                .collect::<fieldpath::Path>()
                .to_string();
            return tell(
                at,
                format!("expected {}, and found {}", shown(expected), shown(actual)),
            );
        }
    };
    for (segment, expected, actual) in children {
        path.push(segment);
        mismatches(expected, actual, path, tell);
        path.pop();
    }
}
