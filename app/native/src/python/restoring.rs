//! Sorts the rows of a changelog into their tables.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use super::packing::{Object, Unpacker};
use crate::message_pack::{self, Spoilt};

/// `tables` makes a dictionary for a name that it lacks.
#[pyfunction]
pub fn sort_into<'py>(tables: &Object<'py>, rows: &Bound<'py, PyDict>, unpack: &Object<'py>) -> PyResult<()> {
    let mut unpacker = Unpacker::new(unpack);
    for (row, value) in rows {
        let rest = &mut row.cast::<PyBytes>()?.as_bytes();
        if message_pack::array(rest)? != 2 {
            return Err(Spoilt.into());
        }
        let table = tables.get_item(unpacker.value(rest)?)?;
        table.set_item(unpacker.key(rest)?, value)?;
    }
    Ok(())
}
