//! Avro's binary encoding.

use bumpalo::Bump;

use super::Datum;
use super::input::{Input, unzigzag};
use crate::refusal::Refused;

/// One type of a schema. It names others by their places in the schema, whose first is the outermost.
#[derive(Debug)]
pub enum Shape {
    Null,
    Boolean,
    Whole,
    Float,
    Double,
    Text,
    Bytes,
    Fixed { size: usize },
    Enum { symbols: usize },
    Union(Vec<usize>),
    Record(Vec<usize>),
    Array(usize),
    Map(usize),
}

pub fn parse<'a>(schema: &[Shape], data: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>, Refused> {
    let mut input = Input::new(data, arena);
    let datum = value(schema, 0, &mut input)?;
    if input.rest.is_empty() { Ok(datum) } else { Err(Refused) }
}

#[inline(always)] // so that a scalar is built in its place
fn value<'a>(schema: &[Shape], place: usize, input: &mut Input<'a>) -> Result<Datum<'a>, Refused> {
    Ok(match schema.get(place).ok_or(Refused)? {
        Shape::Null => Datum::Absent,
        Shape::Boolean => match input.array()? {
            [byte @ 0..=1] => Datum::Boolean(byte == 1),
            _ => return Err(Refused),
        },
        Shape::Whole => Datum::Whole(long(input)?),
        Shape::Float => Datum::Single(f32::from_le_bytes(input.array()?)),
        Shape::Double => Datum::Double(f64::from_le_bytes(input.array()?)),
        Shape::Text => Datum::Text(span(input)?),
        Shape::Bytes => Datum::Bytes(span(input)?),
        Shape::Fixed { size } => Datum::Bytes(input.take(*size)?),
        Shape::Enum { symbols } => match long(input)? {
            index if usize::try_from(index).is_ok_and(|index| index < *symbols) => Datum::Whole(index),
            _ => return Err(Refused),
        },
        Shape::Union(branches) => input.nested(|input| branch(schema, branches, input))?,
        Shape::Record(fields) => Datum::Record(input.nested(|input| record(schema, fields, input))?),
        Shape::Array(item) => Datum::List(input.nested(|input| items(schema, *item, false, input))?),
        Shape::Map(item) => Datum::Map(input.nested(|input| items(schema, *item, true, input))?),
    })
}

#[inline]
fn long(input: &mut Input) -> Result<i64, Refused> {
    input.varint().map(unzigzag)
}

#[inline]
fn natural(input: &mut Input) -> Result<usize, Refused> {
    long(input)?.try_into().map_err(|_| Refused)
}

#[inline]
fn span<'a>(input: &mut Input<'a>) -> Result<&'a [u8], Refused> {
    let length = natural(input)?;
    input.take(length)
}

fn branch<'a>(schema: &[Shape], branches: &[usize], input: &mut Input<'a>) -> Result<Datum<'a>, Refused> {
    let index = natural(input)?;
    let held = value(schema, *branches.get(index).ok_or(Refused)?, input)?;
    Ok(Datum::Branch(index, input.arena.alloc(held)))
}

fn record<'a>(schema: &[Shape], fields: &[usize], input: &mut Input<'a>) -> Result<&'a [Datum<'a>], Refused> {
    let slots = input.slots(fields.len())?;
    for (slot, field) in slots.iter_mut().zip(fields) {
        *slot = value(schema, *field, input)?;
    }
    Ok(slots)
}

fn items<'a>(schema: &[Shape], item: usize, has_keys: bool, input: &mut Input<'a>) -> Result<&'a [Datum<'a>], Refused> {
    let mut items = Vec::new();
    loop {
        let count = long(input)?;
        if count == 0 {
            return Ok(input.arena.alloc_slice_copy(&items));
        }
        if count < 0 {
            long(input)?; // the block's size in bytes
        }
        for _ in 0..count.unsigned_abs() {
            let left = input.rest.len();
            let key = has_keys.then(|| span(input)).transpose()?;
            let held = value(schema, item, input)?;
            if input.rest.len() == left {
                return Err(Refused);
            }
            items.push(key.map_or(held, |key| Datum::Record(input.arena.alloc([Datum::Text(key), held]))));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_with_and_without_a_size() {
        let arena = Bump::new();
        let list = parse(&[Shape::Array(1), Shape::Whole], &[2, 1, 3, 4, 2, 4, 0], &arena);
        assert_eq!(list, Ok(Datum::List(&[-1, 1, 2].map(Datum::Whole))));
    }

    #[test]
    fn what_takes_no_bytes_is_bounded() {
        let arena = Bump::new();
        assert_eq!(parse(&[Shape::Array(1), Shape::Null], &[0xfe, 0xff, 0xff, 0x7f, 0], &arena), Err(Refused));
        assert_eq!(parse(&[Shape::Record(vec![0])], &[], &arena), Err(Refused));
        let doubling: Vec<Shape> = (1..50).map(|next| Shape::Record(vec![next, next])).chain([Shape::Null]).collect();
        assert_eq!(parse(&doubling, &[], &arena), Err(Refused));
    }

    #[test]
    fn a_number_has_at_most_64_bits() {
        let arena = Bump::new();
        let mut data = [0xff; 10];
        data[9] = 1;
        assert_eq!(parse(&[Shape::Whole], &data, &arena), Ok(Datum::Whole(i64::MIN)));
        assert_eq!(parse(&[Shape::Whole], &[&data[..9], &[2]].concat(), &arena), Err(Refused));
    }
}
