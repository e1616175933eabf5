//! What a tree holds. The first byte of a key tells which of five things it is. A flush writes them in this order.
//!
//! A *name* is the key of a changelog's record: the *head* of its table, and then the row's key.

use lsm_tree::Slice;

use super::spelling::canonical;
use crate::message_pack::{self, Token, between, put};
use crate::order::NEVER;
use crate::wakes::wake_of;

/// With a canonical name: the name if it is spelt otherwise, and the record's value.
pub const ROW: u8 = b'r';
/// With a canonical name: its value is no MessagePack, but stands for pieces, a parcel or a deletion.
pub const UNUSUAL: u8 = b'u';
/// With a head, a wake time and a canonical key.
pub const WAKE: u8 = b'w';
/// With a head: how many usual rows that table has.
pub const COUNT: u8 = b'x';
/// Where in the changelog the tree stands.
pub const NOTE: &[u8] = b"z";

/// For names that are no pair of a table and a key.
const NO_TABLE: &[u8] = b"\0";
const UNUSED_BY_MESSAGE_PACK: u8 = 0xc1;
const LONGEST_NAME: usize = 60_000; // a tree takes no key beyond 64 KB
const SIGN: u64 = 1 << 63;

pub struct Record<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn read(place: &'a [u8], mut stored: &'a [u8]) -> Option<Self> {
        let name = match message_pack::token(&mut stored).ok()? {
            Token::Bytes(name) => name,
            _ => place.get(1..)?,
        };
        Some(Record { name, value: stored })
    }

    /// `bytes` hold its place, and get what is stored there.
    pub fn put_after_place(&self, bytes: &mut Vec<u8>) {
        let is_canonical = bytes.get(1..) == Some(self.name);
        put(bytes, if is_canonical { Token::Nil } else { Token::Bytes(self.name) });
        bytes.extend_from_slice(self.value);
    }

    pub fn is_usual(&self) -> bool {
        self.value.first() != Some(&UNUSED_BY_MESSAGE_PACK)
    }

    /// Its key in one of the two indexes.
    pub fn index_key(&self, place: &[u8]) -> Option<Slice> {
        let name = place.get(1..)?;
        if !self.is_usual() {
            return Some(joined(&[UNUSUAL], name));
        }
        let wake = wake_of(self.value).filter(|wake| *wake < NEVER)?;
        let (head, key) = split(name)?;
        Some([&[WAKE], head, &wake_bytes(wake), key].concat().into())
    }
}

/// The key under which a tree has the record of that name.
pub fn place_of(name: &[u8]) -> Vec<u8> {
    let mut place = Vec::with_capacity(1 + name.len());
    put_place(&mut place, name);
    place
}

pub fn put_place(bytes: &mut Vec<u8>, name: &[u8]) {
    bytes.push(ROW);
    if name.len() > LONGEST_NAME {
        bytes.extend_from_slice(NO_TABLE);
        bytes.extend_from_slice(blake2b_simd::blake2b(name).as_bytes());
    } else if let Some(canonical) = split(name).and_then(|_| canonical(name).ok()) {
        bytes.extend_from_slice(&canonical);
    } else {
        bytes.extend_from_slice(NO_TABLE);
        bytes.extend_from_slice(name);
    }
}

pub fn head_at(place: &[u8]) -> &[u8] {
    place.get(1..).and_then(split).map_or(NO_TABLE, |(head, _)| head)
}

/// Into its head and its key.
fn split(name: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut key = name;
    message_pack::array(&mut key).ok().filter(|length| *length == 2)?;
    matches!(message_pack::token(&mut key), Ok(Token::Text(_))).then(|| (between(name, key), key))
}

/// They sort as the times do.
pub fn wake_bytes(wake: i64) -> [u8; 8] {
    (wake as u64 ^ SIGN).to_be_bytes()
}

/// For what follows the head in a key of the wake index: the time, and the row's key.
pub fn wake_and_key(rest: &[u8]) -> Option<(i64, &[u8])> {
    rest.split_first_chunk().map(|(wake, key)| ((u64::from_be_bytes(*wake) ^ SIGN) as i64, key))
}

pub fn joined(first: &[u8], second: &[u8]) -> Slice {
    [first, second].concat().into()
}
