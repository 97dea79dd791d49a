use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crossplane_fuzz::recorded;
use crossplane_fuzz::recorded::{cases, chain, typed};
use crossplane_gocompat::strconv::format_float;
use serde_json::json;

use super::*;

const TABLE: &str = include_str!("../../testdata/transforms.jsonl");

fn run(transforms: &Value, input: Any) -> Result<Any, Error> {
    apply(&typed::<Vec<_>>(transforms), input, &Patterns::default())
}

fn conversion(name: &str) -> Value {
    json!({"type": "string", "string": {"type": "Convert", "convert": name}})
}

#[test]
fn answers_as_upstream_does() {
    let differences = [
        // Overflow is an error, where upstream wraps or leaves the result to the processor.
        ("math Multiply 3 of 9223372036854775807", None),
        ("convert to int of 1e+30 (amd64)", None),
        ("math ClampMax 2 of 1e+30 (amd64)", Some(json!(2))),
        // Half of a surrogate pair is not JSON, where upstream reads it as U+FFFD.
        (
            r#"convert to object format json of "{\"a\":\"\\ud800\"}""#,
            None,
        ),
        // JSON's null stays null, where upstream keeps a map that is nil.
        ("chain: json null object then %v", Some(json!("<nil>"))),
    ];
    recorded::check(TABLE, &differences, |input| {
        Some(
            match run(&input["transforms"], Any::from_object(&input["value"])).ok()? {
                Any::Float(n) if !n.is_finite() => json!({"$float": format_float(n, 'g', None)}),
                Any::String(bytes) if str::from_utf8(&bytes).is_err() => {
                    json!({"$bytes": STANDARD.encode(bytes)})
                }
                other => other.into_json().unwrap(),
            },
        )
    });
}

#[test]
fn no_error_shows_its_input() {
    let inputs = [
        json!("hunter2"),
        json!(["hunter2"]),
        json!({"hunter2": 1}),
        json!(7_654_321),
    ];
    let mut failures = 0;
    for case in cases(TABLE) {
        let transforms = &case["input"]["transforms"];
        // Compiling each pattern again is slow, and the first input already reaches its errors.
        let count = if transforms.to_string().contains("regexp") {
            1
        } else {
            inputs.len()
        };
        for error in inputs[..count]
            .iter()
            .filter_map(|input| run(transforms, Any::from_object(input)).err())
        {
            let message = chain(&error);
            assert!(
                !message.contains("hunter2") && !message.contains("7654321"),
                "{message}"
            );
            failures += 1;
        }
    }
    assert!(failures > 500, "only {failures} errors were seen");
}

#[test]
fn any_bytes_survive_base64_and_formatting() {
    let format = json!({"type": "string", "string": {"fmt": "%s"}});
    let transforms = json!([conversion("FromBase64"), format, conversion("ToBase64")]);
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let bytes: Vec<u8> = (0..rng.u8(..20)).map(|_| rng.u8(..)).collect();
        let encoded = Any::from(STANDARD.encode(bytes));
        assert_eq!(run(&transforms, encoded.clone()).unwrap(), encoded);
    }
}

#[test]
fn growing_text_stops_at_the_limit() {
    let double = json!({"type": "string", "string": {"fmt": "%[1]s%[1]s"}});
    let join = json!({"type": "string", "string": {"type": "Join", "join": {"separator": "-".repeat(1 << 20)}}});
    for (transforms, input) in [
        (json!(vec![double; 100]), "x".into()),
        (
            json!(vec![conversion("ToBase64"); 100]),
            "x".repeat(3 << 20).into(),
        ),
        (json!([join]), Any::List(vec![Any::Nil; 100_000])),
    ] {
        assert!(matches!(
            run(&transforms, input).unwrap_err().problem,
            Problem::TooLong(_)
        ));
    }
}
