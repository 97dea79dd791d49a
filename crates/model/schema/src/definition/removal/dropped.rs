//! The places that one schema can store a value in, and another cannot.

use std::collections::BTreeSet;
use std::fmt;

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

/// The outermost of some such places.
#[derive(Clone, Debug)]
pub(super) struct Dropped(Vec<Step>);

/// Those of `before` that `after` lacks, apart from the `own` fields of Kubernetes and Crossplane.
pub(super) fn between(before: &Shape, after: &Shape, own: &[Vec<Segment>]) -> Vec<Dropped> {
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
    for (step, before, after) in declared.iter().map(field).chain(rest) {
        steps.push(step);
        match (before, after) {
            (Some(before), Some(after)) => compare(before, after, steps, found),
            (Some(_), None) => found.push(Dropped(steps.clone())),
            (None, _) => {}
        }
        steps.pop();
    }
}

impl Dropped {
    /// Whether an object has a value there. A null says nothing, but an empty object can.
    pub fn is_set_in(&self, object: &Value) -> bool {
        is_set(&self.0, object)
    }

    fn path(&self) -> Path {
        let segment = |step: &Step| match step {
            Step::Field(name) => Segment::Field(name.clone()),
            Step::Undeclared(_) | Step::Items => Segment::Field("*".to_owned()),
        };
        self.0.iter().map(segment).collect()
    }
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().fmt(f)
    }
}

fn is_set(steps: &[Step], value: &Value) -> bool {
    match steps {
        [] => !value.is_null(),
        [Step::Field(name), rest @ ..] => is_set(rest, &value[name]),
        [Step::Undeclared(declared), rest @ ..] => (value.as_object().into_iter().flatten())
            .any(|(name, value)| !declared.contains(name) && is_set(rest, value)),
        [Step::Items, rest @ ..] => {
            (value.as_array().into_iter().flatten()).any(|item| is_set(rest, item))
        }
    }
}
