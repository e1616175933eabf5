//! Protobuf's encoding. It refuses groups, messages that come in several pieces, and values that do not fit their field.

use bumpalo::Bump;

use super::Datum;
use super::input::{Input, unzigzag};
use crate::refusal::Refused;

const LONGEST_SMALL_VARINT: usize = 5; // bytes of a tag or a length
const VARINT: u32 = 0;
const EIGHT_BYTES: u32 = 1;
const DELIMITED: u32 = 2;
const FOUR_BYTES: u32 = 5;

/// The first of a schema is the outermost.
#[derive(Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Message {
    /// By rising number. The parsed record has one more part after theirs: its own bytes.
    pub fields: Vec<Field>,
    pub is_map_entry: bool,
}

#[derive(Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Field {
    pub number: u32,
    pub kind: Kind,
    /// The place in the schema of the message that it holds.
    pub message: usize,
    pub is_repeated: bool,
    /// The same for all fields of a `oneof`, of which a message that is taken has only one. Else 0.
    pub oneof_bit: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Double,
    Float,
    Int64,
    Uint64,
    Int32,
    Fixed64,
    Fixed32,
    Bool,
    Text,
    Group,
    Message,
    Bytes,
    Uint32,
    Enum,
    Sfixed32,
    Sfixed64,
    Sint32,
    Sint64,
}

impl Kind {
    /// By its number in `descriptor.proto`.
    pub fn numbered(number: usize) -> Option<Kind> {
        use Kind::*;
        let first = [Double, Float, Int64, Uint64, Int32, Fixed64, Fixed32, Bool, Text, Group, Message, Bytes];
        first.into_iter().chain([Uint32, Enum, Sfixed32, Sfixed64, Sint32, Sint64]).nth(number.checked_sub(1)?)
    }

    fn wire_type(self) -> u32 {
        match self {
            Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => EIGHT_BYTES,
            Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => FOUR_BYTES,
            Kind::Text | Kind::Bytes | Kind::Message | Kind::Group => DELIMITED,
            _ => VARINT,
        }
    }
}

pub fn parse<'a>(schema: &[Message], data: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>, Refused> {
    message(schema, 0, &mut Input::new(data, arena))
}

/// Reads all that is left of the input.
fn message<'a>(schema: &[Message], place: usize, input: &mut Input<'a>) -> Result<Datum<'a>, Refused> {
    let own = schema.get(place).ok_or(Refused)?;
    let slots = input.slots(own.fields.len() + 1)?;
    *slots.last_mut().ok_or(Refused)? = Datum::Bytes(input.rest);
    let mut repeats = Vec::new();
    let mut chosen = 0;
    while !input.rest.is_empty() {
        let tag = small_varint(input)?;
        let (number, wire_type) = (tag >> 3, tag & 7);
        let Some((index, field)) = own.field(number) else {
            if number == 0 || own.is_map_entry {
                return Err(Refused);
            }
            skip(wire_type, input)?;
            continue;
        };
        if wire_type != field.kind.wire_type() {
            if !field.is_repeated || wire_type != DELIMITED {
                return Err(Refused);
            }
            delimited(input, |input| {
                while !input.rest.is_empty() {
                    repeats.push((index, value(schema, field, input)?));
                }
                Ok(())
            })?;
        } else if field.is_repeated {
            repeats.push((index, value(schema, field, input)?));
        } else {
            let slot = slots.get_mut(index).ok_or(Refused)?;
            // In an entry of a map, an earlier value that its enum lacks would spoil the whole entry.
            let may_be_replaced = !own.is_map_entry && field.kind != Kind::Message;
            if chosen & field.oneof_bit != 0 || !(may_be_replaced || matches!(slot, Datum::Absent)) {
                return Err(Refused);
            }
            chosen |= field.oneof_bit;
            *slot = value(schema, field, input)?;
        }
    }
    repeats.sort_by_key(|(index, _)| *index);
    for run in repeats.chunk_by(|one, next| one.0 == next.0) {
        let (index, _) = run.first().ok_or(Refused)?;
        let items = input.arena.alloc_slice_fill_iter(run.iter().map(|(_, item)| *item));
        let field = own.fields.get(*index).ok_or(Refused)?;
        let is_map = field.kind == Kind::Message && schema.get(field.message).is_some_and(|held| held.is_map_entry);
        *slots.get_mut(*index).ok_or(Refused)? = if is_map { Datum::Map(items) } else { Datum::List(items) };
    }
    Ok(Datum::Record(slots))
}

impl Message {
    #[inline]
    fn field(&self, number: u32) -> Option<(usize, &Field)> {
        let usual = (number as usize).wrapping_sub(1);
        let index = match self.fields.get(usual) {
            Some(field) if field.number == number => usual,
            _ => self.fields.binary_search_by_key(&number, |field| field.number).ok()?,
        };
        Some((index, self.fields.get(index)?))
    }
}

