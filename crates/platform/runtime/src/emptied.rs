//! Maps and lists that a server-side apply would empty.
//!
//! The API server removes a manager's last key by turning the map into null, which a schema then
//! refuses (<https://github.com/kubernetes/kubernetes/issues/135841>). So another write empties it first.

use serde_json::Value;

use crate::unchanged::{applied_by, by_merge};

/// `live` with those maps and lists empty that `desired` has empty, and in which everything is
/// `manager`'s alone. `None` if there are none.
pub(crate) fn ahead_of_apply(
    live: &Value,
    manager: &str,
    subresource: &Value,
    desired: &Value,
) -> Option<Value> {
    let own = applied_by(live, manager, subresource)?;
    let entries = live["metadata"]["managedFields"].as_array()?.iter();
    let others = entries
        .filter(|it| !std::ptr::eq(*it, own))
        .map(|it| &it["fieldsV1"]);
    let mut emptied = walk(live, desired, &own["fieldsV1"], &others.collect::<Vec<_>>())?;
    // Metadata has no schema that could refuse a null.
    emptied["metadata"] = live["metadata"].clone();
    (emptied != *live).then_some(emptied)
}

fn walk(live: &Value, desired: &Value, own: &Value, others: &[&Value]) -> Option<Value> {
    let members = own.as_object()?.iter().filter(|(it, _)| *it != ".");
    let is_shared = |member: &String| others.iter().any(|it| it.get(member).is_some());
    if size(desired) == Some(0) {
        let alone = members.filter(|(member, _)| !is_shared(member)).count();
        return (alone > 0 && size(live) == Some(alone)).then(|| desired.clone());
    }
    let mut edited = None;
    // Most members are plain values, which have nothing to empty.
    for (member, own) in members.filter(|(_, own)| size(own) != Some(0)) {
        let (Some(place), Some(wanted)) = (locate(live, member), locate(desired, member)) else {
            continue;
        };
        let others: Vec<_> = others.iter().filter_map(|it| it.get(member)).collect();
        if let Some(inner) = walk(place.get(live), wanted.get(desired), own, &others) {
            let edited: &mut Value = edited.get_or_insert_with(|| live.clone());
            match place {
                Place::Field(name) => edited[name] = inner,
                Place::Item(position) => edited[position] = inner,
            }
        }
    }
    edited
}

#[derive(Clone, Copy)]
enum Place<'a> {
    Field(&'a str),
    Item(usize),
}

impl Place<'_> {
    fn get(self, value: &Value) -> &Value {
        match self {
            Self::Field(name) => &value[name],
            Self::Item(position) => &value[position],
        }
    }
}

/// Where a value has a member of a `FieldsV1` set.
fn locate<'a>(value: &Value, member: &'a str) -> Option<Place<'a>> {
    match member.split_once(':')? {
        ("f", name) => value.get(name).map(|_| Place::Field(name)),
        ("k", keys) => {
            let keys = serde_json::from_str(keys).ok()?;
            let mut items = value.as_array()?.iter();
            items.position(|it| by_merge(it, &keys)).map(Place::Item)
        }
        _ => None,
    }
}

fn size(value: &Value) -> Option<usize> {
    match value {
        Value::Object(fields) => Some(fields.len()),
        Value::Array(items) => Some(items.len()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_apply_would_leave_empty_is_emptied() {
        let owned = json!({
            "f:map": {"f:a": {}}, "f:shared": {"f:a": {}}, "f:mixed": {"f:a": {}}, "f:atomic": {},
            "f:set": {"v:1": {}}, "f:keyed": {r#"k:{"name":"a"}"#: {".": {}, "f:map": {"f:a": {}}}},
        });
        let entries = json!([
            {"manager": "us", "operation": "Apply", "fieldsV1": {"f:spec": owned}},
            {"manager": "them", "fieldsV1": {"f:spec": {"f:shared": {"f:a": {}}}}},
        ]);
        let one = json!({"a": 1});
        let live = json!({"metadata": {"managedFields": entries}, "spec": {
            "map": one, "shared": one, "mixed": {"a": 1, "b": 1}, "atomic": one,
            "set": [1], "keyed": [{"name": "a", "map": one}],
        }});
        for (field, value, is_emptied) in [
            ("map", json!({}), true),
            ("map", json!({"b": 1}), false),
            ("shared", json!({}), false),
            ("mixed", json!({}), false),
            ("atomic", json!({}), false),
            ("set", json!([]), true),
            ("keyed", json!([{"name": "a", "map": {}}]), true),
        ] {
            let desired = json!({"spec": {field: value}});
            let mut expected = live.clone();
            expected["spec"][field] = value;
            assert_eq!(
                ahead_of_apply(&live, "us", &Value::Null, &desired),
                is_emptied.then_some(expected),
                "{desired}"
            );
        }
    }
}
