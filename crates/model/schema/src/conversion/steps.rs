//! The transforms of a mapped field, and those that undo them.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::composition::{
    ConvertTransform, ConvertTransformFormat, MathTransformType, StringConversionType,
    StringTransform, StringTransformType, Transform, TransformIoType, TransformType,
};
use crossplane_composition::transform;
use crossplane_composition::transform::{Patterns, Problem};
use crossplane_gocompat::Any;
use crossplane_gocompat::json::normalize_numbers;
use crossplane_object::fieldpath::type_of;
use serde_json::Value;

use super::shape::{Shape, Type};

/// Why a value has no form in the other version. It never holds the value.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Transform(#[from] Problem),
    #[error("the transforms yield no value")]
    Nothing,
    #[error("the transforms yield {found}, and the schema wants {expected}")]
    Type { found: &'static str, expected: Type },
    #[error("the transforms yield fields or items that the schema does not allow")]
    Contents,
}

impl Failure {
    /// Whether the transforms do not suit the field's type, whatever its value.
    pub fn is_about_types(&self) -> bool {
        matches!(
            self,
            Self::Type { .. } | Self::Transform(Problem::Input { .. } | Problem::Conversion { .. })
        )
    }
}

#[derive(Debug)]
enum Step {
    Transform(Box<Transform>),
    /// No transform divides, so nothing else could undo a `Multiply`.
    Divide {
        by: i64,
        is_whole: bool,
    },
}

#[derive(Debug)]
pub(super) struct Steps {
    steps: Vec<Step>,
    patterns: Patterns,
}

impl Steps {
    pub fn new(transforms: &[Transform]) -> Self {
        Self {
            steps: transforms.iter().cloned().map(step).collect(),
            patterns: Patterns::of(transforms),
        }
    }

    /// What undoes transforms that start from this type, or the position of one that nothing undoes.
    pub fn undoing(transforms: &[Transform], mut flowing: Type) -> Result<Self, usize> {
        let mut steps = Vec::new();
        for (index, transform) in transforms.iter().enumerate() {
            steps.splice(..0, undo(transform, flowing).ok_or(index)?);
            flowing = output(transform, flowing);
        }
        Ok(Self {
            steps,
            patterns: Patterns::default(),
        })
    }

    pub fn apply(&self, value: &Value, to: &Shape) -> Result<Value, Failure> {
        let mut flowing = Any::from_object(value);
        for step in &self.steps {
            flowing = match *step {
                Step::Transform(ref it) => transform::apply_one(it, flowing, &self.patterns)?,
                Step::Divide { by, is_whole } => divide(&flowing, by, is_whole)?,
            };
        }
        let mut result = flowing.into_json().map_err(Problem::from)?;
        normalize_numbers(&mut result);
        match result {
            Value::Null => Err(Failure::Nothing),
            _ if to.fits(&result) => Ok(result),
            _ if to.r#type.holds(&result) => Err(Failure::Contents),
            _ => Err(Failure::Type {
                found: type_of(&result),
                expected: to.r#type,
            }),
        }
    }

    /// The inputs that its tables name.
    pub fn named_inputs(&self) -> impl Iterator<Item = &str> {
        let transforms = self.steps.iter().filter_map(|step| match step {
            Step::Transform(transform) => Some(transform),
            Step::Divide { .. } => None,
        });
        transforms.flat_map(|transform| {
            let keys = transform.map.iter().flat_map(BTreeMap::keys);
            let patterns = transform.r#match.iter().flat_map(|it| &it.patterns);
            keys.chain(patterns.filter_map(|it| it.literal.as_ref()))
                .map(String::as_str)
        })
    }
}

#[expect(
    clippy::cast_precision_loss,
    reason = "what a float loses is kept in an annotation"
)]
fn divide(input: &Any, by: i64, is_whole: bool) -> Result<Any, Problem> {
    match *input {
        Any::Int(n) if is_whole => n.checked_div(by).map(Any::Int).ok_or(Problem::Overflow),
        Any::Int(n) => Ok(Any::Float(n as f64 / by as f64)),
        Any::Float(n) if is_whole => Ok(Any::Float((n / by as f64).trunc())),
        Any::Float(n) => Ok(Any::Float(n / by as f64)),
        _ => Err(transform::wrong_input(input, "a number")),
    }
}

fn output(transform: &Transform, input: Type) -> Type {
    match transform.r#type {
        TransformType::Math => input,
        TransformType::String => Type::String,
        TransformType::Match => Type::Any,
        TransformType::Map => {
            let results = || transform.map.iter().flat_map(BTreeMap::values);
            [Type::String, Type::Integer, Type::Number, Type::Boolean]
                .into_iter()
                .find(|r#type| results().all(|result| r#type.holds(result)))
                .unwrap_or(Type::Any)
        }
        TransformType::Convert => match transform.convert.as_ref().map(|it| it.to_type) {
            Some(TransformIoType::String) => Type::String,
            Some(TransformIoType::Int | TransformIoType::Int64) => Type::Integer,
            Some(TransformIoType::Float64) => Type::Number,
            Some(TransformIoType::Bool) => Type::Boolean,
            Some(TransformIoType::Object) => Type::Object,
            Some(TransformIoType::Array) => Type::List,
            None => Type::Any,
        },
    }
}

