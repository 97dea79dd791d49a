//! Test support: tables of upstream's recorded answers, and random values.

#![expect(
    clippy::missing_panics_doc,
    clippy::unwrap_used,
    reason = "only tests call these"
)]

use std::error::Error;

use fastrand::Rng;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The cases of a table: each has a `name`, an `input`, and an `output` unless upstream fails.
pub fn cases(table: &str) -> impl Iterator<Item = Value> {
    table
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
}

/// Checks `answer` against every case, with `None` for a failure.
///
/// `differences` has our answer for each case in which we differ from upstream on purpose.
pub fn check(
    table: &str,
    differences: &[(&str, Option<Value>)],
    answer: impl Fn(&Value) -> Option<Value>,
) {
    let mut wrong = Vec::new();
    let mut differing = 0;
    for case in cases(table) {
        let name = &case["name"];
        let mut expected = case.get("output");
        if let Some((_, ours)) = differences.iter().find(|(listed, _)| name == listed) {
            assert_ne!(ours.as_ref(), expected, "{name} is not a difference");
            expected = ours.as_ref();
            differing += 1;
        }
        // As text, so that 0.0 and -0.0 differ.
        let [actual, expected] = [answer(&case["input"]).as_ref(), expected]
            .map(|value| value.map_or("an error".to_owned(), Value::to_string));
        if actual != expected {
            wrong.push(format!("{name}: got {actual}, expected {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(differing, differences.len(), "a difference names no case");
}

/// A case as the type that the code under test takes.
pub fn typed<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}

/// An error and its causes, as a user would read them.
pub fn chain(error: &dyn Error) -> String {
    error.source().map_or(error.to_string(), |source| {
        format!("{error}: {}", chain(source))
    })
}

/// A value from a small vocabulary, so that two of them often overlap.
pub fn random_value(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 9 }) {
        0 => Value::Null,
        1 => json!(rng.bool()),
        2 => json!(rng.u8(..3)),
        3 => json!(["", "x", "y"][rng.usize(..3)]),
        4 | 5 => (0..rng.u8(..4))
            .map(|_| random_value(rng, depth - 1))
            .collect(),
        _ => (0..rng.u8(..4))
            .map(|_| {
                (
                    ["a", "b", "c"][rng.usize(..3)],
                    random_value(rng, depth - 1),
                )
            })
            .collect(),
    }
}
