//! Makes events of a source's JSON records. `formats/json/layouts.py` describes the source, and documents each field.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use super::json_values::{Usual, plain};
use crate::json::{Bump, Document, Path, Refused, Value};
use crate::times;

type Object<'py> = Bound<'py, PyAny>;
const DATA: &str = "data";
const TIME: usize = 1;
const ID: usize = 2;
const FIRST_ATTRIBUTE: usize = 3;

#[derive(FromPyObject)]
struct SourceLayout {
    has_envelopes: bool,
    wrappers: Vec<Vec<String>>,
    label: Option<Path>,
    labels: Vec<String>,
    types: Vec<Option<TypeLayout>>,
    skips_others: bool,
    time: Option<Field>,
    envelope_time: Reading,
}

#[derive(FromPyObject)]
struct TypeLayout {
    name: Py<PyString>,
    attributes: Vec<Field>,
    time: Option<TimeAttribute>,
    id: Option<usize>,
}

#[derive(FromPyObject)]
struct TimeAttribute {
    position: usize,
    convert: Option<Py<PyAny>>,
}

#[derive(FromPyObject)]
struct Field {
    path: Path,
    reading: Reading,
    is_required: bool,
    default: Py<PyAny>,
    takes_members: bool,
}

#[derive(FromPyObject)]
struct Reading {
    usual: Option<Usual>,
    convert: Py<PyAny>,
}

/// Why a record gives no event here.
enum Stop {
    Refused,
    /// As by Ctrl-C, which is no fault of the record.
    Interrupted(Box<PyErr>),
}

impl From<Refused> for Stop {
    fn from(_: Refused) -> Self {
        Stop::Refused
    }
}

impl From<PyErr> for Stop {
    fn from(error: PyErr) -> Self {
        let is_ordinary = Python::attach(|py| error.is_instance_of::<PyException>(py));
        if is_ordinary { Stop::Refused } else { Stop::Interrupted(Box::new(error)) }
    }
}

/// What stands in for a time or an id that a record does not hold.
trait Surroundings<'py> {
    fn time(&self) -> PyResult<Option<i64>>;
    fn id(&self) -> PyResult<String>;
}

struct Alone<'s, 'py> {
    time: Option<i64>,
    prefix: &'s str,
    offset: &'s Object<'py>,
}

impl<'py> Surroundings<'py> for Alone<'_, 'py> {
    fn time(&self) -> PyResult<Option<i64>> {
        Ok(self.time)
    }

    fn id(&self) -> PyResult<String> {
        Ok([self.prefix, self.offset.str()?.to_str()?].concat())
    }
}

struct InBatch<'s, 'py> {
    index: usize,
    prefix: &'s str,
    offsets: &'s Object<'py>,
    messages: Option<&'s Object<'py>>,
}

impl<'py> Surroundings<'py> for InBatch<'_, 'py> {
    fn time(&self) -> PyResult<Option<i64>> {
        let Some(messages) = self.messages else { return Ok(None) };
        let stamp = messages.get_item(self.index)?.call_method0(intern!(messages.py(), "timestamp"))?;
        let (_, milliseconds): (i64, i64) = stamp.extract()?;
        Ok(times::from_count(milliseconds, Some(1_000_000)).filter(|time| *time >= 0))
    }

    fn id(&self) -> PyResult<String> {
        let offset: i64 = self.offsets.get_item(self.index)?.extract()?;
        Ok([self.prefix, itoa::Buffer::new().format(offset)].concat())
    }
}

#[pyclass(frozen, module = "rejoinder.native")]
pub struct JsonEvents(SourceLayout);

#[pymethods]
impl JsonEvents {
    #[new]
    fn new(layout: SourceLayout) -> Self {
        Self(layout)
    }

    fn read<'py>(
        &self,
        data: &Object<'py>,
        time: Option<i64>,
        prefix: &str,
        offset: &Object<'py>,
    ) -> PyResult<Option<Bound<'py, PyTuple>>> {
        Pass::new(data.py(), &self.0, &Bump::new()).read(data, &Alone { time, prefix, offset })
    }

    fn read_all<'py>(
        &self,
        values: Vec<Object<'py>>,
        prefix: &str,
        offsets: &Object<'py>,
        messages: Option<&Object<'py>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let arena = Bump::new();
        let mut pass = Pass::new(offsets.py(), &self.0, &arena);
        let events = PyList::empty(offsets.py());
        for (index, data) in values.iter().enumerate() {
            events.append(pass.read(data, &InBatch { index, prefix, offsets, messages })?)?;
        }
        Ok(events)
    }
}

/// Over a batch of records, which share its memory.
struct Pass<'a, 'py> {
    py: Python<'py>,
    source: &'a SourceLayout,
    document: Document<'a>,
    parts: Vec<Object<'py>>,
}

impl<'a, 'py> Pass<'a, 'py> {
    fn new(py: Python<'py>, source: &'a SourceLayout, arena: &'a Bump) -> Self {
        Pass { py, source, document: Document::new(arena), parts: Vec::new() }
    }

