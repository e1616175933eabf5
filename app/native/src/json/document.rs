//! A parsed record. Its texts are borrowed from the record, and its memory serves the next one.

use bumpalo::Bump;
use jiter::{Jiter, JiterError, Peek};

use super::key_index::KeyIndex;
use crate::refusal::Refused;

const MOST_DEPTH: usize = 64;
const WORTH_AN_INDEX: usize = 12; // members, or keys that are looked up
// Python refuses a number with thousands of digits or a huge exponent, even one that no attribute reads.
const LONGEST_SAFE_NUMBER: usize = 18;
const LONGEST_NUMBER: usize = 400;
const LONGEST_EXPONENT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u64)] // whole words are copied without stalling the processor
pub enum Value<'a> {
    Null,
    Boolean(bool),
    /// As it is written, since a decimal must stay exact.
    Number(&'a str),
    Text(&'a str),
    Array(Children),
    Object(Children),
}

/// Where the document has the members of an object or an array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Children {
    depth: usize,
    start: u32,
    end: u32,
}

impl Children {
    fn among<'d, 'a>(&self, levels: &'d [Vec<Member<'a>>]) -> &'d [Member<'a>] {
        levels.get(self.depth).and_then(|level| level.get(self.start as usize..self.end as usize)).unwrap_or_default()
    }
}

#[derive(Debug)]
pub struct Member<'a> {
    /// Empty in an array.
    pub key: &'a str,
    pub value: Value<'a>,
}

pub struct Document<'a> {
    /// Holds the texts that had escapes.
    arena: &'a Bump,
    /// By depth, so that the members of one object lie side by side.
    levels: Vec<Vec<Member<'a>>>,
    index: KeyIndex,
    indexed: Option<Children>,
}

impl From<JiterError> for Refused {
    fn from(_: JiterError) -> Self {
        Refused
    }
}

impl<'a> Document<'a> {
    pub fn new(arena: &'a Bump) -> Self {
        Document { arena, levels: Vec::new(), index: KeyIndex::default(), indexed: None }
    }

    /// Returns the outermost value. The values of the record before mean nothing from now on.
    pub fn parse(&mut self, data: &'a [u8]) -> Result<Value<'a>, Refused> {
        let record = str::from_utf8(data).map_err(|_| Refused)?;
        self.levels.iter_mut().for_each(Vec::clear);
        self.indexed = None;
        let mut parser = Parser { record, arena: self.arena, jiter: Jiter::new(data), levels: &mut self.levels };
        let first = parser.jiter.peek()?;
        let value = parser.value(first, 0)?;
        parser.jiter.finish()?;
        Ok(value)
    }

    /// Those of an object or an array, in order. Any other value has none.
    pub fn members(&self, value: &Value) -> &[Member<'a>] {
        let (Value::Array(children) | Value::Object(children)) = value else { return &[] };
        children.among(&self.levels)
    }

    /// Makes look-ups quick in one object: the outermost, or the one that it has under a key.
    pub fn index(&mut self, top: &Value<'a>, key: Option<&str>, look_ups: usize) {
        let object = key.map_or(Some(top), |key| self.get(top, key));
        if let Some(Value::Object(children)) = object
            && children.among(&self.levels).len().max(look_ups) >= WORTH_AN_INDEX
        {
            let children = *children;
            self.index.fill(children.among(&self.levels).iter().map(|member| member.key));
            self.indexed = Some(children);
        }
    }

    /// Of a key that an object has twice, the last counts.
    #[inline]
    pub fn get(&self, object: &Value, key: &str) -> Option<&Value<'a>> {
        let Value::Object(children) = object else { return None };
        let members = self.members(object);
        let is_it = |member: &&Member| are_equal(member.key, key);
        let found = if self.indexed.as_ref() == Some(children) {
            self.index.candidates(key).filter_map(|place| members.get(place)).find(is_it)
        } else {
            members.iter().rfind(is_it)
        };
        found.map(|member| &member.value)
    }

    /// Whether the index alone shows that no key is this one in any letter case.
    #[inline]
    pub fn surely_lacks(&self, object: &Value, folded: &str) -> bool {
        self.can_use_index(object, folded) && self.index.candidates(folded).next().is_none()
    }

    #[inline]
    fn can_use_index(&self, object: &Value, folded: &str) -> bool {
        let is_indexed = matches!(object, Value::Object(children) if self.indexed.as_ref() == Some(children));
        is_indexed && self.index.is_all_ascii && !folded.bytes().any(|byte| byte == b'.')
    }

    /// Visits at least those members of an object whose key is a path or its first steps, in any letter case.
    pub fn visit_alike<'d>(
        &'d self,
        object: &Value,
        folded: &str,
        visit: impl FnMut(&'d Member<'a>) -> Result<(), Refused>,
    ) -> Result<(), Refused> {
        let Value::Object(_) = object else { return Ok(()) };
        let members = self.members(object);
        if self.can_use_index(object, folded) {
            self.index.candidates(folded).filter_map(|place| members.get(place)).try_for_each(visit)
        } else {
            members.iter().try_for_each(visit)
        }
    }
}

struct Parser<'a, 'd> {
    record: &'a str,
    arena: &'a Bump,
    jiter: Jiter<'a>,
    levels: &'d mut Vec<Vec<Member<'a>>>,
}

