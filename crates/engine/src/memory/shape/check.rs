//! OpenAPI validation. No message quotes a value, which may be secret.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use crossplane_gocompat::regexp;
use crossplane_gocompat::regexp::Regex;
use crossplane_object::Unstructured;
use crossplane_object::fieldpath::Segment;
use crossplane_object::problem::Problem;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::{KEEPS_UNKNOWN, Walk, of_field};

const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

impl Walk {
    pub(super) fn check(&mut self, value: &Value, old: Option<&Value>, schema: &Value) {
        if old == Some(value) || (value.is_null() && schema["nullable"] == true) {
            return;
        }
        if let Some(expected) = wrong_type(value, schema) {
            return self.object_to(format!("must be {expected}"));
        }
        let allowed = schema.items(&["enum"]);
        if !allowed.is_empty() && !allowed.contains(value) {
            let allowed: Vec<_> = allowed.iter().map(Value::to_string).collect();
            self.object_to(format!("must be one of {}", allowed.join(", ")));
        }
        match value {
            Value::Object(fields) => self.check_fields(fields, old, schema),
            Value::Array(items) => self.check_items(items, schema),
            Value::String(text) => {
                self.check_size(text.chars().count(), schema, "Length", "characters");
                if let Some(pattern) = schema.text(&["pattern"]).filter(|it| !matches(it, text)) {
                    self.object_to(format!("must match {pattern}"));
                }
            }
            Value::Number(number) => self.check_number(number.as_f64().unwrap_or(0.0), schema),
            Value::Bool(_) | Value::Null => {}
        }
        if !self.is_native {
            self.check_alternatives(value, schema);
        }
    }

    fn check_fields(&mut self, fields: &Map<String, Value>, old: Option<&Value>, schema: &Value) {
        self.check_size(fields.len(), schema, "Properties", "fields");
        for name in schema.items(&["required"]).iter().filter_map(Value::as_str) {
            if !self.is_native && !fields.contains_key(name) {
                self.within(Segment::Field(name.to_owned()), |it| {
                    it.object_to("must be set");
                });
            }
        }
        for (name, field) in fields {
            if let Some(schema) = of_field(schema, name) {
                let old = old.and_then(|it| it.get(name));
                self.within(Segment::Field(name.clone()), |it| {
                    it.check(field, old, schema);
                });
            }
        }
    }

    fn check_items(&mut self, items: &[Value], schema: &Value) {
        self.check_size(items.len(), schema, "Items", "items");
        let mut seen = HashSet::new();
        for (index, item) in items.iter().enumerate() {
            let identity = crate::memory::apply::member(item, schema).filter(|_| !self.is_native);
            let is_repeated = identity.is_some_and(|it| !seen.insert(it));
            self.within(Segment::Index(index), |it| {
                it.check(item, None, &schema["items"]);
                if is_repeated {
                    it.object_to("repeats an earlier item");
                }
            });
        }
    }

    fn check_size(&mut self, size: usize, schema: &Value, keyword: &str, unit: &str) {
        let limit = |side| schema[format!("{side}{keyword}")].as_u64();
        if let Some(least) = limit("min").filter(|it| (size as u64) < *it) {
            self.object_to(format!("must have at least {least} {unit}"));
        }
        if let Some(most) = limit("max").filter(|it| size as u64 > *it) {
            self.object_to(format!("must have at most {most} {unit}"));
        }
    }

    fn check_number(&mut self, number: f64, schema: &Value) {
        for (keyword, exclusive, sign, words) in [
            ("minimum", "exclusiveMinimum", 1.0, ["at least", "above"]),
            ("maximum", "exclusiveMaximum", -1.0, ["at most", "below"]),
        ] {
            if let Some(limit) = schema[keyword].as_f64() {
                let (margin, is_exclusive) = ((number - limit) * sign, schema[exclusive] == true);
                if margin < 0.0 || (is_exclusive && margin <= 0.0) {
                    self.object_to(format!(
                        "must be {} {limit}",
                        words[usize::from(is_exclusive)]
                    ));
                }
            }
        }
        if let Some(step) = schema["multipleOf"].as_f64()
            && (number / step - (number / step).round()).abs() > 1e-9
        {
            self.object_to(format!("must be a multiple of {step}"));
        }
    }

