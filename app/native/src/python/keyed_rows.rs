//! The rows of a `kernel.table.Table`. `native.pyi` says what each method does.
//!
//! No borrow is held while a row is packed, unpacked or updated, since that runs Python which may come back here.

use std::num::NonZeroUsize;

use pyo3::exceptions::{PyKeyError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};
use pyo3::{PyTraverseError, PyVisit};

use super::entries::{Entries, Entry};
use super::keys::Key;
use super::packing::{self, Object, Unpacker};
use super::restoring::take_some;
use super::steps::Steps;
use super::times::saturated;
use crate::order::NEVER;
use crate::wakes::wake_of;

type List<'py> = Bound<'py, PyList>;
const WAKE: usize = 0;

/// What the table that has the rows now gives them.
#[derive(FromPyObject)]
struct Holder {
    pack: Py<PyAny>,
    unpack: Py<PyAny>,
    stage: Py<Steps>,
    ring: Py<PyAny>,
    wake: Py<PyAny>,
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
    /// Memory that is used again for each row that is packed or unpacked.
    scratch: Vec<u8>,
}

#[pymethods]
impl KeyedRows {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn restore_some(&mut self, restored: &Object) -> PyResult<()> {
        self.entries.reserve(restored.len()?);
        take_some(restored, |key, packed| {
            let place = self.entries.find_or_add(&key)?;
            self.entries.at(place)?.wake = self.store(place, packed.cast()?)?;
            Ok(())
        })?;
        if restored.is_empty()? {
            restored.py().detach(|| self.entries.file_all());
        }
        Ok(())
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
    pub fn get<'py>(this: &Bound<'py, Self>, key: &Object<'py>) -> PyResult<Option<Object<'py>>> {
        let py = this.py();
        let mut own = this.try_borrow_mut()?;
        let Some(place) = own.entries.find(key)? else { return Ok(None) };
        let entry = own.entries.at(place)?;
        if let Some(row) = &entry.row {
            return Ok(Some(row.bind(py).clone()));
        }
        let holder = own.holder()?;
        let outdated = holder.outdated.bind(py);
        if !outdated.is_empty() && outdated.contains(key)? {
            let update = holder.update.bind(py).clone();
            drop(own);
            update.call1((key,))?;
            return Self::get(this, key);
        }
        let unpack = holder.unpack.bind(py).clone();
        let mut packed = std::mem::take(&mut own.scratch);
        packed.clear();
        packed.extend_from_slice(own.entries.at(place)?.packed.as_deref().unwrap_or_default());
        drop(own);
        let row = Unpacker::new(&unpack).value(&mut packed.as_slice())?;
        let mut own = this.try_borrow_mut()?;
        own.scratch = packed;
        own.entries.heat(place, &row)?;
        Ok(Some(row))
    }

    #[pyo3(signature = (key, row, /))]
    pub fn create<'py>(&mut self, key: &Object<'py>, row: Object<'py>) -> PyResult<Object<'py>> {
        let mostly_idle = self.holder()?.mostly_idle;
        let place = self.entries.find_or_add(key)?;
        self.entries.heat(place, &row)?;
        if mostly_idle {
            self.opened.push(place);
        }
        Ok(row)
    }

    #[pyo3(name = "drop", signature = (key, /))]
    pub fn drop_row(&mut self, key: &Object) -> PyResult<()> {
        let (place, _) = self.hot(key)?.ok_or_else(|| missing(key))?;
        let entry = self.entries.remove(place)?;
        if entry.is_saved {
            self.gone.push(entry.key);
        }
        Ok(())
    }

    #[pyo3(signature = (key, wake, /))]
    pub fn refile(&mut self, key: &Object, #[pyo3(from_py_with = saturated)] wake: i64) -> PyResult<()> {
        match self.hot(key)? {
            Some((place, _)) => self.file(key.py(), place, wake),
            None => Ok(()),
        }
    }

    #[pyo3(signature = (key, row, wake, /))]
    fn set_wake(&mut self, key: &Object, row: &List, wake: &Object) -> PyResult<()> {
        if wake.ne(row.get_item(WAKE)?)? {
            if let Some((place, _)) = self.hot(key)?.filter(|(_, own)| own.is(row)) {
                self.file(key.py(), place, saturated(wake)?)?;
            }
            row.set_item(WAKE, wake)?;
        }
        Ok(())
    }

    #[pyo3(signature = (time, _argument, /))]
    fn ring(this: &Bound<Self>, time: i64, _argument: &Object) -> PyResult<()> {
        let py = this.py();
        let Some(key) = this.try_borrow_mut()?.take_due(py, time)? else { return Ok(()) };
        let Some(row) = Self::get(this, &key)? else { return Ok(()) };
        let row = row.cast_into::<PyList>()?;
        // Bringing the row up to date may have moved its wake time.
        if row.get_item(WAKE)?.eq(time)? {
            this.try_borrow_mut()?.refile(&key, NEVER)?;
            row.set_item(WAKE, NEVER)?;
            let wake = this.try_borrow()?.holder()?.wake.clone_ref(py);
            wake.call1(py, (time, key, row))?;
        }
        Ok(())
    }

