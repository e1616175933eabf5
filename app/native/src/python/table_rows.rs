//! The rows of one table, in memory or evicted. It moves them between the two, and knows what a checkpoint must write.

use pyo3::prelude::*;
use pyo3::types::PyList;

use super::entries::{Entries, Entry, PINNED};
use super::evicted::Evicted;
use super::filing::Filing;
use super::keys::{Key, hash_of};
use super::packing::{self, Object, Unpacker};
use crate::message_pack::{Token, put};
use crate::order::NEVER;
use crate::wakes::wake_of;

/// How a table's rows are named in the changelog. `kernel/stored_rows.py` documents each field.
#[derive(FromPyObject)]
pub struct Naming {
    pub head: Vec<u8>,
    pub pack: Py<PyAny>,
    pub unpack: Py<PyAny>,
    longest_name: usize,
    largest_row: usize,
}

pub struct TableRows {
    pub entries: Entries,
    pub evicted: Option<Evicted>,
    pub naming: Naming,
    pub filing: Filing,
    /// Entries that stand for a deletion.
    deleted: usize,
    /// Keys of deleted rows whose entries an equal key has taken, which may be spelt otherwise.
    replaced: Vec<Key>,
    /// The places where eviction and `some_keys` go on.
    hand: usize,
    swept_to: usize,
}

impl TableRows {
    pub fn new(naming: Naming, evicted: Option<Evicted>) -> Self {
        let (entries, replaced) = Default::default();
        TableRows { entries, evicted, naming, filing: Filing::None, deleted: 0, replaced, hand: 0, swept_to: 0 }
    }

    pub fn in_memory(&self) -> usize {
        self.entries.len() - self.deleted
    }

    pub fn on_disk(&self) -> usize {
        self.evicted.as_ref().map_or(0, |evicted| evicted.count)
    }

    fn name_of(&self, key: &Object) -> PyResult<Vec<u8>> {
        let mut name = self.naming.head.clone();
        packing::write(&mut name, key, self.naming.pack.bind(key.py()))?;
        Ok(name)
    }

