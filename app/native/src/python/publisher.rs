//! Hands an event to all that take it. `kernel/routing.py` documents each field.

use std::cell::Cell;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::gates::{Test, field, passes};
use super::packing::Object;
use super::shuffle::{Scratch, Shuffle};
use super::steps::ordinary;
use crate::order::{Offset, Place};

const TYPE: usize = 0;
const TIME: usize = 1;

thread_local! {
    static SCRATCH: Cell<Scratch> = Cell::default();
}

#[derive(FromPyObject)]
struct Takers {
    respond: Option<Py<PyAny>>,
    as_late: Option<Py<PyAny>>,
    gate: Option<Test>,
    inline: Vec<Py<PyAny>>,
    fail: Py<PyAny>,
    circles: Vec<Py<PyAny>>,
    shuffles: Vec<Shuffle>,
}

#[pyclass(frozen, module = "rejoinder.native")]
pub struct Publisher(Takers);

/// Where an event comes from. An input has neither.
#[derive(Default)]
struct Origin<'a, 'py> {
    rule: Option<&'a Object<'py>>,
    provenance: Option<&'a Object<'py>>,
}

#[pymethods]
impl Publisher {
    #[new]
    fn new(takers: Takers) -> Self {
        Self(takers)
    }

    #[pyo3(signature = (time, lane, offset, path, event, rule, provenance = None, /))]
    #[expect(clippy::too_many_arguments, reason = "generated code makes no tuple for an order key")]
    fn publish<'py>(
        &self,
        time: i64,
        lane: i64,
        offset: Offset,
        path: &[u8],
        event: &Object<'py>,
        rule: &Object<'py>,
        provenance: Option<&Object<'py>>,
    ) -> PyResult<()> {
        let place = Place { time, lane, offset, path: path.into(), channel: 0 };
        let origin = Origin { rule: Some(rule), provenance };
        self.respond(&place, event, &origin)?;
        with_scratch(|scratch| self.hand_on(&place, event, &origin, scratch))
    }

    #[pyo3(signature = (time, lane, offset, event, /))]
    fn __call__(&self, time: i64, lane: i64, offset: i64, event: Object) -> PyResult<()> {
        let place = of_input(time, lane, offset);
        self.respond(&place, &event, &Origin::default())?;
        let event = match &self.0.as_late {
            Some(as_late) if field(&event, TIME)?.lt(time)? => as_late.bind(event.py()).call1((event, time))?,
            _ => event,
        };
        with_scratch(|scratch| self.hand_on(&place, &event, &Origin::default(), scratch))
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        let Takers { respond, inline, fail, circles, .. } = &self.0;
        respond.iter().chain(inline).chain([fail]).chain(circles).try_for_each(|each| visit.call(each))
    }
}

impl Publisher {
    fn respond<'py>(&self, place: &Place, event: &Object<'py>, origin: &Origin<'_, 'py>) -> PyResult<()> {
        let Some(respond) = &self.0.respond else { return Ok(()) };
        let py = event.py();
        respond.call1(py, (order_key(py, place)?, event, origin.rule, origin.provenance)).map(drop)
    }

    fn hand_on(&self, place: &Place, event: &Object, origin: &Origin, scratch: &mut Scratch) -> PyResult<()> {
        let (py, takers) = (event.py(), &self.0);
        if !takers.inline.is_empty() && passes(takers.gate.as_ref(), event)? {
            let item = order_key(py, place)?;
            for handle in &takers.inline {
                if let Err(error) = handle.call1(py, (&item, event)) {
                    takers.fail.call1(py, (handle, &item, event, ordinary(py, error)?))?;
                }
            }
        }
        for push in &takers.circles {
            push.call1(py, (order_key(py, place)?, event, origin.rule.map(Bound::as_unbound)))?;
        }
        takers.shuffles.iter().try_for_each(|shuffle| shuffle.send(place, event, scratch))
    }
}

/// Publishes inputs that are on time, each by the publisher for its type.
#[pyfunction]
pub fn enter_all(publishers: &Bound<PyDict>, lane: i64, offsets: &Object, events: &Object) -> PyResult<()> {
    with_scratch(|scratch| {
        for (offset, event) in offsets.try_iter()?.zip(events.try_iter()?) {
            let event = event?;
            if let Some(publisher) = publishers.get_item(field(&event, TYPE)?)? {
                let publisher = publisher.cast_exact::<Publisher>()?.get();
                let place = of_input(field(&event, TIME)?.extract()?, lane, offset?.extract()?);
                publisher.respond(&place, &event, &Origin::default())?;
                publisher.hand_on(&place, &event, &Origin::default(), scratch)?;
            }
        }
        Ok(())
    })
}

/// A rule that runs meanwhile may publish too, and then gets memory of its own.
fn with_scratch(work: impl FnOnce(&mut Scratch) -> PyResult<()>) -> PyResult<()> {
    let mut scratch = SCRATCH.take();
    let done = work(&mut scratch);
    SCRATCH.set(scratch);
    done
}

fn of_input(time: i64, lane: i64, offset: i64) -> Place {
    Place { time, lane, offset: Offset::OfInput(offset), path: Box::default(), channel: 0 }
}

fn order_key<'py>(py: Python<'py>, place: &Place) -> PyResult<Bound<'py, PyTuple>> {
    let path = PyBytes::new(py, &place.path);
    match &place.offset {
        Offset::OfInput(offset) => (place.time, place.lane, offset, path).into_pyobject(py),
        Offset::InPhase(offset) => (place.time, place.lane, PyBytes::new(py, offset), path).into_pyobject(py),
    }
}
