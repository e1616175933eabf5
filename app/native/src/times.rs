//! The usual spellings of a time, in microseconds since 1970. Python reads all others.

use std::ops::Range;

use chrono::{DateTime, Timelike};

const DAY: i64 = 86_400_000_000;
/// What an event's time can be: a day inside the years 1 to 9999.
pub const OF_EVENTS: Range<i64> = -719_161 * DAY..2_932_896 * DAY;
/// What a date can be, in days: the years 1 to 9999.
pub const DAYS: Range<i64> = -719_162..2_932_897;
const SURELY_FINITE: Range<i64> = -9_000_000_000_000_000..9_000_000_000_000_000; // the years 1685 to 2254
/// Times of this century in milliseconds, which no other unit or spelling has.
const IN_MILLISECONDS: Range<i64> = 1_000_000_000_000..4_000_000_000_000;

/// RFC 3339, without its leap seconds and small letters. Digits beyond microseconds are cut off.
pub fn from_text(text: &str) -> Option<i64> {
    if !text.is_ascii() || text.ends_with('z') || !matches!(text.as_bytes().get(10), Some(b'T' | b' ')) {
        return None;
    }
    let moment = DateTime::parse_from_rfc3339(text).ok()?;
    let is_leap_second = moment.nanosecond() >= 1_000_000_000;
    Some(moment.timestamp_micros()).filter(|time| !is_leap_second && OF_EVENTS.contains(time))
}

/// A count that its schema calls a time. Debezium's words for infinity lie outside the range.
pub fn from_declared_count(count: i64, unit: i64) -> Option<i64> {
    from_count(count, Some(unit)).filter(|time| SURELY_FINITE.contains(time))
}

/// `unit` is in nanoseconds, if the source names one.
pub fn from_count(count: i64, unit: Option<i64>) -> Option<i64> {
    let time = match unit {
        Some(unit @ 1000..) => count.checked_mul(unit / 1000)?,
        Some(unit) => count.checked_mul(unit)?.div_euclid(1000),
        None if IN_MILLISECONDS.contains(&count) => count * 1000,
        None => return None,
    };
    Some(time).filter(|time| OF_EVENTS.contains(time))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zones_and_fractions() {
        assert_eq!(from_text("1970-01-01T01:00:00.0000019+01:00"), Some(1));
        assert_eq!(from_text("1969-12-31 23:59:59.9999999Z"), Some(-1));
    }

    #[test]
    fn the_first_and_the_last_day_are_left_out() {
        assert_eq!(from_text("0001-01-02T00:00:00Z"), Some(OF_EVENTS.start));
        assert_eq!(from_text("9999-12-30T23:59:59.999999Z"), Some(OF_EVENTS.end - 1));
        assert_eq!(from_text("0001-01-01T23:59:59Z"), None);
        assert_eq!(from_text("9999-12-31T00:00:00Z"), None);
    }

    #[test]
    fn unusual_texts_are_left_to_python() {
        for text in ["2016-12-31T23:59:60Z", "2026-02-30T00:00:00Z", "2026-01-01T00:00:00", "2026-01-01t00:00:00z"] {
            assert_eq!(from_text(text), None, "{text}");
        }
    }

    #[test]
    fn counts() {
        assert_eq!(from_count(-1, Some(1)), Some(-1));
        assert_eq!(from_count(2, Some(1_000_000_000)), Some(2_000_000));
        assert_eq!(from_count(i64::MAX, Some(1_000_000)), None);
        assert_eq!(from_count(1_767_225_600_000, None), Some(1_767_225_600_000_000));
        assert_eq!(from_count(1_767_225_600, None), None);
    }
}
