//! All that a table knows of a key, found by one look-up.

use hashbrown::HashTable;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;

use super::keys::{Key, hash_of, spread};
use crate::order::NEVER;
use crate::wakes::Wakes;

pub struct Entry {
    pub key: Key,
    /// While it is hot.
    pub row: Option<Py<PyAny>>,
    /// Out of date while it is hot.
    pub packed: Option<Box<[u8]>>,
    /// The changelog has a row under its key.
    pub is_saved: bool,
    /// Only `refile` and `file_all` make it known to `wakes`.
    pub wake: i64,
    hash: u32,
    /// Its place in `Entries::changed`.
    change: Option<u32>,
}

/// An entry keeps its place until it is removed.
#[derive(Default)]
pub struct Entries {
    pub wakes: Wakes,
    places: Vec<Option<Entry>>,
    index: HashTable<u32>,
    /// Free places. Some may have been cut off since, or taken again after that.
    free: Vec<u32>,
    /// Places of the rows that the next checkpoint must write.
    changed: Vec<u32>,
}

fn entry_in(places: &[Option<Entry>], place: u32) -> Option<&Entry> {
    places.get(place as usize)?.as_ref()
}

fn vanished() -> PyErr {
    PyRuntimeError::new_err("a row was dropped while its table was working on it")
}

impl Entries {
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// Some are free.
    pub fn places(&self) -> &[Option<Entry>] {
        &self.places
    }

    pub fn changed(&self) -> impl Iterator<Item = &Entry> {
        self.changed.iter().filter_map(|place| entry_in(&self.places, *place))
    }

    pub fn at(&mut self, place: u32) -> PyResult<&mut Entry> {
        self.places.get_mut(place as usize).and_then(Option::as_mut).ok_or_else(vanished)
    }

    pub fn reserve(&mut self, count: usize) {
        self.places.reserve(count);
        let hash_at = |place: &u32| entry_in(&self.places, *place).map_or(0, |entry| spread(entry.hash.into()));
        self.index.reserve(count, hash_at);
    }

    /// After a restore. Sorting once is quicker than filing each.
    pub fn file_all(&mut self) {
        let entries = self.places.iter().zip(0..).filter_map(|(entry, place)| Some((entry.as_ref()?.wake, place)));
        self.wakes = Wakes::of(entries);
    }

    pub fn find(&self, key: &Bound<PyAny>) -> PyResult<Option<u32>> {
        self.find_hashed(key, hash_of(key)?)
    }

    fn find_hashed(&self, key: &Bound<PyAny>, hash: u32) -> PyResult<Option<u32>> {
        for &place in self.index.iter_hash(spread(hash.into())) {
            let entry = entry_in(&self.places, place).ok_or_else(vanished)?;
            if entry.hash == hash && entry.key.equals(key)? {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    pub fn find_or_add(&mut self, key: &Bound<PyAny>) -> PyResult<u32> {
        let hash = hash_of(key)?;
        if let Some(place) = self.find_hashed(key, hash)? {
            return Ok(place);
        }
        let key = Key::new(key);
        let place =
            self.put(Entry { key, row: None, packed: None, is_saved: false, wake: NEVER, hash, change: None })?;
        let hash_at = |place: &u32| entry_in(&self.places, *place).map_or(0, |entry| spread(entry.hash.into()));
        self.index.insert_unique(spread(hash.into()), place, hash_at);
        Ok(place)
    }

    fn put(&mut self, entry: Entry) -> PyResult<u32> {
        while let Some(place) = self.free.pop() {
            if let Some(room @ None) = self.places.get_mut(place as usize) {
                *room = Some(entry);
                return Ok(place);
            }
        }
        let place =
            u32::try_from(self.places.len()).map_err(|_| PyMemoryError::new_err("a table has too many rows"))?;
        self.places.push(Some(entry));
        Ok(place)
    }

    pub fn remove(&mut self, place: u32) -> PyResult<Entry> {
        self.mark_unchanged(place)?;
        let entry = self.places.get_mut(place as usize).and_then(Option::take).ok_or_else(vanished)?;
        if let Ok(found) = self.index.find_entry(spread(entry.hash.into()), |other| *other == place) {
            found.remove();
        }
        self.wakes.refile(place, entry.wake, NEVER);
        self.free.push(place);
        while let Some(None) = self.places.last() {
            self.places.pop();
        }
        Ok(entry)
    }

    pub fn refile(&mut self, place: u32, wake: i64) -> PyResult<()> {
        let old = std::mem::replace(&mut self.at(place)?.wake, wake);
        if old != wake {
            self.wakes.refile(place, old, wake);
        }
        Ok(())
    }

    /// A row that is handed out may be changed in place.
    pub fn heat(&mut self, place: u32, row: &Bound<PyAny>) -> PyResult<()> {
        let next = self.changed.len() as u32;
        let entry = self.at(place)?;
        entry.row = Some(row.clone().unbind());
        if entry.change.is_none() {
            entry.change = Some(next);
            self.changed.push(place);
        }
        Ok(())
    }

    pub fn last_changed(&self) -> Option<u32> {
        self.changed.last().copied()
    }

    pub fn mark_unchanged(&mut self, place: u32) -> PyResult<()> {
        let Some(change) = self.at(place)?.change.take() else { return Ok(()) };
        if let Some(last) = self.changed.pop()
            && let Some(room) = self.changed.get_mut(change as usize)
        {
            *room = last;
            self.at(last)?.change = Some(change);
        }
        Ok(())
    }

    /// Gives memory back after most rows have gone.
    pub fn shrink(&mut self) {
        if self.places.len() < self.places.capacity() / 4 {
            self.places.shrink_to_fit();
            self.free.retain(|place| (*place as usize) < self.places.len());
            self.free.shrink_to_fit();
            self.changed.shrink_to_fit();
            let hash_at = |place: &u32| entry_in(&self.places, *place).map_or(0, |entry| spread(entry.hash.into()));
            self.index.shrink_to_fit(hash_at);
        }
    }
}
