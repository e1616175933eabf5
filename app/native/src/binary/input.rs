//! The bytes of one record, and the limits on what they may become.

use bumpalo::Bump;

use super::Datum;
use crate::refusal::Refused;

const MOST_DEPTH: usize = 60; // below the general path's limit, however that counts
// A field may take no bytes, so the size of a record does not bound that of its tree.
const FREE_PARTS: usize = 4096;
const PARTS_FOR_A_BYTE: usize = 8;

pub struct Input<'a> {
    pub rest: &'a [u8],
    pub arena: &'a Bump,
    parts_left: usize,
    depth: usize,
}

impl<'a> Input<'a> {
    pub fn new(data: &'a [u8], arena: &'a Bump) -> Self {
        Input { rest: data, arena, parts_left: FREE_PARTS + PARTS_FOR_A_BYTE * data.len(), depth: 0 }
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Refused> {
        self.rest.split_off(..length).ok_or(Refused)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Refused> {
        self.take(N)?.try_into().map_err(|_| Refused)
    }

    #[inline]
    pub fn varint(&mut self) -> Result<u64, Refused> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.rest.split_off_first().ok_or(Refused)?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return if shift == 63 && byte > 1 { Err(Refused) } else { Ok(number) };
            }
        }
        Err(Refused)
    }

    #[inline]
    pub fn slots(&mut self, count: usize) -> Result<&'a mut [Datum<'a>], Refused> {
        self.parts_left = self.parts_left.checked_sub(count).ok_or(Refused)?;
        Ok(self.arena.alloc_slice_fill_copy(count, Datum::Absent))
    }

    #[inline]
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Refused>) -> Result<T, Refused> {
        if self.depth == MOST_DEPTH {
            return Err(Refused);
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }
}

pub fn unzigzag(number: u64) -> i64 {
    (number >> 1).cast_signed() ^ -(number & 1).cast_signed()
}