fn undo(transform: &Transform, input: Type) -> Option<Vec<Step>> {
    Some(match transform.r#type {
        TransformType::Match => return None,
        TransformType::Map => {
            let table = Transform {
                map: Some(inverted(transform.map.as_ref()?)?),
                ..blank(TransformType::Map)
            };
            cast(Type::String)
                .into_iter()
                .chain([step(table)])
                .collect()
        }
        TransformType::Math => match transform.math.as_ref()? {
            math if math.r#type == MathTransformType::Multiply => vec![Step::Divide {
                by: math.multiply.filter(|&factor| factor != 0)?,
                is_whole: input == Type::Integer,
            }],
            _ => Vec::new(),
        },
        TransformType::Convert => match output(transform, input) {
            Type::Object | Type::List => vec![encode(StringConversionType::ToJson)],
            _ => cast(input).into_iter().collect(),
        },
        TransformType::String => {
            let mut steps = undo_string(transform.string.as_ref()?)?;
            steps.extend(cast(input));
            steps
        }
    })
}

/// `None` if two keys have one result, or a result cannot be a key.
fn inverted(table: &BTreeMap<String, Value>) -> Option<BTreeMap<String, Value>> {
    let turned = |(key, result): (&String, &Value)| match result {
        Value::String(text) => Some((text.clone(), key.as_str().into())),
        Value::Bool(_) | Value::Number(_) => Some((result.to_string(), key.as_str().into())),
        _ => None,
    };
    let inverted: BTreeMap<_, _> = table.iter().map(turned).collect::<Option<_>>()?;
    (inverted.len() == table.len()).then_some(inverted)
}

fn undo_string(transform: &StringTransform) -> Option<Vec<Step>> {
    let trim = |r#type, text: &str| {
        string(StringTransform {
            r#type,
            trim: Some(text.to_owned()),
            ..StringTransform::default()
        })
    };
    let format = |format| {
        string(StringTransform {
            format: Some(format),
            ..StringTransform::default()
        })
    };
    let trimmed = || Some(transform.trim.as_ref()?.replace('%', "%%"));
    Some(match transform.r#type {
        StringTransformType::Format => {
            let (prefix, rest) = transform.format.as_ref()?.split_once('%')?;
            let suffix = rest
                .strip_prefix(['s', 'd', 'v'])
                .filter(|it| !it.contains('%'))?;
            vec![
                trim(StringTransformType::TrimPrefix, prefix),
                trim(StringTransformType::TrimSuffix, suffix),
            ]
        }
        StringTransformType::TrimPrefix => vec![format(format!("{}%s", trimmed()?))],
        StringTransformType::TrimSuffix => vec![format(format!("%s{}", trimmed()?))],
        StringTransformType::Convert => match transform.convert? {
            StringConversionType::ToBase64 => vec![encode(StringConversionType::FromBase64)],
            StringConversionType::FromBase64 => vec![encode(StringConversionType::ToBase64)],
            _ => return None,
        },
        StringTransformType::Regexp | StringTransformType::Join => return None,
    })
}

/// `None` for a type that takes a string as it is.
fn cast(to: Type) -> Option<Step> {
    let json = Some(ConvertTransformFormat::Json);
    let (to_type, format) = match to {
        Type::Any | Type::IntOrString => return None,
        Type::String => (TransformIoType::String, None),
        Type::Integer => (TransformIoType::Int64, None),
        Type::Number => (TransformIoType::Float64, None),
        Type::Boolean => (TransformIoType::Bool, None),
        Type::Object => (TransformIoType::Object, json),
        Type::List => (TransformIoType::Array, json),
    };
    Some(step(Transform {
        convert: Some(ConvertTransform { to_type, format }),
        ..blank(TransformType::Convert)
    }))
}

fn encode(conversion: StringConversionType) -> Step {
    string(StringTransform {
        r#type: StringTransformType::Convert,
        convert: Some(conversion),
        ..StringTransform::default()
    })
}

fn string(string: StringTransform) -> Step {
    step(Transform {
        string: Some(string),
        ..blank(TransformType::String)
    })
}

fn step(transform: Transform) -> Step {
    Step::Transform(Box::new(transform))
}

fn blank(r#type: TransformType) -> Transform {
    Transform {
        r#type,
        math: None,
        map: None,
        r#match: None,
        string: None,
        convert: None,
    }
}
