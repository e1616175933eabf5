//! Paths into a record, whose keys may hold several steps with dots between them and be in another letter case.
//!
//! `formats/json_keys.py` says what a path finds. Where more than one place could be meant, this refuses.

use super::{Document, Value};
use crate::refusal::Refused;

const MOST_TRIES: usize = 16; // keys that fit a part of one path, each of which costs a look at its whole object

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Path {
    pub steps: Vec<String>,
    /// The steps with dots between them, as Python's `casefold` gives that.
    pub folded: String,
    /// As the source has it. A record may have all of that as one key.
    pub written: String,
    /// Another spelling of it may be the own one of another path.
    pub has_rival: bool,
}

type Found<'d, 'a> = Result<Option<&'d Value<'a>>, Refused>;

impl Path {
    #[inline]
    pub fn find<'d, 'a>(&self, document: &'d Document<'a>, body: &'d Value<'a>) -> Found<'d, 'a> {
        let exactly = self.steps.iter().try_fold(body, |value, step| match value {
            Value::Array(_) => item(document, value, step),
            _ => document.get(value, step),
        });
        if exactly.is_some() { Ok(exactly) } else { self.find_another_spelling(document, body) }
    }

    fn find_another_spelling<'d, 'a>(&self, document: &'d Document<'a>, body: &'d Value<'a>) -> Found<'d, 'a> {
        if self.written.eq_ignore_ascii_case(&self.folded) && document.surely_lacks(body, &self.folded) {
            return Ok(None);
        }
        let mut search = Search { document, found: None, tries: 0 };
        search.look_in(body, &self.folded)?;
        let is_one_key = || document.get(body, &self.written).is_some();
        match search.found {
            Some(_) if self.has_rival => Err(Refused),
            _ if !self.written.eq_ignore_ascii_case(&self.folded) && is_one_key() => Err(Refused),
            found => Ok(found),
        }
    }

    /// For a path of one step: refuses if any key but that one may stand for it, or for a part of it.
    pub fn refuse_other_spellings(&self, document: &Document, object: &Value) -> Result<(), Refused> {
        let mut others = document.members(object).iter().filter(|member| member.key != self.written);
        others.try_for_each(|member| match compare(member.key, &self.folded)? {
            Overlap::None => Ok(()),
            _ => Err(Refused),
        })
    }

    /// Refuses if a key with dots adds a member to the object at this path, as `log.level` does to `log`.
    pub fn refuse_dotted_members(&self, document: &Document, body: &Value) -> Result<(), Refused> {
        refuse_dotted_members(document, body, &self.folded)
    }
}

struct Search<'d, 'a> {
    document: &'d Document<'a>,
    found: Option<&'d Value<'a>>,
    tries: usize,
}

impl<'d, 'a> Search<'d, 'a> {
    fn look_in(&mut self, value: &'d Value<'a>, wanted: &str) -> Result<(), Refused> {
        if let Value::Array(_) = value {
            let (step, rest) = wanted.split_once('.').map_or((wanted, None), |(step, rest)| (step, Some(rest)));
            return item(self.document, value, step).map_or(Ok(()), |item| self.go_on(item, rest));
        }
        self.document.visit_alike(value, wanted, |member| {
            let rest = match compare(member.key, wanted)? {
                Overlap::Same => None,
                Overlap::KeyIsShorter(rest) => Some(rest),
                Overlap::KeyIsLonger | Overlap::None => return Ok(()),
            };
            self.tries += 1;
            let is_last = |last: &Value| std::ptr::eq(last, &member.value);
            if self.tries > MOST_TRIES || !self.document.get(value, member.key).is_some_and(is_last) {
                return Err(Refused);
            }
            self.go_on(&member.value, rest)
        })
    }

    fn go_on(&mut self, value: &'d Value<'a>, rest: Option<&str>) -> Result<(), Refused> {
        match rest {
            Some(rest) => self.look_in(value, rest),
            None => self.found.replace(value).map_or(Ok(()), |_| Err(Refused)),
        }
    }
}

fn refuse_dotted_members(document: &Document, value: &Value, wanted: &str) -> Result<(), Refused> {
    let Value::Object(_) = value else { return Ok(()) };
    document.members(value).iter().try_for_each(|member| match compare(member.key, wanted)? {
        Overlap::KeyIsLonger => Err(Refused),
        Overlap::KeyIsShorter(rest) => refuse_dotted_members(document, &member.value, rest),
        Overlap::Same | Overlap::None => Ok(()),
    })
}

