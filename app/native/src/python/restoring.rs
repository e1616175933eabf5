//! Sorts the rows of a changelog into their tables.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::packing::{Object, Unpacker};
use crate::message_pack::{self, Spoilt};

/// Python lets other threads run, such as the group's heartbeats, only between two calls.
const AT_A_CALL: usize = 5000;

/// Takes some rows out of a mapping, so that each is freed as it goes.
pub fn take_some<'py>(
    rows: &Object<'py>,
    mut take: impl FnMut(Object<'py>, Object<'py>) -> PyResult<()>,
) -> PyResult<()> {
    for _ in 0..rows.len()?.min(AT_A_CALL) {
        let (key, value) = rows.call_method0(intern!(rows.py(), "popitem"))?.extract()?;
        take(key, value)?;
    }
    Ok(())
}

#[pyfunction]
pub fn sort_some<'py>(tables: &Object<'py>, rows: &Object<'py>, unpack: &Object<'py>) -> PyResult<()> {
    let mut unpacker = Unpacker::new(unpack);
    take_some(rows, |row, value| {
        let rest = &mut row.cast::<PyBytes>()?.as_bytes();
        if message_pack::array(rest)? != 2 {
            return Err(Spoilt.into());
        }
        let table = tables.get_item(unpacker.value(rest)?)?;
        table.set_item(unpacker.key(rest)?, value)
    })
}
