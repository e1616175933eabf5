//! All that a table knows of a key, found by one look-up.

use std::num::NonZeroU32;

use hashbrown::HashTable;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;

use super::filing::Filing;
use super::keys::{Key, hash_of, spread};
use crate::order::NEVER;
use crate::wakes::Wakes;

/// Memory that an entry takes beside its packed row, and that a key takes which is an object.
const ENTRY_BYTES: usize = 130;
const OBJECT_BYTES: usize = 150;
/// In place of a seal, for a row that the disk cannot give back.
pub const PINNED: u32 = u32::MAX;

/// One with neither form of its row stands for a deletion, until that is saved.
pub struct Entry {
    pub key: Key,
    /// While it is hot.
    pub row: Option<Py<PyAny>>,
    /// Out of date while it is hot.
    packed: Option<Box<[u8]>>,
    /// The changelog has a row under its key.
    pub is_saved: bool,
    /// It may be evicted once the disk has this seal.
    pub seal: u32,
    /// Since eviction last came by.
    pub is_used: bool,
    /// Only `refile` and `file_all` make it known to `wakes`.
    pub wake: i64,
    hash: u32,
    /// Its place in `Entries::changed`, counted from 1.
    change: Option<NonZeroU32>,
}

impl Entry {
    pub fn packed(&self) -> Option<&[u8]> {
        self.packed.as_deref()
    }

    pub fn has_row(&self) -> bool {
        self.row.is_some() || self.packed.is_some()
    }

    pub fn is_changed(&self) -> bool {
        self.change.is_some()
    }
}

fn bytes_of(key: &Key) -> usize {
    ENTRY_BYTES + if matches!(key, Key::Other(_)) { OBJECT_BYTES } else { 0 }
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
    /// Memory that the entries take beside their rows.
    pub own_bytes: usize,
    pub packed_bytes: usize,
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

    pub fn count_changed(&self) -> usize {
        self.changed.len()
    }

    pub fn changed_places(&self) -> Vec<u32> {
        self.changed.clone()
    }

    pub fn set_packed(&mut self, place: u32, packed: Option<Box<[u8]>>) -> PyResult<()> {
        self.packed_bytes += packed.as_deref().map_or(0, <[u8]>::len);
        let former = std::mem::replace(&mut self.at(place)?.packed, packed);
        self.packed_bytes -= former.as_deref().map_or(0, <[u8]>::len);
        Ok(())
    }

    /// For one that is equal. Gives the key that it had.
    pub fn replace_key(&mut self, place: u32, key: Key) -> PyResult<Key> {
        self.own_bytes += bytes_of(&key);
        let former = std::mem::replace(&mut self.at(place)?.key, key);
        self.own_bytes -= bytes_of(&former);
        Ok(former)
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
    pub fn file_all(&mut self, py: Python, filing: Filing) -> PyResult<()> {
        for entry in self.places.iter_mut().flatten() {
            entry.wake = filing.of(|| entry.key.to_python(py), entry.packed())?;
        }
        let entries = self.places.iter().zip(0..).filter_map(|(entry, place)| Some((entry.as_ref()?.wake, place)));
        self.wakes = Wakes::of(entries);
        Ok(())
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
        self.own_bytes += bytes_of(&key);
        let (is_saved, seal, is_used) = (false, PINNED, true);
        let entry = Entry { key, row: None, packed: None, is_saved, seal, is_used, wake: NEVER, hash, change: None };
        let place = self.put(entry)?;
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
        self.set_packed(place, None)?;
        let entry = self.places.get_mut(place as usize).and_then(Option::take).ok_or_else(vanished)?;
        if let Ok(found) = self.index.find_entry(spread(entry.hash.into()), |other| *other == place) {
            found.remove();
        }
        self.own_bytes -= bytes_of(&entry.key);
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

    /// Nothing, for a deletion. A row that is handed out may be changed in place.
    pub fn change(&mut self, place: u32, row: Option<&Bound<PyAny>>) -> PyResult<()> {
        let next = NonZeroU32::new(self.changed.len() as u32 + 1);
        let entry = self.at(place)?;
        (entry.row, entry.is_used) = (row.map(|row| row.clone().unbind()), true);
        if entry.change.is_none() {
            entry.change = next;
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
            && let Some(room) = self.changed.get_mut(change.get() as usize - 1)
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
