//! Keeps secret values out of what is shown.
//!
//! A value is secret if it is in a Secret or among connection details, or if a patch has carried it
//! to or from there. It is then masked wherever it turns up, in base64 too.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_api::names::labels::{CLAIM_NAME, CLAIM_NAMESPACE, COMPOSITE};
use crossplane_object::Unstructured;
use serde_json::Value;

use crate::fields::Field;

const MASK: &str = "(secret)";

/// A shorter value is masked only where it stands alone, or no text would be left.
const SHORTEST_PART: usize = 4;

#[derive(Clone, Default, PartialEq)]
pub struct Secrets {
    /// Every spelling of every value.
    forms: BTreeSet<String>,
    /// The values that came into a Secret from an XR's spec.
    inputs: BTreeSet<String>,
}

/// Whether a value is a Secret or holds one, as a provider's wrapper of manifests does.
pub fn has_secret(value: &Value) -> bool {
    value["kind"] == "Secret" || children(value).any(has_secret)
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(|it| it.values());
    fields.chain(value.as_array().into_iter().flatten())
}

/// The text of each plain value within a value.
pub fn leaves(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Bool(_) | Value::Number(_) => vec![value.to_string()],
        Value::Array(_) | Value::Object(_) => children(value).flat_map(leaves).collect(),
    }
}

/// The values of its user's in an XR's spec that occur in one of `wholes`.
fn parts_of(xr: &Value, wholes: &BTreeSet<String>) -> Value {
    let is_users =
        |name: &str| name != "crossplane" && !name.ends_with("Ref") && !name.ends_with("Refs");
    let fields = xr["spec"].as_object().into_iter().flatten();
    (fields.filter(|(name, _)| !wholes.is_empty() && is_users(name)))
        .flat_map(|(_, field)| leaves(field))
        .filter(|leaf| leaf.len() >= SHORTEST_PART && wholes.iter().any(|it| it.contains(leaf)))
        .collect()
}

fn decoded(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.forms.is_empty()
    }

    pub fn extend(&mut self, other: &Self) {
        self.forms.extend(other.forms.iter().cloned());
        self.inputs.extend(other.inputs.iter().cloned());
    }

    /// Takes note of the data of each Secret in an object.
    pub fn learn(&mut self, object: &Value) {
        if object["kind"] == "Secret" {
            self.add_leaves(&object["stringData"]);
            for encoded in leaves(&object["data"]) {
                self.add(decoded(&encoded).unwrap_or_default().as_bytes());
                self.add(encoded.as_bytes());
            }
        }
        children(object).for_each(|it| self.learn(it));
    }

    pub fn add_leaves(&mut self, value: &Value) {
        for leaf in leaves(value) {
            self.add(leaf.as_bytes());
        }
    }

    pub fn add(&mut self, value: &[u8]) {
        let text = String::from_utf8_lossy(value);
        let quoted = Value::from(&*text).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        let forms = [&text, text.trim(), escaped, &BASE64_STANDARD.encode(value)];
        self.forms.extend(
            forms
                .into_iter()
                .filter(|it| !it.is_empty())
                .map(String::from),
        );
    }

    /// Takes note of values of an XR's spec that have been put into a Secret.
    pub fn add_inputs(&mut self, values: &Value) {
        self.add_leaves(values);
        self.inputs.extend(leaves(values));
    }

    /// The same, for each value in the XR's spec that is a part of one of `wholes`.
    pub fn add_parts(&mut self, xr: &Value, wholes: &Self) {
        self.add_inputs(&parts_of(xr, &wholes.forms));
    }

    /// The same, for what an XR has passed down to a nested one that puts it into a Secret.
    pub fn add_origins(&mut self, xr: &Value) {
        self.add_leaves(&parts_of(xr, &self.inputs));
    }

    /// Whether anything in a value would be masked.
    pub fn are_in(&self, value: &Value) -> bool {
        !self.is_empty() && leaves(value).iter().any(|it| self.text(it) != *it)
    }

    pub fn text(&self, text: &str) -> String {
        let parts = || self.forms.iter().filter(|it| it.len() >= SHORTEST_PART);
        let holds_one = |plain: String| parts().any(|it| plain.contains(it));
        if self.forms.contains(text) || decoded(text).is_some_and(holds_one) {
            return MASK.to_owned();
        }
        // Secrets may overlap, so all are found before any is replaced.
        let mut spans: Vec<_> = (parts().flat_map(|it| text.match_indices(it)))
            .map(|(start, it)| (start, start + it.len()))
            .collect();
        spans.sort_unstable();
        let (mut masked, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start >= done {
                masked.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }

    pub fn value(&self, value: &mut Value) {
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|it| self.value(it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.value(it)),
            _ if self.forms.contains(&value.to_string()) => *value = MASK.into(),
            _ => {}
        }
    }

    pub fn field(&self, field: &mut Field) {
        self.value(&mut field.before);
        self.value(&mut field.after);
    }

    /// Masks an object, but not what says which one it is: connection details often repeat a name.
    pub fn object(&self, object: &mut Value) {
        let plain = object.clone();
        self.value(object);
        for path in [
            &["apiVersion"][..],
            &["kind"],
            &["metadata", "name"],
            &["metadata", "generateName"],
            &["metadata", "namespace"],
            &["metadata", "ownerReferences"],
        ] {
            object.copy_from(&plain, path);
        }
        let labelled = [COMPOSITE, CLAIM_NAME, CLAIM_NAMESPACE].map(|it| plain.label(it));
        let names = [
            labelled,
            [
                Some(plain.name()),
                plain.namespace(),
                plain.annotation(COMPOSITION_RESOURCE_NAME),
            ],
        ]
        .concat();
        for field in ["labels", "annotations"] {
            let entries = plain["metadata"][field].as_object().into_iter().flatten();
            for (key, name) in
                entries.filter(|(_, it)| it.is_string() && names.contains(&it.as_str()))
            {
                object.put(&["metadata", field, key], name.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_masked_in_every_form_that_can_be_recognised() {
        let data = json!({"password": BASE64_STANDARD.encode("hunter2\n"), "raw": "/w=="});
        let plain = json!({"port": 5432, "short": "ab", "overlapping": "er2000"});
        let mut secrets = Secrets::default();
        secrets.learn(&json!({"manifest": {"kind": "Secret", "data": data, "stringData": plain}}));
        let cases = json!([
            ["hunter2", "(secret)"],
            ["pg://u:hunter2@host", "pg://u:(secret)@host"],
            ["a hunter2000 b", "a (secret) b"],
            [BASE64_STANDARD.encode("#!/bin/sh\nlogin hunter2"), "(secret)"],
            ["/w==", "(secret)"],
            [{"port": [5432, 80]}, {"port": ["(secret)", 80]}],
            ["ab", "(secret)"],
            ["about", "about"],
        ]);
        for case in cases.as_array().unwrap() {
            let mut value = case[0].clone();
            secrets.value(&mut value);
            assert_eq!(value, case[1]);
        }
    }
}
