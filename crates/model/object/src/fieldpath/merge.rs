//! Deep merges, as `policy.mergeOptions` asks for them.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::shape::type_of;

/// How a new value is merged into an old one. Objects are always merged key by key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Merge {
    /// An old value wins unless it is null, false, zero or empty.
    pub keep_existing: bool,
    /// What happens to lists.
    pub append: Append,
}

/// Whether new lists are added to old ones, and which items are left out as already present.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Append {
    /// A list is a single value.
    Never,
    /// Present items are left out of the outermost list, but lists inside objects are joined whole.
    NewItemsAtTop,
    /// Present items are left out of every list, so that merging again adds nothing.
    NewItems,
    /// The same, and an object whose `name` is that of one present item takes that item's place.
    /// Otherwise each edit of a container, say, would add a second of that name.
    NewNames,
}

/// A list was to be appended to something else.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("appendSlice cannot append a list to {0}")]
pub struct MergeError(&'static str);

impl Merge {
    /// The result of merging `new` into `old`. A null on either side gives `new`.
    pub fn values(self, mut old: Value, new: Value) -> Result<Value, MergeError> {
        if old.is_null() || new.is_null() {
            return Ok(new);
        }
        self.slot(&mut old, new, true)?;
        Ok(old)
    }

    fn slot(self, slot: &mut Value, new: Value, top: bool) -> Result<(), MergeError> {
        let appending = self.append != Append::Never;
        match (slot, new) {
            (Value::Object(old), Value::Object(new)) => self.object(old, new)?,
            (Value::Array(old), Value::Array(mut new)) if appending => {
                if self.append == Append::NewNames {
                    new = self.replace_namesakes(old, new);
                }
                if top || self.append != Append::NewItemsAtTop {
                    let present: HashSet<_> = old.iter().collect();
                    new.retain(|item| !present.contains(item));
                }
                old.append(&mut new);
            }
            (old, Value::Array(_)) if appending && !old.is_null() => {
                return Err(MergeError(type_of(old)));
            }
            (old, new) if self.keep_existing && (new.is_null() || !is_empty(old)) => {}
            (old, new) => *old = new,
        }
        Ok(())
    }

    /// Returns the `new` items that have no namesake. A name that either list repeats identifies nothing.
    fn replace_namesakes(self, old: &mut [Value], new: Vec<Value>) -> Vec<Value> {
        let (old_names, new_names) = (unique_names(old), unique_names(&new));
        let mut others = Vec::new();
        for item in new {
            let name = item["name"]
                .as_str()
                .filter(|it| new_names.contains_key(*it));
            match name.and_then(|it| old.get_mut(*old_names.get(it)?)) {
                Some(_) if self.keep_existing => {}
                Some(namesake) => *namesake = item,
                None => others.push(item),
            }
        }
        others
    }

    fn object(
        self,
        old: &mut Map<String, Value>,
        new: Map<String, Value>,
    ) -> Result<(), MergeError> {
        // When keeping, nulls are not added, unless they are all that either side has.
        let skip_nulls =
            self.keep_existing && !(old.is_empty() && new.values().all(Value::is_null));
        for (key, value) in new {
            if !(skip_nulls && value.is_null()) {
                self.slot(old.entry(key).or_insert(Value::Null), value, false)?;
            }
        }
        Ok(())
    }
}

/// The position of each item whose `name` no other has.
fn unique_names(items: &[Value]) -> HashMap<String, usize> {
    let mut positions = HashMap::new();
    for (position, item) in items.iter().enumerate() {
        if let Some(name) = item["name"].as_str() {
            let entry = positions.entry(name).and_modify(|it| *it = None);
            entry.or_insert(Some(position));
        }
    }
    let unique = |(name, position): (&str, Option<usize>)| Some((name.to_owned(), position?));
    positions.into_iter().filter_map(unique).collect()
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(truth) => !truth,
        Value::Number(n) => n.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}
