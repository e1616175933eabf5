//! Plain JSON records and envelopes.

use pyo3::prelude::*;
use pyo3::types::PyString;

use super::events::{Assembly, Made, Outcome, Record, Stop, Types};
use super::values::Reading;
use crate::json::{Document, Path, Value};
use crate::refusal::Refused;

const DATA: &str = "data";

#[derive(FromPyObject)]
pub struct JsonLayout {
    has_envelopes: bool,
    wrappers: Vec<Vec<String>>,
    types: Types<Field>,
    envelope_time: Reading,
}

#[derive(FromPyObject)]
pub struct Field {
    pub path: Path,
    pub reading: Reading,
    pub is_required: bool,
    pub default: Py<PyAny>,
    pub takes_members: bool,
}

impl JsonLayout {
    pub fn event<'a, 'py>(
        &self,
        data: &'a [u8],
        document: &mut Document<'a>,
        assembly: &mut Assembly<'_, 'py>,
    ) -> Outcome<'py> {
        let top = &document.parse(data)?;
        document.index(top, self.has_envelopes.then_some(DATA), self.types.most_attributes);
        let body = if self.has_envelopes { document.get(top, DATA).ok_or(Refused)? } else { top };
        let has_all = |keys: &Vec<String>| keys.iter().all(|key| document.get(top, key).is_some());
        if !matches!(body, Value::Object(_)) || self.wrappers.iter().any(has_all) {
            return Err(Stop::Refused);
        }
        let envelope = self.has_envelopes.then_some(top);
        let record = JsonRecord { py: assembly.py, layout: self, document, envelope, body };
        assembly.event(&self.types, record.label()?, &record)
    }
}

struct JsonRecord<'d, 'py> {
    py: Python<'py>,
    layout: &'d JsonLayout,
    document: &'d Document<'d>,
    envelope: Option<&'d Value<'d>>,
    body: &'d Value<'d>,
}

impl<'d> JsonRecord<'d, '_> {
    /// None if it is missing or null.
    fn in_envelope(&self, key: &str) -> Option<&'d Value<'d>> {
        self.document.get(self.envelope?, key).filter(|value| !matches!(value, Value::Null))
    }

    fn label(&self) -> Result<Option<&'d str>, Refused> {
        let label = match &self.layout.types.label {
            Some(field) => field.path.find(self.document, self.body)?,
            None if self.layout.has_envelopes => self.in_envelope("type"),
            None => return Ok(None),
        };
        name_in(label.ok_or(Refused)?).map(Some)
    }
}

impl<'py> Record<'py, Field> for JsonRecord<'_, 'py> {
    #[inline]
    fn value(&self, field: &Field) -> Made<'py> {
        if field.takes_members {
            field.path.refuse_dotted_members(self.document, self.body)?;
        }
        match field.path.find(self.document, self.body)? {
            Some(value) => field.reading.of_json(self.py, self.document, value),
            None if field.is_required => Err(Stop::Refused),
            None => Ok(field.default.bind(self.py).clone()),
        }
    }

    fn time_in_envelope(&self) -> Option<Made<'py>> {
        self.in_envelope("time").map(|time| self.layout.envelope_time.of_json(self.py, self.document, time))
    }

    fn id_in_envelope(&self) -> Option<Made<'py>> {
        self.in_envelope("id").map(|id| Ok(PyString::new(self.py, name_in(id)?).into_any()))
    }
}

/// A label or an id: text that is not empty, or a whole number.
pub fn name_in<'v>(value: &Value<'v>) -> Result<&'v str, Refused> {
    match value {
        Value::Text(text) if !text.is_empty() => Ok(text),
        Value::Number(number) if number.bytes().all(|byte| byte.is_ascii_digit()) => Ok(number),
        _ => Err(Refused),
    }
}
