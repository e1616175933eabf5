//! The rows of a `kernel.table.Table`. `native.pyi` says what each method does.
//!
//! No borrow is held while a row is packed, unpacked or updated, since that runs Python which may come back here.

use std::num::NonZeroUsize;

use pyo3::exceptions::{PyKeyError, PyOverflowError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};
use pyo3::{PyTraverseError, PyVisit};

use super::entries::{Entries, Entry};
use super::keys::Key;
use crate::wakes::{NEVER, wake_of};

type Object<'py> = Bound<'py, PyAny>;
type List<'py> = Bound<'py, PyList>;
const WAKE: usize = 0;

/// What the table that has the rows now gives them.
#[derive(FromPyObject)]
struct Holder {
    pack: Py<PyAny>,
    unpack: Py<PyAny>,
    alarm: Py<PyAny>,
    outdated: Py<PyDict>,
    update: Py<PyAny>,
    mostly_idle: bool,
}

#[pyclass(module = "rejoinder.native")]
#[derive(Default)]
pub struct KeyedRows {
    entries: Entries,
    holder: Option<Holder>,
    /// Places of new rows, for `cool`.
    opened: Vec<u32>,
    /// Keys of dropped rows that the changelog still has.
    gone: Vec<Key>,
}

#[pymethods]
impl KeyedRows {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn attach(&mut self, py: Python, holder: Holder) -> PyResult<()> {
        self.holder = Some(holder);
        self.entries.wakes.forget_alarms();
        self.set_alarm(py, self.entries.wakes.earliest())
    }

    fn __len__(&self) -> usize {
        self.entries.len()
    }

    #[pyo3(signature = (key, /))]
    fn get<'py>(this: &Bound<'py, Self>, key: &Object<'py>) -> PyResult<Option<Object<'py>>> {
        let py = this.py();
        let mut own = this.try_borrow_mut()?;
        let Some(place) = own.entries.find(key)? else { return Ok(None) };
        let entry = own.entries.at(place)?;
        if let Some(row) = &entry.row {
            return Ok(Some(row.bind(py).clone()));
        }
        let packed = entry.packed.as_ref().map(|packed| packed.bind(py).clone());
        let holder = own.holder()?;
        let outdated = holder.outdated.bind(py);
        if !outdated.is_empty() && outdated.contains(key)? {
            let update = holder.update.bind(py).clone();
            drop(own);
            update.call1((key,))?;
            return Self::get(this, key);
        }
        let unpack = holder.unpack.bind(py).clone();
        drop(own);
        let row = unpack.call1((packed,))?;
        this.try_borrow_mut()?.entries.heat(place, &row)?;
        Ok(Some(row))
    }

    #[pyo3(signature = (key, row, /))]
    fn create<'py>(&mut self, key: &Object<'py>, row: Object<'py>) -> PyResult<Object<'py>> {
        let mostly_idle = self.holder()?.mostly_idle;
        let place = self.entries.find_or_add(key)?;
        self.entries.heat(place, &row)?;
        if mostly_idle {
            self.opened.push(place);
        }
        Ok(row)
    }

    #[pyo3(name = "drop", signature = (key, /))]
    fn drop_row(&mut self, key: &Object) -> PyResult<()> {
        let (place, _) = self.hot(key)?.ok_or_else(|| missing(key))?;
        let entry = self.entries.remove(place)?;
        if entry.is_saved {
            self.gone.push(entry.key);
        }
        Ok(())
    }

    #[pyo3(signature = (key, wake, /))]
    fn refile(&mut self, key: &Object, wake: &Object) -> PyResult<()> {
        match self.hot(key)? {
            Some((place, _)) => self.file(key.py(), place, wake_time(wake)?),
            None => Ok(()),
        }
    }

    #[pyo3(signature = (key, row, wake, /))]
    fn set_wake(&mut self, key: &Object, row: &List, wake: &Object) -> PyResult<()> {
        if wake.ne(row.get_item(WAKE)?)? {
            if let Some((place, _)) = self.hot(key)?.filter(|(_, own)| own.is(row)) {
                self.file(key.py(), place, wake_time(wake)?)?;
            }
            row.set_item(WAKE, wake)?;
        }
        Ok(())
    }

