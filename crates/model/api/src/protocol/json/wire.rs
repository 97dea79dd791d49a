//! The bytes of a `google.protobuf.Value`, one level at a time.
//!
//! Generated messages would allocate several times for each value of each object, in every run of a
//! pipeline. These borrow from the message, and write into one buffer.

use std::iter;

use prost::encoding::{
    DecodeContext, WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field,
};

use super::unreadable::Unreadable;

// The fields of a `Value`.
const NULL: u32 = 1;
const NUMBER: u32 = 2;
const TEXT: u32 = 3;
const BOOL: u32 = 4;
const OBJECT: u32 = 5;
const LIST: u32 = 6;
/// The one field of a `ListValue`, and of a `Struct`, whose items are entries.
const ITEM: u32 = 1;
// The fields of an entry.
const NAME: u32 = 1;
const VALUE: u32 = 2;

/// A value, with its children still encoded.
#[derive(Clone, Copy)]
pub(super) enum Node<'a> {
    Null,
    Number(f64),
    Text(&'a str),
    Bool(bool),
    Object(&'a [u8]),
    List(&'a [u8]),
}

/// What one field of a message holds.
enum Payload<'a> {
    Integer(u64),
    Double(f64),
    Bytes(&'a [u8]),
    Skipped,
}

impl<'a> Node<'a> {
    pub(super) fn read(message: &'a [u8]) -> Result<Self, Unreadable> {
        let mut found = None;
        for field in fields(message) {
            let node = match field? {
                (NULL, Payload::Integer(_)) => Self::Null,
                (NUMBER, Payload::Double(number)) => Self::Number(number),
                (TEXT, Payload::Bytes(bytes)) => Self::Text(text(bytes)?),
                (BOOL, Payload::Integer(truth)) => Self::Bool(truth != 0),
                (OBJECT, Payload::Bytes(bytes)) => Self::Object(bytes),
                (LIST, Payload::Bytes(bytes)) => Self::List(bytes),
                (..=LIST, _) => return Err(Unreadable::Misshapen),
                _ => continue,
            };
            only(&mut found, node)?;
        }
        Ok(found.unwrap_or(Self::Null))
    }

    pub(super) fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => write_integer(NULL, 0, out),
            Self::Bool(truth) => write_integer(BOOL, truth.into(), out),
            Self::Number(number) => {
                encode_key(NUMBER, WireType::SixtyFourBit, out);
                out.extend_from_slice(&number.to_le_bytes());
            }
            Self::Text(text) => write_bytes(TEXT, text.as_bytes(), out),
            Self::Object(bytes) => write_bytes(OBJECT, bytes, out),
            Self::List(bytes) => write_bytes(LIST, bytes, out),
        }
    }
}

/// The values of a list, or the [entries](entry) of an object.
pub(super) fn items(message: &[u8]) -> impl Iterator<Item = Result<&[u8], Unreadable>> {
    fields(message).filter_map(|field| match field {
        Ok((ITEM, Payload::Bytes(item))) => Some(Ok(item)),
        Ok((ITEM, _)) => Some(Err(Unreadable::Misshapen)),
        Ok(_) => None,
        Err(error) => Some(Err(error)),
    })
}

/// The name and the value in an entry of an object.
pub(super) fn entry(message: &[u8]) -> Result<(&str, &[u8]), Unreadable> {
    let (mut name, mut value) = (None, None);
    for field in fields(message) {
        match field? {
            (NAME, Payload::Bytes(bytes)) => only(&mut name, text(bytes)?)?,
            (VALUE, Payload::Bytes(bytes)) => only(&mut value, bytes)?,
            (NAME | VALUE, _) => return Err(Unreadable::Misshapen),
            _ => {}
        }
    }
    Ok((name.unwrap_or_default(), value.unwrap_or_default()))
}

/// Protobuf would merge a message that comes twice. No SDK writes one so, and taking either half
/// would drop fields from a resource.
fn only<T>(slot: &mut Option<T>, value: T) -> Result<(), Unreadable> {
    slot.replace(value)
        .map_or(Ok(()), |_| Err(Unreadable::Misshapen))
}

fn text(bytes: &[u8]) -> Result<&str, Unreadable> {
    str::from_utf8(bytes).map_err(|_| Unreadable::Misshapen)
}

/// The caller must stop at the first error.
fn fields(mut rest: &[u8]) -> impl Iterator<Item = Result<(u32, Payload<'_>), Unreadable>> {
    iter::from_fn(move || (!rest.is_empty()).then(|| next_field(&mut rest)))
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Result<(u32, Payload<'a>), Unreadable> {
    let (tag, wire_type) = decode_key(rest)?;
    let payload = match wire_type {
        WireType::Varint => Payload::Integer(decode_varint(rest)?),
        WireType::SixtyFourBit => {
            let (bytes, after) = rest.split_first_chunk().ok_or(Unreadable::Misshapen)?;
            *rest = after;
            Payload::Double(f64::from_le_bytes(*bytes))
        }
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(rest)?).unwrap_or(usize::MAX);
            Payload::Bytes(rest.split_off(..length).ok_or(Unreadable::Misshapen)?)
        }
        other => {
            skip_field(other, tag, rest, DecodeContext::default())?;
            Payload::Skipped
        }
    };
    Ok((tag, payload))
}

/// Writes a value that is an object, each of whose own values `write` writes.
pub(super) fn write_fields<T, E>(
    fields: impl IntoIterator<Item = (impl AsRef<str>, T)>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    write_all(OBJECT, fields, out, |(name, value), out| {
        write_bytes(NAME, name.as_ref().as_bytes(), out);
        write_message(VALUE, out, |out| write(value, out))
    })
}

/// The same for a list.
pub(super) fn write_items<T, E>(
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl FnMut(T, &mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    write_all(LIST, items, out, write)
}

fn write_all<T, E>(
    tag: u32,
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    write_message(tag, out, |out| {
        (items.into_iter()).try_for_each(|item| write_message(ITEM, out, |out| write(item, out)))
    })
}

/// A message follows its length, which is only known once the message has been written. That of
/// most takes one byte, so only the others have to be moved.
fn write_message<E>(
    tag: u32,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    encode_key(tag, WireType::LengthDelimited, out);
    let prefix = out.len();
    out.push(0);
    write(out)?;
    let length = out.len() - prefix - 1;
    if let Ok(short @ ..0x80) = u8::try_from(length) {
        out[prefix] = short;
    } else {
        let mut long = Vec::new();
        encode_varint(length as u64, &mut long);
        out.splice(prefix..=prefix, long);
    }
    Ok(())
}

fn write_integer(tag: u32, value: u64, out: &mut Vec<u8>) {
    encode_key(tag, WireType::Varint, out);
    encode_varint(value, out);
}

fn write_bytes(tag: u32, bytes: &[u8], out: &mut Vec<u8>) {
    encode_key(tag, WireType::LengthDelimited, out);
    encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}
