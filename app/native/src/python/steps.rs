//! The loop of a stage: it takes items, their consequences and what falls due in the one order.
//!
//! No borrow is held while a handler runs, since that comes back here to add steps and alarms.

use pyo3::exceptions::{PyException, PyKeyError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::order::place_of;
use super::packing::{Object, Unpacker};
use super::times::saturated;
use crate::agenda::Agenda;
use crate::merge::Merge;
use crate::order::{DAWN, NEVER, Place, TIMERS};

const CHANNEL: usize = 4;
const EVENT: usize = 5;
/// The channel of a step that `schedule` made.
const SCHEDULED: i64 = -1;

#[pyclass(subclass, module = "rejoinder.native")]
pub struct Steps {
    #[pyo3(get)]
    watermark: i64,
    #[pyo3(get, set)]
    channels: Py<PyDict>,
    #[pyo3(get)]
    pauses: Py<PyList>,
    fail: Py<PyAny>,
    unpack: Py<PyAny>,
    between_pauses: usize,
    /// By their earliest time and their inbox offset.
    unopened: Agenda<(i64, i64), Py<PyAny>>,
    merge: Merge,
    /// The current instant's consequences and timers. Each is called with its item.
    steps: Agenda<Place, Call<PyTuple>>,
    alarms: Agenda<i64, Call<PyAny>>,
}

struct Call<T> {
    function: Py<PyAny>,
    argument: Py<T>,
}

enum Turn<'py> {
    Step { handle: Object<'py>, item: Bound<'py, PyTuple> },
    Alarm { wake: Object<'py>, time: i64, argument: Object<'py> },
}

#[pymethods]
impl Steps {
    #[new]
    fn new(py: Python, watermark: i64, fail: Py<PyAny>, unpack: Py<PyAny>, between_pauses: usize) -> Self {
        Steps {
            watermark,
            channels: PyDict::new(py).unbind(),
            pauses: PyList::empty(py).unbind(),
            fail,
            unpack,
            between_pauses,
            unopened: Agenda::default(),
            merge: Merge::default(),
            steps: Agenda::default(),
            alarms: Agenda::default(),
        }
    }

    fn queue(&mut self, offset: i64, earliest: i64, items: Py<PyAny>) {
        self.unopened.add((earliest, offset), items);
    }

    #[getter]
    fn oldest_offset(&self) -> Option<i64> {
        let unopened = self.unopened.iter().map(|((_, offset), _)| *offset);
        unopened.chain(self.merge.runs().map(|run| run.inbox_offset)).min()
    }

    fn waiting<'py>(&self, py: Python<'py>) -> Vec<(i64, Object<'py>)> {
        let unopened = self.unopened.iter().map(|((_, offset), items)| (*offset, items.bind(py).clone()));
        let opened = self.merge.runs().map(|run| (run.inbox_offset, PyBytes::new(py, &run.bytes).into_any()));
        unopened.chain(opened).collect()
    }

    #[getter]
    fn next_due(&self) -> i64 {
        self.first_time().min(self.unopened.first().map_or(NEVER, |(earliest, _)| *earliest))
    }

    #[pyo3(signature = (item, /))]
    fn push(&mut self, item: Bound<PyTuple>) -> PyResult<()> {
        let channel = item.get_item(CHANNEL)?;
        let function = self.handler_of(&channel)?.unbind();
        self.steps.add(place_of(&item, channel.extract()?)?, Call { function, argument: item.unbind() });
        Ok(())
    }

    #[pyo3(signature = (key, handle, subject = None))]
    fn schedule(&mut self, key: &Bound<PyTuple>, handle: Py<PyAny>, subject: Option<Object>) -> PyResult<()> {
        let field = |at| key.get_borrowed_item(at);
        let item = (field(0)?, field(1)?, field(2)?, field(3)?, SCHEDULED, subject).into_pyobject(key.py())?;
        self.steps.add(place_of(key, SCHEDULED)?, Call { function: handle, argument: item.unbind() });
        Ok(())
    }

    #[pyo3(signature = (time, wake, argument, /))]
    pub fn alarm(&mut self, #[pyo3(from_py_with = saturated)] time: i64, wake: Py<PyAny>, argument: Py<PyAny>) {
        self.alarms.add(time, Call { function: wake, argument });
    }

    fn advance(this: &Bound<Self>, limit: i64, budget: usize) -> PyResult<usize> {
        let py = this.py();
        let (mut spent, mut paused_at, mut now) = (0, 0, DAWN);
        let reached = loop {
            let mut own = this.try_borrow_mut()?;
            let time = own.open_what_is_due(py, limit)?;
            if time >= limit || (time > now && time > own.watermark && spent >= budget) {
                break time.min(limit);
            }
            if time > now && spent - paused_at >= own.between_pauses.max(1) {
                drop(own);
                Self::pause(this)?;
                paused_at = spent;
                continue;
            }
            now = now.max(time);
            let turn = own.next_turn(py)?;
            drop(own);
            spent += usize::from(matches!(turn, Turn::Step { .. }));
            Self::take(this, turn)?;
        };
        this.try_borrow_mut()?.watermark = reached;
        Self::pause(this)?;
        Ok(spent)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        let own = [self.channels.as_any(), self.pauses.as_any(), &self.fail, &self.unpack];
        let unopened = self.unopened.iter().map(|(_, items)| items);
        let steps = self.steps.iter().flat_map(|(_, call)| [&call.function, call.argument.as_any()]);
        let alarms = self.alarms.iter().flat_map(|(_, call)| [&call.function, &call.argument]);
        own.into_iter().chain(unopened).chain(steps).chain(alarms).try_for_each(|each| visit.call(each))
    }

    fn __clear__(&mut self) {
        self.steps = Agenda::default();
        self.alarms = Agenda::default();
    }
}

