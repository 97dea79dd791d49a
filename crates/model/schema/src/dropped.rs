//! The places that one schema can store a value in, and another cannot.

use std::collections::BTreeSet;
use std::fmt;

use crossplane_object::Unstructured;
use crossplane_object::fieldpath::{Path, Segment};
use serde_json::Value;

use crate::conversion::shape::Shape;

#[derive(Clone, Debug)]
enum Step {
    Field(String),
    /// Each field of an object but these, which a schema declares.
    Undeclared(BTreeSet<String>),
    Items,
}

/// Which values in a place cannot be stored any more.
#[derive(Clone, Debug)]
enum Values {
    /// The place itself has gone. The API server used to fill it with `default`.
    All { default: Option<Value> },
    /// An `enum` has lost these.
    Only(Vec<Value>),
}

/// The outermost of some such places.
#[derive(Clone, Debug)]
pub struct Dropped {
    steps: Vec<Step>,
    values: Values,
}

/// The fields, and the values of enums, that the version `before` of a CRD has and `after` lacks.
pub fn between_versions(before: &Value, after: &Value) -> Vec<Dropped> {
    let [before, after] = [before, after].map(|it| Shape::whole(&it["schema"]["openAPIV3Schema"]));
    // The API server never prunes metadata.
    let mut found = fields(&before, &after, &[vec![Segment::Field("metadata".into())]]);
    compare_enums(&before, &after, &mut Vec::new(), &mut found);
    found
}

/// The fields of `before` that `after` lacks, apart from the `own` ones of Kubernetes and Crossplane.
pub(crate) fn fields(before: &Shape, after: &Shape, own: &[Vec<Segment>]) -> Vec<Dropped> {
    let mut found = Vec::new();
    compare(before, after, &mut Vec::new(), &mut found);
    found.retain(|it| {
        let path = it.path();
        !own.iter().any(|own| path.segments().starts_with(own))
    });
    found
}

fn compare(before: &Shape, after: &Shape, steps: &mut Vec<Step>, found: &mut Vec<Dropped>) {
    if before.fingerprint == after.fingerprint {
        return;
    }
    for (step, before, after) in children(before, after) {
        steps.push(step);
        match after {
            Some(after) => compare(before, after, steps, found),
            None => found.push(Dropped {
                steps: steps.clone(),
                values: Values::All {
                    default: filled_default(before),
                },
            }),
        }
        steps.pop();
    }
}

fn compare_enums(before: &Shape, after: &Shape, steps: &mut Vec<Step>, found: &mut Vec<Dropped>) {
    // An open shape has itself as a child, and no enum.
    if before.fields.is_empty() && before.each.is_none() {
        let [old, new] = [before, after].map(|it| it.limits.get("enum").map(|it| it.items(&[])));
        let mut lost = old.unwrap_or_default().to_vec();
        lost.retain(|value| new.is_some_and(|new| !new.contains(value)));
        found.extend((!lost.is_empty()).then(|| Dropped {
            steps: steps.clone(),
            values: Values::Only(lost),
        }));
        return;
    }
    for (step, before, after) in children(before, after) {
        if let Some(after) = after {
            steps.push(step);
            compare_enums(before, after, steps, found);
            steps.pop();
        }
    }
}

/// Each place in `before`, with its shape there and in `after`.
fn children<'a>(before: &'a Shape, after: &'a Shape) -> Vec<(Step, &'a Shape, Option<&'a Shape>)> {
    let declared: BTreeSet<_> = (before.fields.keys().chain(after.fields.keys()))
        .cloned()
        .collect();
    let field = |name: &String| {
        (
            Step::Field(name.clone()),
            before.field(name),
            after.field(name),
        )
    };
    let rest = [
        (
            Step::Undeclared(declared.clone()),
            before.undeclared(),
            after.undeclared(),
        ),
        (Step::Items, before.item(), after.item()),
    ];
    let all = declared.iter().map(field).chain(rest);
    all.filter_map(|(step, before, after)| Some((step, before?, after)))
        .collect()
}

/// The API server applies the defaults of an object's fields to the object's own default.
fn filled_default(shape: &Shape) -> Option<Value> {
    let mut default = shape.default.clone()?;
    for (name, field) in &shape.fields {
        if let Some(inner) = filled_default(field) {
            default.put_default(&[name], inner);
        }
    }
    Some(default)
}

impl Dropped {
    /// Whether an object has such a value there. A null says nothing, but an empty object can.
    pub fn is_set_in(&self, object: &Value) -> bool {
        any_at(&self.steps, object, &|value| match &self.values {
            Values::All { .. } => true,
            Values::Only(lost) => lost.contains(value),
        })
    }

    /// As [`Self::is_set_in`], but the default of a field that has gone does not count.
    pub fn is_chosen_in(&self, object: &Value) -> bool {
        match &self.values {
            Values::All { default: Some(it) } => any_at(&self.steps, object, &|value| value != it),
            _ => self.is_set_in(object),
        }
    }

    /// Whether the place itself has gone, and not only some of its values.
    pub fn is_whole_field(&self) -> bool {
        matches!(self.values, Values::All { .. })
    }

    fn path(&self) -> Path {
        let segment = |step: &Step| match step {
            Step::Field(name) => Segment::Field(name.clone()),
            Step::Undeclared(_) | Step::Items => Segment::Field("*".to_owned()),
        };
        self.steps.iter().map(segment).collect()
    }
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().fmt(f)
    }
}

fn any_at(steps: &[Step], value: &Value, counts: &impl Fn(&Value) -> bool) -> bool {
    match steps {
        [] => !value.is_null() && counts(value),
        [Step::Field(name), rest @ ..] => any_at(rest, &value[name], counts),
        [Step::Undeclared(declared), rest @ ..] => (value.as_object().into_iter().flatten())
            .any(|(name, value)| !declared.contains(name) && any_at(rest, value, counts)),
        [Step::Items, rest @ ..] => {
            (value.as_array().into_iter().flatten()).any(|item| any_at(rest, item, counts))
        }
    }
}
