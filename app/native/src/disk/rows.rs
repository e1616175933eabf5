//! A tree, with the changes that it does not have yet. `native.pyi` says what each method does.
//!
//! There is no log of those changes, since the changelog is one. The indexes and the counts are of the tree alone.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lsm_tree::Slice;

use super::layout::{COUNT, NOTE, Record, count_key, joined, place_of};
use super::tree::{Fault, Tree};

/// Memory that a change takes beside its bytes, in the buffer and while it is written.
const CHANGE_BYTES: usize = 160;

#[derive(Clone, Default)]
struct Buffer {
    changes: HashMap<Slice, Option<Slice>>,
    bytes: usize,
}

impl Buffer {
    fn put(&mut self, place: Slice, stored: Option<Slice>) {
        let (beside, length) =
            (CHANGE_BYTES + place.len(), |stored: &Option<Slice>| stored.as_deref().map(<[u8]>::len));
        self.bytes += beside + length(&stored).unwrap_or(0);
        if let Some(former) = self.changes.insert(place, stored) {
            self.bytes -= beside + length(&former).unwrap_or(0);
        }
    }
}

#[derive(Default)]
struct State {
    /// None once it is closed.
    tree: Option<Arc<Tree>>,
    open: Buffer,
    sealed: Arc<Buffer>,
    seals: u32,
    /// How many seals the tree has the changes of.
    flushed: u32,
    damage: Option<String>,
}

pub struct Rows {
    state: Mutex<State>,
    flushing: Mutex<()>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn spoilt() -> Fault {
    Fault::Damaged("a row is spoilt".into())
}

impl Rows {
    pub fn new(tree: Arc<Tree>) -> Self {
        Rows { state: Mutex::new(State { tree: Some(tree), ..State::default() }), flushing: Mutex::default() }
    }

    pub fn apply(&self, name: &[u8], value: Option<&[u8]>) {
        let place = place_of(name);
        let stored = value.map(|value| Record { name, value }.stored_at(&place));
        locked(&self.state).open.put(place, stored);
    }

    pub fn find<T>(&self, place: &[u8], take: impl FnOnce(Record) -> T) -> Result<Option<T>, Fault> {
        let state = locked(&self.state);
        let buffered = state.open.changes.get(place).or_else(|| state.sealed.changes.get(place)).cloned();
        drop(state);
        let stored = buffered.map_or_else(|| self.read(|tree| tree.get(place)), Ok)?;
        let record = stored.as_ref().map(|stored| Record::read(place, stored).ok_or_else(spoilt)).transpose();
        Ok(self.noting(record)?.map(take))
    }

    pub fn keys(&self, prefix: &[u8], first: &[u8], most: usize) -> Result<Vec<Slice>, Fault> {
        self.read(|tree| tree.keys(prefix, first, most))
    }

    pub fn note(&self) -> Result<Option<Slice>, Fault> {
        self.read(|tree| tree.get(NOTE))
    }

    /// By the heads of tables.
    pub fn counts(&self) -> Result<Vec<(Slice, u64)>, Fault> {
        self.read(|tree| {
            let heads = tree.keys(&[COUNT], &[], usize::MAX)?.into_iter();
            heads.map(|head| count(tree, &joined(&[COUNT], &head)).map(|count| (head, count))).collect()
        })
    }

    pub fn buffered(&self) -> usize {
        locked(&self.state).open.bytes
    }

    /// The number of the seal that will take what is applied now.
    pub fn next_seal(&self) -> u32 {
        locked(&self.state).seals + 1
    }

    pub fn flushed(&self) -> u32 {
        locked(&self.state).flushed
    }

    pub fn seal(&self) {
        let _no_flush = locked(&self.flushing);
        let state = &mut *locked(&self.state);
        let open = std::mem::take(&mut state.open);
        if state.sealed.changes.is_empty() {
            state.sealed = open.into();
        } else {
            let sealed = Arc::make_mut(&mut state.sealed);
            open.changes.into_iter().for_each(|(place, stored)| sealed.put(place, stored));
        }
        state.seals += 1;
    }

