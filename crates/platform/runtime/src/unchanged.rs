//! Whether a write would change nothing, judged from the live object alone.
//!
//! No memory is involved, so a new leader comes to the same answer. When unsure, the answer is
//! no: a needless write costs a request, while a skipped one leaves drift.

use serde_json::Value;

/// Whether a JSON merge patch would leave `live` as it is.
pub(crate) fn by_merge(live: &Value, patch: &Value) -> bool {
    let (Value::Object(live), Value::Object(patch)) = (live, patch) else {
        return live == patch;
    };
    patch.iter().all(|(name, wanted)| match live.get(name) {
        None => wanted.is_null(),
        Some(held) => !wanted.is_null() && by_merge(held, wanted),
    })
}

/// A merge patch without the values that `live` has already. It does the same to that version, and
/// is less for the API server to read.
///
/// Each null stays, since a watch may have pruned the field that it is for.
pub(crate) fn remainder(live: &Value, patch: &Value) -> Value {
    let Value::Object(patch) = patch else {
        return patch.clone();
    };
    let left = patch
        .iter()
        .filter_map(|(name, wanted)| match live.get(name) {
            Some(held) if held.is_object() && wanted.is_object() => {
                let left = remainder(held, wanted);
                (fields(&left).count() > 0).then_some((name, left))
            }
            Some(held) if held == wanted && !wanted.is_null() => None,
            _ => Some((name, wanted.clone())),
        });
    left.collect()
}

/// The merge patch that turns `before` into `after`.
pub fn difference(before: &Value, after: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return after.clone();
    };
    let removed = old.keys().filter(|name| !new.contains_key(*name));
    let changed = new
        .iter()
        .filter(|(name, value)| old.get(*name) != Some(value))
        .map(|(name, value)| (name, difference(&before[name], value)));
    (removed.map(|name| (name, Value::Null)).chain(changed)).collect()
}

/// Whether a server-side apply by `manager` would leave `live` as it is: the manager already owns
/// exactly the desired fields, and they have the desired values.
pub fn by_apply(live: &Value, manager: &str, desired: &Value) -> bool {
    applied_by(live, manager, &Value::Null).is_some_and(|entry| {
        entry["apiVersion"] == desired["apiVersion"]
            && owns_object(&entry["fieldsV1"], desired, live)
    })
}

/// As [`by_apply`], for these fields of the status. It does not matter who owns the `others`.
pub(crate) fn by_status_apply(
    live: &Value,
    manager: &str,
    fields: &Value,
    others: &[&str],
) -> bool {
    let entry = applied_by(live, manager, &"status".into());
    let owned = entry.map_or(&Value::Null, |entry| &entry["fieldsV1"]["f:status"]);
    owns_fields(owned, fields, &live["status"], others)
}

pub(crate) fn applied_by<'a>(
    live: &'a Value,
    manager: &str,
    subresource: &Value,
) -> Option<&'a Value> {
    let entries = live["metadata"]["managedFields"].as_array()?;
    entries.iter().find(|entry| {
        entry["manager"] == manager
            && entry["operation"] == "Apply"
            && entry["subresource"] == *subresource
    })
}

/// As [`owns_exactly`], for a whole object. What names it has no owner.
fn owns_object(owned: &Value, desired: &Value, live: &Value) -> bool {
    let names = ["apiVersion", "kind", "metadata"];
    let of_metadata = &owned["f:metadata"];
    owns_fields(owned, desired, live, &names)
        && owns_fields(
            of_metadata,
            &desired["metadata"],
            &live["metadata"],
            &["name", "namespace"],
        )
}

/// The members of a `FieldsV1` set are `f:NAME` for a field, `k:KEYS` for an item of a keyed list,
/// and `v:VALUE` for an item of a set. `.` is the node itself.
fn members(owned: &Value) -> impl Iterator<Item = (&String, &Value)> + Clone {
    let all = owned.as_object().into_iter().flatten();
    all.filter(|(member, _)| *member != ".")
}

