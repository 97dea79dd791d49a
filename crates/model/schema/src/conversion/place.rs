//! Places in an object. Unlike a patch's path, one here never pads a list or overwrites a parent.

use crossplane_object::fieldpath::{Path, Segment};
use serde_json::{Map, Value};

pub(super) type Place = Vec<Segment>;

pub(super) fn show(place: &[Segment]) -> Path {
    place.iter().cloned().collect()
}

pub(super) fn get<'a>(root: &'a Value, place: &[Segment]) -> Option<&'a Value> {
    place.iter().try_fold(root, |parent, step| match step {
        Segment::Field(name) => parent.get(name),
        Segment::Index(index) => parent.get(index),
    })
}

/// The value at a place, which is null if it had to be made. `None` if something is in the way.
pub(super) fn slot<'a>(root: &'a mut Value, place: &[Segment]) -> Option<&'a mut Value> {
    place.iter().try_fold(root, |parent, step| match step {
        Segment::Field(name) => {
            if parent.is_null() {
                *parent = Map::new().into();
            }
            Some(parent.as_object_mut()?.entry(name).or_insert(Value::Null))
        }
        &Segment::Index(index) => {
            if parent.is_null() {
                *parent = Value::Array(Vec::new());
            }
            let items = parent.as_array_mut()?;
            if index == items.len() {
                items.push(Value::Null);
            }
            items.get_mut(index)
        }
    })
}

/// The fields of an object, or the items of a list.
pub(super) fn children(value: &Value) -> impl Iterator<Item = (Segment, &Value)> {
    let fields = value.as_object().into_iter().flatten();
    let items = value.as_array().into_iter().flatten().enumerate();
    (fields.map(|(name, child)| (Segment::Field(name.clone()), child)))
        .chain(items.map(|(index, child)| (Segment::Index(index), child)))
}

pub(super) fn has_children(value: &Value) -> bool {
    match value {
        Value::Object(fields) => !fields.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => false,
    }
}

pub(super) fn is_container(value: &Value) -> bool {
    value.is_object() || value.is_array()
}
