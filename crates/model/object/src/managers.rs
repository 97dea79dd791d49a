//! Who has written which fields of an object, as its `managedFields` tell.

use serde_json::{Value, json};

use crate::Unstructured;

const ENTRIES: &[&str] = &["metadata", "managedFields"];

/// The entries whose managers have a field, or anything inside it.
pub fn entries_with<'a>(object: &'a Value, path: &[&str]) -> impl Iterator<Item = &'a Value> {
    (object.items(ENTRIES).iter()).filter(move |entry| covers(entry, path))
}

/// Whether the manager of an entry has a field, or anything inside it.
pub fn covers(entry: &Value, path: &[&str]) -> bool {
    !set_at(entry, path).is_null()
}

/// The field that is managed for this one: itself, or else the atomic map that it is in.
pub fn atom_of<'p, 'k>(object: &Value, path: &'p [&'k str]) -> &'p [&'k str] {
    let is_atom =
        |path: &&[&str]| entries_with(object, path).any(|it| *set_at(it, path) == json!({}));
    let mut outwards = (1..=path.len()).rev().map(|end| &path[..end]);
    let nearest = outwards.find(|path| entries_with(object, path).next().is_some());
    nearest.filter(is_atom).unwrap_or(path)
}

fn set_at<'a>(entry: &'a Value, path: &[&str]) -> &'a Value {
    (path.iter()).fold(&entry["fieldsV1"], |set, name| &set[member(name)])
}

/// Whether `manager` has a field, or anything inside it.
pub fn has(object: &Value, manager: &str, path: &[&str]) -> bool {
    entries_with(object, path).any(|entry| entry["manager"] == manager)
}

/// Whether `manager` has a field, and no other does.
pub fn has_alone(object: &Value, manager: &str, path: &[&str]) -> bool {
    has(object, manager, path) && entries_with(object, path).all(|it| it["manager"] == manager)
}

/// The merge patch that makes `manager` the only one of these fields, so that its next apply removes
/// them together with its other changes.
pub fn hand_over(object: &Value, manager: &str, paths: &[&[&str]]) -> Value {
    let mut entries = object.items(ENTRIES).to_vec();
    for path in paths {
        let members: Vec<_> = path.iter().map(|name| member(name)).collect();
        let members: Vec<_> = members.iter().map(String::as_str).collect();
        let place = [&["fieldsV1"], &*members].concat();
        for entry in &mut entries {
            if entry["manager"] != manager {
                entry.unset(&place);
            } else if !covers(entry, path) {
                entry.put(&place, json!({}));
            }
        }
    }
    json!({"metadata": {"managedFields": entries}})
}

fn member(field: &str) -> String {
    format!("f:{field}")
}
