//! The rows of a `kernel.table.Table`. `native.pyi` says what each method does.
//!
//! No borrow is held while a row is packed, unpacked or updated, since that runs Python which may come back here.

use std::num::NonZeroUsize;

use pyo3::exceptions::{PyKeyError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3::{PyTraverseError, PyVisit};

use super::disk::DiskRows;
use super::entries::{Entries, Entry, PINNED};
use super::evicted::Evicted;
use super::filing::Filing;
use super::packing::{self, Object, Unpacker};
use super::restoring::take_some;
use super::steps::Steps;
use super::table_rows::{Naming, TableRows};
use super::times::saturated;
use crate::order::NEVER;

type List<'py> = Bound<'py, PyList>;
const WAKE: usize = 0;
/// How many times more memory a value takes as objects than packed.
const UNPACKED: usize = 8;

/// What the table that has the rows now gives them.
#[derive(FromPyObject)]
struct Holder {
    pack: Py<PyAny>,
    unpack: Py<PyAny>,
    stage: Py<Steps>,
    ring: Py<PyAny>,
    wake: Py<PyAny>,
    outdated: Py<PyList>,
    update: Py<PyAny>,
    mostly_idle: bool,
}

#[pyclass(module = "rejoinder.native")]
pub struct KeyedRows {
    rows: TableRows,
    holder: Option<Holder>,
    /// Places of new rows, for `cool`.
    opened: Vec<u32>,
    /// Rows that were unpacked or made since all were last cold.
    heated: usize,
    /// Whether `value` has been used.
    holds_values: bool,
    /// Memory that is used again for each row that is packed or unpacked.
    scratch: Vec<u8>,
}

#[pymethods]
impl KeyedRows {
    #[new]
    fn new(naming: Naming, disk: Option<Py<DiskRows>>, on_disk: usize) -> Self {
        let evicted = disk.map(|disk| Evicted::new(disk, naming.head.clone(), on_disk));
        let (holder, opened, heated, holds_values, scratch) = Default::default();
        KeyedRows { rows: TableRows::new(naming, evicted), holder, opened, heated, holds_values, scratch }
    }

    fn restore_some(&mut self, restored: &Object) -> PyResult<()> {
        let entries = &mut self.rows.entries;
        entries.reserve(restored.len()?);
        take_some(restored, |key, packed| {
            let place = entries.find_or_add(&key)?;
            entries.at(place)?.is_saved = true;
            entries.set_packed(place, Some(packed.extract::<&[u8]>()?.into()))
        })
    }

    fn attach(&mut self, py: Python, holder: Holder) -> PyResult<()> {
        self.holder = Some(holder);
        self.rows.file_by(py, Filing::ByWake)?;
        self.rows.entries.wakes.forget_alarms();
        self.rows.load_waking(py, i64::MIN)?;
        self.set_alarm(py, self.rows.earliest_wake())
    }

    fn __len__(&self) -> usize {
        self.rows.in_memory() + self.rows.on_disk()
    }

    #[getter]
    fn on_disk(&self) -> usize {
        self.rows.on_disk()
    }

    #[pyo3(signature = (key, /))]
    pub fn get<'py>(this: &Bound<'py, Self>, key: &Object<'py>) -> PyResult<Option<Object<'py>>> {
        let py = this.py();
        let mut own = this.try_borrow_mut()?;
        let Some(place) = own.rows.find(key)? else {
            let holder = own.holder()?;
            if holder.outdated.bind(py).is_empty() {
                return Ok(None);
            }
            let update = holder.update.bind(py).clone();
            drop(own);
            return if update.call1((key,))?.is_truthy()? { Self::get(this, key) } else { Ok(None) };
        };
        if let Some(row) = &own.rows.entries.at(place)?.row {
            return Ok(Some(row.bind(py).clone()));
        }
        let unpack = own.holder()?.unpack.bind(py).clone();
        let mut packed = std::mem::take(&mut own.scratch);
        packed.clear();
        packed.extend_from_slice(own.rows.entries.at(place)?.packed().unwrap_or_default());
        drop(own);
        let row = Unpacker::new(&unpack).value(&mut packed.as_slice())?;
        let mut own = this.try_borrow_mut()?;
        own.scratch = packed;
        own.heated += 1;
        own.rows.entries.change(place, Some(&row))?;
        Ok(Some(row))
    }

    #[pyo3(signature = (key, row, /))]
    pub fn create<'py>(&mut self, key: &Object<'py>, row: Object<'py>) -> PyResult<Object<'py>> {
        let mostly_idle = self.holder()?.mostly_idle;
        let place = self.rows.make_room(key)?;
        self.rows.entries.change(place, Some(&row))?;
        if mostly_idle {
            self.opened.push(place);
        } else {
            self.heated += 1;
        }
        Ok(row)
    }

    #[pyo3(name = "drop", signature = (key, /))]
    pub fn drop_row(&mut self, key: &Object) -> PyResult<()> {
        let (place, _) = self.hot(key)?.ok_or_else(|| missing(key))?;
        self.rows.delete(place)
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

    #[pyo3(signature = (time, _argument, /))]
    fn ring_outdated(this: &Bound<Self>, time: i64, _argument: &Object) -> PyResult<()> {
        let py = this.py();
        let Some(key) = this.try_borrow_mut()?.take_due(py, time)? else { return Ok(()) };
        let update = this.try_borrow()?.holder()?.update.clone_ref(py);
        update.call1(py, (key,)).map(drop)
    }

    #[pyo3(signature = (key, default = None, /))]
    fn value<'py>(&mut self, key: &Object<'py>, default: Option<Object<'py>>) -> PyResult<Option<Object<'py>>> {
        let Some(place) = self.rows.find(key)? else { return Ok(default) };
        let (py, entry) = (key.py(), self.rows.entries.at(place)?);
        if entry.row.is_none() {
            let mut unpacker = Unpacker::new(self.rows.naming.unpack.bind(py));
            entry.row = Some(unpacker.value(&mut entry.packed().unwrap_or_default())?.unbind());
        }
        (entry.is_used, self.holds_values) = (true, true);
        Ok(entry.row.as_ref().map(|value| value.bind(py).clone()))
    }

    #[pyo3(signature = (key, value, /))]
    fn put_value(&mut self, key: &Object, value: &Object) -> PyResult<()> {
        let place = self.place_for(key)?;
        self.rows.entries.change(place, Some(value))
    }

    fn cool(this: &Bound<Self>, least: usize) -> PyResult<()> {
        if this.try_borrow()?.opened.len() >= least {
            let opened = std::mem::take(&mut this.try_borrow_mut()?.opened);
            opened.into_iter().try_for_each(|place| Self::pack(this, place))?;
        }
        Ok(())
    }

    fn cool_all(this: &Bound<Self>, least: usize) -> PyResult<()> {
        if this.try_borrow()?.heated >= least {
            this.try_borrow_mut()?.heated = 0;
            let changed = this.try_borrow()?.rows.entries.changed_places();
            changed.into_iter().try_for_each(|place| Self::pack(this, place))?;
        }
        Ok(())
    }

    fn save(this: &Bound<Self>, changes: &List) -> PyResult<()> {
        let mut own = this.try_borrow_mut()?;
        own.rows.save_replaced(changes)?;
        let seal = own.rows.evicted.as_ref().map_or(PINNED, |evicted| evicted.rows().next_seal());
        let mut name = own.rows.naming.head.clone();
        drop(own);
        loop {
            let Some(place) = this.try_borrow()?.rows.entries.last_changed() else { break };
            Self::pack(this, place)?;
            this.try_borrow_mut()?.rows.save(place, seal, &mut name, changes)?;
        }
        let mut own = this.try_borrow_mut()?;
        own.opened.clear();
        own.heated = 0;
        own.rows.entries.shrink();
        Ok(())
    }

    #[getter]
    fn changed(&self) -> usize {
        self.rows.entries.count_changed()
    }

    #[getter]
    fn memory(&self) -> usize {
        let entries = &self.rows.entries;
        entries.own_bytes + entries.packed_bytes * if self.holds_values { UNPACKED } else { 1 }
    }

    fn evict(&mut self, places: usize) -> PyResult<()> {
        self.rows.evict(places)
    }

    #[getter]
    fn places(&self) -> usize {
        self.rows.entries.places().len()
    }

    fn look<'py>(&self, py: Python<'py>, start: usize, stop: usize) -> PyResult<List<'py>> {
        let places = self.rows.entries.places();
        listed(py, places.get(start..stop.min(places.len())).unwrap_or_default().iter().flatten())
    }

    fn look_on_disk<'py>(&self, py: Python<'py>, first: &[u8]) -> PyResult<(List<'py>, Option<Vec<u8>>)> {
        let found = PyList::empty(py);
        let next = self.rows.look_on_disk(first, &found)?;
        Ok((found, next))
    }

    fn sample<'py>(&self, py: Python<'py>, stride: NonZeroUsize) -> PyResult<List<'py>> {
        listed(py, self.rows.entries.places().iter().flatten().step_by(stride.get()))
    }

    fn some_keys<'py>(&mut self, py: Python<'py>, most: usize) -> PyResult<Vec<Object<'py>>> {
        self.rows.some_keys(py, most)
    }

    fn members<'py>(&mut self, group: &Object<'py>) -> PyResult<Vec<Object<'py>>> {
        self.rows.members(group)
    }

    fn __contains__(&mut self, key: &Object) -> PyResult<bool> {
        Ok(self.rows.find(key)?.is_some())
    }

    fn get_packed(&mut self, key: &Object) -> PyResult<Option<&[u8]>> {
        let Some(place) = self.rows.find(key)? else { return Ok(None) };
        Ok(self.rows.entries.at(place)?.packed())
    }

    fn put_packed(&mut self, key: &Object, packed: &[u8]) -> PyResult<()> {
        let wake = self.rows.filing.of(|| Ok(key.clone()), Some(packed))?;
        let place = self.place_for(key)?;
        self.rows.entries.change(place, None)?;
        self.rows.entries.set_packed(place, Some(packed.into()))?;
        self.file(key.py(), place, wake)
    }

    fn forget(&mut self, key: &Object) -> PyResult<bool> {
        let place = self.rows.find(key)?;
        place.map(|place| self.rows.delete(place)).transpose().map(|done| done.is_some())
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        if let Some(holder) = &self.holder {
            let Holder { pack, unpack, stage, ring, wake, outdated, update, .. } = holder;
            let all = [pack, unpack, stage.as_any(), ring, wake, outdated.as_any(), update];
            all.into_iter().try_for_each(|each| visit.call(each))?;
        }
        self.rows.entries.changed().try_for_each(|entry| visit.call(&entry.row))
    }

    fn __clear__(&mut self) {
        (self.holder, self.rows.entries) = (None, Entries::default());
    }
}

