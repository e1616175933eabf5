//! What the reader of JSON takes is what serde_json reads.

use rejoinder_native::json::{Bump, Document, Path, Value};
use rejoinder_native::times;
use serde_json::Value as Expected;

pub fn check(data: &[u8]) {
    let arena = Bump::new();
    let mut document = Document::new(&arena);
    let Ok(top) = document.parse(data) else { return };
    document.index(&top, None, data.len() % 24);
    let expected = serde_json::from_slice(data).expect("only JSON is taken");
    compare(&document, &top, &expected);
    for written in ["a", "a.b", "a.0.ss", "größe.k"] {
        let steps: Vec<String> = written.split('.').map(String::from).collect();
        let pointer = format!("/{}", steps.join("/"));
        let path = Path { steps, folded: written.replace('ß', "ss"), written: written.into(), has_rival: false };
        let found = path.find(&document, &top);
        if let Some(expected) = expected.pointer(&pointer) {
            compare(&document, found.unwrap().unwrap(), expected);
        }
        let _ = path.refuse_dotted_members(&document, &top);
        let _ = path.refuse_other_spellings(&document, &top);
    }
}

fn compare(document: &Document, value: &Value, expected: &Expected) {
    let members = document.members(value);
    match value {
        Value::Null => assert!(expected.is_null()),
        Value::Boolean(truth) => assert_eq!(Some(*truth), expected.as_bool()),
        Value::Number(number) => {
            assert_eq!(number.parse::<f64>().ok().filter(|real| real.is_finite()), expected.as_f64());
            for unit in [None, Some(1), Some(1_000_000_000)] {
                check_time(number.parse().ok().and_then(|count| times::from_count(count, unit)));
            }
        }
        Value::Text(text) => {
            assert_eq!(Some(*text), expected.as_str());
            check_time(times::from_text(text));
        }
        Value::Array(_) => {
            let items = expected.as_array().unwrap();
            assert_eq!(members.len(), items.len());
            members.iter().zip(items).for_each(|(member, item)| compare(document, &member.value, item));
        }
        Value::Object(_) => {
            let Some(object) = expected.as_object() else { return }; // serde_json takes one private key for a number
            assert!(members.iter().all(|member| object.contains_key(member.key)));
            object.iter().for_each(|(key, item)| compare(document, document.get(value, key).unwrap(), item));
        }
    }
}

fn check_time(time: Option<i64>) {
    assert!(time.is_none_or(|time| times::OF_EVENTS.contains(&time)));
}
