//! Handles an event in its session, for the correlation sets where a session that holds nothing is as good as none.
//!
//! `notations/rules/operators/sessions.py` documents each field, and has the general way to the same result.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::gates::Reading;
use super::keyed_rows::KeyedRows;
use super::packing::Object;
use super::session_timers::SessionTimers;
use super::times::saturated;
use crate::order::NEVER;

const WAKE: usize = 0;
const LAST: usize = 1;
const RULES: usize = 3;

#[derive(FromPyObject)]
struct Handling {
    rows: Py<KeyedRows>,
    key: Reading,
    steps: Vec<Py<PyAny>>,
    #[pyo3(from_py_with = saturated)]
    expire: i64,
    completes: bool,
    store: Py<PyAny>,
    find: Py<PyAny>,
    end: Py<PyAny>,
    timers: Py<SessionTimers>,
    named: Py<PyDict>,
}

#[pyclass(frozen, module = "rejoinder.native")]
pub struct PlainSessions {
    handling: Handling,
    never: Py<PyAny>,
}

#[pymethods]
impl PlainSessions {
    #[new]
    fn new(py: Python, handling: Handling) -> PyResult<Self> {
        Ok(PlainSessions { handling, never: NEVER.into_pyobject(py)?.into_any().unbind() })
    }

    #[pyo3(signature = (item, event, /))]
    fn handle<'py>(&self, item: &Bound<'py, PyTuple>, event: &Object<'py>) -> PyResult<()> {
        let (py, own) = (item.py(), &self.handling);
        let (key, time) = (own.key.of(event)?, item.get_item(0)?);
        let now: i64 = time.extract()?;
        let (session, filed) = self.session_for(item, &key, now)?;
        session.set_item(LAST, time)?;
        let (store, serial) = (own.store.bind(py), intern!(py, "serial"));
        store.setattr(serial, store.getattr(serial)?.extract::<i64>()? + 1)?;
        let arguments = (item, event, &session).into_pyobject(py)?;
        own.steps.iter().try_for_each(|step| step.bind(py).call1(&arguments).map(drop))?;
        if own.completes || session.get_item(RULES)?.cast::<PyDict>()?.is_empty() {
            own.rows.try_borrow_mut(py)?.drop_row(&key)?;
            if !own.named.bind(py).is_empty() || own.timers.get().next_due(&session, now)?.is_some() {
                own.end.call1(py, (item, session))?;
            }
            return Ok(());
        }
        let mut wake = saturated(&session.get_item(WAKE)?)?;
        if own.expire < NEVER && wake.saturating_sub(now) > own.expire {
            wake = now + own.expire;
            session.set_item(WAKE, wake)?;
        }
        if wake == filed { Ok(()) } else { own.rows.try_borrow_mut(py)?.refile(&key, wake) }
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        let Handling { rows, key, steps, store, find, end, timers, named, .. } = &self.handling;
        key.traverse(&visit)?;
        let others = [rows.as_any(), store, find, end, timers.as_any(), named.as_any()];
        steps.iter().chain(others).try_for_each(|each| visit.call(each))
    }
}

impl PlainSessions {
    /// With the wake time under which it is filed.
    fn session_for<'py>(
        &self,
        item: &Bound<'py, PyTuple>,
        key: &Object<'py>,
        now: i64,
    ) -> PyResult<(Bound<'py, PyList>, i64)> {
        let (py, own) = (item.py(), &self.handling);
        if let Some(session) = KeyedRows::get(own.rows.bind(py), key)? {
            let session = session.cast_into::<PyList>()?;
            let filed = saturated(&session.get_item(WAKE)?)?;
            if filed >= now || !own.find.call1(py, (item, key))?.is_none(py) {
                return Ok((session, filed));
            }
        }
        let none = py.None().into_bound(py);
        let session = PyList::new(py, [self.never.bind(py), &none, key, PyDict::new(py).as_any(), &none])?;
        own.rows.try_borrow_mut(py)?.create(key, session.clone().into_any())?;
        Ok((session, NEVER))
    }
}
