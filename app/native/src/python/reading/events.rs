//! What all formats share: a record's type, time and id, and the tuple of its event.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use super::Object;
use crate::refusal::Refused;
use crate::times;

const TIME: usize = 1;
const ID: usize = 2;
const FIRST_ATTRIBUTE: usize = 3;

/// An empty tuple for a record that the source skips.
pub type Outcome<'py> = Result<Bound<'py, PyTuple>, Stop>;
pub type Made<'py> = Result<Object<'py>, Stop>;

/// Why a record gives no event here.
pub enum Stop {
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

/// `F` is a format's way to find and read one value.
#[derive(FromPyObject)]
pub struct Types<F> {
    pub label: Option<F>,
    labels: Vec<String>,
    types: Vec<Option<TypeLayout<F>>>,
    skips_others: bool,
    time: Option<F>,
    pub most_attributes: usize,
}

#[derive(FromPyObject)]
struct TypeLayout<F> {
    name: Py<PyString>,
    attributes: Vec<F>,
    time: Option<TimeAttribute>,
    id: Option<usize>,
}

#[derive(FromPyObject)]
struct TimeAttribute {
    position: usize,
    convert: Option<Py<PyAny>>,
}

/// One that has been parsed.
pub trait Record<'py, F> {
    fn value(&self, field: &F) -> Made<'py>;

    fn time_in_envelope(&self) -> Option<Made<'py>> {
        None
    }

    fn id_in_envelope(&self) -> Option<Made<'py>> {
        None
    }
}

/// For records that hold none.
pub enum Times<'s, 'py> {
    Given(Option<i64>),
    OfMessages(&'s Object<'py>),
}

/// Builds the events of one batch.
pub struct Assembly<'s, 'py> {
    pub py: Python<'py>,
    /// Of the record in hand.
    pub index: usize,
    offsets: &'s Object<'py>,
    times: Times<'s, 'py>,
    /// Begins with the prefix of all ids.
    id: String,
    prefix_length: usize,
    parts: Vec<Object<'py>>,
}

impl<'s, 'py> Assembly<'s, 'py> {
    pub fn new(prefix: &str, offsets: &'s Object<'py>, times: Times<'s, 'py>) -> Self {
        let (py, id) = (offsets.py(), prefix.into());
        Assembly { py, index: 0, offsets, times, id, prefix_length: prefix.len(), parts: Vec::new() }
    }

    /// Without a label, the record is of the only type.
    pub fn event<F>(&mut self, types: &Types<F>, label: Option<&str>, record: &impl Record<'py, F>) -> Outcome<'py> {
        let py = self.py;
        let kind = match label.map_or(Ok(0), |label| types.labels.binary_search_by(|known| known.as_str().cmp(label))) {
            Ok(place) => types.types.get(place).and_then(Option::as_ref).ok_or(Refused)?,
            Err(_) if types.skips_others && label != Some("") => return Ok(PyTuple::empty(py)),
            Err(_) => return Err(Stop::Refused),
        };
        self.parts.clear();
        self.parts.push(kind.name.bind(py).clone().into_any());
        self.parts.resize(FIRST_ATTRIBUTE, py.None().into_bound(py));
        for attribute in &kind.attributes {
            self.parts.push(record.value(attribute)?);
        }
        let time = match (&types.time, &kind.time) {
            (Some(field), _) => record.value(field),
            (None, Some(attribute)) => self.time_in(attribute),
            (None, None) => record.time_in_envelope().unwrap_or_else(|| self.time_of_message()),
        };
        *self.parts.get_mut(TIME).ok_or(Refused)? = time?;
        let id = match kind.id.and_then(|position| self.parts.get(position)).filter(|own| !own.is_none()) {
            Some(own) => own.str()?.into_any(),
            None => record.id_in_envelope().unwrap_or_else(|| self.id_of_position())?,
        };
        *self.parts.get_mut(ID).ok_or(Refused)? = id;
        Ok(PyTuple::new(py, self.parts.drain(..))?)
    }

    fn time_in(&self, attribute: &TimeAttribute) -> Made<'py> {
        let held = self.parts.get(attribute.position).ok_or(Refused)?;
        match &attribute.convert {
            Some(convert) => Ok(convert.bind(self.py).call1((held,))?),
            None if times::OF_EVENTS.contains(&held.extract()?) => Ok(held.clone()),
            None => Err(Stop::Refused),
        }
    }

    fn time_of_message(&self) -> Made<'py> {
        let time = match self.times {
            Times::Given(time) => time,
            Times::OfMessages(messages) => {
                let stamp = messages.get_item(self.index)?.call_method0(intern!(self.py, "timestamp"))?;
                let (_, milliseconds): (Object, i64) = stamp.extract()?;
                times::from_count(milliseconds, Some(1_000_000)).filter(|time| *time >= 0)
            }
        };
        Ok(time.ok_or(Refused)?.into_bound_py_any(self.py)?)
    }

    fn id_of_position(&mut self) -> Made<'py> {
        let offset = self.offsets.get_item(self.index)?;
        self.id.truncate(self.prefix_length);
        match offset.cast_exact::<PyString>() {
            Ok(text) => self.id.push_str(text.to_str()?),
            Err(_) => self.id.push_str(itoa::Buffer::new().format(offset.extract::<i64>()?)),
        }
        Ok(PyString::new(self.py, &self.id).into_any())
    }
}
