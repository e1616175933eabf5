//! Steps through MessagePack without copying, and appends to it. The bytes are those that msgspec writes.

use rmp::{Marker, encode};

/// The bytes end too soon, or are not what was expected.
#[derive(Debug, PartialEq)]
pub struct Spoilt;

#[derive(Debug, PartialEq)]
pub enum Token<'a> {
    Nil,
    Boolean(bool),
    Whole(i64),
    Real(f64),
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// That many values follow.
    Array(usize),
    /// That many pairs follow.
    Map(usize),
    /// An extension, or a whole number beyond `i64`.
    Unusual,
}

fn fixed<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], Spoilt> {
    let (head, tail) = rest.split_first_chunk().ok_or(Spoilt)?;
    *rest = tail;
    Ok(*head)
}

fn length<const N: usize>(rest: &mut &[u8]) -> Result<usize, Spoilt> {
    Ok(fixed::<N>(rest)?.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)))
}

fn take<'a>(length: usize, rest: &mut &'a [u8]) -> Result<&'a [u8], Spoilt> {
    rest.split_off(..length).ok_or(Spoilt)
}

fn extension<'a>(length: usize, rest: &mut &[u8]) -> Result<Token<'a>, Spoilt> {
    take(length.saturating_add(1), rest).map(|_| Token::Unusual)
}

/// Each value takes a byte at least, so a spoilt count never makes a reader allocate much.
fn count(count: usize, rest: &[u8]) -> Result<usize, Spoilt> {
    if count <= rest.len() { Ok(count) } else { Err(Spoilt) }
}

#[inline]
pub fn token<'a>(rest: &mut &'a [u8]) -> Result<Token<'a>, Spoilt> {
    let [marker] = fixed(rest)?;
    Ok(match Marker::from_u8(marker) {
        Marker::Null => Token::Nil,
        Marker::True => Token::Boolean(true),
        Marker::False => Token::Boolean(false),
        Marker::FixPos(whole) => Token::Whole(whole.into()),
        Marker::FixNeg(whole) => Token::Whole(whole.into()),
        Marker::U8 => Token::Whole(u8::from_be_bytes(fixed(rest)?).into()),
        Marker::U16 => Token::Whole(u16::from_be_bytes(fixed(rest)?).into()),
        Marker::U32 => Token::Whole(u32::from_be_bytes(fixed(rest)?).into()),
        Marker::U64 => u64::from_be_bytes(fixed(rest)?).try_into().map_or(Token::Unusual, Token::Whole),
        Marker::I8 => Token::Whole(i8::from_be_bytes(fixed(rest)?).into()),
        Marker::I16 => Token::Whole(i16::from_be_bytes(fixed(rest)?).into()),
        Marker::I32 => Token::Whole(i32::from_be_bytes(fixed(rest)?).into()),
        Marker::I64 => Token::Whole(i64::from_be_bytes(fixed(rest)?)),
        Marker::F32 => Token::Real(f32::from_be_bytes(fixed(rest)?).into()),
        Marker::F64 => Token::Real(f64::from_be_bytes(fixed(rest)?)),
        Marker::FixStr(length) => Token::Text(take(length.into(), rest)?),
        Marker::Str8 => Token::Text(take(length::<1>(rest)?, rest)?),
        Marker::Str16 => Token::Text(take(length::<2>(rest)?, rest)?),
        Marker::Str32 => Token::Text(take(length::<4>(rest)?, rest)?),
        Marker::Bin8 => Token::Bytes(take(length::<1>(rest)?, rest)?),
        Marker::Bin16 => Token::Bytes(take(length::<2>(rest)?, rest)?),
        Marker::Bin32 => Token::Bytes(take(length::<4>(rest)?, rest)?),
        Marker::FixArray(length) => Token::Array(length.into()),
        Marker::Array16 => Token::Array(count(length::<2>(rest)?, rest)?),
        Marker::Array32 => Token::Array(count(length::<4>(rest)?, rest)?),
        Marker::FixMap(length) => Token::Map(length.into()),
        Marker::Map16 => Token::Map(count(length::<2>(rest)?, rest)?),
        Marker::Map32 => Token::Map(count(length::<4>(rest)?, rest)?),
        Marker::FixExt1 => extension(1, rest)?,
        Marker::FixExt2 => extension(2, rest)?,
        Marker::FixExt4 => extension(4, rest)?,
        Marker::FixExt8 => extension(8, rest)?,
        Marker::FixExt16 => extension(16, rest)?,
        Marker::Ext8 => extension(length::<1>(rest)?, rest)?,
        Marker::Ext16 => extension(length::<2>(rest)?, rest)?,
        Marker::Ext32 => extension(length::<4>(rest)?, rest)?,
        Marker::Reserved => return Err(Spoilt),
    })
}

