use crossplane_fuzz::recorded::{cases, random_value};
use crossplane_fuzz::{Grammar, check, recorded};
use serde_json::json;

use super::*;

const TABLE: &str = include_str!("../../testdata/fieldpath.jsonl");

fn answer(input: &Value) -> Option<Value> {
    let path = Path::parse(input["path"].as_str().unwrap()).ok()?;
    let mut object = input["object"].clone();
    Some(match input["op"].as_str().unwrap() {
        "parse" => {
            let segment = |segment: &Segment| match segment {
                Segment::Field(name) => json!(name),
                Segment::Index(index) => json!(index),
            };
            path.segments().iter().map(segment).collect()
        }
        "get" => match path.get(&object).ok()? {
            Some(value) => json!({"found": true, "value": value}),
            None => json!({"found": false}),
        },
        "set" => {
            path.set(&mut object, input["value"].clone()).ok()?;
            object
        }
        "expand" => {
            let mut mark = |slot: &mut Value| {
                *slot = json!("matched");
                Ok::<_, Error>(())
            };
            path.for_each_match(&mut object, &mut mark).ok()?;
            let mut paths = marked(&object, &[]);
            paths.sort();
            json!(paths)
        }
        other => panic!("unknown operation {other}"),
    })
}

fn marked(value: &Value, at: &[Segment]) -> Vec<String> {
    let below = |segment, child| marked(child, &[at, &[segment]].concat());
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(i, v)| below(Segment::Index(i), v))
            .collect(),
        Value::Object(map) => map
            .iter()
            .flat_map(|(k, v)| below(Segment::Field(k.clone()), v))
            .collect(),
        _ if value == "matched" => vec![
            Path {
                segments: at.to_vec(),
            }
            .to_string(),
        ],
        _ => Vec::new(),
    }
}

#[test]
fn answers_as_upstream_does() {
    assert_eq!(cases(TABLE).count(), 101);
    // YAML's `metadata:` is null, and some clients drop it where others send it. It counts as absent.
    let differences = [
        (r#"get "nul[0]""#, json!({"found": false})),
        (r#"expand "nul[*]""#, json!([])),
        ("set: field of a null field", json!({"a": {"k": 1}})),
        ("set: index of a null field", json!({"a": [1]})),
    ];
    recorded::check(
        TABLE,
        &differences.map(|(name, ours)| (name, Some(ours))),
        answer,
    );
}

#[test]
fn fuzz_a_printed_path_parses_to_itself() {
    let paths = Grammar {
        samples: &["a.b[0].c[*]", "metadata.labels['example.org/a']"],
        words: "a b 0 1 . . [ [ ] ] * ' \" +",
    };
    check(5_000, |rng| {
        let text = paths.text(rng);
        if let Ok(path) = Path::parse(&text) {
            assert_eq!(Path::parse(&path.to_string()), Ok(path), "{text:?}");
        }
    });
}

#[test]
fn the_limit_on_an_index_is_exact() {
    let set = |index: usize| {
        let path = Path::parse(&format!("a[{index}]")).unwrap();
        path.set(&mut json!({}), json!(1))
    };
    assert_eq!(set(MAX_INDEX), Ok(()));
    for index in [MAX_INDEX + 1, u32::MAX as usize] {
        assert_eq!(set(index), Err(Error::Index(index)));
    }
}

#[test]
fn fuzz_a_write_reads_back_or_changes_nothing() {
    check(5_000, |rng| {
        let steps = (0..rng.u8(..4)).map(|_| [".a", ".b", "[0]", "[2]", "[1025]"][rng.usize(..5)]);
        let path = Path::parse(&format!("a{}", steps.collect::<String>())).unwrap();
        let before = json!({"a": random_value(rng, 3)});
        let value = random_value(rng, 1);
        let mut after = before.clone();
        match path.set(&mut after, value.clone()) {
            Ok(()) => assert_eq!(path.get(&after), Ok(Some(&value)), "{path} in {before}"),
            Err(_) => assert_eq!(after, before, "{path}"),
        }
    });
}

#[test]
fn nesting_is_bounded() {
    assert_eq!(
        Path::parse(&"[0]".repeat(1_000_000)),
        Err(SyntaxError::TooDeep)
    );
    let deepest = Path::parse(&["a"; MAX_DEPTH].join(".")).unwrap();
    assert_eq!(deepest.set(&mut json!({}), json!(1)), Ok(()));
    assert_eq!(
        deepest.set(&mut json!({}), json!([[1]])),
        Err(Error::TooDeep(130))
    );
}

#[test]
fn a_wildcard_matches_a_key_that_is_a_star() {
    let input = json!({"op": "expand", "path": "m[*]", "object": {"m": {"*": 1, "k": 2}}});
    assert_eq!(answer(&input), Some(json!(["m.k", "m[*]"])));
}

#[test]
fn syntax_errors_point_at_the_fault() {
    for (text, message) in [
        ("a..b", "unexpected '.' at position 2"),
        ("a[]", "unexpected ']' at position 2"),
        ("a[b[0]]", "unexpected '[' at position 3"),
        ("a.b[0", "the '[' at position 3 is never closed"),
    ] {
        assert_eq!(Path::parse(text).unwrap_err().to_string(), message);
    }
}
