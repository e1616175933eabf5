//! A parsed record. Its texts are borrowed from the record, and its memory serves the next one.

use std::borrow::Cow;
use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};

use super::Refused;

const MOST_DEPTH: usize = 64;
// Python refuses a number with thousands of digits or a huge exponent, even one that no attribute reads.
const LONGEST_NUMBER: usize = 400;
const LONGEST_EXPONENT: usize = 5;

#[derive(Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    /// As it is written, since a decimal must stay exact.
    Number(&'a str),
    Text(Cow<'a, str>),
    Array(Children),
    Object(Children),
}

/// Where the document has the members of an object or an array.
#[derive(Debug, PartialEq)]
pub struct Children {
    depth: usize,
    places: Range<usize>,
}

#[derive(Debug)]
pub struct Member<'a> {
    /// Empty in an array.
    pub key: Cow<'a, str>,
    pub value: Value<'a>,
    tag: u32,
}

#[derive(Default)]
pub struct Document<'a> {
    /// By depth, so that the members of one object lie side by side.
    levels: Vec<Vec<Member<'a>>>,
}

impl From<JiterError> for Refused {
    fn from(_: JiterError) -> Self {
        Refused
    }
}

impl<'a> Document<'a> {
    /// Returns the outermost value. The values of the record before mean nothing from now on.
    pub fn parse(&mut self, data: &'a [u8]) -> Result<Value<'a>, Refused> {
        let record = str::from_utf8(data).map_err(|_| Refused)?;
        self.levels.iter_mut().for_each(Vec::clear);
        let mut parser = Parser { record, jiter: Jiter::new(data), levels: &mut self.levels };
        let first = parser.jiter.peek()?;
        let value = parser.value(first, 0)?;
        parser.jiter.finish()?;
        Ok(value)
    }

    /// Those of an object or an array, in order. Any other value has none.
    pub fn members(&self, value: &Value) -> &[Member<'a>] {
        let (Value::Array(children) | Value::Object(children)) = value else { return &[] };
        self.levels.get(children.depth).and_then(|level| level.get(children.places.clone())).unwrap_or_default()
    }

    /// Of a key that an object has twice, the last counts.
    pub fn get(&self, object: &Value, key: &str) -> Option<&Value<'a>> {
        let Value::Object(_) = object else { return None };
        let tag = tag_of(key);
        let found = self.members(object).iter().rfind(|member| member.tag == tag && member.key == key);
        found.map(|member| &member.value)
    }
}

/// Tells most keys apart in one comparison.
fn tag_of(key: &str) -> u32 {
    let bytes = key.as_bytes();
    let byte = |at: usize| bytes.get(at).copied().unwrap_or_default();
    let length = bytes.len();
    u32::from_le_bytes([length as u8, byte(0), byte(length.wrapping_sub(2)), byte(length.wrapping_sub(1))])
}

struct Parser<'a, 'd> {
    record: &'a str,
    jiter: Jiter<'a>,
    levels: &'d mut Vec<Vec<Member<'a>>>,
}