/// Passes over that many values, and gives their bytes.
pub fn skip<'a>(mut values: usize, rest: &mut &'a [u8]) -> Result<&'a [u8], Spoilt> {
    let start = *rest;
    while values > 0 {
        values -= 1;
        match token(rest)? {
            Token::Array(length) => values = values.saturating_add(length),
            Token::Map(length) => values = values.saturating_add(length).saturating_add(length),
            _ => {}
        }
    }
    Ok(between(start, rest))
}

/// What was read of `start` to leave `rest`.
pub fn between<'a>(start: &'a [u8], rest: &[u8]) -> &'a [u8] {
    start.get(..start.len() - rest.len()).unwrap_or_default()
}

pub fn whole(rest: &mut &[u8]) -> Result<i64, Spoilt> {
    if let Token::Whole(whole) = token(rest)? { Ok(whole) } else { Err(Spoilt) }
}

pub fn array(rest: &mut &[u8]) -> Result<usize, Spoilt> {
    if let Token::Array(length) = token(rest)? { Ok(length) } else { Err(Spoilt) }
}

/// Writing to memory cannot fail, and no value that Kafka could take has a length beyond 32 bits.
#[inline]
pub fn put(packed: &mut Vec<u8>, token: Token) {
    let _ = match token {
        Token::Nil | Token::Unusual => encode::write_nil(packed).ok(),
        Token::Boolean(truth) => encode::write_bool(packed, truth).ok(),
        Token::Whole(whole) => encode::write_sint(packed, whole).ok().map(drop),
        Token::Real(real) => encode::write_f64(packed, real).ok(),
        Token::Text(text) => encode::write_str_len(packed, text.len() as u32).ok().map(|_| packed.extend(text)),
        Token::Bytes(bytes) => encode::write_bin(packed, bytes).ok(),
        Token::Array(length) => encode::write_array_len(packed, length as u32).ok().map(drop),
        Token::Map(length) => encode::write_map_len(packed, length as u32).ok().map(drop),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_put_is_read_back() {
        let long = [b'x'; 70_000];
        let tokens = || [Token::Whole(i64::MIN), Token::Whole(200), Token::Text(&long), Token::Real(0.5), Token::Nil];
        let mut packed = Vec::new();
        tokens().into_iter().for_each(|each| put(&mut packed, each));
        let rest = &mut packed.as_slice();
        assert_eq!(tokens().map(|_| token(rest)), tokens().map(Ok));
    }

    #[test]
    fn skipping_passes_over_nested_values_and_extensions() {
        let rest = &mut &b"\x92\x81\xa1k\x91\x01\xd4\x07\x00\x05"[..];
        assert_eq!(skip(1, rest).map(<[u8]>::len), Ok(9));
        assert_eq!(whole(rest), Ok(5));
    }

    #[test]
    fn a_count_beyond_the_bytes_is_spoilt() {
        assert_eq!(token(&mut &b"\xdd\xff\xff\xff\xff\x00"[..]), Err(Spoilt));
        assert_eq!(skip(1, &mut &b"\x92\x01"[..]), Err(Spoilt));
    }
}
