//! The sorted files of one folder. Each write is whole or absent after a crash, and each block has a checksum.

use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use lsm_tree::compaction::Leveled;
use lsm_tree::config::PinningPolicy;
use lsm_tree::util::prefixed_range;
use lsm_tree::{
    AbstractTree, AnyIngestion, AnyTree, Cache, Config, DescriptorTable, Guard, SeqNo, SequenceNumberCounter, Slice,
};

const OPEN_FILES: usize = 200;
const FILE_BYTES: u64 = 8 << 20;
const RUNS_TO_MERGE: u8 = 6;
/// With more, a write does the merging that has fallen behind.
const MOST_RUNS: usize = 24;
const LATEST: SeqNo = SeqNo::MAX;

pub enum Fault {
    /// Nothing in the folder can be trusted any more.
    Damaged(String),
    Unwritable(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        use ErrorKind::{FileTooLarge, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge | ReadOnlyFilesystem | PermissionDenied => {
                Fault::Unwritable(error)
            }
            _ => Fault::Damaged(error.to_string()),
        }
    }
}

impl From<lsm_tree::Error> for Fault {
    fn from(error: lsm_tree::Error) -> Self {
        match error {
            lsm_tree::Error::Io(error) => error.into(),
            lsm_tree::Error::ChecksumMismatch { .. } => Fault::Damaged("a checksum is wrong".into()),
            other => Fault::Damaged(format!("a file is spoilt or missing ({other:?})")),
        }
    }
}

fn guarded<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Fault::Damaged("a file is spoilt".into())))
}

/// What the trees of one process share.
pub struct Shared {
    blocks: Arc<Cache>,
    files: Arc<DescriptorTable>,
}

impl Shared {
    pub fn new(bytes: u64) -> Self {
        Shared { blocks: Cache::with_capacity_bytes(bytes).into(), files: DescriptorTable::new(OPEN_FILES).into() }
    }
}

pub struct NewFile<'a>(AnyIngestion<'a>);

impl NewFile<'_> {
    /// Keys must come in their order. None deletes one.
    pub fn put(&mut self, key: impl Into<Slice>, value: Option<&[u8]>) -> Result<(), Fault> {
        match value {
            Some(value) => Ok(self.0.write(key, value)?),
            None => Ok(self.0.write_tombstone(key)?),
        }
    }
}

pub struct Tree {
    files: AnyTree,
    merging: Mutex<()>,
}

impl Tree {
    pub fn open(folder: &Path, shared: &Shared) -> Result<Self, Fault> {
        check_list_of_files(folder)?;
        let numbers = SequenceNumberCounter::default();
        // Filters and indexes are read in small parts through the cache, so that they do not grow memory with the rows.
        let config = Config::new(folder, numbers.clone(), SequenceNumberCounter::default())
            .use_cache(shared.blocks.clone())
            .use_descriptor_table(Some(shared.files.clone()))
            .filter_block_partitioning_policy(PinningPolicy::all(true))
            .index_block_partitioning_policy(PinningPolicy::all(true));
        let files = guarded(|| Ok(config.open()?))?;
        numbers.set(files.get_highest_persisted_seqno().map_or(1, |highest| highest + 1));
        Ok(Tree { files, merging: Mutex::default() })
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Slice>, Fault> {
        guarded(|| Ok(self.files.get(key, LATEST)?))
    }

    /// The first keys that have `prefix`, and then `first` or more, with their values.
    pub fn range(&self, prefix: &[u8], first: &[u8], most: usize) -> Result<Vec<(Slice, Slice)>, Fault> {
        guarded(|| {
            let found = self.files.range(prefixed_range(prefix, first..), LATEST, None).take(most);
            found.map(|each| Ok(each.into_inner()?)).collect()
        })
    }

    /// What follows `prefix` in those keys.
    pub fn keys(&self, prefix: &[u8], first: &[u8], most: usize) -> Result<Vec<Slice>, Fault> {
        guarded(|| {
            let found = self.files.range(prefixed_range(prefix, first..), LATEST, None).take(most);
            found.map(|each| Ok(each.key()?.get(prefix.len()..).unwrap_or_default().into())).collect()
        })
    }

    /// Adds one file, with all that `fill` puts there. Until then, reads do not see it.
    pub fn write(&self, fill: impl FnOnce(&mut NewFile) -> Result<(), Fault>) -> Result<(), Fault> {
        if self.files.l0_run_count() > MOST_RUNS {
            self.merge()?;
        }
        guarded(|| {
            let mut file = NewFile(self.files.ingestion()?);
            fill(&mut file)?;
            Ok(file.0.finish()?)
        })
    }

    /// Merges files until a read has few to look at. Reads and writes go on meanwhile.
    pub fn merge(&self) -> Result<(), Fault> {
        let _alone = self.merging.lock().unwrap_or_else(PoisonError::into_inner);
        let strategy = Arc::new(Leveled::default().with_l0_threshold(RUNS_TO_MERGE).with_table_target_size(FILE_BYTES));
        guarded(|| {
            loop {
                let before = self.files.current_version().id();
                self.files.compact(strategy.clone(), LATEST)?;
                if self.files.current_version().id() == before {
                    return Ok(());
                }
            }
        })
    }
}

/// The library writes a checksum for its list of files, but does not read it.
fn check_list_of_files(folder: &Path) -> Result<(), Fault> {
    let current = match std::fs::read(folder.join(lsm_tree::file::CURRENT_VERSION_FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound && folder.read_dir()?.next().is_none() => return Ok(()),
        read => read?,
    };
    let spoilt = || Fault::Damaged("the list of files is spoilt".into());
    let (number, rest) = current.split_first_chunk().ok_or_else(spoilt)?;
    let list = std::fs::read(folder.join(format!("v{}", u64::from_le_bytes(*number))))?;
    if rest.starts_with(&xxhash_rust::xxh3::xxh3_128(&list).to_le_bytes()) { Ok(()) } else { Err(spoilt()) }
}
