//! Tells the status updates that a reconcile has no use for, from the objects' text and without a tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::value::RawValue;

use crate::Change;

/// Paths of keys within a status. Each stands for all that is below it.
#[derive(Clone, Debug)]
pub struct StatusFields(pub Arc<[Vec<String>]>);

/// The text of a field in two versions of an object. Either may lack it.
type Versions<'a> = [Option<&'a RawValue>; 2];

impl StatusFields {
    /// Whether a change is to a status alone, and leaves these fields as they were. When in doubt, it is not.
    pub(super) fn are_untouched_by(&self, change: &Change) -> bool {
        match (&change.before, &change.after) {
            // A list may come with a new schema, under which the same object needs another write.
            (Some(before), Some(after)) if !change.is_listed => {
                self.are_untouched([before.text(), after.text()])
            }
            _ => false,
        }
    }

    fn are_untouched(&self, objects: [&[u8]; 2]) -> bool {
        let [Ok(before), Ok(after)] = objects.map(serde_json::from_slice) else {
            return false;
        };
        let mut changed = differences([before, after]);
        let (Some(status), Some(metadata)) = (changed.remove("status"), changed.remove("metadata"))
        else {
            return false;
        };
        let is_bookkeeping = |name: &String| name == "resourceVersion" || name == "managedFields";
        let paths: Vec<_> = self.0.iter().map(Vec::as_slice).collect();
        changed.is_empty()
            && changed_within(metadata).is_some_and(|it| it.keys().all(is_bookkeeping))
            && !touches(status, &paths)
    }
}

/// Whether a field that has changed has done so at one of the `paths` within it.
fn touches(field: Versions, paths: &[&[String]]) -> bool {
    if paths.is_empty() {
        return false;
    }
    let Some(changed) = changed_within(field).filter(|_| paths.iter().all(|it| !it.is_empty()))
    else {
        return true;
    };
    changed.into_iter().any(|(name, field)| {
        let below = paths.iter().filter_map(|it| it.split_first());
        let below = below.filter_map(|(first, rest)| (*first == name).then_some(rest));
        touches(field, &below.collect::<Vec<_>>())
    })
}

/// `None` if a version is there and is no object.
fn changed_within(field: Versions<'_>) -> Option<BTreeMap<String, Versions<'_>>> {
    let [before, after] = field.map(|it| serde_json::from_str(it.map_or("{}", RawValue::get)).ok());
    Some(differences([before?, after?]))
}

fn differences(
    [before, after]: [BTreeMap<String, &RawValue>; 2],
) -> BTreeMap<String, Versions<'_>> {
    let mut all = BTreeMap::<_, Versions>::new();
    for (side, fields) in [before, after].into_iter().enumerate() {
        for (name, text) in fields {
            all.entry(name).or_default()[side] = Some(text);
        }
    }
    all.retain(|_, [before, after]| before.map(RawValue::get) != after.map(RawValue::get));
    all
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::unchanged::tests::random_object;

    fn are_untouched(paths: &[&[&str]], before: &Value, edit: &Value) -> bool {
        let owned = |path: &&[&str]| path.iter().map(ToString::to_string).collect();
        let mut after = before.clone();
        json_patch::merge(&mut after, &json!({"metadata": {"resourceVersion": "2"}}));
        json_patch::merge(&mut after, edit);
        let texts = [before, &after].map(Value::to_string);
        StatusFields(paths.iter().map(owned).collect())
            .are_untouched(texts.each_ref().map(String::as_bytes))
    }

    #[test]
    fn only_a_change_to_other_fields_of_the_status_alone_is_passed_over() {
        let before = json!({"metadata": {"resourceVersion": "1"}, "spec": {"size": 1}});
        for (edit, expected) in [
            (json!({"status": {"id": 1}}), true),
            (json!({"status": {"at": {"seen": 1}}}), true),
            (
                json!({"status": {"id": 1}, "metadata": {"managedFields": []}}),
                true,
            ),
            (json!({"status": {"at": {"arn": 1}}}), false),
            (json!({"status": {"at": "text"}}), false),
            (json!({"status": {"id": 1}, "spec": {"size": 2}}), false),
            (json!({"status": {"id": 1}, "data": {}}), false),
            (
                json!({"status": {"id": 1}, "metadata": {"deletionTimestamp": "now"}}),
                false,
            ),
            (json!({"metadata": {"managedFields": []}}), false),
        ] {
            assert_eq!(
                are_untouched(&[&["at", "arn"]], &before, &edit),
                expected,
                "{edit}"
            );
            assert!(
                !are_untouched(&[&["at", "arn"], &[]], &before, &edit),
                "{edit}"
            );
        }
    }

    #[test]
    fn a_change_that_is_passed_over_leaves_each_field_as_it_was() {
        let (mut rng, mut passed_over) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..5_000 {
            let before = json!({"metadata": {}, "status": random_object(&mut rng, 2)});
            let edit = json!({"status": random_object(&mut rng, 2)});
            let path: Vec<_> = (0..rng.u8(1..4))
                .map(|_| ["a", "b"][rng.usize(..2)])
                .collect();
            if are_untouched(&[&path], &before, &edit) {
                let (mut after, pointer) = (before.clone(), format!("/status/{}", path.join("/")));
                json_patch::merge(&mut after, &edit);
                assert_eq!(
                    before.pointer(&pointer),
                    after.pointer(&pointer),
                    "{edit} into {before}"
                );
                passed_over += 1;
            }
        }
        assert!(passed_over > 500, "only {passed_over} were passed over");
    }
}