    pub fn flush(&self, note: &[u8]) -> Result<(), Fault> {
        let _alone = locked(&self.flushing);
        let (tree, sealed) = (self.tree()?, locked(&self.state).sealed.clone());
        self.noting(writes_for(&tree, &sealed, note).and_then(|writes| tree.write(writes)))?;
        let state = &mut *locked(&self.state);
        (state.sealed, state.flushed) = (Arc::default(), state.seals);
        Ok(())
    }

    pub fn close(&self) {
        let _no_flush = locked(&self.flushing);
        let state = &mut *locked(&self.state);
        (state.tree, state.open, state.sealed) = Default::default();
    }

    pub fn damage(&self) -> Option<String> {
        locked(&self.state).damage.clone()
    }

    pub fn tree(&self) -> Result<Arc<Tree>, Fault> {
        let state = locked(&self.state);
        match (&state.damage, &state.tree) {
            (Some(damage), _) => Err(Fault::Damaged(damage.clone())),
            (None, tree) => tree.clone().ok_or_else(|| Fault::Damaged("the copy is closed".into())),
        }
    }

    /// Any read that fails counts as damage, since a task may have gone on without its row.
    fn read<T>(&self, read: impl FnOnce(&Tree) -> Result<T, Fault>) -> Result<T, Fault> {
        self.noting(read(&*self.tree()?).map_err(|fault| match fault {
            Fault::Unwritable(error) => Fault::Damaged(error.to_string()),
            damaged => damaged,
        }))
    }

    /// For a table that finds more or fewer rows than it was told of.
    pub fn miscounted(&self) -> Fault {
        let damage = "the rows do not match their count";
        locked(&self.state).damage.get_or_insert_with(|| damage.into());
        Fault::Damaged(damage.into())
    }

    fn noting<T>(&self, result: Result<T, Fault>) -> Result<T, Fault> {
        if let Err(Fault::Damaged(damage)) = &result {
            locked(&self.state).damage.get_or_insert_with(|| damage.clone());
        }
        result
    }
}

fn count(tree: &Tree, key: &[u8]) -> Result<u64, Fault> {
    tree.get(key)?.map_or(Ok(0), |count| count[..].try_into().map(u64::from_be_bytes).map_err(|_| spoilt()))
}

/// Each change is compared with the row that it replaces. So a row that came and went between two flushes costs no write.
fn writes_for(tree: &Tree, sealed: &Buffer, note: &[u8]) -> Result<Vec<(Slice, Option<Slice>)>, Fault> {
    let mut changes: Vec<_> = sealed.changes.iter().collect();
    changes.sort_unstable_by(|(one, _), (other, _)| one[..].cmp(other)); // neighbours share their blocks
    let (mut writes, mut index, mut growth) = (Vec::new(), Vec::new(), BTreeMap::<Slice, i64>::new());
    for (place, new) in changes {
        let old = tree.get(place)?;
        if old == *new {
            continue;
        }
        writes.push((place.clone(), new.clone()));
        let [old, new] = [&old, new].map(|stored| Record::read(place, stored.as_ref()?));
        let [was_counted, counts] = [&old, &new].map(|record| i64::from(record.as_ref().is_some_and(Record::is_usual)));
        if counts != was_counted {
            *growth.entry(count_key(place)).or_default() += counts - was_counted;
        }
        let [old, new] = [old, new].map(|record| record?.index_key(place));
        if old != new {
            index.extend(old.map(|key| (key, None)));
            index.extend(new.map(|key| (key, Some(Slice::empty()))));
        }
    }
    writes.append(&mut index);
    for (key, growth) in growth {
        let count = count(tree, &key)?.checked_add_signed(growth).ok_or_else(spoilt)?;
        writes.push((key, (count > 0).then(|| count.to_be_bytes().into())));
    }
    writes.push((NOTE.into(), Some(note.into())));
    Ok(writes)
}