    /// None refuses the record. So does a panic, since no record may end a worker.
    fn read(
        &mut self,
        data: &'a Object<'py>,
        around: &impl Surroundings<'py>,
    ) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let Ok(data) = data.cast::<PyBytes>() else { return Ok(None) };
        match catch_unwind(AssertUnwindSafe(|| self.event(data.as_bytes(), around))) {
            Ok(Ok(event)) => Ok(Some(event)),
            Ok(Err(Stop::Interrupted(error))) => Err(*error),
            Ok(Err(Stop::Refused)) | Err(_) => Ok(None),
        }
    }

    /// An empty tuple for a record that the source skips.
    fn event(&mut self, data: &'a [u8], around: &impl Surroundings<'py>) -> Result<Bound<'py, PyTuple>, Stop> {
        let top = self.document.parse(data)?;
        self.document.index(&top, self.source.has_envelopes.then_some(DATA));
        let (py, parts) = (self.py, &mut self.parts);
        let record = Record::open(py, self.source, &self.document, &top)?;
        let Some(kind) = record.kind()? else { return Ok(PyTuple::empty(py)) };
        parts.clear();
        parts.push(kind.name.bind(py).clone().into_any());
        parts.resize(FIRST_ATTRIBUTE, py.None().into_bound(py));
        for attribute in &kind.attributes {
            parts.push(record.field(attribute)?);
        }
        *parts.get_mut(TIME).ok_or(Refused)? = record.time(kind, parts, around)?;
        *parts.get_mut(ID).ok_or(Refused)? = record.id(kind, parts, around)?;
        Ok(PyTuple::new(py, parts.drain(..))?)
    }
}

struct Record<'d, 'py> {
    py: Python<'py>,
    source: &'d SourceLayout,
    document: &'d Document<'d>,
    envelope: Option<&'d Value<'d>>,
    body: &'d Value<'d>,
}

impl<'d, 'py> Record<'d, 'py> {
    fn open(
        py: Python<'py>,
        source: &'d SourceLayout,
        document: &'d Document<'d>,
        top: &'d Value<'d>,
    ) -> Result<Self, Refused> {
        let envelope = source.has_envelopes.then_some(top);
        let body = if source.has_envelopes { document.get(top, DATA).ok_or(Refused)? } else { top };
        let has_all = |keys: &Vec<String>| keys.iter().all(|key| document.get(top, key).is_some());
        if !matches!(body, Value::Object(_)) || source.wrappers.iter().any(has_all) {
            return Err(Refused);
        }
        Ok(Record { py, source, document, envelope, body })
    }

    /// None if it is missing or null.
    fn in_envelope(&self, key: &str) -> Option<&'d Value<'d>> {
        self.document.get(self.envelope?, key).filter(|value| !matches!(value, Value::Null))
    }

    /// None for a type that the source leaves out.
    fn kind(&self) -> Result<Option<&'d TypeLayout>, Refused> {
        let source = self.source;
        let label = match &source.label {
            Some(path) => path.find(self.document, self.body)?,
            None if source.has_envelopes => self.in_envelope("type"),
            None => return source.types.first().and_then(Option::as_ref).map(Some).ok_or(Refused),
        };
        let label = name_in(label.ok_or(Refused)?)?;
        match source.labels.binary_search_by(|known| known.as_str().cmp(label)) {
            Ok(place) => source.types.get(place).and_then(Option::as_ref).map(Some).ok_or(Refused),
            Err(_) if source.skips_others => Ok(None),
            Err(_) => Err(Refused),
        }
    }

    fn field(&self, field: &Field) -> Result<Object<'py>, Stop> {
        if field.takes_members {
            field.path.refuse_dotted_members(self.document, self.body)?;
        }
        match field.path.find(self.document, self.body)? {
            Some(value) => self.value(&field.reading, value),
            None if field.is_required => Err(Stop::Refused),
            None => Ok(field.default.bind(self.py).clone()),
        }
    }

    fn value(&self, reading: &Reading, value: &Value) -> Result<Object<'py>, Stop> {
        match reading.usual.as_ref().and_then(|usual| usual.read(self.py, self.document, value)) {
            Some(made) => Ok(made),
            None => Ok(reading.convert.bind(self.py).call1((plain(self.py, self.document, value)?,))?),
        }
    }

    fn time(
        &self,
        kind: &TypeLayout,
        parts: &[Object<'py>],
        around: &impl Surroundings<'py>,
    ) -> Result<Object<'py>, Stop> {
        if let Some(field) = &self.source.time {
            return self.field(field);
        }
        if let Some(attribute) = &kind.time {
            let held = parts.get(attribute.position).ok_or(Refused)?;
            return match &attribute.convert {
                Some(convert) => Ok(convert.bind(self.py).call1((held,))?),
                None if times::OF_EVENTS.contains(&held.extract()?) => Ok(held.clone()),
                None => Err(Stop::Refused),
            };
        }
        match self.in_envelope("time") {
            Some(value) => self.value(&self.source.envelope_time, value),
            None => Ok(around.time()?.ok_or(Refused)?.into_bound_py_any(self.py)?),
        }
    }

    fn id(
        &self,
        kind: &TypeLayout,
        parts: &[Object<'py>],
        around: &impl Surroundings<'py>,
    ) -> Result<Object<'py>, Stop> {
        if let Some(own) = kind.id.and_then(|position| parts.get(position)).filter(|own| !own.is_none()) {
            return Ok(own.str()?.into_any());
        }
        let id = match self.in_envelope("id") {
            Some(value) => PyString::new(self.py, name_in(value)?),
            None => PyString::new(self.py, &around.id()?),
        };
        Ok(id.into_any())
    }
}

/// A label or an id: text that is not empty, or a whole number.
fn name_in<'v>(value: &Value<'v>) -> Result<&'v str, Refused> {
    match value {
        Value::Text(text) if !text.is_empty() => Ok(text),
        Value::Number(number) if number.bytes().all(|byte| byte.is_ascii_digit()) => Ok(number),
        _ => Err(Refused),
    }
}
