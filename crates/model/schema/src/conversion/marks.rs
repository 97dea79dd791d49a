//! Recognises the items of a list after it has been edited in another version.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::shape::{Members, Shape};

/// Digests of all of an item, and of what identifies it.
pub(super) type Mark = [String; 2];

pub(super) fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

/// The fields that identify a list's items: its keys or, by Kubernetes' convention, `name`.
fn keys(list: &Shape) -> Vec<&str> {
    match &list.members {
        Members::ByKeys(keys) => keys.iter().map(String::as_str).collect(),
        _ if list.item().is_some_and(|it| it.fields.contains_key("name")) => vec!["name"],
        _ => Vec::new(),
    }
}

pub(super) fn of(items: &[Value], list: &Shape) -> Vec<Mark> {
    let keys = keys(list);
    let mark = |(index, item)| {
        let item = without_defaults(item, list.item());
        // A key that has its default is left out of the item, and identifies it all the same.
        let is_keyed = matches!(list.members, Members::ByKeys(_));
        let identity = if list.members == Members::ByValue {
            item.clone()
        } else if is_keyed || keys.iter().any(|&key| item.get(key).is_some()) {
            keys.iter().map(|&key| item[key].clone()).collect()
        } else {
            // In a list that has kept its length, it is taken to have been edited in place.
            json!({"index": index, "of": items.len()})
        };
        [item, identity].map(|it: Value| digest(&it.to_string()))
    };
    items.iter().enumerate().map(mark).collect()
}

/// Where each item of `then` is `now`. Those that are unchanged are matched first.
pub(super) fn align(then: &[Mark], now: &[Mark]) -> Vec<Option<usize>> {
    let (mut found, mut is_taken) = (vec![None; then.len()], vec![false; now.len()]);
    for which in 0..2 {
        let mut free = HashMap::<_, VecDeque<_>>::new();
        for (index, mark) in now.iter().enumerate().filter(|it| !is_taken[it.0]) {
            free.entry(&mark[which]).or_default().push_back(index);
        }
        for (mark, found) in then.iter().zip(&mut found).filter(|it| it.1.is_none()) {
            *found = free.get_mut(&mark[which]).and_then(VecDeque::pop_front);
            if let Some(index) = *found {
                is_taken[index] = true;
            }
        }
    }
    found
}

/// The API server adds defaults after a conversion, and that is no edit. Fields come out sorted.
fn without_defaults(value: &Value, shape: Option<&Shape>) -> Value {
    match value {
        Value::Object(fields) => {
            let said = fields.iter().filter_map(|(name, value)| {
                let shape = shape.and_then(|it| it.field(name));
                let default = shape.and_then(|it| it.default.as_ref());
                let value = without_defaults(value, shape);
                (default.is_none_or(|it| without_defaults(it, shape) != value))
                    .then_some((name, value))
            });
            said.collect::<BTreeMap<_, _>>().into_iter().collect()
        }
        Value::Array(items) => (items.iter())
            .map(|item| without_defaults(item, shape.and_then(Shape::item)))
            .collect(),
        scalar => scalar.clone(),
    }
}
