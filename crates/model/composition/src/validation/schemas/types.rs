//! The types of OpenAPI, and what transforms make of them.

use std::collections::BTreeMap;
use std::{fmt, slice};

use crossplane_api::apiextensions::composition::{
    StringTransformType, Transform, TransformIoType, TransformType,
};
use crossplane_gocompat::Any;
use crossplane_object::problem::Problem;
use serde_json::Value;

use crate::transform::{self, Patterns};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    String,
    Integer,
    Number,
    Boolean,
    Object,
    Array,
}

impl Type {
    /// `None` if the schema allows more than one type.
    pub fn of(schema: &Value) -> Option<Self> {
        Some(match schema["type"].as_str()? {
            "string" => Self::String,
            "integer" => Self::Integer,
            "number" => Self::Number,
            "boolean" => Self::Boolean,
            "object" => Self::Object,
            "array" => Self::Array,
            _ => return None,
        })
    }

    /// Whether every value of this type is also one of `wanted`.
    pub fn fits(self, wanted: Self) -> bool {
        self == wanted || (self, wanted) == (Self::Integer, Self::Number)
    }

    fn sample(self) -> Any {
        match self {
            Self::String => Any::String(Vec::new()),
            Self::Integer => Any::Int(0),
            Self::Number => Any::Float(0.0),
            Self::Boolean => Any::Bool(false),
            Self::Object => Any::Map(BTreeMap::new()),
            Self::Array => Any::List(Vec::new()),
        }
    }
}

impl From<TransformIoType> for Type {
    fn from(converted: TransformIoType) -> Self {
        match converted {
            TransformIoType::String => Self::String,
            TransformIoType::Int | TransformIoType::Int64 => Self::Integer,
            TransformIoType::Float64 => Self::Number,
            TransformIoType::Bool => Self::Boolean,
            TransformIoType::Object => Self::Object,
            TransformIoType::Array => Self::Array,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::String => "a string",
            Self::Integer => "an integer",
            Self::Number => "a number",
            Self::Boolean => "a boolean",
            Self::Object => "an object",
            Self::Array => "a list",
        })
    }
}

/// The type that comes out of a chain of transforms. `None` is a type that is not known.
pub(super) fn after(
    transforms: &[Transform],
    mut flowing: Option<Type>,
) -> Result<Option<Type>, Problem> {
    for (index, transform) in transforms.iter().enumerate() {
        if let Some(refusal) = flowing.and_then(|input| refusal(transform, input)) {
            return Err(Problem::invalid(format!("transforms[{index}]"), refusal));
        }
        flowing = match transform.r#type {
            // Their results may be of any type, and upstream checks nothing beyond them.
            TransformType::Map | TransformType::Match => return Ok(None),
            TransformType::Math => flowing,
            TransformType::String => Some(Type::String),
            TransformType::Convert => transform
                .convert
                .as_ref()
                .map(|convert| convert.to_type.into()),
        };
    }
    Ok(flowing)
}

/// Why a transform fails on every value of a type, if it does.
fn refusal(transform: &Transform, input: Type) -> Option<String> {
    let joins = || {
        transform
            .string
            .as_ref()
            .is_some_and(|string| string.r#type == StringTransformType::Join)
    };
    let wanted = match transform.r#type {
        TransformType::Map | TransformType::Match => Type::String,
        TransformType::Math => Type::Number,
        TransformType::String if joins() => Type::Array,
        TransformType::String => return None,
        TransformType::Convert => return conversion_refusal(transform, input),
    };
    (!input.fits(wanted)).then(|| format!("the input is {input}, not {wanted}"))
}

/// Only the transform knows which conversions exist, so this tries it. Upstream's check lets any
/// type convert to itself.
fn conversion_refusal(convert: &Transform, input: Type) -> Option<String> {
    if input == convert.convert.as_ref()?.to_type.into() {
        return None;
    }
    let problem = transform::apply(
        slice::from_ref(convert),
        input.sample(),
        &Patterns::default(),
    )
    .err()?
    .problem;
    matches!(
        problem,
        transform::Problem::Input { .. } | transform::Problem::Conversion { .. }
    )
    .then(|| problem.to_string())
}