impl KeyedRows {
    fn holder(&self) -> PyResult<&Holder> {
        self.holder.as_ref().ok_or_else(|| PyRuntimeError::new_err("no table has these rows"))
    }

    /// The place and the row, if the key has one that is hot.
    fn hot(&mut self, key: &Object) -> PyResult<Option<(u32, &Py<PyAny>)>> {
        let Some(place) = self.rows.entries.find(key)? else { return Ok(None) };
        Ok(self.rows.entries.at(place)?.row.as_ref().map(|row| (place, row)))
    }

    /// For a row that takes the place of any other.
    fn place_for(&mut self, key: &Object) -> PyResult<u32> {
        self.rows.find(key)?.map_or_else(|| self.rows.make_room(key), Ok)
    }

    /// An alarm has rung. Gives the key of one row that is due, which is no longer filed.
    fn take_due<'py>(&mut self, py: Python<'py>, time: i64) -> PyResult<Option<Object<'py>>> {
        self.rows.load_waking(py, time)?;
        let due = self.rows.entries.wakes.ring(time);
        if let Some(place) = due {
            self.rows.entries.refile(place, NEVER)?;
        }
        self.set_alarm(py, self.rows.earliest_wake())?;
        due.map(|place| self.rows.entries.at(place)?.key.to_python(py)).transpose()
    }

    fn file(&mut self, py: Python, place: u32, wake: i64) -> PyResult<()> {
        self.rows.entries.refile(place, wake)?;
        self.set_alarm(py, wake)
    }

    fn set_alarm(&mut self, py: Python, time: i64) -> PyResult<()> {
        if let Some(holder) = &self.holder
            && self.rows.entries.wakes.needs_alarm(time)
        {
            holder.stage.try_borrow_mut(py)?.alarm(time, holder.ring.clone_ref(py), py.None());
        }
        Ok(())
    }

    /// Makes the row at that place cold, if there is one that is hot.
    fn pack(this: &Bound<Self>, place: u32) -> PyResult<()> {
        let py = this.py();
        let mut own = this.try_borrow_mut()?;
        let entry = own.rows.entries.places().get(place as usize);
        let Some(Some(Entry { row: Some(row), .. })) = entry else { return Ok(()) };
        let pack = own.holder.as_ref().map_or(&own.rows.naming.pack, |holder| &holder.pack);
        let (row, pack) = (row.bind(py).clone(), pack.bind(py).clone());
        let mut packed = std::mem::take(&mut own.scratch);
        drop(own);
        packed.clear();
        packing::write(&mut packed, &row, &pack)?;
        let mut own = this.try_borrow_mut()?;
        own.rows.entries.at(place)?.row = None;
        own.rows.entries.set_packed(place, Some(packed.as_slice().into()))?;
        own.scratch = packed;
        Ok(())
    }
}

fn missing(key: &Object) -> PyErr {
    PyKeyError::new_err((key.clone().unbind(),))
}

fn listed<'e, 'py>(py: Python<'py>, entries: impl Iterator<Item = &'e Entry>) -> PyResult<List<'py>> {
    let found = PyList::empty(py);
    for entry in entries.filter(|entry| entry.has_row()) {
        found.append((entry.key.to_python(py)?, &entry.row, entry.packed()))?;
    }
    Ok(found)
}
