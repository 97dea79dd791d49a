//! What an apply makes of an object: server-side, and as kubectl does it.

use crossplane_api::names::field_managers;
use crossplane_object::Unstructured;
use serde_json::{Map, Value, json};

use super::shape::of_field;

pub const LAST_APPLIED: &[&str] = &[
    "metadata",
    "annotations",
    "kubectl.kubernetes.io/last-applied-configuration",
];
const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];

/// Whose fields are applied, and to which part of the object.
#[derive(Clone, Copy)]
pub struct Manager<'a> {
    pub name: &'a str,
    pub subresource: Option<&'a str>,
}

impl<'a> Manager<'a> {
    pub fn named(name: &'a str) -> Self {
        Self {
            name,
            subresource: None,
        }
    }

    fn has(self, entry: &Value) -> bool {
        entry["manager"] == self.name
            && entry["operation"] == "Apply"
            && entry.text(&["subresource"]) == self.subresource
    }
}

/// A forced server-side apply. What the manager had and no longer wants goes, unless another has it too.
pub fn server_side(
    live: Option<&Value>,
    manager: Manager,
    desired: &Value,
    schema: &Value,
) -> Value {
    let mut object = live.cloned().unwrap_or_default();
    let entries = live.map_or(&[][..], |it| it.items(MANAGED_FIELDS));
    let (own, others): (Vec<_>, Vec<_>) = entries.iter().partition(|it| manager.has(it));
    let wanted = field_set(desired, schema);
    if let Some(own) = own.first() {
        let shared: Vec<_> = others.iter().map(|it| &it["fieldsV1"]).collect();
        release(&mut object, &own["fieldsV1"], &wanted, &shared);
    }
    merge(&mut object, desired, schema);

    let entry = json!({
        "manager": manager.name,
        "operation": "Apply",
        "subresource": manager.subresource,
        "apiVersion": desired["apiVersion"],
        "fieldsV1": wanted,
    });
    // An entry keeps its place, or two managers that change nothing would reorder the list for ever.
    let mut entries = entries.to_vec();
    match entries.iter_mut().find(|it| manager.has(it)) {
        Some(own) => *own = entry,
        None => entries.push(entry),
    }
    object.put(MANAGED_FIELDS, entries);
    object
}

/// An apply of a person's file, in the way in which the object was applied before.
pub fn as_before(live: Option<&Value>, desired: &Value, schema: &Value) -> Value {
    let mut object = live.cloned().unwrap_or_default();
    let last = (object.text(LAST_APPLIED)).and_then(|it| serde_json::from_str::<Value>(it).ok());
    let is_persons = |entry: &&Value| {
        let name = entry.text(&["manager"]).unwrap_or_default();
        Manager::named(name).has(entry)
            && name != field_managers::CROSSPLANE
            && !name.starts_with("apiextensions.crossplane.io/")
    };
    let appliers = object.items(MANAGED_FIELDS).iter().filter(is_persons);
    let applier =
        appliers.max_by_key(|it| (it["fieldsV1"].get("f:spec").is_some(), it.text(&["time"])));
    match (applier.and_then(|it| it.text(&["manager"])), last) {
        (Some(name), None) => server_side(live, Manager::named(name), desired, schema),
        (_, last) => {
            drop_removed(&mut object, &last.unwrap_or_default(), desired);
            json_patch::merge(&mut object, desired);
            object
        }
    }
}

/// What kubectl applied last time and is no longer in the file.
fn drop_removed(object: &mut Value, last: &Value, desired: &Value) {
    for (name, applied) in last.as_object().into_iter().flatten() {
        match (desired.get(name), object.get_mut(name)) {
            (Some(wanted), Some(held)) => drop_removed(held, applied, wanted),
            // kubectl always sends annotations, for it adds one of its own.
            (None, Some(held)) if name == "annotations" => {
                drop_removed(held, applied, &Value::Null);
            }
            _ => object.unset(&[name]),
        }
    }
}

/// How `managedFields` names an item of a list, unless the list is only ever replaced whole.
pub fn member(item: &Value, list: &Value) -> Option<String> {
    match list["x-kubernetes-list-type"].as_str()? {
        "set" => Some(format!("v:{item}")),
        "map" => {
            let names = list.items(&["x-kubernetes-list-map-keys"]).iter();
            let keys = names.filter_map(Value::as_str).filter_map(|name| {
                let default = list["items"]["properties"][name].get("default");
                Some((name, item.get(name).or(default)?.clone()))
            });
            Some(format!("k:{}", keys.collect::<Value>()))
        }
        _ => None,
    }
}

fn is_atomic(object: &Value) -> bool {
    object["x-kubernetes-map-type"] == "atomic"
}

