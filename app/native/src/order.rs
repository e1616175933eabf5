//! The one order of all steps. `kernel/order.py` describes it.

use crate::message_pack::{self, Spoilt, Token, put};

/// Before every time.
pub const DAWN: i64 = -(1 << 62);
/// After every time.
pub const NEVER: i64 = 1 << 62;
/// Two lanes of `Phase`.
pub const KEEP_ALIVES: i64 = -2;
pub const TIMERS: i64 = 1 << 31;
/// How many of an item's fields its place takes.
pub const PLACE_FIELDS: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Offset {
    OfInput(i64),
    InPhase(Box<[u8]>),
}

/// An item's order key and its channel.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub time: i64,
    pub lane: i64,
    pub offset: Offset,
    pub path: Box<[u8]>,
    pub channel: i64,
}

impl Place {
    pub fn read(rest: &mut &[u8]) -> Result<Self, Spoilt> {
        let (time, lane) = (message_pack::whole(rest)?, message_pack::whole(rest)?);
        let offset = match message_pack::token(rest)? {
            Token::Whole(offset) => Offset::OfInput(offset),
            Token::Bytes(offset) => Offset::InPhase(offset.into()),
            _ => return Err(Spoilt),
        };
        let Token::Bytes(path) = message_pack::token(rest)? else { return Err(Spoilt) };
        Ok(Place { time, lane, offset, path: path.into(), channel: message_pack::whole(rest)? })
    }

    pub fn write(&self, packed: &mut Vec<u8>) {
        put(packed, Token::Whole(self.time));
        put(packed, Token::Whole(self.lane));
        match &self.offset {
            Offset::OfInput(offset) => put(packed, Token::Whole(*offset)),
            Offset::InPhase(offset) => put(packed, Token::Bytes(offset)),
        }
        put(packed, Token::Bytes(&self.path));
        put(packed, Token::Whole(self.channel));
    }
}