    fn check_alternatives(&mut self, value: &Value, schema: &Value) {
        for part in schema.items(&["allOf"]) {
            self.check(value, None, part);
        }
        let mut fits = |part: &Value| {
            let known = self.problems.len();
            self.check(value, None, part);
            self.problems.drain(known..).count() == 0
        };
        let mut fitting = |keyword: &str| {
            let parts = schema[keyword].as_array()?;
            Some(parts.iter().filter(|it| fits(it)).count())
        };
        let (any, one) = (fitting("anyOf"), fitting("oneOf"));
        if schema.get("not").is_some_and(fits) {
            self.object_to("must not fit the schema under not");
        }
        if any == Some(0) {
            self.object_to("must fit one of the schemas under anyOf");
        }
        if one.is_some_and(|count| count != 1) {
            self.object_to("must fit exactly one of the schemas under oneOf");
        }
    }
}

/// The type that the value should have, if it has another.
fn wrong_type(value: &Value, schema: &Value) -> Option<&'static str> {
    let is_integer = value.is_i64() || value.is_u64();
    let (fits, expected) = match schema["type"].as_str() {
        _ if schema[INT_OR_STRING] == true || schema["format"] == "int-or-string" => {
            (is_integer || value.is_string(), "an integer or a string")
        }
        Some("object") => (value.is_object(), "an object"),
        Some("array") => (value.is_array(), "a list"),
        Some("string") => (value.is_string(), "a string"),
        Some("integer") => (is_integer, "an integer"),
        Some("number") => (value.is_number(), "a number"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        _ => return None,
    };
    (!fits).then_some(expected)
}

/// A pattern that does not compile is its schema's fault, and refuses nothing.
fn matches(pattern: &str, text: &str) -> bool {
    static COMPILED: LazyLock<Mutex<HashMap<String, Option<Regex>>>> =
        LazyLock::new(Mutex::default);
    let mut compiled = COMPILED.lock();
    let regex =
        (compiled.entry(pattern.to_owned())).or_insert_with(|| regexp::compile(pattern).ok());
    regex.as_ref().is_none_or(|it| it.is_match(text))
}

/// What the API server would refuse in the schema at `field` of a CRD.
pub fn structural(schema: &Value, field: &str) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut object_to = |keyword: &str, message: &str| {
        problems.push(Problem::invalid(format!("{field}.{keyword}"), message));
    };
    match schema.text(&["type"]) {
        None if schema[INT_OR_STRING] == true || schema[KEEPS_UNKNOWN] == true => {}
        Some("array") if !schema["items"].is_object() => object_to("items", "must be set"),
        Some("array" | "boolean" | "integer" | "number" | "object" | "string") => {}
        _ => object_to(
            "type",
            "must be array, boolean, integer, number, object or string",
        ),
    }
    if let Some(default) = schema.get("default").filter(|it| !it.is_null()) {
        let mut walk = Walk {
            is_native: false,
            path: Vec::new(),
            problems: Vec::new(),
        };
        let mut default = default.clone();
        walk.conform(&mut default, schema);
        walk.check(&default, None, schema);
        for it in walk.problems {
            object_to(
                format!("default.{}", it.field).trim_end_matches('.'),
                &it.message,
            );
        }
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        problems.extend(structural(property, &format!("{field}.properties.{name}")));
    }
    for keyword in ["items", "additionalProperties"] {
        if schema[keyword].is_object() {
            problems.extend(structural(&schema[keyword], &format!("{field}.{keyword}")));
        }
    }
    problems
}