    fn ring<'py>(&mut self, py: Python<'py>, time: i64) -> PyResult<Vec<Object<'py>>> {
        let mut due = Vec::new();
        if let Some(place) = self.entries.wakes.ring(time) {
            self.entries.refile(place, NEVER)?;
            due.push(self.entries.at(place)?.key.to_python(py)?);
        }
        self.set_alarm(py, self.entries.wakes.earliest())?;
        Ok(due)
    }

    fn cool(this: &Bound<Self>, least: usize) -> PyResult<()> {
        if this.try_borrow()?.opened.len() >= least {
            let opened = std::mem::take(&mut this.try_borrow_mut()?.opened);
            opened.into_iter().try_for_each(|place| Self::pack(this, place))?;
        }
        Ok(())
    }

    fn save<'py>(this: &Bound<'py, Self>) -> PyResult<(List<'py>, List<'py>, List<'py>)> {
        let py = this.py();
        let (gone, keys, values) = (PyList::empty(py), PyList::empty(py), PyList::empty(py));
        loop {
            let Some(place) = this.try_borrow()?.entries.last_changed() else { break };
            Self::pack(this, place)?;
            let entries = &mut this.try_borrow_mut()?.entries;
            entries.mark_unchanged(place)?;
            let entry = entries.at(place)?;
            entry.is_saved = true;
            keys.append(entry.key.to_python(py)?)?;
            values.append(&entry.packed)?;
        }
        let mut own = this.try_borrow_mut()?;
        for key in std::mem::take(&mut own.gone) {
            let key = key.to_python(py)?;
            if own.entries.find(&key)?.is_none() {
                gone.append(key)?;
            }
        }
        own.opened.clear();
        own.entries.shrink();
        Ok((gone, keys, values))
    }

    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.entries.places().iter().flatten().map(|entry| entry.key.to_python(py)).collect()
    }

    #[getter]
    fn places(&self) -> usize {
        self.entries.places().len()
    }

    fn look<'py>(&self, py: Python<'py>, start: usize, stop: usize) -> PyResult<List<'py>> {
        let places = self.entries.places();
        listed(py, places.get(start..stop.min(places.len())).unwrap_or_default().iter().flatten())
    }

    fn sample<'py>(&self, py: Python<'py>, stride: NonZeroUsize) -> PyResult<List<'py>> {
        listed(py, self.entries.places().iter().flatten().step_by(stride.get()))
    }

    #[getter]
    fn never_packed(&self) -> usize {
        self.entries.changed().filter(|entry| entry.packed.is_none()).count()
    }

    fn get_packed(&mut self, key: &Object) -> PyResult<Option<Py<PyBytes>>> {
        let Some(place) = self.entries.find(key)? else { return Ok(None) };
        Ok(self.entries.at(place)?.packed.as_ref().map(|packed| packed.clone_ref(key.py())))
    }

    fn put_packed(&mut self, key: &Object, packed: Bound<PyBytes>) -> PyResult<()> {
        let wake = wake_of(packed.as_bytes()).ok_or_else(|| PyValueError::new_err("a stored row has no wake time"))?;
        let place = self.entries.find_or_add(key)?;
        self.entries.mark_unchanged(place)?;
        let entry = self.entries.at(place)?;
        (entry.row, entry.packed, entry.is_saved) = (None, Some(packed.unbind()), true);
        self.file(key.py(), place, wake)
    }

    fn forget(&mut self, key: &Object) -> PyResult<()> {
        let place = self.entries.find(key)?.ok_or_else(|| missing(key))?;
        self.entries.remove(place).map(drop)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        if let Some(holder) = &self.holder {
            let all = [&holder.pack, &holder.unpack, &holder.alarm, holder.outdated.as_any(), &holder.update];
            all.into_iter().try_for_each(|each| visit.call(each))?;
        }
        self.entries.changed().try_for_each(|entry| visit.call(&entry.row))
    }

    fn __clear__(&mut self) {
        *self = Self::default();
    }
}

impl KeyedRows {
    fn holder(&self) -> PyResult<&Holder> {
        self.holder.as_ref().ok_or_else(|| PyRuntimeError::new_err("no table has these rows"))
    }

    /// The place and the row, if the key has one that is hot.
    fn hot(&mut self, key: &Object) -> PyResult<Option<(u32, &Py<PyAny>)>> {
        let Some(place) = self.entries.find(key)? else { return Ok(None) };
        Ok(self.entries.at(place)?.row.as_ref().map(|row| (place, row)))
    }

    fn file(&mut self, py: Python, place: u32, wake: i64) -> PyResult<()> {
        self.entries.refile(place, wake)?;
        self.set_alarm(py, wake)
    }

    fn set_alarm(&mut self, py: Python, time: i64) -> PyResult<()> {
        if let Some(holder) = &self.holder
            && self.entries.wakes.needs_alarm(time)
        {
            holder.alarm.call1(py, (time,))?;
        }
        Ok(())
    }

    /// Makes the row at that place cold, if there is one that is hot.
    fn pack(this: &Bound<Self>, place: u32) -> PyResult<()> {
        let py = this.py();
        let own = this.try_borrow()?;
        let Some(Some(Entry { row: Some(row), .. })) = own.entries.places().get(place as usize) else { return Ok(()) };
        let (row, pack) = (row.bind(py).clone(), own.holder()?.pack.bind(py).clone());
        drop(own);
        let packed = pack.call1((row,))?.cast_into::<PyBytes>()?;
        let mut own = this.try_borrow_mut()?;
        let entry = own.entries.at(place)?;
        (entry.row, entry.packed) = (None, Some(packed.unbind()));
        Ok(())
    }
}

fn missing(key: &Object) -> PyErr {
    PyKeyError::new_err((key.clone().unbind(),))
}

fn listed<'e, 'py>(py: Python<'py>, entries: impl Iterator<Item = &'e Entry>) -> PyResult<List<'py>> {
    let found = PyList::empty(py);
    for Entry { key, row, packed, .. } in entries {
        found.append((key.to_python(py)?, row, packed))?;
    }
    Ok(found)
}

/// A sum of times may outgrow 64 bits.
fn wake_time(wake: &Object) -> PyResult<i64> {
    match wake.extract() {
        Err::<i64, PyErr>(error) if error.is_instance_of::<PyOverflowError>(wake.py()) && wake.gt(0)? => Ok(NEVER),
        other => other,
    }
}