impl Steps {
    fn handler_of<'py>(&self, channel: &Object<'py>) -> PyResult<Object<'py>> {
        let found = self.channels.bind(channel.py()).get_item(channel)?;
        found.ok_or_else(|| PyKeyError::new_err(format!("a stage has no channel {channel}")))
    }

    fn first_time(&self) -> i64 {
        let item = self.merge.first().map_or(NEVER, |place| place.time);
        let step = self.steps.first().map_or(NEVER, |place| place.time);
        item.min(step).min(self.alarms.first().copied().unwrap_or(NEVER))
    }

    /// Gives the time of the next turn, if that is before `limit`.
    fn open_what_is_due(&mut self, py: Python, limit: i64) -> PyResult<i64> {
        loop {
            let time = self.first_time();
            let is_due = |(earliest, _): &(i64, i64)| *earliest <= time && *earliest < limit;
            let Some(((_, offset), items)) = self.unopened.take_if(is_due) else { return Ok(time) };
            let bytes = py.get_type::<PyBytes>().call1((items,))?.cast_into::<PyBytes>()?;
            self.merge.open(offset, bytes.as_bytes().to_vec(), self.watermark)?;
        }
    }

    /// An alarm rings after the inputs of its time, and before its timers.
    fn next_turn<'py>(&mut self, py: Python<'py>) -> PyResult<Turn<'py>> {
        let (item, step) = (self.merge.first(), self.steps.first());
        let is_step_first = step.is_some_and(|step| item.is_none_or(|item| step < item));
        let following = if is_step_first { step } else { item };
        let rings_first = |time: &i64| following.is_none_or(|place| (*time, TIMERS) <= (place.time, place.lane));
        if let Some((time, call)) = self.alarms.take_if(rings_first) {
            let (wake, argument) = (call.function.into_bound(py), call.argument.into_bound(py));
            return Ok(Turn::Alarm { wake, time, argument });
        }
        if let Some((_, call)) = self.steps.take_if(|_| is_step_first) {
            return Ok(Turn::Step { handle: call.function.into_bound(py), item: call.argument.into_bound(py) });
        }
        let mut unpacker = Unpacker::new(self.unpack.bind(py));
        let item = self.merge.take(|fields, rest| unpacker.fields(fields, rest))?;
        Ok(Turn::Step { handle: self.handler_of(&*item.get_borrowed_item(CHANNEL)?)?, item })
    }

    fn take<'py>(this: &Bound<'py, Self>, turn: Turn<'py>) -> PyResult<()> {
        let py = this.py();
        let done = match &turn {
            Turn::Step { handle, item } => handle.call1((item, item.get_borrowed_item(EVENT)?)),
            Turn::Alarm { wake, time, argument } => wake.call1((time, argument)),
        };
        let Err(error) = done else { return Ok(()) };
        let why = ordinary(py, error)?;
        let fail = this.try_borrow()?.fail.bind(py).clone();
        match turn {
            Turn::Step { handle, item } => {
                let has_event = item.get_item(CHANNEL)?.ne(SCHEDULED)?;
                fail.call1((handle, &item, has_event.then_some(item.get_item(EVENT)?), why))
            }
            Turn::Alarm { wake, time, .. } => fail.call1((wake, (time, TIMERS, &b""[..], &b""[..]), py.None(), why)),
        }
        .map(drop)
    }

    fn pause(this: &Bound<Self>) -> PyResult<()> {
        let pauses = this.try_borrow()?.pauses.bind(this.py()).clone();
        pauses.iter().try_for_each(|pause| pause.call0().map(drop))
    }
}

/// The exception, for a dead letter. One such as Ctrl-C is no fault of the step, and goes on.
pub fn ordinary(py: Python, error: PyErr) -> PyResult<Py<PyAny>> {
    if error.is_instance_of::<PyException>(py) { Ok(error.into_value(py).into_any()) } else { Err(error) }
}
