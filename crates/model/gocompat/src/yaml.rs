//! The exact bytes that `sigs.k8s.io/yaml` writes for a value.
//!
//! A Composition's hash is taken over them, so every choice of quoting, folding and key order
//! matters, and no other YAML writer will do. That library goes by way of JSON text, which it reads
//! back as YAML; the trip changes some strings and fails on others.

mod order;
mod style;
mod writer;

use std::borrow::Cow;

use serde_json::{Map, Number, Value};

use self::writer::Writer;
use crate::json;
use crate::strconv::format_float;

/// A line break to a YAML reader, though JSON does not escape it.
const NEXT_LINE: char = '\u{85}';

/// How far a YAML reader looks ahead for the colon after a key.
const MAX_KEY: usize = 1024;

/// A value that Go cannot write as YAML.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A string holds a character that YAML forbids and JSON does not escape.
    #[error("a string holds the character U+{:04X}", u32::from(*.0))]
    Character(char),
    /// A key is too long.
    #[error("a key is longer than {MAX_KEY} characters")]
    LongKey,
}

/// Writes one document.
pub fn marshal(value: &Value) -> Result<String, Error> {
    let mut writer = Writer::new();
    node(&mut writer, value, 0, false)?;
    Ok(writer.finish())
}

/// `indent` is where the lines of a collection start, and those of a scalar that takes several.
fn node(writer: &mut Writer, value: &Value, indent: usize, after_key: bool) -> Result<(), Error> {
    match value {
        Value::Null => writer.word("null"),
        Value::Bool(truth) => writer.word(&truth.to_string()),
        Value::Number(n) => writer.word(&number(n)),
        Value::String(text) => writer.string(&read_back(text)?, indent.max(2)),
        Value::Array(items) if items.is_empty() => writer.word("[]"),
        Value::Object(map) if map.is_empty() => writer.word("{}"),
        Value::Array(items) => {
            // The dashes of a list line up with the key that holds it.
            let indent = if after_key { indent - 2 } else { indent };
            for item in items {
                writer.entry("-", indent);
                node(writer, item, indent + 2, false)?;
            }
        }
        Value::Object(map) => mapping(writer, map, indent)?,
    }
    Ok(())
}

fn mapping(writer: &mut Writer, map: &Map<String, Value>, indent: usize) -> Result<(), Error> {
    for (key, value) in order::sorted(map) {
        if json::string(key.as_bytes()).chars().count() > MAX_KEY {
            return Err(Error::LongKey);
        }
        if key.contains(NEXT_LINE) {
            return Err(Error::Character(NEXT_LINE));
        }
        let key = read_back(key)?;
        let simple = key.len() <= 128 && !key.contains(style::is_break);
        if simple {
            writer.key(&key, indent);
        } else {
            writer.entry("?", indent);
            writer.string(&key, indent + 2);
            writer.entry(":", indent);
        }
        node(writer, value, indent + 2, simple)?;
    }
    Ok(())
}

/// A float whose JSON form has no point or exponent is read back as an integer, if it fits one.
fn number(number: &Number) -> String {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else {
        return number.to_string();
    };
    match json::float(float).parse::<i128>() {
        Ok(n) if i64::try_from(n).is_ok() || u64::try_from(n).is_ok() => n.to_string(),
        _ => format_float(float, 'g', None),
    }
}

/// What a YAML reader makes of the JSON form of `text`.
fn read_back(text: &str) -> Result<Cow<'_, str>, Error> {
    let forbidden =
        |&c: &char| c != NEXT_LINE && matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    if let Some(c) = text.chars().find(forbidden) {
        return Err(Error::Character(c));
    }
    if !text.contains(NEXT_LINE) {
        return Ok(text.into());
    }
    if text.contains("\u{85}--- ") || text.contains("\u{85}... ") {
        return Err(Error::Character(NEXT_LINE));
    }
    // Lines are folded: spaces around breaks go, one break is a space, and n are n - 1 newlines.
    let mut folded = String::new();
    let mut rest = text;
    while let Some((line, after)) = rest.split_once(NEXT_LINE) {
        folded += line.trim_end_matches(' ');
        rest = after.trim_start_matches([' ', NEXT_LINE]);
        match after
            .strip_suffix(rest)
            .unwrap_or_default()
            .matches(NEXT_LINE)
            .count()
        {
            0 => folded.push(' '),
            more => folded += &"\n".repeat(more),
        }
    }
    Ok((folded + rest).into())
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::{Grammar, check};
    use serde_json::json;

    use super::*;

    #[test]
    fn writes_block_style_with_natural_key_order() {
        let value = json!({"a10": [{"on": "1.0"}, []], "a2": "x\ny\n", "a": 1e6});
        assert_eq!(
            marshal(&value).unwrap(),
            "a: 1000000\na2: |\n  x\n  y\na10:\n- \"on\": \"1.0\"\n- []\n"
        );
    }

    #[test]
    fn keys_whose_order_is_cyclic_are_all_written() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..50 {
            let key = |_| {
                let tail = ["", "beta1", "-x"][rng.usize(..3)];
                (format!("v{}{tail}", rng.u32(..200)), json!(1))
            };
            let map: Map<_, _> = (0..100).map(key).collect();
            let yaml = marshal(&map.clone().into()).unwrap();
            let read = yaml.lines().map(|line| (line.replace(": 1", ""), json!(1)));
            assert_eq!(yaml.lines().count(), map.len());
            assert_eq!(read.collect::<Map<_, _>>(), map);
        }
    }

    /// Else an edit to a Composition would not make a new revision.
    #[test]
    fn fuzz_different_values_are_written_differently() {
        let long = "a few words that are folded ".repeat(5);
        let texts = Grammar {
            samples: &[&long, "a\n b\n\n", "2001-02-03 4:05:06", "0x_1f"],
            words: "a 1 0 . : - # ' \" \\ \n \t \u{2028} ~ null |",
        };
        check(1_000, |rng| {
            let [one, other] = [(); 2].map(|()| texts.text(rng));
            let written = |text: &str| marshal(&json!({text: [text, {"k": text}]})).ok();
            if let Some((first, second)) = written(&one).zip(written(&other)) {
                assert_eq!(first == second, one == other, "{one:?} {other:?}");
            }
        });
    }
}
