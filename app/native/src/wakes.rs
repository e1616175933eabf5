//! When the rows of a table wake, and the alarms that its stage holds for them.

use std::collections::BTreeSet;

use crate::message_pack::{self, Token};
use crate::order::NEVER;

/// A stage is asked for an alarm only at the earliest wake time. Most others never come, since their row is gone.
#[derive(Default)]
pub struct Wakes {
    filed: BTreeSet<(i64, u32)>,
    /// Each is earlier than the one before it, so the last rings first.
    alarms: Vec<i64>,
}

impl Wakes {
    /// From wake times and places.
    pub fn of(rows: impl Iterator<Item = (i64, u32)>) -> Self {
        Wakes { filed: rows.filter(|(wake, _)| *wake < NEVER).collect(), alarms: Vec::new() }
    }

    pub fn refile(&mut self, place: u32, old: i64, new: i64) {
        if old < NEVER {
            self.filed.remove(&(old, place));
        }
        if new < NEVER {
            self.filed.insert((new, place));
        }
    }

    /// Whether the stage must be asked for an alarm at this time. It then counts as set.
    pub fn needs_alarm(&mut self, time: i64) -> bool {
        let is_needed = time < self.alarms.last().copied().unwrap_or(NEVER);
        if is_needed {
            self.alarms.push(time);
        }
        is_needed
    }

    pub fn earliest(&self) -> i64 {
        self.filed.first().map_or(NEVER, |(time, _)| *time)
    }

    pub fn filed_under(&self, time: i64) -> impl Iterator<Item = u32> {
        self.filed.range((time, 0)..=(time, u32::MAX)).map(|(_, place)| *place)
    }

    /// The earliest alarm has rung. Gives one of the rows that are due, which is still filed.
    pub fn ring(&mut self, time: i64) -> Option<u32> {
        self.alarms.pop();
        self.filed.first().filter(|(wake, _)| *wake <= time).map(|(_, place)| *place)
    }

    /// They have gone with their stage.
    pub fn forget_alarms(&mut self) {
        self.alarms.clear();
    }
}

/// A packed row is a MessagePack array that begins with its wake time.
pub fn wake_of(mut packed: &[u8]) -> Option<i64> {
    message_pack::array(&mut packed).ok().filter(|length| *length > 0)?;
    match message_pack::token(&mut packed).ok()? {
        Token::Whole(wake) => Some(wake),
        Token::Unusual => Some(NEVER), // a sum of times may outgrow 64 bits
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_earlier_time_needs_an_alarm() {
        let mut wakes = Wakes::default();
        assert_eq!([NEVER, 5, 7, 5, 3].map(|time| wakes.needs_alarm(time)), [false, true, false, false, true]);
        wakes.ring(3);
        assert_eq!([5, 4].map(|time| wakes.needs_alarm(time)), [false, true]);
    }

    #[test]
    fn a_row_that_was_refiled_is_not_due() {
        let mut wakes = Wakes::default();
        wakes.refile(1, NEVER, 5);
        wakes.refile(1, 5, 9);
        assert_eq!((wakes.ring(5), wakes.earliest(), wakes.ring(9)), (None, 9, Some(1)));
    }

    #[test]
    fn the_wake_time_is_read_from_the_head_of_a_row() {
        assert_eq!(wake_of(b"\x92\xff\xc0"), Some(-1));
        assert_eq!(wake_of(b"\x91\xcf\xff\xff\xff\xff\xff\xff\xff\xff"), Some(NEVER));
        for spoilt in [&b""[..], b"\x90\x01", b"\x91\xc0", b"\x91\xcf\x00", b"\x01"] {
            assert_eq!(wake_of(spoilt), None);
        }
    }
}