#[inline(always)] // so that a scalar is built in its place
fn value<'a>(schema: &[Message], field: &Field, input: &mut Input<'a>) -> Result<Datum<'a>, Refused> {
    let unsigned = |number: u64| i64::try_from(number).map_or(Datum::Huge(number), Datum::Whole);
    Ok(match field.kind {
        Kind::Double => Datum::Double(f64::from_le_bytes(input.array()?)),
        Kind::Float => Datum::Single(f32::from_le_bytes(input.array()?)),
        Kind::Int64 => Datum::Whole(input.varint()?.cast_signed()),
        Kind::Uint64 => unsigned(input.varint()?),
        Kind::Int32 | Kind::Enum => Datum::Whole((input.varint()? as i32).into()),
        Kind::Uint32 => Datum::Whole((input.varint()? as u32).into()),
        Kind::Sint32 => Datum::Whole(unzigzag((input.varint()? as u32).into())),
        Kind::Sint64 => Datum::Whole(unzigzag(input.varint()?)),
        Kind::Fixed64 => unsigned(u64::from_le_bytes(input.array()?)),
        Kind::Fixed32 => Datum::Whole(u32::from_le_bytes(input.array()?).into()),
        Kind::Sfixed64 => Datum::Whole(i64::from_le_bytes(input.array()?)),
        Kind::Sfixed32 => Datum::Whole(i32::from_le_bytes(input.array()?).into()),
        Kind::Bool => Datum::Boolean(input.varint()? != 0),
        Kind::Text => match span(input)? {
            text if text.is_ascii() || str::from_utf8(text).is_ok() => Datum::Text(text),
            _ => return Err(Refused),
        },
        Kind::Bytes => Datum::Bytes(span(input)?),
        Kind::Message => delimited(input, |input| input.nested(|input| message(schema, field.message, input)))?,
        Kind::Group => return Err(Refused),
    })
}

fn skip(wire_type: u32, input: &mut Input) -> Result<(), Refused> {
    match wire_type {
        VARINT => input.varint().map(drop),
        EIGHT_BYTES => input.take(8).map(drop),
        DELIMITED => span(input).map(drop),
        FOUR_BYTES => input.take(4).map(drop),
        _ => Err(Refused),
    }
}

#[inline]
fn small_varint(input: &mut Input) -> Result<u32, Refused> {
    let left = input.rest.len();
    let number = input.varint()?;
    u32::try_from(number).ok().filter(|_| left - input.rest.len() <= LONGEST_SMALL_VARINT).ok_or(Refused)
}

#[inline]
fn span<'a>(input: &mut Input<'a>) -> Result<&'a [u8], Refused> {
    let length = small_varint(input)?;
    input.take(length as usize)
}

/// While `read` runs, the input holds only the next span.
fn delimited<'a, T>(
    input: &mut Input<'a>,
    read: impl FnOnce(&mut Input<'a>) -> Result<T, Refused>,
) -> Result<T, Refused> {
    let inner = span(input)?;
    let outer = std::mem::replace(&mut input.rest, inner);
    let value = read(input);
    input.rest = outer;
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_part(kind: Kind, is_repeated: bool, data: &[u8]) -> Result<String, Refused> {
        let fields = vec![Field { number: 1, kind, message: 0, is_repeated, oneof_bit: 0 }];
        match parse(&[Message { fields, is_map_entry: false }], data, &Bump::new())? {
            Datum::Record(parts) => Ok(format!("{:?}", parts[0])),
            _ => Err(Refused),
        }
    }

    #[test]
    fn the_last_scalar_counts_and_unknown_fields_are_skipped() {
        assert_eq!(first_part(Kind::Sint32, false, &[8, 2, 18, 1, 0xff, 8, 3]).unwrap(), "Whole(-2)");
    }

    #[test]
    fn packed_and_single_items_join() {
        let list = first_part(Kind::Int32, true, &[8, 1, 10, 2, 2, 3]).unwrap();
        assert_eq!(list, "List([Whole(1), Whole(2), Whole(3)])");
    }

    #[test]
    fn what_is_unusual_is_refused() {
        assert_eq!(first_part(Kind::Message, false, &[10, 0, 10, 0]), Err(Refused));
        assert_eq!(first_part(Kind::Text, false, &[10, 1, 0xff]), Err(Refused));
        assert_eq!(first_part(Kind::Int32, false, &[10, 1, 1]), Err(Refused));
        assert_eq!(first_part(Kind::Int32, false, &[19, 20]), Err(Refused));
    }
}
