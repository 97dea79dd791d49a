//! `google.protobuf.Struct`, which carries JSON.
//!
//! Values stay encoded until they are asked for, and are then read one level at a time. So the
//! limit on nesting is ours and not the decoder's, which gives up at 33 levels, and an object that
//! is sent to every step is encoded once.

mod unreadable;
mod wire;

use std::collections::BTreeMap;
use std::convert::Infallible;

use bytes::Bytes;
use prost::Message;
use serde_json::{Number, Value};

pub use self::unreadable::{MOST_VALUES, Unreadable};
use self::wire::{Node, write_fields, write_items};

/// No limit on nesting may be higher. Code that walks a tree recurses, on a stack of 2 MiB.
pub const DEEPEST_NESTING: usize = 256;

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
        let mut room = Room::new(levels, values_left);
        room.enter(0, self.fields.len())?;
        let fields = self.fields.iter();
        let fields = fields.map(|(name, value)| Ok((name.clone(), decode(value, 1, &mut room)?)));
        fields.collect::<Result<_, _>>().map(Value::Object)
    }

    /// Fails as [`Self::to_json_within`] would, and else gives what its tree would be encoded as.
    /// No tree is made.
    pub fn normalised(&self, levels: usize, values_left: &mut usize) -> Result<Self, Unreadable> {
        let mut room = Room::new(levels, values_left);
        room.enter(0, self.fields.len())?;
        let fields = self.fields.iter().map(|(name, value)| {
            let mut bytes = Vec::with_capacity(value.len());
            normalise(value, 1, &mut room, &mut bytes)?;
            Ok((name.clone(), bytes.into()))
        });
        Ok(Self {
            fields: fields.collect::<Result<_, Unreadable>>()?,
        })
    }
}

/// Anything but an object gives an empty one. Equal trees give equal bytes.
impl From<&Value> for Struct {
    fn from(object: &Value) -> Self {
        let encoded = |(name, value): (&String, &Value)| {
            let mut bytes = Vec::with_capacity(USUAL_FIELD_BYTES);
            let Ok(()) = encode(value, &mut bytes);
            (name.clone(), bytes.into())
        };
        let fields = object.as_object().into_iter().flatten();
        Self {
            fields: fields.map(encoded).collect(),
        }
    }
}

/// What is left of the limits while one object is read.
struct Room<'a> {
    levels: usize,
    values: &'a mut usize,
}

impl<'a> Room<'a> {
    fn new(levels: usize, values: &'a mut usize) -> Self {
        let levels = levels.min(DEEPEST_NESTING);
        Self { levels, values }
    }

    /// All children are charged before any is entered, or each level could hold as many as are left.
    fn enter(&mut self, depth: usize, children: usize) -> Result<(), Unreadable> {
        *self.values = (self.values.checked_sub(children)).ok_or(Unreadable::TooMany)?;
        if depth >= self.levels {
            return Err(Unreadable::TooDeep(self.levels));
        }
        Ok(())
    }

    /// Enters a list, and gives its items.
    fn items<'b>(&mut self, depth: usize, list: &'b [u8]) -> Result<Vec<&'b [u8]>, Unreadable> {
        let items = wire::items(list).take(self.values.saturating_add(1));
        let items = items.collect::<Result<Vec<_>, _>>()?;
        self.enter(depth, items.len())?;
        Ok(items)
    }

    /// Enters an object, and gives its fields by name. Of two with one name, the later counts.
    fn fields<'b>(
        &mut self,
        depth: usize,
        object: &'b [u8],
    ) -> Result<Vec<(&'b str, &'b [u8])>, Unreadable> {
        let entries = self.items(depth, object)?.into_iter().rev();
        let mut fields = entries.map(wire::entry).collect::<Result<Vec<_>, _>>()?;
        fields.sort_by_key(|(name, _)| *name);
        fields.dedup_by_key(|(name, _)| *name);
        Ok(fields)
    }
}

fn encode(value: &Value, out: &mut Vec<u8>) -> Result<(), Infallible> {
    match value {
        Value::Null => Node::Null.write(out),
        Value::Bool(truth) => Node::Bool(*truth).write(out),
        Value::Number(number) => Node::Number(number.as_f64().unwrap_or_default()).write(out),
        Value::String(text) => Node::Text(text).write(out),
        Value::Object(fields) => write_fields(fields, out, encode)?,
        Value::Array(items) => write_items(items, out, encode)?,
    }
    Ok(())
}

fn decode(value: &[u8], depth: usize, room: &mut Room) -> Result<Value, Unreadable> {
    match Node::read(value)? {
        Node::Null => Ok(Value::Null),
        Node::Bool(truth) => Ok(truth.into()),
        Node::Text(text) => Ok(text.into()),
        Node::Number(number) => to_number(number).map(Value::Number),
        Node::List(list) => {
            let items = room.items(depth, list)?.into_iter();
            items.map(|it| decode(it, depth + 1, room)).collect()
        }
        Node::Object(object) => {
            let fields = room.fields(depth, object)?.into_iter();
            let fields =
                fields.map(|(name, it)| Ok((name.to_owned(), decode(it, depth + 1, room)?)));
            fields.collect::<Result<_, _>>().map(Value::Object)
        }
    }
}

