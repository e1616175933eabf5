//! Makes Python's values of JSON's.

use std::collections::HashSet;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyInt, PyList, PyType};

use crate::json::{Document, Value};
use crate::times;

/// How a type's values are usually written: so that they need checking, but no converting.
pub struct Usual {
    form: Form,
    is_optional: bool,
}

enum Form {
    Boolean,
    Int,
    Long,
    Real,
    Text,
    Symbol(HashSet<String>),
    /// In RFC 3339.
    Time,
    /// Also as a count, whose unit in nanoseconds may be known.
    EventTime(Option<i64>),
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

impl Usual {
    /// None for a value that is written in another way.
    pub fn read<'py>(&self, py: Python<'py>, document: &Document, value: &Value) -> Option<Bound<'py, PyAny>> {
        let made = match (&self.form, value) {
            (_, Value::Null) if self.is_optional => return Some(py.None().into_bound(py)),
            (Form::Text, Value::Text(text)) => text.into_bound_py_any(py),
            (Form::Symbol(symbols), Value::Text(text)) if symbols.contains(*text) => text.into_bound_py_any(py),
            (Form::Boolean, Value::Boolean(truth)) => truth.into_bound_py_any(py),
            (Form::Int, Value::Number(number)) => number.parse::<i32>().ok()?.into_bound_py_any(py),
            (Form::Long, Value::Number(number)) => number.parse::<i64>().ok()?.into_bound_py_any(py),
            (Form::Real, Value::Number(number)) => real(number)?.into_bound_py_any(py),
            (Form::Time | Form::EventTime(_), Value::Text(text)) => times::from_text(text)?.into_bound_py_any(py),
            (Form::EventTime(unit), Value::Number(count)) => {
                times::from_count(count.parse().ok()?, *unit)?.into_bound_py_any(py)
            }
            (Form::List(item), Value::Array(_)) => {
                let list = PyList::empty(py);
                for member in document.members(value) {
                    list.append(item.read(py, document, &member.value)?).ok()?;
                }
                Ok(list.into_any())
            }
            (Form::Map(item), Value::Object(_)) => {
                let map = PyDict::new(py);
                for member in document.members(value) {
                    map.set_item(member.key, item.read(py, document, &member.value)?).ok()?;
                }
                Ok(map.into_any())
            }
            _ => return None,
        };
        made.ok()
    }
}

/// Python reads `-0` as a whole number, which has no sign.
fn real(number: &str) -> Option<f64> {
    if number == "-0" { Some(0.0) } else { number.parse().ok().filter(|real: &f64| real.is_finite()) }
}

/// What `json_values.parse` gives for the value: fractions are exact.
pub fn plain<'py>(py: Python<'py>, document: &Document, value: &Value) -> PyResult<Bound<'py, PyAny>> {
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
