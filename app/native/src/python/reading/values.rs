//! Makes Python's values of those that were parsed.

use std::collections::HashSet;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyInt, PyList, PyString, PyType};

use super::Object;
use super::events::{Made, Stop};
use crate::binary::Datum;
use crate::json::{Document, Value};
use crate::times;

#[derive(FromPyObject)]
pub struct Reading {
    usual: Option<Usual>,
    convert: Py<PyAny>,
}

impl Reading {
    #[inline]
    pub fn of_json<'py>(&self, py: Python<'py>, document: &Document, value: &Value) -> Made<'py> {
        match self.usual.as_ref().and_then(|usual| usual.of_json(py, document, value)) {
            Some(made) => Ok(made),
            None => Ok(self.convert.bind(py).call1((plain(py, document, value)?,))?),
        }
    }

    #[inline]
    pub fn of_datum<'py>(&self, py: Python<'py>, datum: &Datum) -> Made<'py> {
        match self.usual.as_ref().and_then(|usual| usual.form.of_datum(py, datum)) {
            Some(made) => Ok(made),
            None => Ok(self.convert.bind(py).call1((raw(py, datum)?,))?),
        }
    }
}

/// How a type's values are usually written: so that they need checking, but no converting.
struct Usual {
    form: Form,
    is_optional: bool,
}

enum Form {
    Boolean,
    Int,
    Long,
    Real,
    Text,
    Bytes,
    /// In days.
    Date,
    Symbol(HashSet<String>),
    /// In RFC 3339.
    Time,
    /// Also as a count, whose unit in nanoseconds may be known.
    EventTime(Option<i64>),
    /// A time that its schema declares, with its unit in nanoseconds.
    Count(i64),
    List(Box<Usual>),
    Map(Box<Usual>),
}

impl FromPyObject<'_, '_> for Usual {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let item = || given.getattr("item")?.extract().map(Box::new);
        let form = match given.getattr("form")?.extract()? {
            "boolean" => Form::Boolean,
            "int" => Form::Int,
            "long" => Form::Long,
            "float" | "double" => Form::Real,
            "string" => Form::Text,
            "bytes" => Form::Bytes,
            "date" => Form::Date,
            "count" => Form::Count(given.getattr("unit")?.extract()?),
            "symbol" => Form::Symbol(given.getattr("symbols")?.extract()?),
            "time" => Form::Time,
            "event time" => Form::EventTime(given.getattr("unit")?.extract()?),
            "list" => Form::List(item()?),
            "map" => Form::Map(item()?),
            other => return Err(PyValueError::new_err(format!("there is no form `{other}`"))),
        };
        Ok(Usual { form, is_optional: given.getattr("is_optional")?.extract()? })
    }
}

impl Form {
    #[inline]
    fn of_text<'py>(&self, py: Python<'py>, text: &str) -> Option<Object<'py>> {
        match self {
            Form::Text => text.into_bound_py_any(py).ok(),
            Form::Symbol(symbols) if symbols.contains(text) => text.into_bound_py_any(py).ok(),
            Form::Time | Form::EventTime(_) => times::from_text(text)?.into_bound_py_any(py).ok(),
            _ => None,
        }
    }

    #[inline]
    fn of_whole<'py>(&self, py: Python<'py>, whole: i64) -> Option<Object<'py>> {
        let held = match self {
            Form::Long => whole,
            Form::Int => i32::try_from(whole).ok()?.into(),
            Form::Date if times::DAYS.contains(&whole) => whole,
            Form::EventTime(unit) => times::from_count(whole, *unit)?,
            Form::Count(unit) => times::from_declared_count(whole, *unit)?,
            Form::Real => return (whole as f64).into_bound_py_any(py).ok(),
            _ => return None,
        };
        held.into_bound_py_any(py).ok()
    }

    #[inline]
    fn of_datum<'py>(&self, py: Python<'py>, datum: &Datum) -> Option<Object<'py>> {
        let made = match (self, *datum) {
            (Form::Text, Datum::Text(text)) => return Some(PyString::from_bytes(py, text).ok()?.into_any()),
            (_, Datum::Text(text)) => return self.of_text(py, str::from_utf8(text).ok()?),
            (_, Datum::Whole(whole)) => return self.of_whole(py, whole),
            (Form::Real, Datum::Double(real)) if real.is_finite() => real.into_bound_py_any(py),
            (Form::Real, Datum::Single(real)) if real.is_finite() => from_single(real)?.into_bound_py_any(py),
            (Form::Boolean, Datum::Boolean(truth)) => truth.into_bound_py_any(py),
            (Form::Bytes, Datum::Bytes(bytes)) => bytes.into_bound_py_any(py),
            _ => return None,
        };
        made.ok()
    }
}