impl<'a> Parser<'a, '_> {
    #[inline(always)] // so that the value is built in its place
    fn value(&mut self, first: Peek, depth: usize) -> Result<Value<'a>, Refused> {
        Ok(match first {
            Peek::String => Value::Text(text_in(self.record, self.arena, self.jiter.known_str()?)),
            Peek::Object => Value::Object(self.object(depth)?),
            Peek::Array => Value::Array(self.array(depth)?),
            Peek::True | Peek::False => Value::Boolean(self.jiter.known_bool(first)?),
            Peek::Null => self.jiter.known_null().map(|()| Value::Null)?,
            _ => Value::Number(self.number(first)?),
        })
    }

    #[inline(always)]
    fn number(&mut self, first: Peek) -> Result<&'a str, Refused> {
        let number = part_of(self.record, self.jiter.known_number_bytes(first)?).ok_or(Refused)?;
        if number.len() > LONGEST_SAFE_NUMBER && is_vast(number) {
            return Err(Refused);
        }
        Ok(number)
    }

    fn object(&mut self, depth: usize) -> Result<Children, Refused> {
        let start = self.open(depth)?;
        let mut next = self.jiter.known_object()?;
        while let Some(key) = next {
            let key = text_in(self.record, self.arena, key);
            let first = self.jiter.peek()?;
            let value = self.value(first, depth + 1)?;
            self.level(depth)?.push(Member { key, value });
            next = self.jiter.next_key()?;
        }
        Ok(Children { depth, start, end: self.end(depth)? })
    }

    fn array(&mut self, depth: usize) -> Result<Children, Refused> {
        let start = self.open(depth)?;
        let mut next = self.jiter.known_array()?;
        while let Some(first) = next {
            let value = self.value(first, depth + 1)?;
            self.level(depth)?.push(Member { key: "", value });
            next = self.jiter.array_step()?;
        }
        Ok(Children { depth, start, end: self.end(depth)? })
    }

    /// Returns the place of the first member.
    fn open(&mut self, depth: usize) -> Result<u32, Refused> {
        if depth == self.levels.len() && depth < MOST_DEPTH {
            self.levels.push(Vec::new());
        }
        self.end(depth)
    }

    fn end(&mut self, depth: usize) -> Result<u32, Refused> {
        self.level(depth)?.len().try_into().map_err(|_| Refused)
    }

    fn level(&mut self, depth: usize) -> Result<&mut Vec<Member<'a>>, Refused> {
        self.levels.get_mut(depth).ok_or(Refused)
    }
}

/// Most keys are short, and a call of `memcmp` costs more than comparing their two ends.
#[inline(always)]
fn are_equal(one: &str, other: &str) -> bool {
    fn have_same_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
        one.first_chunk::<N>() == other.first_chunk() && one.last_chunk::<N>() == other.last_chunk()
    }
    let (one, other) = (one.as_bytes(), other.as_bytes());
    one.len() == other.len()
        && match one.len() {
            2..4 => have_same_ends::<2>(one, other),
            4..8 => have_same_ends::<4>(one, other),
            8..=16 => have_same_ends::<8>(one, other),
            _ => one == other,
        }
}

fn is_vast(number: &str) -> bool {
    let exponent = number.split_once(['e', 'E']).map_or("", |(_, exponent)| exponent);
    number.len() > LONGEST_NUMBER || exponent.len() > LONGEST_EXPONENT
}

/// jiter gives a part of the record, or its own buffer for a text with escapes.
#[inline]
fn text_in<'a>(record: &'a str, arena: &'a Bump, text: &str) -> &'a str {
    part_of(record, text.as_bytes()).unwrap_or_else(|| arena.alloc_str(text))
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
        Document::new(&Bump::new()).parse(record.as_bytes()).is_ok()
    }

    #[test]
    fn escapes_are_read_in_keys_and_texts() {
        let arena = Bump::new();
        let mut document = Document::new(&arena);
        let top = document.parse(br#"{"\u0061": "x\n\ud83d\ude00", "b": "y"}"#).unwrap();
        assert_eq!(document.get(&top, "a"), Some(&Value::Text("x\n😀")));
        assert_eq!(document.get(&top, "b"), Some(&Value::Text("y")));
    }

    #[test]
    fn the_last_of_two_equal_keys_counts() {
        let arena = Bump::new();
        let mut document = Document::new(&arena);
        let top = document.parse(br#"{"a": 1, "b": {"a": 2}, "a": 3.10}"#).unwrap();
        assert_eq!(document.get(&top, "a"), Some(&Value::Number("3.10")));
    }

    #[test]
    fn a_refused_record_leaves_nothing_to_the_next() {
        let arena = Bump::new();
        let mut document = Document::new(&arena);
        assert_eq!(document.parse(br#"{"a": 1, "b": "#), Err(Refused));
        let top = document.parse(br#"{"c": null}"#).unwrap();
        assert_eq!(document.members(&top).len(), 1);
    }

    #[test]
    fn keys_differ_in_any_one_byte() {
        for length in 1..20 {
            let key = "a".repeat(length);
            assert!(are_equal(&key, &key.clone()));
            assert!((0..length).all(|at| !are_equal(&key, &("a".repeat(at) + "b" + &"a".repeat(length - at - 1)))));
        }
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
        for record in
            ["NaN", "-Infinity", "1e99999999999999999", &"9".repeat(401), r#""\ud800""#, "\u{feff}{}", "{} x", ""]
        {
            assert!(!is_taken(record), "{record}");
        }
        assert_eq!(Document::new(&Bump::new()).parse(b"\"\xff\""), Err(Refused));
    }
}
