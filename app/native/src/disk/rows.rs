//! A tree, with the changes that it does not have yet. `native.pyi` says what each method does.
//!
//! There is no log of those changes, since the changelog is one. The indexes and the counts are of the tree alone.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lsm_tree::Slice;

use super::buffer::{Buffer, Change};
use super::layout::{COUNT, NOTE, Record, head_at, joined};
use super::tree::{Fault, NewFile, Tree};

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
        let State { tree, open, sealed, .. } = &mut *locked(&self.state);
        // If the read fails, the deletion is kept, and its flush meets the damage.
        let is_absent = |place: &[u8]| {
            sealed.get(place).is_none() && tree.as_ref().is_some_and(|tree| matches!(tree.get(place), Ok(None)))
        };
        open.put(Change::new(name, value), is_absent);
    }

    pub fn find<T>(&self, place: &[u8], take: impl FnOnce(Record) -> T) -> Result<Option<T>, Fault> {
        let state = locked(&self.state);
        let buffered = state.open.get(place).or_else(|| state.sealed.get(place));
        let buffered = buffered.map(|change| change.stored().map(Slice::from));
        drop(state);
        let stored = buffered.map_or_else(|| self.read(|tree| tree.get(place)), Ok)?;
        let record = stored.as_ref().map(|stored| Record::read(place, stored).ok_or_else(spoilt)).transpose();
        Ok(self.noting(record)?.map(take))
    }

    pub fn keys(&self, prefix: &[u8], first: &[u8], most: usize) -> Result<Vec<Slice>, Fault> {
        self.read(|tree| tree.keys(prefix, first, most))
    }

    /// Places that the tree has, as `Tree::range` picks them, each with what is stored there now.
    pub fn range(&self, prefix: &[u8], first: &[u8], most: usize) -> Result<Vec<(Slice, Option<Slice>)>, Fault> {
        let sealed = locked(&self.state).sealed.clone(); // a flush may end while the tree is read
        let found = self.read(|tree| tree.range(prefix, first, most))?;
        let state = locked(&self.state);
        let present = |(place, stored): (Slice, Slice)| {
            let change = state.open.get(&place).or_else(|| sealed.get(&place));
            let stored = change.map_or(Some(stored), |change| change.stored().map(Slice::from));
            (place, stored)
        };
        Ok(found.into_iter().map(present).collect())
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
        if state.sealed.bytes == 0 {
            state.sealed = open.into();
        } else {
            Arc::make_mut(&mut state.sealed).add(open);
        }
        state.seals += 1;
    }

    pub fn flush(&self, note: &[u8]) -> Result<(), Fault> {
        let _alone = locked(&self.flushing);
        let (tree, sealed) = (self.tree()?, locked(&self.state).sealed.clone());
        self.noting(tree.write(|file| write_changes(file, &tree, &sealed, note)))?;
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

/// Each change is compared with the row that it replaces, for the sake of the indexes and counts.
fn write_changes(file: &mut NewFile, tree: &Tree, sealed: &Buffer, note: &[u8]) -> Result<(), Fault> {
    let (mut index, mut growth) = (Vec::new(), BTreeMap::<&[u8], i64>::new());
    for change in sealed.sorted() {
        let (place, new) = (change.place(), change.stored());
        let old = tree.get(place)?;
        if old.as_deref() == new {
            continue;
        }
        file.put(place, new)?;
        let [old, new] = [old.as_deref(), new].map(|stored| Record::read(place, stored?));
        let [was_counted, counts] = [&old, &new].map(|record| i64::from(record.as_ref().is_some_and(Record::is_usual)));
        if counts != was_counted {
            *growth.entry(head_at(place)).or_default() += counts - was_counted;
        }
        let [old, new] = [old, new].map(|record| record?.index_key(place));
        if old != new {
            index.extend(old.map(|key| (key, false)));
            index.extend(new.map(|key| (key, true)));
        }
    }
    index.sort_unstable_by(|(one, _), (other, _)| one[..].cmp(other));
    for (key, is_added) in index {
        file.put(key, is_added.then_some(&[]))?;
    }
    for (head, growth) in growth {
        let key = joined(&[COUNT], head);
        let count = count(tree, &key)?.checked_add_signed(growth).ok_or_else(spoilt)?;
        file.put(key, (count > 0).then_some(&count.to_be_bytes()))?;
    }
    file.put(NOTE, Some(note))
}