impl<'a> Parser<'a, '_> {
    #[inline(always)] // so that the value is built in its place
    fn value(&mut self, first: Peek, depth: usize) -> Result<Value<'a>, Refused> {
        Ok(match first {
            Peek::String => Value::Text(text_in(self.record, self.jiter.known_str()?)),
            Peek::Object => Value::Object(self.object(depth)?),
            Peek::Array => Value::Array(self.array(depth)?),
            Peek::True | Peek::False => Value::Boolean(self.jiter.known_bool(first)?),
            Peek::Null => self.jiter.known_null().map(|()| Value::Null)?,
            _ => Value::Number(self.number(first)?),
        })
    }

    fn number(&mut self, first: Peek) -> Result<&'a str, Refused> {
        let number = part_of(self.record, self.jiter.known_number_bytes(first)?).ok_or(Refused)?;
        let exponent = number.bytes().rev().position(|byte| matches!(byte, b'e' | b'E')).unwrap_or_default();
        if number.len() > LONGEST_NUMBER || exponent > LONGEST_EXPONENT {
            return Err(Refused);
        }
        Ok(number)
    }

    fn object(&mut self, depth: usize) -> Result<Children, Refused> {
        let start = self.open(depth)?;
        let mut next = self.jiter.known_object()?;
        while let Some(key) = next {
            let key = text_in(self.record, key);
            let first = self.jiter.peek()?;
            let value = self.value(first, depth + 1)?;
            self.level(depth)?.push(Member { tag: tag_of(&key), key, value });
            next = self.jiter.next_key()?;
        }
        Ok(Children { depth, places: start..self.level(depth)?.len() })
    }

    fn array(&mut self, depth: usize) -> Result<Children, Refused> {
        let start = self.open(depth)?;
        let mut next = self.jiter.known_array()?;
        while let Some(first) = next {
            let value = self.value(first, depth + 1)?;
            self.level(depth)?.push(Member { tag: 0, key: Cow::Borrowed(""), value });
            next = self.jiter.array_step()?;
        }
        Ok(Children { depth, places: start..self.level(depth)?.len() })
    }

    /// Returns the place of the first member.
    fn open(&mut self, depth: usize) -> Result<usize, Refused> {
        if depth == self.levels.len() && depth < MOST_DEPTH {
            self.levels.push(Vec::new());
        }
        Ok(self.level(depth)?.len())
    }

    fn level(&mut self, depth: usize) -> Result<&mut Vec<Member<'a>>, Refused> {
        self.levels.get_mut(depth).ok_or(Refused)
    }
}

/// jiter gives a part of the record, or its own buffer for a text with escapes.
#[inline]
fn text_in<'a>(record: &'a str, text: &str) -> Cow<'a, str> {
    part_of(record, text.as_bytes()).map_or_else(|| Cow::Owned(text.to_owned()), Cow::Borrowed)
}

#[inline]
fn part_of<'a>(record: &'a str, bytes: &[u8]) -> Option<&'a str> {
    let start = bytes.as_ptr().addr().checked_sub(record.as_ptr().addr())?;
    record.get(start..start + bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_taken(record: &str) -> bool {
        Document::default().parse(record.as_bytes()).is_ok()
    }

    #[test]
    fn escapes_are_read_in_keys_and_texts() {
        let mut document = Document::default();
        let top = document.parse(br#"{"\u0061": "x\n\ud83d\ude00", "b": "y"}"#).unwrap();
        assert_eq!(document.get(&top, "a"), Some(&Value::Text("x\n😀".into())));
        assert_eq!(document.get(&top, "b"), Some(&Value::Text("y".into())));
    }

    #[test]
    fn the_last_of_two_equal_keys_counts() {
        let mut document = Document::default();
        let top = document.parse(br#"{"a": 1, "b": {"a": 2}, "a": 3.10}"#).unwrap();
        assert_eq!(document.get(&top, "a"), Some(&Value::Number("3.10")));
    }

    #[test]
    fn a_refused_record_leaves_nothing_to_the_next() {
        let mut document = Document::default();
        assert_eq!(document.parse(br#"{"a": 1, "b": "#), Err(Refused));
        let top = document.parse(br#"{"c": null}"#).unwrap();
        assert_eq!(document.members(&top).len(), 1);
    }

    #[test]
    fn nesting_is_bounded() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(is_taken(&nested(MOST_DEPTH)));
        assert!(!is_taken(&nested(MOST_DEPTH + 1)));
        assert!(!is_taken(&nested(500_000)));
    }

    #[test]
    fn what_python_may_read_otherwise_is_refused() {
        for record in ["NaN", "-Infinity", "1e999999", &"9".repeat(401), r#""\ud800""#, "\u{feff}{}", "{} x", ""] {
            assert!(!is_taken(record), "{record}");
        }
        assert_eq!(Document::default().parse(b"\"\xff\""), Err(Refused));
    }
}