fn item<'d, 'a>(document: &'d Document<'a>, array: &Value, step: &str) -> Option<&'d Value<'a>> {
    if step.len() >= 10 || !step.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    document.members(array).get(step.parse::<usize>().ok()?).map(|member| &member.value)
}

/// Of a key and a folded path, in whole steps.
enum Overlap<'w> {
    None,
    Same,
    /// With what is left of the path.
    KeyIsShorter(&'w str),
    KeyIsLonger,
}

/// Folds ASCII only, and refuses where it would take more than that to tell.
fn compare<'w>(key: &str, wanted: &'w str) -> Result<Overlap<'w>, Refused> {
    let is_same = |(own, other): &(u8, u8)| own.is_ascii() && own.to_ascii_lowercase() == *other;
    let shared = key.bytes().zip(wanted.bytes()).take_while(is_same).count();
    let (key, wanted) = key.get(shared..).zip(wanted.get(shared..)).ok_or(Refused)?;
    match (key.chars().next(), wanted.chars().next()) {
        (None, None) => Ok(Overlap::Same),
        (None, Some('.')) => Ok(Overlap::KeyIsShorter(wanted.get(1..).ok_or(Refused)?)),
        (Some('.'), None) => Ok(Overlap::KeyIsLonger),
        (Some(own), Some(_)) if !own.is_ascii() && (folds_to_ascii(own) || !wanted.is_ascii()) => Err(Refused),
        _ => Ok(Overlap::None),
    }
}

/// Sharp and long s, the Kelvin sign, and the Latin ligatures.
fn folds_to_ascii(letter: char) -> bool {
    matches!(letter, 'ß' | 'ẞ' | 'ſ' | '\u{212a}' | '\u{fb00}'..='\u{fb06}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(written: &str) -> Path {
        let steps = written.split('.').map(String::from).collect();
        Path { steps, folded: written.to_lowercase(), written: written.into(), has_rival: false }
    }

    fn number(path: &Path, record: &str) -> Result<Option<String>, Refused> {
        let arena = bumpalo::Bump::new();
        let mut document = Document::new(&arena);
        let body = document.parse(record.as_bytes()).unwrap();
        Ok(path.find(&document, &body)?.map(|value| match value {
            Value::Number(number) => number.to_string(),
            other => format!("{other:?}"),
        }))
    }

    #[test]
    fn one_spelling_is_found() {
        let records = [r#"{"a":{"b":7}}"#, r#"{"a.b":7}"#, r#"{"A":{"B":7},"a":1}"#, r#"{"A.B":1,"a":{"b":7}}"#];
        for record in records {
            assert_eq!(number(&path("a.b"), record), Ok(Some("7".into())), "{record}");
        }
        assert_eq!(number(&path("a.1.b"), r#"{"A":[0,{"B":7}]}"#), Ok(Some("7".into())));
    }

    #[test]
    fn keys_that_only_begin_alike_are_not_found() {
        assert_eq!(number(&path("ab"), r#"{"a":{"b":1},"abc":1,"ab.c":1,"aü":1,"名":1}"#), Ok(None));
    }

    #[test]
    fn doubt_refuses() {
        for record in [r#"{"K":{"s":1},"k.s":2}"#, r#"{"K":{"s":1},"K":{}}"#, r#"{"k.ſ":1}"#] {
            assert_eq!(number(&path("k.s"), record), Err(Refused), "{record}");
        }
        assert_eq!(number(&Path { has_rival: true, ..path("m") }, r#"{"M":1}"#), Err(Refused));
    }

    #[test]
    fn dotted_members_refuse() {
        for (record, is_taken) in [(r#"{"a":{"B.c":1}}"#, false), (r#"{"a.b":{"c.d":1},"a.bc.d":1}"#, true)] {
            let arena = bumpalo::Bump::new();
            let mut document = Document::new(&arena);
            let body = document.parse(record.as_bytes()).unwrap();
            assert_eq!(path("a.b").refuse_dotted_members(&document, &body).is_ok(), is_taken, "{record}");
        }
    }
}
