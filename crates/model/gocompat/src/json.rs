//! The bytes that Go's `encoding/json` writes. Users hash them and store them in Secrets.

use serde_json::{Number, Value};

use crate::strconv::format_float;
use crate::strings::runes;
use crate::{Any, NotFinite};

/// Go's `json.Marshal`: compact, keys sorted, and `<`, `>` and `&` escaped.
pub fn marshal(value: &Any) -> Result<String, NotFinite> {
    Ok(match value {
        Any::Nil => "null".to_owned(),
        Any::Bool(truth) => truth.to_string(),
        Any::Int(n) => n.to_string(),
        Any::Float(n) if n.is_finite() => float(*n),
        Any::Float(_) => return Err(NotFinite),
        Any::String(bytes) => string(bytes),
        Any::List(items) => {
            let items: Result<Vec<_>, _> = items.iter().map(marshal).collect();
            format!("[{}]", items?.join(","))
        }
        Any::Map(map) => {
            let entries: Result<Vec<_>, _> = map
                .iter()
                .map(|(key, value)| Ok(format!("{}:{}", string(key.as_bytes()), marshal(value)?)))
                .collect();
            format!("{{{}}}", entries?.join(","))
        }
    })
}

/// Changes numbers as a trip through the API server would: a whole float comes back an integer.
pub fn normalize_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => {
            let whole = number.as_f64().and_then(|n| float(n).parse::<i64>().ok());
            if let Some(whole) = whole {
                *number = Number::from(whole);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(normalize_numbers),
        Value::Object(map) => map.values_mut().for_each(normalize_numbers),
        _ => {}
    }
}

/// A finite float, written as JavaScript would.
pub(crate) fn float(value: f64) -> String {
    if value == 0.0 || (1e-6..1e21).contains(&value.abs()) {
        format_float(value, 'f', None)
    } else {
        format_float(value, 'e', None).replace("e-0", "e-")
    }
}

pub(crate) fn string(bytes: &[u8]) -> String {
    let mut out = String::from('"');
    for rune in runes(bytes) {
        match rune {
            Ok('"') => out += "\\\"",
            Ok('\\') => out += "\\\\",
            Ok('\u{8}') => out += "\\b",
            Ok('\u{c}') => out += "\\f",
            Ok('\n') => out += "\\n",
            Ok('\r') => out += "\\r",
            Ok('\t') => out += "\\t",
            Ok(c @ (..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}')) => {
                out.extend([format!("\\u{:04x}", u32::from(c))]);
            }
            Ok(c) => out.push(c),
            Err(_) => out += "\\ufffd",
        }
    }
    out + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_and_number_reads_back() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..2_000 {
            let text: String = (0..8).map(|_| rng.char(..'\u{2100}')).collect();
            let number = f64::from(rng.i32(..)) * 10_f64.powi(rng.i32(-30..30));
            let value = Any::List(vec![text.into(), Any::Float(number)]);
            let read = serde_json::from_str(&marshal(&value).unwrap()).unwrap();
            assert_eq!(Any::from_plain_json(&read), value);
        }
    }
}
