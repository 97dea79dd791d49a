//! What a version's schema lets an object hold.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use crossplane_object::Unstructured;
use crossplane_object::fieldpath::Segment;
use serde_json::{Map, Value, json};

/// The parts of an object that differ between versions.
pub(super) const PARTS: [&str; 2] = ["spec", "status"];

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// The keywords that narrow a scalar's values.
const LIMITS: [&str; 6] = [
    "enum",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "pattern",
];

static ANYTHING: LazyLock<Shape> = LazyLock::new(|| Shape::of(&json!({PRESERVE: true}), false));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Any,
    IntOrString,
    String,
    Integer,
    Number,
    Boolean,
    Object,
    List,
}

impl Type {
    pub fn holds(self, value: &Value) -> bool {
        match self {
            Self::Any => true,
            Self::IntOrString => value.is_i64() || value.is_string(),
            Self::String => value.is_string(),
            Self::Integer => value.is_i64(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::Object => value.is_object(),
            Self::List => value.is_array(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "anything",
            Self::IntOrString => "an integer or a string",
            Self::String => "a string",
            Self::Integer => "an integer",
            Self::Number => "a number",
            Self::Boolean => "a boolean",
            Self::Object => "an object",
            Self::List => "a list",
        })
    }
}

/// How server-side apply tells the members of an object or a list apart.
#[derive(Debug, PartialEq)]
pub(crate) enum Members {
    /// The whole value has one owner.
    Atomic,
    ByName,
    ByValue,
    ByKeys(Vec<String>),
}

/// One node of a schema.
#[derive(Debug)]
pub(crate) struct Shape {
    pub r#type: Type,
    pub nullable: bool,
    pub members: Members,
    pub fields: BTreeMap<String, Shape>,
    /// The items of a list, or the values of a map.
    pub each: Option<Box<Shape>>,
    /// Whether fields that the schema does not declare are stored.
    pub is_open: bool,
    pub required: Vec<String>,
    pub most_items: Option<u64>,
    pub default: Option<Value>,
    pub limits: Map<String, Value>,
    /// Equal for two shapes that hold the same values.
    pub fingerprint: u64,
}

impl Shape {
    /// The `spec` and `status` of a version's schema.
    pub fn root(schema: &Value) -> Self {
        let parts = PARTS.map(|part| (part, schema["properties"][part].clone()));
        let root = json!({"type": "object", "properties": Value::from_iter(parts)});
        Self::of(&root, false)
    }

    /// All of a version's schema.
    pub fn whole(schema: &Value) -> Self {
        Self::of(schema, false)
    }

    fn of(schema: &Value, is_in_open_list: bool) -> Self {
        let r#type = match schema["type"].as_str() {
            Some("string") => Type::String,
            Some("integer") => Type::Integer,
            Some("number") => Type::Number,
            Some("boolean") => Type::Boolean,
            Some("object") => Type::Object,
            Some("array") => Type::List,
            _ if schema["x-kubernetes-int-or-string"] == true => Type::IntOrString,
            _ => Type::Any,
        };
        let is_open = is_in_open_list
            || r#type == Type::Any
            || schema[PRESERVE] == true
            || schema["additionalProperties"] == true;
        let declared = schema["properties"].as_object().into_iter().flatten();
        let mut fields: BTreeMap<_, _> = declared
            .map(|(name, field)| (name.clone(), Self::of(field, false)))
            .collect();
        if schema["x-kubernetes-embedded-resource"] == true {
            let implied = ["apiVersion", "kind", "metadata"];
            fields.extend(implied.map(|name| (name.to_owned(), Self::of(&Value::Null, false))));
        }
        let each = match (&schema["items"], &schema["additionalProperties"]) {
            (items @ Value::Object(_), _) => Some(Box::new(Self::of(items, is_open))),
            (_, values @ Value::Object(_)) => Some(Box::new(Self::of(values, false))),
            _ => None,
        };
        let nullable = r#type == Type::Any || schema["nullable"] == true;

        let mut hasher = DefaultHasher::new();
        let of_each = each.as_ref().map(|each| each.fingerprint);
        (r#type, nullable, is_open, of_each).hash(&mut hasher);
        for (name, field) in &fields {
            (name, field.fingerprint).hash(&mut hasher);
        }
        Self {
            r#type,
            nullable,
            members: members(schema, r#type),
            fields,
            each,
            is_open,
            required: names(schema, "required"),
            most_items: schema["maxItems"].as_u64(),
            default: schema.get("default").cloned(),
            limits: (LIMITS.into_iter())
                .filter_map(|keyword| Some((keyword.to_owned(), schema.get(keyword)?.clone())))
                .collect(),
            fingerprint: hasher.finish(),
        }
    }

    /// `None` if the API server would prune the field.
    pub fn field(&self, name: &str) -> Option<&Self> {
        let declared = self.fields.get(name).filter(|_| self.has_fields());
        declared.or_else(|| self.undeclared())
    }

    /// The shape of every field that the schema does not declare by name.
    pub fn undeclared(&self) -> Option<&Self> {
        let open = || self.is_open.then(|| &*ANYTHING);
        self.each
            .as_deref()
            .or_else(open)
            .filter(|_| self.has_fields())
    }

    fn has_fields(&self) -> bool {
        matches!(self.r#type, Type::Object | Type::Any)
    }

    /// The declared children. The first item stands for all of a list, and `*` for all values of a map.
    pub fn children(&self) -> impl Iterator<Item = (Segment, &Self)> {
        let each = self.each.as_deref().map(|each| match self.r#type {
            Type::List => (Segment::Index(0), each),
            _ => (Segment::Field("*".to_owned()), each),
        });
        let fields = (self.fields.iter()).map(|(name, it)| (Segment::Field(name.clone()), it));
        fields.chain(each)
    }

    pub fn item(&self) -> Option<&Self> {
        matches!(self.r#type, Type::List | Type::Any)
            .then(|| self.each.as_deref().unwrap_or_else(|| &ANYTHING))
    }

    pub fn child(&self, segment: &Segment) -> Option<&Self> {
        match segment {
            Segment::Field(name) => self.field(name),
            Segment::Index(_) => self.item(),
        }
    }

    pub fn at(&self, path: &[Segment]) -> Option<&Self> {
        path.iter().try_fold(self, Self::child)
    }

    /// Whether the value has the declared types throughout, and nothing that would be pruned.
    pub fn fits(&self, value: &Value) -> bool {
        let fits = |shape: Option<&Self>, value| shape.is_some_and(|shape| shape.fits(value));
        match value {
            Value::Null => self.nullable,
            _ if !self.r#type.holds(value) => false,
            Value::Object(fields) => fields.iter().all(|(name, it)| fits(self.field(name), it)),
            Value::Array(items) => items.iter().all(|it| fits(self.item(), it)),
            _ => true,
        }
    }
}

fn members(schema: &Value, r#type: Type) -> Members {
    match (r#type, schema["x-kubernetes-list-type"].as_str()) {
        (Type::List, Some("map")) => Members::ByKeys(names(schema, "x-kubernetes-list-map-keys")),
        (Type::List, Some("set")) => Members::ByValue,
        (Type::Object | Type::Any, _) if schema["x-kubernetes-map-type"] != "atomic" => {
            Members::ByName
        }
        _ => Members::Atomic,
    }
}

fn names(schema: &Value, keyword: &str) -> Vec<String> {
    let listed = schema.items(&[keyword]).iter();
    listed.filter_map(Value::as_str).map(Into::into).collect()
}