/// Walks a `FieldsV1` set beside the values.
fn owns_exactly(owned: &Value, desired: &Value, live: &Value) -> bool {
    match (members(owned).count(), desired, live) {
        (0, ..) => desired == live,
        (_, Value::Object(_), Value::Object(_)) => owns_fields(owned, desired, live, &[]),
        // An apply also sets the order of the items, so lists that others add to are left to it.
        (count, Value::Array(items), Value::Array(_)) => {
            count == items.len() && desired == live && owns_items(owned, items)
        }
        _ => false,
    }
}

/// serde_json keeps all three sorted by name, so one pass takes the place of a search for each field.
/// In any other order the answer would be no.
fn owns_fields(owned: &Value, desired: &Value, live: &Value, but: &[&str]) -> bool {
    let mut wanted = fields(desired).filter(|(name, _)| !but.contains(name));
    let mut held = fields(live);
    let mut owned = members(owned)
        .map(|(member, owned)| (member.strip_prefix("f:"), owned))
        .filter(|(name, _)| name.is_none_or(|name| !but.contains(&name)));
    owned.all(|(name, owned)| {
        let desired = wanted.next().filter(|(it, _)| Some(*it) == name);
        let values = desired.zip(held.find(|(it, _)| Some(*it) == name));
        values.is_some_and(|((_, desired), (_, live))| owns_exactly(owned, desired, live))
    }) && wanted.next().is_none()
}

fn fields(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = object.as_object().into_iter().flatten();
    all.map(|(name, value)| (name.as_str(), value))
}

fn owns_items(owned: &Value, items: &[Value]) -> bool {
    members(owned).all(|(member, owned)| {
        let Some((tag, Ok(identity))) = member
            .split_once(':')
            .map(|(tag, json)| (tag, serde_json::from_str::<Value>(json)))
        else {
            return false;
        };
        items.iter().any(|item| match tag {
            "v" => *item == identity,
            "k" => by_merge(item, &identity) && owns_exactly(owned, item, item),
            _ => false,
        })
    })
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    /// Small JSON from few names and values, so that two of them often overlap.
    pub(crate) fn random_object(rng: &mut fastrand::Rng, depth: u8) -> Value {
        let field = |rng: &mut fastrand::Rng| match rng.u8(..6) {
            0 => Value::Null,
            1 => json!([rng.u8(..2)]),
            2 | 3 if depth > 0 => random_object(rng, depth - 1),
            _ => json!(rng.u8(..2)),
        };
        (0..rng.u8(..3))
            .map(|_| (rng.char('a'..='b').to_string(), field(rng)))
            .collect()
    }

    #[test]
    fn a_merge_is_unchanged_exactly_when_its_result_equals_the_live_object() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut unchanged = 0;
        for _ in 0..20_000 {
            let (live, patch) = (random_object(&mut rng, 2), random_object(&mut rng, 2));
            let mut merged = live.clone();
            json_patch::merge(&mut merged, &patch);
            assert_eq!(
                by_merge(&live, &patch),
                merged == live,
                "{patch} into {live}"
            );
            let mut by_remainder = live.clone();
            json_patch::merge(&mut by_remainder, &remainder(&live, &patch));
            assert_eq!(by_remainder, merged, "what remains of {patch} for {live}");
            unchanged += usize::from(merged == live);
        }
        assert!(
            (2_000..18_000).contains(&unchanged),
            "both answers must be common, not {unchanged}"
        );
    }

    #[test]
    fn what_remains_of_a_merge_is_what_differs_and_each_null() {
        let live = json!({"same": {"a": 1}, "spec": {"size": 1, "list": [1], "tier": "old"}});
        let patch = json!({"same": {"a": 1}, "spec": {"size": 1, "list": [1], "tier": "new", "pruned": null}});
        assert_eq!(
            remainder(&live, &patch),
            json!({"spec": {"tier": "new", "pruned": null}})
        );
    }
}
