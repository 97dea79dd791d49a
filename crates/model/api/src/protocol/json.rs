//! `google.protobuf.Struct`, which carries JSON.
//!
//! Values stay encoded until they are asked for, and are then decoded one level at a time. So the
//! limit on nesting is ours and not the decoder's, which gives up at 33 levels, and an object that
//! is sent to every step is encoded once.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::encoding::{WireType, encode_key, encode_varint, string};
use prost::{DecodeError, Message, Oneof};
use serde_json::{Map, Number, Value};

/// No limit on nesting may be higher. Code that walks a tree recurses, on a stack of 2 MiB.
pub const DEEPEST_NESTING: usize = 256;

/// A value can take two bytes in a message, and takes at least 32 in a tree.
pub const MOST_VALUES: usize = 2_000_000;

/// A list or an object that is smaller than this cannot have enough items to matter.
const COUNTED_FROM_BYTES: usize = 64 << 10;

/// Room for most fields of an object, so that their buffers seldom grow.
const USUAL_FIELD_BYTES: usize = 256;

/// 2^63. Whole numbers below it are integers to Kubernetes.
const INTEGER_BOUND: f64 = 9_223_372_036_854_775_808.0;

/// A JSON object.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Struct {
    #[prost(btree_map = "string, bytes", tag = "1")]
    fields: BTreeMap<String, Bytes>,
}

/// A [`Struct`] within another. It is on its way to a tree, so it needs no map of its own.
#[derive(Message)]
struct Object {
    #[prost(message, repeated, tag = "1")]
    fields: Vec<Field>,
}

#[derive(Message)]
struct Field {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

#[derive(Message)]
struct List {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    items: Vec<Bytes>,
}

#[derive(Message)]
struct Node {
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5, 6")]
    kind: Option<Kind>,
}

/// A [`Node`], read so that its items can be counted without keeping any.
#[derive(Message)]
struct Outline {
    #[prost(message, tag = "5")]
    object: Option<Items>,
    #[prost(message, tag = "6")]
    list: Option<Items>,
}

#[derive(Message)]
struct Items {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Skipped>,
}

#[derive(Message)]
struct Skipped {}

#[derive(Oneof)]
enum Kind {
    #[prost(int32, tag = "1")]
    Null(i32),
    #[prost(double, tag = "2")]
    Number(f64),
    #[prost(string, tag = "3")]
    Text(String),
    #[prost(bool, tag = "4")]
    Bool(bool),
    #[prost(message, tag = "5")]
    Object(Object),
    #[prost(message, tag = "6")]
    List(List),
}

/// Why a [`Struct`] is not JSON that we take.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    /// It is past the limit, which is given.
    #[error("it is nested deeper than the limit of {0} levels")]
    TooDeep(usize),
    /// It has used up what was left of [`MOST_VALUES`].
    #[error("the message has more than the limit of {MOST_VALUES} values")]
    TooMany,
    /// It has an infinity or a NaN.
    #[error("it has the number {0}, which JSON cannot hold")]
    NotFinite(f64),
    /// It is not protobuf.
    #[error(transparent)]
    Malformed(#[from] DecodeError),
}

impl Struct {
    /// The object as a tree. Whole numbers become integers.
    pub fn to_json(&self) -> Result<Value, Unreadable> {
        let mut values_left = usize::MAX;
        self.to_json_within(DEEPEST_NESTING, &mut values_left)
    }

    /// As [`Self::to_json`], for at most this many levels of objects and lists, and values.
    pub fn to_json_within(
        &self,
        levels: usize,
        values_left: &mut usize,
    ) -> Result<Value, Unreadable> {
        let limit = levels.min(DEEPEST_NESTING);
        let fields = (self.fields.iter()).map(|(name, value)| Field {
            name: name.clone(),
            value: value.clone(),
        });
        let fields = fields.collect();
        decode(Kind::Object(Object { fields }), 0, limit, values_left)
    }
}

/// Anything but an object gives an empty one. Equal trees give equal bytes.
impl From<&Value> for Struct {
    fn from(object: &Value) -> Self {
        let fields = object.as_object().into_iter().flatten();
        Self {
            fields: fields
                .map(|(name, value)| (name.clone(), encode(value)))
                .collect(),
        }
    }
}

fn encode(value: &Value) -> Bytes {
    let mut bytes = Vec::with_capacity(USUAL_FIELD_BYTES);
    write_node(value, &mut bytes);
    bytes.into()
}

/// Writes what a [`Node`] would, without building one for each value.
fn write_node(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => Kind::Null(0).encode(out),
        Value::Bool(truth) => Kind::Bool(*truth).encode(out),
        Value::Number(number) => Kind::Number(number.as_f64().unwrap_or_default()).encode(out),
        Value::String(text) => string::encode(3, text, out),
        Value::Object(fields) => write_message(5, out, |out| {
            for (name, value) in fields {
                write_message(1, out, |out| {
                    string::encode(1, name, out);
                    write_message(2, out, |out| write_node(value, out));
                });
            }
        }),
        Value::Array(items) => write_message(6, out, |out| {
            for item in items {
                write_message(1, out, |out| write_node(item, out));
            }
        }),
    }
}

