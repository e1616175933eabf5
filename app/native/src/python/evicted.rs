//! The rows of a table that are on disk alone, and the way to find them by key, by wake time or one after the other.
//!
//! Only a row that has been flushed is evicted. So the tree and its wake index are right about all of these rows.

use std::collections::HashSet;

use lsm_tree::Slice;
use pyo3::prelude::*;

use super::disk::DiskRows;
use crate::disk::layout::{ROW, Record, WAKE, joined, place_of, wake_and_key, wake_bytes};
use crate::disk::rows::Rows;
use crate::message_pack::Spoilt;
use crate::order::NEVER;

/// Keys that one look at the tree gives.
const AT_A_LOOK: usize = 256;
const MOST_GROUPS: usize = 50_000;

pub struct Found {
    /// As the changelog spells it, if that is not how it was asked for.
    pub other_key: Option<Vec<u8>>,
    pub packed: Box<[u8]>,
}

pub struct Evicted {
    disk: Py<DiskRows>,
    head: Vec<u8>,
    pub count: usize,
    /// None of them comes before this wake time and key.
    horizon: (i64, Vec<u8>),
    /// Where `some_keys` goes on.
    next_key: Vec<u8>,
    /// Some groups that have none of these rows. A look at the tree costs more than most steps.
    whole_groups: HashSet<Vec<u8>>,
}

impl Evicted {
    pub fn new(disk: Py<DiskRows>, head: Vec<u8>, count: usize) -> Self {
        let horizon = (if count > 0 { i64::MIN } else { NEVER }, Vec::new());
        Evicted { disk, head, count, horizon, next_key: Vec::new(), whole_groups: HashSet::new() }
    }

    pub fn rows(&self) -> &Rows {
        &self.disk.get().rows
    }

    pub fn add(&mut self, wake: i64) {
        if wake <= self.horizon.0 || self.count == 0 {
            self.horizon = (wake, Vec::new());
        }
        self.count += 1;
        self.whole_groups.clear();
    }

    /// No row wakes before this time.
    pub fn earliest(&self) -> i64 {
        if self.count > 0 { self.horizon.0 } else { NEVER }
    }

    /// For a name whose row is not in memory.
    pub fn find(&self, name: &[u8]) -> PyResult<Option<Found>> {
        let found = self.rows().find(&place_of(name), |record| {
            let other_key = record.name.get(self.head.len()..).filter(|_| record.name != name).map(Vec::from);
            record.is_usual().then(|| Found { other_key, packed: record.value.into() })
        });
        Ok(found?.flatten())
    }

    /// Gives `take` the packed keys and rows from `first` on, some of which are in memory. Returns the next `first`.
    pub fn scan(&self, first: &[u8], mut take: impl FnMut(&[u8], &[u8]) -> PyResult<()>) -> PyResult<Option<Vec<u8>>> {
        let prefix = joined(&[ROW], &self.head);
        let mut found = self.rows().range(&prefix, first, AT_A_LOOK + 1)?;
        let next = if found.len() > AT_A_LOOK { found.pop() } else { None };
        for (place, stored) in &found {
            let Some(stored) = stored else { continue };
            let record = Record::read(place, stored).ok_or(Spoilt)?;
            if record.is_usual() {
                take(record.name.get(self.head.len()..).ok_or(Spoilt)?, record.value)?;
            }
        }
        Ok(next.and_then(|(place, _)| place.get(prefix.len()..).map(Vec::from)))
    }

    /// Packed keys, each time others, round and round. Tells whether a round has ended.
    ///
    /// Some have no row, or have it in memory.
    pub fn some_keys(&mut self) -> PyResult<(Vec<Slice>, bool)> {
        let (keys, next) = self.look(ROW, &self.next_key)?;
        self.next_key = next.as_deref().unwrap_or_default().into();
        Ok((keys, next.is_none()))
    }

    /// The same, for the rows that wake next. The caller must take them into memory.
    pub fn waking_keys(&mut self) -> PyResult<Vec<Slice>> {
        let (wake, key) = &self.horizon;
        let (found, next) = self.look(WAKE, &joined(&wake_bytes(*wake), key))?;
        let (wake, key) = next.as_deref().map_or(Some((NEVER, &[][..])), wake_and_key).ok_or(Spoilt)?;
        self.horizon = (wake, key.into());
        found.iter().map(|rest| Ok(wake_and_key(rest).ok_or(Spoilt)?.1.into())).collect()
    }

    /// The same, for all whose packed key has that beginning. The caller must take them into memory.
    pub fn keys_of_group(&mut self, beginning: &[u8]) -> PyResult<Vec<Slice>> {
        let prefix = place_of(&joined(&self.head, beginning));
        if self.whole_groups.contains(&prefix) {
            return Ok(Vec::new());
        }
        let members = self.rows().keys(&prefix, &[], usize::MAX)?;
        if self.whole_groups.len() == MOST_GROUPS {
            self.whole_groups.clear();
        }
        self.whole_groups.insert(prefix);
        Ok(members.iter().map(|member| joined(beginning, member)).collect())
    }

    fn look(&self, kind: u8, first: &[u8]) -> PyResult<(Vec<Slice>, Option<Slice>)> {
        let mut found = self.rows().keys(&joined(&[kind], &self.head), first, AT_A_LOOK + 1)?;
        let next = if found.len() > AT_A_LOOK { found.pop() } else { None };
        Ok((found, next))
    }
}
