//! Finds the timers that run in a session. `notations/rules/operators/patterns.py` says how they lie there.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::gates::field;
use super::order::{root_of, sortable, timer_offset};
use super::packing::Object;
use super::times::saturated;
use crate::order::{NEVER, Offset};

const KEY: usize = 2;
const RULES: usize = 3;
const DUE: usize = 0;
const STARTED: usize = 1;
const START_LANE: usize = 2;
const START_OFFSET: usize = 3;
// The fields of a `TimerNode`.
const SLOT: usize = 0;
const RANK: usize = 1;

#[pyclass(frozen, module = "rejoinder.native")]
pub struct SessionTimers {
    nodes_by_rule: Py<PyDict>,
}

struct Running<'py> {
    rule: Object<'py>,
    node: Bound<'py, PyTuple>,
    timer: Object<'py>,
}

#[pymethods]
impl SessionTimers {
    #[new]
    fn new(nodes_by_rule: Py<PyDict>) -> Self {
        SessionTimers { nodes_by_rule }
    }

    #[pyo3(signature = (session, /))]
    fn rules_of<'py>(&self, session: &Bound<'py, PyList>) -> PyResult<Vec<Object<'py>>> {
        let mut rules = Vec::new();
        self.for_each(session, |Running { rule, .. }| {
            rules.push(rule);
            Ok(())
        })?;
        Ok(rules)
    }

    #[pyo3(signature = (session, after, /))]
    pub fn next_due(&self, session: &Bound<PyList>, after: i64) -> PyResult<Option<i64>> {
        let mut next = None;
        self.for_each(session, |Running { timer, .. }| {
            let due = Some(saturated(&field(&timer, DUE)?)?).filter(|due| *due > after).unwrap_or(NEVER);
            next = Some(due.min(next.unwrap_or(NEVER)));
            Ok(())
        })?;
        Ok(next)
    }

    #[pyo3(signature = (session, now, closed_as, /))]
    fn due<'py>(
        &self,
        session: &Bound<'py, PyList>,
        now: i64,
        closed_as: Option<i64>,
    ) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let mut found = Vec::new();
        self.for_each(session, |Running { rule, node, timer }| {
            if saturated(&field(&timer, DUE)?)? <= now {
                let offset = offset_of(session, &node, &timer, closed_as)?;
                found.push((rule, node, timer, offset).into_pyobject(session.py())?);
            }
            Ok(())
        })?;
        Ok(found)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.nodes_by_rule)
    }
}

impl SessionTimers {
    fn for_each<'py>(
        &self,
        session: &Bound<'py, PyList>,
        mut visit: impl FnMut(Running<'py>) -> PyResult<()>,
    ) -> PyResult<()> {
        let nodes_by_rule = self.nodes_by_rule.bind(session.py()).as_any();
        for (rule, slots) in session.get_item(RULES)?.cast_into::<PyDict>()? {
            let slots = slots.cast_into::<PyList>()?;
            for node in nodes_by_rule.get_item(&rule)?.cast_into::<PyTuple>()? {
                let node = node.cast_into::<PyTuple>()?;
                let timer = slots.get_item(node.get_borrowed_item(SLOT)?.extract()?)?;
                if !timer.is_none() {
                    visit(Running { rule: rule.clone(), node, timer })?;
                }
            }
        }
        Ok(())
    }
}

/// Its last part tells apart sessions that had one key in turn.
fn offset_of(
    session: &Bound<PyList>,
    node: &Bound<PyTuple>,
    timer: &Object,
    closed_as: Option<i64>,
) -> PyResult<Vec<u8>> {
    let started = field(timer, STARTED)?.extract()?;
    let root = match field(timer, START_OFFSET)?.extract()? {
        Offset::InPhase(root) => root.into(),
        of_input => root_of(started, field(timer, START_LANE)?.extract()?, of_input),
    };
    let rank = node.get_item(RANK)?.cast_into::<PyBytes>()?;
    let key = sortable(&session.get_item(KEY)?)?;
    Ok(timer_offset(started, &root, &[rank.as_bytes(), &key, &closed_as.unwrap_or(NEVER).to_be_bytes()].concat()))
}
