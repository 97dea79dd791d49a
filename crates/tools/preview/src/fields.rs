//! The difference between two objects, field by field.

use std::collections::BTreeSet;
use std::fmt;

use crossplane_gocompat::quantity;
use crossplane_object::fieldpath::{Path, Segment};
use serde::Serialize;
use serde_json::Value;

/// Of a longer text, only the part that changes is shown, with some characters around it.
const LONG_TEXT: usize = 100;
const CONTEXT: usize = 20;

/// A field that is added, changed or removed. Null stands for its absence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Field {
    pub path: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub before: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub after: Value,
}

impl Field {
    pub fn sign(&self) -> char {
        match (&self.before, &self.after) {
            (Value::Null, _) => '+',
            (_, Value::Null) => '-',
            _ => '~',
        }
    }

    pub fn values(&self) -> String {
        match (&self.before, &self.after) {
            (Value::Null, value) | (value, Value::Null) => value.to_string(),
            (Value::String(before), Value::String(after)) if before.len() > LONG_TEXT => {
                let [before, after] = around_difference(before, after).map(Value::from);
                format!("{before} -> {after}")
            }
            (before, after) => format!("{before} -> {after}"),
        }
    }
}

/// Two texts without most of what they begin and end with alike.
fn around_difference(before: &str, after: &str) -> [String; 2] {
    let [old, new] = [before, after].map(|it| it.chars().collect::<Vec<_>>());
    let alike = |(old, new): &(&char, &char)| old == new;
    let start = old.iter().zip(&new).take_while(alike).count();
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let [start, end] = [start, ends.take_while(alike).count()].map(|it| it.saturating_sub(CONTEXT));
    let dots = |cut| if cut > 0 { "..." } else { "" };
    [old, new].map(|it| {
        let middle: String = it[start..it.len() - end].iter().collect();
        format!("{}{middle}{}", dots(start), dots(end))
    })
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.sign(), self.path, self.values())
    }
}

/// The leaves that differ. A list of plain values is one leaf.
pub fn between(before: &Value, after: &Value) -> Vec<Field> {
    let mut fields = Vec::new();
    compare(before, after, &mut Vec::new(), &mut fields);
    fields
}

fn keys<'a>(values: &[&'a Value]) -> BTreeSet<&'a String> {
    let objects = values.iter().filter_map(|it| it.as_object());
    objects.flat_map(|it| it.keys()).collect()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn compare(before: &Value, after: &Value, path: &mut Vec<Segment>, fields: &mut Vec<Field>) {
    if before == after {
        return;
    }
    let both = |is: fn(&Value) -> bool| [before, after].iter().all(|it| it.is_null() || is(it));
    let (names, old, new) = (keys(&[before, after]), items(before), items(after));
    if both(Value::is_object) && !names.is_empty() {
        for name in names {
            path.push(Segment::Field(name.clone()));
            compare(&before[name], &after[name], path, fields);
            path.pop();
        }
    } else if both(Value::is_array) && old.iter().chain(new).any(Value::is_object) {
        // Without their common end, an item that comes or goes does not move all that follow it.
        let ends = old.iter().rev().zip(new.iter().rev());
        let common = ends.take_while(|(old, new)| old == new).count();
        let [old, new] = [old, new].map(|it| &it[..it.len() - common]);
        for index in 0..old.len().max(new.len()) {
            let [old, new] = [old, new].map(|it| it.get(index).unwrap_or(&Value::Null));
            path.push(Segment::Index(index));
            compare(old, new, path, fields);
            path.pop();
        }
    } else {
        fields.push(Field {
            path: path.iter().cloned().collect::<Path>().to_string(),
            before: before.clone(),
            after: after.clone(),
        });
    }
}

/// What is known of the pass that an XR has without the files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Baseline {
    /// It is the cluster's own, so whatever it would write is there already in some form.
    Faithful,
    /// Its functions may not be the cluster's.
    Doubtful,
}