fn normalise(
    value: &[u8],
    depth: usize,
    room: &mut Room,
    out: &mut Vec<u8>,
) -> Result<(), Unreadable> {
    match Node::read(value)? {
        Node::Number(number) => {
            Node::Number(to_number(number)?.as_f64().unwrap_or_default()).write(out);
        }
        Node::List(list) => {
            let items = room.items(depth, list)?;
            write_items(items, out, |it, out| normalise(it, depth + 1, room, out))?;
        }
        Node::Object(object) => {
            let fields = room.fields(depth, object)?;
            write_fields(fields, out, |it, out| normalise(it, depth + 1, room, out))?;
        }
        plain => plain.write(out),
    }
    Ok(())
}

#[expect(clippy::cast_possible_truncation, reason = "it is whole and in range")]
fn to_number(number: f64) -> Result<Number, Unreadable> {
    if number.fract() == 0.0 && number.abs() < INTEGER_BOUND {
        return Ok((number as i64).into());
    }
    Number::from_f64(number).ok_or(Unreadable::NotFinite(number))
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

    /// The tree, once it is known that normalising comes to the same.
    fn read(object: &Struct, levels: usize, values: usize) -> Result<Value, Unreadable> {
        let tree = object.to_json_within(levels, &mut { values });
        let normalised = object.normalised(levels, &mut { values });
        let expected = tree.as_ref().map(Struct::from).map_err(ToString::to_string);
        assert_eq!(normalised.map_err(|it| it.to_string()), expected);
        tree
    }

    fn holding(value: Vec<u8>) -> Struct {
        Struct {
            fields: [("a".to_owned(), value.into())].into(),
        }
    }

    #[test]
    fn the_order_of_fields_is_lost_and_the_later_of_two_counts() {
        let (mut value, fields) = (
            Vec::new(),
            [("b", &json!(1)), ("a", &json!(2)), ("b", &json!(3))],
        );
        let Ok(()) = write_fields(fields, &mut value, encode);
        assert_eq!(
            read(&holding(value), 2, 9),
            Ok(json!({"a": {"a": 2, "b": 3}}))
        );
    }

    #[test]
    fn a_damaged_message_is_refused_or_read_as_the_reference_implementation_reads_it() {
        let (mut rng, mut accepted) = (fastrand::Rng::with_seed(8), 0);
        for _ in 0..5_000 {
            let mut value = Vec::new();
            let Ok(()) = encode(&random(&mut rng, 3), &mut value);
            let position = rng.usize(..value.len().min(40));
            value[position] = rng.u8(..);
            let damaged = holding(value);
            if let Ok(tree) = read(&damaged, 9, 999) {
                let reference = prost_types::Struct::decode(&*damaged.encode_to_vec()).unwrap();
                assert_eq!(
                    Struct::decode(&*reference.encode_to_vec())
                        .unwrap()
                        .to_json(),
                    Ok(tree)
                );
                accepted += 1;
            }
        }
        assert!((500..4_500).contains(&accepted), "{accepted} were accepted");
    }

    #[test]
    fn any_object_survives_a_trip_through_the_reference_implementation() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..2_000 {
            let object = json!({"root": random(&mut rng, 4)});
            let sent = Struct::from(&object).encode_to_vec();
            let returned = prost_types::Struct::decode(&*sent).unwrap().encode_to_vec();
            let received = Struct::decode(&*returned).unwrap();
            assert_eq!(read(&received, 9, 999), Ok(object));
        }
    }

    #[test]
    fn nesting_is_allowed_up_to_the_limit() {
        let nested = |levels| (1..levels).fold(json!({}), |inner, _| json!({"a": inner}));
        for limit in [1, 128, DEEPEST_NESTING] {
            let read = |levels| read(&Struct::from(&nested(levels)), limit, 1000);
            assert_eq!(read(limit), Ok(nested(limit)));
            assert_eq!(read(limit + 1), Err(Unreadable::TooDeep(limit)));
        }
    }

    #[test]
    fn values_are_allowed_up_to_what_is_left() {
        for items in [3, 65_536] {
            let object = json!({"list": vec![Value::Null; items]});
            let read = |left| read(&Struct::from(&object), 2, left);
            assert_eq!(read(items + 1).as_ref(), Ok(&object));
            assert_eq!(read(items), Err(Unreadable::TooMany));
        }
    }

    #[test]
    fn the_values_of_outer_levels_count_before_inner_ones_are_read() {
        let object = json!({"list": [[[]], null, null]});
        let read = |left| read(&Struct::from(&object), 3, left);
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
            let mut value = Vec::new();
            Node::Number(number).write(&mut value);
            let text = read(&holding(value), 1, 1).map(|it| it["a"].to_string());
            assert_eq!(text, expected.map(str::to_owned));
        }
    }
}