    fn key_from<'py>(&self, py: Python<'py>, mut packed: &[u8]) -> PyResult<Object<'py>> {
        Unpacker::new(self.naming.unpack.bind(py)).key(&mut packed)
    }

    /// The place of the key's row, which is in memory from now on.
    #[inline]
    pub fn find(&mut self, key: &Object) -> PyResult<Option<u32>> {
        match self.entries.find(key)? {
            Some(place) => Ok(self.entries.at(place)?.has_row().then_some(place)),
            None if self.on_disk() == 0 => Ok(None),
            None => self.load(key),
        }
    }

    /// The key as the changelog spells it, and its row.
    fn read<'py>(&self, key: &Object<'py>) -> PyResult<Option<(Object<'py>, Box<[u8]>)>> {
        let Some(evicted) = &self.evicted else { return Ok(None) };
        let Some(found) = evicted.find(&self.name_of(key)?)? else { return Ok(None) };
        let own_key = found.other_key.map_or_else(|| Ok(key.clone()), |other| self.key_from(key.py(), &other))?;
        Ok(Some((own_key, found.packed)))
    }

    /// Its alarm is set already, since it wakes no sooner than the earliest of the evicted rows.
    fn load(&mut self, key: &Object) -> PyResult<Option<u32>> {
        let (Some((key, packed)), Some(evicted)) = (self.read(key)?, &mut self.evicted) else { return Ok(None) };
        evicted.count = evicted.count.checked_sub(1).ok_or_else(|| evicted.rows().miscounted())?;
        let wake = self.filing.of(|| Ok(key.clone()), Some(&packed))?;
        let place = self.entries.find_or_add(&key)?;
        self.entries.set_packed(place, Some(packed))?;
        self.entries.refile(place, wake)?;
        let entry = self.entries.at(place)?;
        (entry.is_saved, entry.seal) = (true, 0);
        Ok(Some(place))
    }

    fn load_all(&mut self, py: Python, keys: &[impl AsRef<[u8]>]) -> PyResult<()> {
        keys.iter().try_for_each(|key| self.find(&self.key_from(py, key.as_ref())?).map(drop))
    }

    pub fn file_by(&mut self, py: Python, filing: Filing) -> PyResult<()> {
        if std::mem::replace(&mut self.filing, filing) == filing { Ok(()) } else { self.entries.file_all(py, filing) }
    }

    pub fn members<'py>(&mut self, group: &Object<'py>) -> PyResult<Vec<Object<'py>>> {
        let py = group.py();
        self.file_by(py, Filing::ByGroup)?;
        if let Some(evicted) = self.evicted.as_mut().filter(|evicted| evicted.count > 0) {
            let mut beginning = Vec::new();
            put(&mut beginning, Token::Array(2));
            packing::write(&mut beginning, group, self.naming.pack.bind(py))?;
            let keys = evicted.keys_of_group(&beginning)?;
            self.load_all(py, &keys)?;
        }
        let mut members = Vec::new();
        for place in self.entries.wakes.filed_under(hash_of(group)?.into()).collect::<Vec<_>>() {
            let (own_group, member): (Object, Object) = self.entries.at(place)?.key.to_python(py)?.extract()?;
            if own_group.eq(group)? {
                members.push(member);
            }
        }
        Ok(members)
    }

    /// The place for a row that the caller sets. The key must not have an evicted one.
    pub fn make_room(&mut self, key: &Object) -> PyResult<u32> {
        let place = self.entries.find_or_add(key)?;
        let entry = self.entries.at(place)?;
        if entry.is_saved && !entry.has_row() {
            self.deleted -= 1;
            let former = self.entries.replace_key(place, Key::new(key))?;
            self.replaced.push(former);
        }
        Ok(place)
    }

    pub fn delete(&mut self, place: u32) -> PyResult<()> {
        if !self.entries.at(place)?.is_saved {
            return self.entries.remove(place).map(drop);
        }
        self.deleted += 1;
        self.entries.change(place, None)?;
        self.entries.set_packed(place, None)?;
        self.entries.refile(place, NEVER)
    }

    /// Comes before `save`.
    pub fn save_replaced(&mut self, changes: &Bound<PyList>) -> PyResult<()> {
        let py = changes.py();
        for former in std::mem::take(&mut self.replaced) {
            let former = former.to_python(py)?;
            let name = self.name_of(&former)?;
            let Some(place) = self.entries.find(&former)? else { continue };
            let present = self.entries.at(place)?.key.to_python(py)?;
            if name != self.name_of(&present)? {
                changes.append((name, py.None()))?;
            }
        }
        Ok(())
    }

    /// For a row that has changed, and is cold or deleted. `name` begins with the table's head.
    pub fn save(&mut self, place: u32, seal: u32, name: &mut Vec<u8>, changes: &Bound<PyList>) -> PyResult<()> {
        let (py, naming) = (changes.py(), &self.naming);
        self.entries.mark_unchanged(place)?;
        let entry = self.entries.at(place)?;
        name.truncate(naming.head.len());
        packing::write(name, &entry.key.to_python(py)?, naming.pack.bind(py))?;
        changes.append((&name[..], entry.packed()))?;
        let Some(packed) = entry.packed() else {
            self.deleted -= 1;
            return self.entries.remove(place).map(drop);
        };
        let is_one_record = name.len() <= naming.longest_name && packed.len() <= naming.largest_row;
        (entry.is_saved, entry.seal) = (true, if is_one_record { seal } else { PINNED });
        Ok(())
    }

    /// Goes by that many places, and evicts the rows that were not used since it last came by.
    pub fn evict(&mut self, places: usize) -> PyResult<()> {
        let Some(evicted) = &mut self.evicted else { return Ok(()) };
        let flushed = evicted.rows().flushed();
        for _ in 0..places {
            self.hand = if self.hand + 1 < self.entries.places().len() { self.hand + 1 } else { 0 };
            let place = self.hand as u32;
            if !matches!(self.entries.places().get(self.hand), Some(Some(_))) {
                continue;
            }
            let entry = self.entries.at(place)?;
            if !std::mem::take(&mut entry.is_used) && !entry.is_changed() && entry.seal <= flushed {
                evicted.add(entry.packed().and_then(wake_of).unwrap_or(NEVER));
                self.entries.remove(place)?;
            }
        }
        self.entries.shrink();
        Ok(())
    }

    pub fn earliest_wake(&self) -> i64 {
        self.entries.wakes.earliest().min(self.evicted.as_ref().map_or(NEVER, Evicted::earliest))
    }

    /// Until a row that is due by then is in memory, or none is left on disk.
    pub fn load_waking(&mut self, py: Python, time: i64) -> PyResult<()> {
        while let Some(evicted) = &mut self.evicted
            && evicted.earliest() <= time.min(NEVER - 1)
            && self.entries.wakes.earliest() > time
        {
            let keys = evicted.waking_keys()?;
            self.load_all(py, &keys)?;
        }
        Ok(())
    }

    /// Of rows that are in memory afterwards. There is one at least, unless the table is empty.
    pub fn some_keys<'py>(&mut self, py: Python<'py>, most: usize) -> PyResult<Vec<Object<'py>>> {
        let mut rounds = 0;
        while self.in_memory() == 0
            && let Some(evicted) = self.evicted.as_mut().filter(|evicted| evicted.count > 0)
        {
            if rounds == 2 {
                return Err(evicted.rows().miscounted().into());
            }
            let (keys, is_last) = evicted.some_keys()?;
            rounds += usize::from(is_last);
            self.load_all(py, &keys)?;
        }
        let places = self.entries.places();
        let start = self.swept_to.min(places.len());
        let in_turn = (start..places.len()).chain(0..start);
        let rows =
            in_turn.filter_map(|place| Some((place, places.get(place)?.as_ref().filter(|each| each.has_row())?)));
        let found: Vec<(usize, &Entry)> = rows.take(most.min(self.in_memory())).collect();
        self.swept_to = found.last().map_or(0, |(place, _)| place + 1);
        found.iter().map(|(_, entry)| entry.key.to_python(py)).collect()
    }

    /// Adds some evicted rows to `found`, and leaves them on disk. Gives the `first` of those that follow.
    pub fn look_on_disk(&self, first: &[u8], found: &Bound<PyList>) -> PyResult<Option<Vec<u8>>> {
        let Some(evicted) = self.evicted.as_ref().filter(|evicted| evicted.count > 0) else { return Ok(None) };
        evicted.scan(first, |key, packed| {
            let key = self.key_from(found.py(), key)?;
            if self.entries.find(&key)?.is_some() { Ok(()) } else { found.append((key, found.py().None(), packed)) }
        })
    }
}