    fn cool(this: &Bound<Self>, least: usize) -> PyResult<()> {
        if this.try_borrow()?.opened.len() >= least {
            let opened = std::mem::take(&mut this.try_borrow_mut()?.opened);
            opened.into_iter().try_for_each(|place| Self::pack(this, place))?;
        }
        Ok(())
    }

    fn save(this: &Bound<Self>, changes: &List, head: &[u8], pack: &Object) -> PyResult<()> {
        let py = this.py();
        let mut name = head.to_vec();
        let mut add = |key: &Object, packed: Option<&[u8]>| {
            name.truncate(head.len());
            packing::write(&mut name, key, pack)?;
            changes.append((PyBytes::new(py, &name), packed))
        };
        let gone = std::mem::take(&mut this.try_borrow_mut()?.gone);
        for key in gone {
            let key = key.to_python(py)?;
            if this.try_borrow()?.entries.find(&key)?.is_none() {
                add(&key, None)?;
            }
        }
        loop {
            let Some(place) = this.try_borrow()?.entries.last_changed() else { break };
            Self::pack(this, place)?;
            let entries = &mut this.try_borrow_mut()?.entries;
            entries.mark_unchanged(place)?;
            let entry = entries.at(place)?;
            entry.is_saved = true;
            add(&entry.key.to_python(py)?, entry.packed.as_deref())?;
        }
        let mut own = this.try_borrow_mut()?;
        own.opened.clear();
        own.entries.shrink();
        Ok(())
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

    fn get_packed(&mut self, key: &Object) -> PyResult<Option<&[u8]>> {
        let Some(place) = self.entries.find(key)? else { return Ok(None) };
        Ok(self.entries.at(place)?.packed.as_deref())
    }

    fn put_packed(&mut self, key: &Object, packed: &Bound<PyBytes>) -> PyResult<()> {
        let place = self.entries.find_or_add(key)?;
        self.entries.mark_unchanged(place)?;
        let wake = self.store(place, packed)?;
        self.file(key.py(), place, wake)
    }

    fn forget(&mut self, key: &Object) -> PyResult<()> {
        let place = self.entries.find(key)?.ok_or_else(|| missing(key))?;
        self.entries.remove(place).map(drop)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        if let Some(holder) = &self.holder {
            let Holder { pack, unpack, stage, ring, wake, outdated, update, .. } = holder;
            let all = [pack, unpack, stage.as_any(), ring, wake, outdated.as_any(), update];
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

    /// For a row that the changelog has. Gives its wake time.
    fn store(&mut self, place: u32, packed: &Bound<PyBytes>) -> PyResult<i64> {
        let entry = self.entries.at(place)?;
        (entry.row, entry.packed, entry.is_saved) = (None, Some(packed.as_bytes().into()), true);
        wake_of(packed.as_bytes()).ok_or_else(|| PyValueError::new_err("a stored row has no wake time"))
    }

    /// An alarm has rung. Gives the key of one row that is due, which is no longer filed.
    fn take_due<'py>(&mut self, py: Python<'py>, time: i64) -> PyResult<Option<Object<'py>>> {
        let due = self.entries.wakes.ring(time);
        if let Some(place) = due {
            self.entries.refile(place, NEVER)?;
        }
        self.set_alarm(py, self.entries.wakes.earliest())?;
        due.map(|place| self.entries.at(place)?.key.to_python(py)).transpose()
    }

    fn file(&mut self, py: Python, place: u32, wake: i64) -> PyResult<()> {
        self.entries.refile(place, wake)?;
        self.set_alarm(py, wake)
    }

    fn set_alarm(&mut self, py: Python, time: i64) -> PyResult<()> {
        if let Some(holder) = &self.holder
            && self.entries.wakes.needs_alarm(time)
        {
            holder.stage.try_borrow_mut(py)?.alarm(time, holder.ring.clone_ref(py), py.None());
        }
        Ok(())
    }

    /// Makes the row at that place cold, if there is one that is hot.
    fn pack(this: &Bound<Self>, place: u32) -> PyResult<()> {
        let py = this.py();
        let mut own = this.try_borrow_mut()?;
        let Some(Some(Entry { row: Some(row), .. })) = own.entries.places().get(place as usize) else { return Ok(()) };
        let (row, pack) = (row.bind(py).clone(), own.holder()?.pack.bind(py).clone());
        let mut packed = std::mem::take(&mut own.scratch);
        drop(own);
        packed.clear();
        packing::write(&mut packed, &row, &pack)?;
        let mut own = this.try_borrow_mut()?;
        let entry = own.entries.at(place)?;
        (entry.row, entry.packed) = (None, Some(packed.as_slice().into()));
        own.scratch = packed;
        Ok(())
    }
}

fn missing(key: &Object) -> PyErr {
    PyKeyError::new_err((key.clone().unbind(),))
}

fn listed<'e, 'py>(py: Python<'py>, entries: impl Iterator<Item = &'e Entry>) -> PyResult<List<'py>> {
    let found = PyList::empty(py);
    for Entry { key, row, packed, .. } in entries {
        found.append((key.to_python(py)?, row, packed.as_deref()))?;
    }
    Ok(found)
}