impl Usual {
    /// None for a value that is written in another way.
    #[inline]
    fn of_json<'py>(&self, py: Python<'py>, document: &Document, value: &Value) -> Option<Object<'py>> {
        match (&self.form, value) {
            (form, Value::Text(text)) => form.of_text(py, text),
            (Form::Real, Value::Number(number)) => real(number)?.into_bound_py_any(py).ok(),
            (form, Value::Number(number)) => form.of_whole(py, number.parse().ok()?),
            (Form::Boolean, Value::Boolean(truth)) => truth.into_bound_py_any(py).ok(),
            (_, Value::Null) if self.is_optional => Some(py.None().into_bound(py)),
            _ => self.of_collection(py, document, value),
        }
    }

    fn of_collection<'py>(&self, py: Python<'py>, document: &Document, value: &Value) -> Option<Object<'py>> {
        match (&self.form, value) {
            (Form::List(item), Value::Array(_)) => {
                let list = PyList::empty(py);
                for member in document.members(value) {
                    list.append(item.of_json(py, document, &member.value)?).ok()?;
                }
                Some(list.into_any())
            }
            (Form::Map(item), Value::Object(_)) => {
                let map = PyDict::new(py);
                for member in document.members(value) {
                    map.set_item(member.key, item.of_json(py, document, &member.value)?).ok()?;
                }
                Some(map.into_any())
            }
            _ => None,
        }
    }
}

/// As `model/floats.py` has it: the first rounding, from six digits on, that has the same 32 bits.
fn from_single(single: f32) -> Option<f64> {
    let rounded = |digits: usize| format!("{:.*e}", digits - 1, f64::from(single)).parse::<f64>().ok();
    (6..9).filter_map(rounded).find(|short| *short as f32 == single).or_else(|| rounded(9))
}

/// A scalar as the format's library gives it.
fn raw<'py>(py: Python<'py>, datum: &Datum) -> Made<'py> {
    Ok(match *datum {
        Datum::Boolean(truth) => truth.into_bound_py_any(py),
        Datum::Whole(whole) => whole.into_bound_py_any(py),
        Datum::Huge(whole) => whole.into_bound_py_any(py),
        Datum::Single(real) => real.into_bound_py_any(py),
        Datum::Double(real) => real.into_bound_py_any(py),
        Datum::Text(text) => PyString::from_bytes(py, text).map(Bound::into_any),
        Datum::Bytes(bytes) => bytes.into_bound_py_any(py),
        _ => return Err(Stop::Refused),
    }?)
}

/// Python reads `-0` as a whole number, which has no sign.
fn real(number: &str) -> Option<f64> {
    if number == "-0" { Some(0.0) } else { number.parse().ok().filter(|real: &f64| real.is_finite()) }
}

/// What `json_values.parse` gives for the value: fractions are exact.
fn plain<'py>(py: Python<'py>, document: &Document, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Boolean(truth) => truth.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::Number(number) => match number.parse::<i64>() {
            Ok(whole) => whole.into_bound_py_any(py),
            Err(_) if number.contains(['.', 'e', 'E']) => DECIMAL.import(py, "decimal", "Decimal")?.call1((number,)),
            Err(_) => py.get_type::<PyInt>().call1((number,)),
        },
        Value::Array(_) => {
            let list = PyList::empty(py);
            for member in document.members(value) {
                list.append(plain(py, document, &member.value)?)?;
            }
            Ok(list.into_any())
        }
        Value::Object(_) => {
            let map = PyDict::new(py);
            for member in document.members(value) {
                map.set_item(member.key, plain(py, document, &member.value)?)?;
            }
            Ok(map.into_any())
        }
    }
}
