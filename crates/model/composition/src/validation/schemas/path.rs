//! Follows a field path through an OpenAPI schema.

use std::sync::LazyLock;

use crossplane_object::fieldpath::{Path, Segment, SyntaxError};
use crossplane_object::problem::{did_you_mean, nearest, quote};
use serde_json::{Value, json};

use super::types::Type;

/// The fields that every object has, which a CRD need not spell out.
static IMPLIED: LazyLock<Value> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let texts = json!({"type": "object", "additionalProperties": text});
    let integer = json!({"type": "integer"});
    json!({
        "apiVersion": text,
        "kind": text,
        "metadata": {"type": "object", "properties": {
            "name": text, "generateName": text, "namespace": text, "uid": text,
            "resourceVersion": text, "generation": integer, "creationTimestamp": text,
            "deletionTimestamp": text, "deletionGracePeriodSeconds": integer,
            "labels": texts, "annotations": texts,
            "finalizers": {"type": "array", "items": text},
            "ownerReferences": {"type": "array"}, "managedFields": {"type": "array"},
        }},
    })
});

/// How many places a path may name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// `*` is a key like any other.
    One,
    /// `*` stands for every key or item.
    Each,
}

/// Why no object with the schema has anything at a path.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("{parent} has no field {}{}", quote(.name), did_you_mean(.suggestion.as_deref()))]
    NoField {
        parent: String,
        name: String,
        suggestion: Option<String>,
    },
    #[error("{parent} is {found}, not {expected}")]
    Type {
        parent: String,
        found: Type,
        expected: Type,
    },
    #[error("{parent} holds at most {most} items")]
    Index { parent: String, most: u64 },
}

/// The type at a path, or `None` if there is no schema or it leaves the type open.
pub(super) fn type_at(
    root: Option<&Value>,
    path: &str,
    access: Access,
) -> Result<Option<Type>, Error> {
    let path = Path::parse(path)?;
    let segments = path.segments();
    let Some(schema) = root.filter(|_| !segments.is_empty()) else {
        return Ok(None);
    };
    let mut node = Node {
        schema,
        is_root: true,
    };
    for (depth, segment) in segments.iter().enumerate() {
        let (before, rest) = segments.split_at(depth);
        let parent = || match before {
            [] => "the top level".to_owned(),
            _ => quote(&Path::from_iter(before.to_vec()).to_string()),
        };
        node = match node.step(segment, access) {
            Step::Into(child) => child,
            Step::Open => return Ok(None),
            Step::WrongType { found, expected } => {
                return Err(Error::Type {
                    parent: parent(),
                    found,
                    expected,
                });
            }
            Step::PastTheEnd(most) => {
                return Err(Error::Index {
                    parent: parent(),
                    most,
                });
            }
            Step::NoField(name) => {
                let suggestion = repair(node, rest, access)
                    .map(|rest| Path::from_iter([before, &rest].concat()).to_string());
                return Err(Error::NoField {
                    parent: parent(),
                    name: name.to_owned(),
                    suggestion,
                });
            }
        };
    }
    Ok(Type::of(node.schema))
}

/// The valid path that `typed` is most likely a slip for: one with misspelt names put right or,
/// failing that, with a level that was left out, as `forProvider` often is.
fn repair(node: Node, typed: &[Segment], access: Access) -> Option<Vec<Segment>> {
    respell(node, typed, access).or_else(|| {
        let Segment::Field(first) = typed.first()? else {
            return None;
        };
        node.names().find_map(|name| {
            let child = node
                .field(name)
                .filter(|child| child.field(first).is_some())?;
            Some(
                [
                    vec![Segment::Field(name.to_owned())],
                    respell(child, typed, access)?,
                ]
                .concat(),
            )
        })
    })
}

fn respell(mut node: Node, typed: &[Segment], access: Access) -> Option<Vec<Segment>> {
    let mut fixed = typed.to_vec();
    for segment in &mut fixed {
        node = match node.step(segment, access) {
            Step::Into(child) => child,
            Step::Open => break,
            Step::WrongType { .. } | Step::PastTheEnd(_) => return None,
            Step::NoField(name) => {
                let name = nearest(name, node.names())?;
                *segment = Segment::Field(name.to_owned());
                node.field(name)?
            }
        };
    }
    Some(fixed)
}

#[derive(Clone, Copy)]
struct Node<'a> {
    schema: &'a Value,
    is_root: bool,
}

/// Where one segment leads.
enum Step<'a, 's> {
    Into(Node<'a>),
    /// To a place that the schema does not describe, but allows.
    Open,
    NoField(&'s str),
    WrongType {
        found: Type,
        expected: Type,
    },
    PastTheEnd(u64),
}

impl<'a> Node<'a> {
    fn child(schema: &'a Value) -> Self {
        Self {
            schema,
            is_root: false,
        }
    }

    fn step<'s>(self, segment: &'s Segment, access: Access) -> Step<'a, 's> {
        let schema = self.schema;
        let described = |keyword: &str| schema.get(keyword).filter(|child| child.is_object());
        let enter =
            |keyword| described(keyword).map_or(Step::Open, |child| Step::Into(Self::child(child)));
        let each = access == Access::Each && segment.is_wildcard();
        match (segment, Type::of(schema)) {
            (_, Some(Type::Array)) if each => enter("items"),
            (_, Some(Type::Object)) if each => enter("additionalProperties"),
            (Segment::Index(index), Some(Type::Array) | None) => {
                match schema["maxItems"].as_u64() {
                    Some(most) if *index as u64 >= most => Step::PastTheEnd(most),
                    _ => enter("items"),
                }
            }
            (Segment::Field(name), found @ (Some(Type::Object) | None)) => match self.field(name) {
                Some(child) => Step::Into(child),
                None if found.is_none() || self.takes_any_key() => enter("additionalProperties"),
                None => Step::NoField(name),
            },
            (Segment::Index(_), Some(found)) => Step::WrongType {
                found,
                expected: Type::Array,
            },
            (Segment::Field(_), Some(found)) => Step::WrongType {
                found,
                expected: Type::Object,
            },
        }
    }

    fn takes_any_key(self) -> bool {
        self.schema["x-kubernetes-preserve-unknown-fields"] == true
            || self
                .schema
                .get("additionalProperties")
                .is_some_and(|others| *others != false)
    }

    /// The sets of named fields, in the order in which they count.
    fn field_sets(self) -> impl Iterator<Item = &'a serde_json::Map<String, Value>> {
        let is_object = self.is_root || self.schema["x-kubernetes-embedded-resource"] == true;
        let implied = IMPLIED.as_object().filter(|_| is_object);
        implied
            .into_iter()
            .chain(self.schema["properties"].as_object())
    }

    fn field(self, name: &str) -> Option<Self> {
        self.field_sets()
            .find_map(|fields| fields.get(name))
            .map(Self::child)
    }

    fn names(self) -> impl Iterator<Item = &'a str> {
        self.field_sets()
            .flat_map(|fields| fields.keys().map(String::as_str))
    }
}
