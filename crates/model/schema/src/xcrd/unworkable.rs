//! Finds the rules of a user's schema that no CRD of Crossplane's can have.

use crossplane_gocompat::regexp;
use crossplane_object::Unstructured;
use crossplane_object::fieldpath::Segment;
use crossplane_object::problem::{Problem, quote};
use serde_json::{Map, Value};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
/// The keywords that combine other schemas for the same value.
const JUNCTORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];
/// The rules that judge all the fields of an object together.
const OF_THE_WHOLE: [&str; 3] = ["enum", "minProperties", "maxProperties"];
/// Kubernetes allows these nowhere.
const UNSUPPORTED: [&str; 3] = ["$ref", "dependencies", "patternProperties"];
/// Kubernetes allows these at no depth of a junctor, unless they are empty or false.
const NOT_IN_JUNCTORS: [&str; 13] = [
    "type",
    "title",
    "description",
    "nullable",
    "uniqueItems",
    "id",
    "$schema",
    "definitions",
    "dependencies",
    "patternProperties",
    "x-kubernetes-embedded-resource",
    "x-kubernetes-int-or-string",
    "x-kubernetes-validations",
];
/// Kubernetes refuses these in a junctor whatever their value.
const NEVER_IN_JUNCTORS: [&str; 8] = [
    "default",
    "additionalProperties",
    "additionalItems",
    "$ref",
    PRESERVE,
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
];
/// These restrict no value.
const DESCRIPTIVE: [&str; 5] = ["type", "description", "title", "example", "externalDocs"];
const ROOT_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

const COVERS_OWN_FIELDS: &str =
    "would also apply to the fields that Crossplane adds; use x-kubernetes-validations";

/// Takes the unworkable rules out of an `openAPIV3Schema`, and says why. `own` has the fields that
/// Crossplane adds.
pub(super) fn remove(schema: &mut Value, own: &[Vec<Segment>]) -> Vec<Problem> {
    let mut problems = from_root(schema);
    for part in ["metadata", "spec", "status"] {
        let Some(Value::Object(keywords)) = schema.pointer_mut(&format!("/properties/{part}"))
        else {
            continue;
        };
        let found = match part {
            "metadata" => from_metadata(keywords),
            _ => from_part(keywords, part, own),
        };
        let located = |it: Problem| it.under(format_args!("properties[{part}]"));
        problems.extend(found.into_iter().map(located));
    }
    problems
}

fn from_root(schema: &mut Value) -> Vec<Problem> {
    let declared = schema["properties"].as_object().into_iter().flatten();
    let foreign = declared.filter(|(name, _)| !ROOT_FIELDS.contains(&name.as_str()));
    let misplaced = |(name, _)| {
        let why = "is neither in spec nor in status, and only those can have fields";
        Problem::invalid(format!("properties[{name}]"), why)
    };
    let mut problems: Vec<_> = foreign.map(misplaced).collect();
    let Some(keywords) = schema.as_object_mut() else {
        return problems;
    };
    problems.extend(take(keywords, |keyword, value| match keyword {
        "required" => {
            let absent = |name: &&str| *name == "status" || !ROOT_FIELDS.contains(name);
            let name = names(value).find(absent)?;
            Some(format!("names {}, which no new object has", quote(name)))
        }
        _ => [&JUNCTORS[..], &OF_THE_WHOLE, &UNSUPPORTED, &["default", "additionalProperties"]]
            .concat()
            .contains(&keyword)
            .then(|| {
                "is not allowed at the root of a kind that has a status; put it under spec, or use x-kubernetes-validations".to_owned()
            }),
    }));
    problems
}

fn from_metadata(keywords: &mut Map<String, Value>) -> Vec<Problem> {
    const WHY: &str = "is not allowed: Kubernetes takes rules only for name and generateName";
    let mut problems = take(keywords, |keyword, value| {
        let is_harmless = match keyword {
            "properties" | PRESERVE => true,
            "required" => names(value).all(|name| name == "name"),
            _ => DESCRIPTIVE.contains(&keyword),
        };
        (!is_harmless).then(|| WHY.to_owned())
    });
    if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
        let found = take(fields, |name, schema| {
            (!matches!(name, "name" | "generateName") && restricts(schema)).then(|| WHY.to_owned())
        });
        let located = |it: Problem| Problem::invalid(format!("properties[{}]", it.field), WHY);
        problems.extend(found.into_iter().map(located));
        for name in ["name", "generateName"] {
            if let Some(Value::Object(rules)) = fields.get_mut(name) {
                let located = |it: Problem| it.under(format_args!("properties[{name}]"));
                problems.extend(from_name(rules).into_iter().map(located));
            }
        }
    }
    problems
}

fn from_name(rules: &mut Map<String, Value>) -> Vec<Problem> {
    take(rules, |keyword, value| match keyword {
        "pattern" => miswritten(value).map(|why| format!("is not in Go's syntax: {why}")),
        _ if JUNCTORS.contains(&keyword) => unstructural(value),
        _ => None,
    })
}