/// `live` as it would be if the API server stored exactly what it is sent.
///
/// The server adds defaults, drops zeros and respells quantities, which no schema tells. Where the
/// `baseline` pass sends what the new pass sends, the difference from `live` is only that.
pub fn as_sent(live: &Value, baseline: &Value, after: &Value, trust: Baseline) -> Value {
    respell([live, baseline, after], trust, false)
}

fn respell(all: [&Value; 3], trust: Baseline, is_in_list: bool) -> Value {
    let [live, baseline, after] = all;
    let is_faithful = trust == Baseline::Faithful;
    if live == baseline || live == after {
        return live.clone();
    }
    if baseline == after && (is_faithful || is_spelling(live, after, is_in_list)) {
        return after.clone();
    }
    if all.iter().all(|it| it.is_object()) {
        let field = |name: &String| respell(all.map(|it| &it[name]), trust, is_in_list);
        let fields = keys(&all).into_iter().map(|name| (name, field(name)));
        return fields.filter(|(_, it)| !it.is_null()).collect();
    }
    match all.map(|it| it.as_array().map(Vec::len)) {
        [Some(held), Some(sent), Some(new)] if held == sent && sent == new => (0..held)
            .map(|index| respell(all.map(|it| &it[index]), trust, true))
            .collect(),
        [Some(held), Some(sent), _] if held == sent && is_faithful => baseline.clone(),
        _ => live.clone(),
    }
}

fn is_spelling(live: &Value, sent: &Value, is_in_list: bool) -> bool {
    let amount = |it: &Value| it.as_f64().or(quantity::approximate(it.as_str()?).ok());
    match (live, sent) {
        (_, Value::Null) => is_in_list,
        (Value::Null, _) => ["false", "0", "\"\"", "[]", "{}"].contains(&&*sent.to_string()),
        _ => amount(live).is_some() && amount(live) == amount(sent),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn told(before: &Value, after: &Value) -> String {
        let all: Vec<_> = between(before, after)
            .iter()
            .map(Field::to_string)
            .collect();
        all.join("; ")
    }

    #[test]
    fn leaves_are_told_apart() {
        let cases = json!([
            [{"a": {"b.c": 1, "d": 1}}, {"a": {"b.c": 2}, "e": {"f": {}}}, "~ a[b.c]: 1 -> 2; - a.d: 1; + e.f: {}"],
            [{"a": [1, 2]}, {"a": [2]}, "~ a: [1,2] -> [2]"],
            [{"a": [{"n": 1}, {"n": 3}]}, {"a": [{"n": 1}, {"n": 2}, {"n": 3}]}, "+ a[1].n: 2"],
            [{"a": [{"n": 1}, {"n": 2}]}, {"a": [{"n": 2}]}, "- a[0].n: 1"],
            [{"a": {"n": 1}}, {"a": 1}, "~ a: {\"n\":1} -> 1"],
        ]);
        for case in cases.as_array().unwrap() {
            assert_eq!(told(&case[0], &case[1]), case[2]);
        }
    }

    #[test]
    fn a_long_text_is_cut_to_its_change() {
        let text = |middle| json!({"a": format!("{0}{middle}{0}", "é".repeat(99))});
        let shown = |middle| format!("\"...{0}{middle}{0}...\"", "é".repeat(CONTEXT));
        assert_eq!(
            told(&text("x"), &text("yz")),
            format!("~ a: {} -> {}", shown("x"), shown("yz"))
        );
    }

    #[test]
    fn what_the_server_respells_is_no_change() {
        let live = json!({"cpu": "1", "drift": 1, "list": [{"image": "a", "policy": "Always"}]});
        let sent =
            |image| json!({"cpu": "1000m", "drift": 2, "off": false, "list": [{"image": image}]});
        let changes = |trust| told(&as_sent(&live, &sent("a"), &sent("b"), trust), &sent("b"));
        let image = r#"~ list[0].image: "a" -> "b""#;
        assert_eq!(changes(Baseline::Faithful), image);
        assert_eq!(
            changes(Baseline::Doubtful),
            format!("~ drift: 1 -> 2; {image}")
        );
    }
}
