//! The last change of each row that a tree does not have yet.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::layout::{Record, put_place};

/// Memory that a change takes beside its bytes, in the buffer and while it is written.
const CHANGE_BYTES: usize = 64;

/// Its place and what is to be stored there, in one allocation. A deletion has only the place.
#[derive(Clone)]
pub struct Change {
    bytes: Box<[u8]>,
    place_length: u32,
    hash: u32,
}

impl Change {
    pub fn new(name: &[u8], value: Option<&[u8]>) -> Self {
        let mut bytes = Vec::with_capacity(1 + name.len() + value.map_or(0, |value| 1 + value.len()));
        put_place(&mut bytes, name);
        let place_length = bytes.len() as u32;
        if let Some(value) = value {
            Record { name, value }.put_after_place(&mut bytes);
        }
        Change { bytes: bytes.into(), place_length, hash: 0 }
    }

    pub fn place(&self) -> &[u8] {
        self.bytes.get(..self.place_length as usize).unwrap_or_default()
    }

    pub fn stored(&self) -> Option<&[u8]> {
        self.bytes.get(self.place_length as usize..).filter(|stored| !stored.is_empty())
    }

    fn memory(&self) -> usize {
        CHANGE_BYTES + self.bytes.len()
    }
}

#[derive(Clone)]
pub struct Buffer {
    changes: HashTable<Change>,
    seed: u64,
    pub bytes: usize,
}

impl Default for Buffer {
    fn default() -> Self {
        Buffer { changes: HashTable::new(), seed: RandomState::new().hash_one(()), bytes: 0 }
    }
}

/// The table goes by both ends of a hash.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Buffer {
    fn hash_of(&self, place: &[u8]) -> u32 {
        xxh3_64_with_seed(place, self.seed) as u32
    }

    pub fn get(&self, place: &[u8]) -> Option<&Change> {
        let hash = self.hash_of(place);
        self.changes.find(widened(hash), |change| change.hash == hash && change.place() == place)
    }

    /// A row that came and is deleted leaves nothing here, if `is_absent` says that its place was free before.
    pub fn put(&mut self, mut change: Change, is_absent: impl FnOnce(&[u8]) -> bool) {
        change.hash = self.hash_of(change.place());
        let is_same = |other: &Change| other.hash == change.hash && other.place() == change.place();
        match self.changes.entry(widened(change.hash), is_same, |other| widened(other.hash)) {
            Entry::Vacant(room) => {
                self.bytes += change.memory();
                room.insert(change);
            }
            Entry::Occupied(mut former) => {
                self.bytes -= former.get().memory();
                if change.stored().is_none() && is_absent(change.place()) {
                    former.remove();
                } else {
                    self.bytes += change.memory();
                    *former.get_mut() = change;
                }
            }
        }
    }

    pub fn add(&mut self, later: Buffer) {
        later.changes.into_iter().for_each(|change| self.put(change, |_| false));
    }

    pub fn sorted(&self) -> Vec<&Change> {
        let mut changes: Vec<_> = self.changes.iter().map(|change| (change.place(), change)).collect();
        changes.sort_unstable_by_key(|(place, _)| *place);
        changes.into_iter().map(|(_, change)| change).collect()
    }
}
