//! The module `rejoinder.native`.

mod causes;
mod disk;
mod entries;
mod evicted;
mod filing;
mod gates;
mod keep_alives;
mod keyed_rows;
mod keys;
mod order;
mod outboxes;
mod packing;
mod plain_sessions;
mod publisher;
mod reading;
mod restoring;
mod session_timers;
mod shuffle;
mod steps;
mod table_rows;
mod times;

#[pyo3::pymodule(gil_used = true)]
mod native {
    #[pymodule_export]
    use super::causes::{any_late, named_ids};
    #[pymodule_export]
    use super::disk::{BlockCache, DiskDamaged, DiskRows, DiskTree};
    #[pymodule_export]
    use super::keep_alives::KeepAlives;
    #[pymodule_export]
    use super::keyed_rows::KeyedRows;
    #[pymodule_export]
    use super::order::{Hashes, consequence, ordinal, root_of, sortable, timer_offset};
    #[pymodule_export]
    use super::outboxes::Outboxes;
    #[pymodule_export]
    use super::plain_sessions::PlainSessions;
    #[pymodule_export]
    use super::publisher::{Publisher, enter_all};
    #[pymodule_export]
    use super::reading::EventReader;
    #[pymodule_export]
    use super::restoring::sort_some;
    #[pymodule_export]
    use super::session_timers::SessionTimers;
    #[pymodule_export]
    use super::steps::Steps;
    #[pymodule_export]
    use super::times::format_time;
}