/// A message follows its length, which is only known once the message has been written.
fn write_message(tag: u32, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    encode_key(tag, WireType::LengthDelimited, out);
    let start = out.len();
    write(out);
    let length = out.len() - start;
    encode_varint(length as u64, out);
    let prefix = out.len() - start - length;
    out[start..].rotate_right(prefix);
}

fn decode(
    kind: Kind,
    depth: usize,
    limit: usize,
    values_left: &mut usize,
) -> Result<Value, Unreadable> {
    // All are charged before any is entered, or each level could hold as many as are left.
    let children = match &kind {
        Kind::List(list) => list.items.len(),
        Kind::Object(object) => object.fields.len(),
        _ => 0,
    };
    *values_left = (values_left.checked_sub(children)).ok_or(Unreadable::TooMany)?;
    let mut child = |bytes: Bytes| {
        if bytes.len() >= COUNTED_FROM_BYTES {
            let Outline { object, list } = Outline::decode(bytes.clone())?;
            if (object.iter().chain(&list)).any(|it| it.items.len() > *values_left) {
                return Err(Unreadable::TooMany);
            }
        }
        match Node::decode(bytes)?.kind {
            Some(kind) => decode(kind, depth + 1, limit, values_left),
            None => Ok(Value::Null),
        }
    };
    match kind {
        Kind::Null(_) => Ok(Value::Null),
        Kind::Bool(truth) => Ok(truth.into()),
        Kind::Text(text) => Ok(text.into()),
        #[expect(clippy::cast_possible_truncation, reason = "it is whole and in range")]
        Kind::Number(whole) if whole.fract() == 0.0 && whole.abs() < INTEGER_BOUND => {
            Ok((whole as i64).into())
        }
        Kind::Number(number) => Number::from_f64(number)
            .map(Value::Number)
            .ok_or(Unreadable::NotFinite(number)),
        Kind::List(_) | Kind::Object(_) if depth >= limit => Err(Unreadable::TooDeep(limit)),
        Kind::List(list) => list.items.into_iter().map(child).collect(),
        Kind::Object(object) => {
            let mut fields = Map::new();
            for Field { name, value } in object.fields {
                fields.insert(name, child(value)?);
            }
            Ok(fields.into())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn random(rng: &mut fastrand::Rng, depth: u8) -> Value {
        match rng.u8(..if depth == 0 { 5 } else { 8 }) {
            0 => Value::Null,
            1 => json!(rng.bool()),
            2 => json!(rng.i64(-2..3) << rng.u8(..52)),
            3 => json!(f64::from(rng.i8(..)) + 0.25),
            4 => json!("é".repeat([0, 1, 62, 9_000][rng.usize(..4)])),
            5 => (0..rng.u8(..3)).map(|_| random(rng, depth - 1)).collect(),
            _ => (0..rng.u8(..4))
                .map(|_| (["", "a", "b"][rng.usize(..3)], random(rng, depth - 1)))
                .collect(),
        }
    }

    #[test]
    fn any_object_survives_a_trip_through_the_reference_implementation() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..2_000 {
            let object = json!({"root": random(&mut rng, 4)});
            let sent = Struct::from(&object).encode_to_vec();
            let returned = prost_types::Struct::decode(&*sent).unwrap().encode_to_vec();
            let received = Struct::decode(&*returned).unwrap().to_json();
            assert_eq!(received, Ok(object));
        }
    }

    #[test]
    fn nesting_is_allowed_up_to_the_limit() {
        let nested = |levels| (1..levels).fold(json!({}), |inner, _| json!({"a": inner}));
        for limit in [1, 128, DEEPEST_NESTING] {
            let read = |levels| Struct::from(&nested(levels)).to_json_within(limit, &mut 1000);
            assert_eq!(read(limit), Ok(nested(limit)));
            assert_eq!(read(limit + 1), Err(Unreadable::TooDeep(limit)));
        }
    }

    #[test]
    fn values_are_allowed_up_to_what_is_left() {
        for items in [3, COUNTED_FROM_BYTES] {
            let object = json!({"list": vec![Value::Null; items]});
            let read = |mut left| Struct::from(&object).to_json_within(2, &mut left);
            assert_eq!(read(items + 1).as_ref(), Ok(&object));
            assert_eq!(read(items), Err(Unreadable::TooMany));
        }
    }

    #[test]
    fn the_values_of_outer_levels_count_before_inner_ones_are_read() {
        let object = json!({"list": [[[]], null, null]});
        let read = |mut left| Struct::from(&object).to_json_within(3, &mut left);
        assert_eq!(read(5), Err(Unreadable::TooDeep(3)));
        assert_eq!(read(4), Err(Unreadable::TooMany));
    }

    #[test]
    fn only_whole_numbers_in_range_become_integers() {
        for (number, expected) in [
            (3.0, Ok("3")),
            (-0.0, Ok("0")),
            (0.5, Ok("0.5")),
            (1e15, Ok("1000000000000000")),
            (1e19, Ok("1e+19")),
            (f64::INFINITY, Err(Unreadable::NotFinite(f64::INFINITY))),
        ] {
            let text = decode(Kind::Number(number), 0, 1, &mut 1).map(|value| value.to_string());
            assert_eq!(text, expected.map(str::to_owned));
        }
    }
}
