//! What a sender reads of an event: a key, or whether it passes a gate. `kernel/routing.py` describes them.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};

use super::packing::Object;

/// An event is a tuple, or a list once it has been packed.
#[inline]
pub fn field<'py>(event: &Object<'py>, at: usize) -> PyResult<Object<'py>> {
    match event.cast_exact::<PyTuple>() {
        Ok(tuple) => tuple.get_item(at),
        Err(_) => event.get_item(at),
    }
}

#[derive(FromPyObject)]
pub enum Reading {
    At(usize),
    Computed(Py<PyAny>),
}

impl Reading {
    #[inline]
    pub fn of<'py>(&self, event: &Object<'py>) -> PyResult<Object<'py>> {
        match self {
            Reading::At(at) => field(event, *at),
            Reading::Computed(function) => function.bind(event.py()).call1((event,)),
        }
    }

    pub fn traverse(&self, visit: &PyVisit) -> Result<(), PyTraverseError> {
        if let Reading::Computed(function) = self { visit.call(function) } else { Ok(()) }
    }
}

/// Its functions and values are fixed, and so in no cycle.
pub enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Compares { at: usize, how: CompareOp, value: Py<PyAny> },
    IsAmong { at: usize, values: Py<PyAny> },
    Computed(Py<PyAny>),
}

impl FromPyObject<'_, '_> for Test {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if given.is_callable() {
            return Ok(Test::Computed(given.to_owned().unbind()));
        }
        let (at, value) = (given.getattr("position")?.extract()?, given.getattr("operand")?);
        let how = match given.getattr("op")?.extract()? {
            "and" => return value.extract().map(Test::All),
            "or" => return value.extract().map(Test::Any),
            "in" => return Ok(Test::IsAmong { at, values: value.unbind() }),
            "==" => CompareOp::Eq,
            "!=" => CompareOp::Ne,
            "<" => CompareOp::Lt,
            "<=" => CompareOp::Le,
            ">" => CompareOp::Gt,
            ">=" => CompareOp::Ge,
            other => return Err(PyValueError::new_err(format!("there is no test `{other}`"))),
        };
        Ok(Test::Compares { at, how, value: value.unbind() })
    }
}

impl Test {
    /// No test of a null holds.
    pub fn holds(&self, event: &Object) -> PyResult<bool> {
        let py = event.py();
        match self {
            Test::All(tests) => Self::any_gives(false, tests, event).map(|found| !found),
            Test::Any(tests) => Self::any_gives(true, tests, event),
            Test::Compares { at, how, value } => {
                let own = field(event, *at)?;
                Ok(!own.is_none() && own.rich_compare(value.bind(py), *how)?.is_truthy()?)
            }
            Test::IsAmong { at, values } => {
                let own = field(event, *at)?;
                Ok(!own.is_none() && values.bind(py).contains(own)?)
            }
            Test::Computed(function) => function.bind(py).call1((event,))?.is_truthy(),
        }
    }

    fn any_gives(wanted: bool, tests: &[Test], event: &Object) -> PyResult<bool> {
        for test in tests {
            if test.holds(event)? == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// No gate lets every event through.
pub fn passes(gate: Option<&Test>, event: &Object) -> PyResult<bool> {
    gate.map_or(Ok(true), |test| test.holds(event))
}
