//! Compares summaries of objects with a recording.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// The parts of a summary in which a key that was not recorded is a difference.
const EXACT: [&str; 2] = ["spec", "data"];

/// Describes each difference. Both arguments map the objects' keys to their summaries.
pub fn differences(recorded: &Value, actual: &Value) -> Vec<String> {
    differences_at(&[], recorded, actual)
}

fn differences_at(path: &[&str], recorded: &Value, actual: &Value) -> Vec<String> {
    let (Value::Object(recorded), Value::Object(actual)) = (recorded, actual) else {
        let difference = || {
            format!(
                "{}\n  recorded: {recorded}\n  actual:   {actual}",
                path.join(" > ")
            )
        };
        return Vec::from_iter((recorded != actual).then(difference));
    };
    let mut keys: BTreeSet<_> = recorded.keys().collect();
    if path.is_empty() || path.get(1).is_some_and(|part| EXACT.contains(part)) {
        keys.extend(actual.keys());
    }
    let absent = json!("<absent>");
    keys.into_iter()
        .flat_map(|key| {
            let [recorded, actual] =
                [recorded, actual].map(|side| side.get(key).unwrap_or(&absent));
            differences_at(&[path, &[key]].concat(), recorded, actual)
        })
        .collect()
}

#[test]
fn only_metadata_and_status_may_hold_more_than_was_recorded() {
    let recorded = json!({
        "Widget/a": {"spec": {"size": {"min": 1}}, "labels": {"kept": "x", "dropped": "<absent>"}, "status": {}},
        "Widget/gone": "<absent>",
    });
    let actual =
        json!({"Widget/a": {"spec": {"size": {"min": 1}}, "labels": {"kept": "x"}, "status": {}}});
    for (change, expected) in [
        (json!({}), None),
        (
            json!({"Widget/a": {"labels": {"more": "y"}, "status": {"more": 1}}}),
            None,
        ),
        (
            json!({"Widget/a": {"labels": {"kept": null}}}),
            Some("Widget/a > labels > kept"),
        ),
        (
            json!({"Widget/a": {"labels": {"dropped": "y"}}}),
            Some("Widget/a > labels > dropped"),
        ),
        (
            json!({"Widget/a": {"spec": {"size": {"max": 2}}}}),
            Some("Widget/a > spec > size > max"),
        ),
        (
            json!({"Widget/a": {"spec": {"size": {"min": "1"}}}}),
            Some("Widget/a > spec > size > min"),
        ),
        (json!({"Widget/a": null}), Some("Widget/a")),
        (json!({"Widget/b": {}}), Some("Widget/b")),
        (json!({"Widget/gone": {}}), Some("Widget/gone")),
    ] {
        let found = differences(&recorded, &crossplane_e2e::merged(actual.clone(), &change));
        let paths: Vec<_> = found
            .iter()
            .filter_map(|text| text.lines().next())
            .collect();
        assert_eq!(paths, Vec::from_iter(expected), "{change}");
    }
}