/// The fields of a value, as `FieldsV1` writes them.
fn field_set(value: &Value, schema: &Value) -> Value {
    let members: Map<_, _> = match value {
        Value::Object(fields) if !is_atomic(schema) => (fields.iter())
            .map(|(name, field)| {
                let schema = of_field(schema, name).unwrap_or(&Value::Null);
                (format!("f:{name}"), field_set(field, schema))
            })
            .collect(),
        Value::Array(items) => (items.iter())
            .filter_map(|item| Some((member(item, schema)?, field_set(item, &schema["items"]))))
            .collect(),
        _ => Map::new(),
    };
    members.into()
}

fn release(value: &mut Value, owned: &Value, wanted: &Value, shared: &[&Value]) {
    for (member, owned) in owned.as_object().into_iter().flatten() {
        let shared: Vec<_> = shared.iter().filter_map(|it| it.get(member)).collect();
        let goes = wanted.get(member).is_none() && shared.is_empty();
        match (member.split_once(':'), &mut *value) {
            (Some(("f", name)), Value::Object(fields)) if goes => drop(fields.remove(name)),
            (Some(("f", name)), Value::Object(fields)) => {
                if let Some(field) = fields.get_mut(name) {
                    release(field, owned, &wanted[member], &shared);
                }
            }
            (Some((_, identity)), Value::Array(items)) => {
                let identity = serde_json::from_str(identity).unwrap_or_default();
                match items.iter().position(|item| is_known_by(item, &identity)) {
                    Some(position) if goes => drop(items.remove(position)),
                    Some(position) => {
                        release(&mut items[position], owned, &wanted[member], &shared);
                    }
                    None => {}
                }
            }
            _ => {}
        }
    }
}

fn is_known_by(item: &Value, identity: &Value) -> bool {
    match identity.as_object() {
        Some(keys) => keys.iter().all(|(name, key)| item[name] == *key),
        None => item == identity,
    }
}

fn merge(value: &mut Value, desired: &Value, schema: &Value) {
    match (value, desired) {
        (Value::Object(fields), Value::Object(wanted)) if !is_atomic(schema) => {
            for (name, wanted) in wanted {
                let schema = of_field(schema, name).unwrap_or(&Value::Null);
                merge(fields.entry(name).or_insert(Value::Null), wanted, schema);
            }
        }
        (Value::Array(items), Value::Array(wanted)) if member(&Value::Null, schema).is_some() => {
            let mut held: Vec<_> = std::mem::take(items).into_iter().enumerate().collect();
            for wanted in wanted {
                let identity = member(wanted, schema);
                let found = held
                    .iter()
                    .position(|(_, it)| member(it, schema) == identity);
                let mut item = found.map_or(Value::Null, |it| held.remove(it).1);
                merge(&mut item, wanted, &schema["items"]);
                items.push(item);
            }
            for (position, item) in held {
                items.insert(position.min(items.len()), item);
            }
        }
        (value, _) => value.clone_from(desired),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(mut object: Value) -> Value {
        object.unset(&["metadata"]);
        object
    }

    #[test]
    fn an_apply_removes_what_only_its_manager_had() {
        let keyed =
            json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]});
        let schema = json!({"properties": {"keyed": keyed}});
        let apply = |live: Option<&Value>, name, desired| {
            server_side(live, Manager::named(name), &desired, &schema)
        };
        let ours = json!({"map": {"a": 1, "both": 1}, "gone": {"a": 1}, "whole": [1, 2], "keyed": [{"name": "a", "x": 1}, {"name": "b"}]});
        let theirs = json!({"map": {"both": 1, "b": 2}, "keyed": [{"name": "c"}]});
        let live = apply(Some(&apply(None, "us", ours)), "them", theirs);
        let after = apply(
            Some(&live),
            "us",
            json!({"whole": [2], "keyed": [{"name": "a"}]}),
        );
        assert_eq!(
            content(after),
            json!({"map": {"both": 1, "b": 2}, "whole": [2], "keyed": [{"name": "a"}, {"name": "c"}]})
        );
    }

    #[test]
    fn a_file_removes_what_it_had_before_however_it_was_applied() {
        let (old, new) = (json!({"spec": {"a": 1, "b": 1}}), json!({"spec": {"a": 2}}));
        let mut by_client = old.clone();
        by_client.put(LAST_APPLIED, old.to_string());
        let by_server = server_side(None, Manager::named("flux"), &old, &Value::Null);
        for (mut live, kept) in [(by_client, None), (by_server, None), (old, Some(1))] {
            live["spec"]["others"] = true.into();
            let mut expected = json!({"spec": {"a": 2, "others": true}});
            expected.copy_from(&json!({"spec": {"b": kept}}), &["spec", "b"]);
            assert_eq!(
                content(as_before(Some(&live), &new, &Value::Null)),
                expected
            );
        }
    }
}