/// Whether the schema of a field of `metadata` says more than its type.
fn restricts(schema: &Value) -> bool {
    let mut keywords = schema.as_object().into_iter().flatten();
    keywords.any(|(keyword, value)| match keyword.as_str() {
        "additionalProperties" => restricts(value),
        keyword => keyword != PRESERVE && !DESCRIPTIVE.contains(&keyword),
    })
}

fn from_part(keywords: &mut Map<String, Value>, part: &str, own: &[Vec<Segment>]) -> Vec<Problem> {
    let is_own =
        |name: &str| own.contains(&[part, name].map(|it| Segment::Field(it.into())).into());
    let declares_none = (keywords.get("properties").and_then(Value::as_object))
        .is_none_or(|fields| fields.keys().all(|name| is_own(name)));
    take(keywords, |keyword, value| match keyword {
        "type" if value != "object" => Some("must be object".to_owned()),
        "enum" => Some(COVERS_OWN_FIELDS.to_owned()),
        "minProperties" | "maxProperties" if part == "status" => Some(COVERS_OWN_FIELDS.to_owned()),
        "additionalProperties" => Some(format!(
            "cannot stand beside the fields that Crossplane adds; put the map in a field of its own, or use {PRESERVE}"
        )),
        "x-kubernetes-map-type" if value == "atomic" => {
            Some("cannot be atomic, since Crossplane writes some of its fields".to_owned())
        }
        "allOf" | "anyOf" | "not" if part == "status" && declares_none => {
            Some("needs the fields that it is about to be declared in properties".to_owned())
        }
        "allOf" | "anyOf" | "not" => clash(value, &is_own).or_else(|| unstructural(value)),
        _ => (UNSUPPORTED.contains(&keyword) || keyword == "x-kubernetes-embedded-resource")
            .then(|| format!("is not allowed on {part}")),
    })
}

/// Why a junctor's schemas could refuse an object for what Crossplane writes to it.
fn clash(schemas: &Value, is_own: &impl Fn(&str) -> bool) -> Option<String> {
    if let Value::Array(schemas) = schemas {
        return schemas.iter().find_map(|schema| clash(schema, is_own));
    }
    let keywords = schemas.as_object()?;
    if let Some(keyword) = OF_THE_WHOLE.iter().find(|it| keywords.contains_key(**it)) {
        return Some(format!("has {keyword}, which {COVERS_OWN_FIELDS}"));
    }
    let declared = schemas.at(&["properties"]).as_object().into_iter();
    let mut named = names(&schemas["required"]).chain(declared.flatten().map(|it| it.0.as_str()));
    match named.find(|name| is_own(name)) {
        Some(name) => Some(format!("is about {name}, which is Crossplane's own field")),
        None => JUNCTORS.iter().find_map(|it| clash(&schemas[it], is_own)),
    }
}

/// Why Kubernetes would refuse a CRD for a junctor's schemas.
fn unstructural(schemas: &Value) -> Option<String> {
    if let Value::Array(schemas) = schemas {
        return schemas.iter().find_map(unstructural);
    }
    let refused = |what: &str| {
        Some(format!(
            "has {what}, which Kubernetes does not allow inside allOf, anyOf, oneOf or not"
        ))
    };
    let mut keywords = schemas.as_object()?.iter();
    keywords.find_map(|(keyword, value)| match keyword.as_str() {
        "pattern" => {
            miswritten(value).map(|why| format!("has a pattern that is not in Go's syntax: {why}"))
        }
        "properties" if value.get("metadata").is_some() => refused("a field named metadata"),
        "properties" => value.as_object()?.values().find_map(unstructural),
        "items" if value.is_array() => refused("a list for items"),
        it if it == "items" || JUNCTORS.contains(&it) => unstructural(value),
        it if NOT_IN_JUNCTORS.contains(&it) && !is_blank(value) => refused(it),
        it if NEVER_IN_JUNCTORS.contains(&it) && !value.is_null() => refused(it),
        _ => None,
    })
}

/// Why Go would not compile a pattern. One that only exceeds our limits is left to the API server.
fn miswritten(pattern: &Value) -> Option<regexp::Error> {
    let error = regexp::compile(pattern.as_str()?).err();
    error.filter(|it| !matches!(it, regexp::Error::TooLong(_) | regexp::Error::TooWide(_)))
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || *value == false || *value == ""
}

/// Takes out the entries that say something, and to which there is an objection.
fn take(
    entries: &mut Map<String, Value>,
    objection: impl Fn(&str, &Value) -> Option<String>,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    entries.retain(|key, value| {
        let why = objection(key, value).filter(|_| !is_blank(value));
        why.map(|why| problems.push(Problem::invalid(key, why)))
            .is_none()
    });
    problems
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.items(&[]).iter().filter_map(Value::as_str)
}
