//! Python's view of `crate::disk`. `native.pyi` says what each method does.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::create_exception;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use super::packing::Object;
use crate::disk::layout::{ROW, UNUSUAL, joined, place_of};
use crate::disk::rows::Rows;
use crate::disk::tree::{Fault, Shared, Tree};

create_exception!(rejoinder.native, DiskDamaged, PyException);
type Bytes<'py> = Bound<'py, PyBytes>;

impl From<Fault> for PyErr {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Damaged(why) => DiskDamaged::new_err(why),
            Fault::Unwritable(error) => error.into(),
        }
    }
}

#[pyclass(frozen, module = "rejoinder.native")]
pub struct BlockCache(Shared);

#[pymethods]
impl BlockCache {
    #[new]
    fn new(size: u64) -> Self {
        BlockCache(Shared::new(size))
    }
}

#[pyclass(frozen, module = "rejoinder.native")]
pub struct DiskTree(Arc<Tree>);

#[pymethods]
impl DiskTree {
    #[new]
    fn new(py: Python, folder: PathBuf, cache: &BlockCache) -> PyResult<Self> {
        Ok(DiskTree(py.detach(|| Tree::open(&folder, &cache.0))?.into()))
    }

    fn merge(&self, py: Python) -> PyResult<()> {
        Ok(py.detach(|| self.0.merge())?)
    }
}

#[pyclass(frozen, module = "rejoinder.native")]
pub struct DiskRows {
    pub rows: Rows,
}

#[pymethods]
impl DiskRows {
    #[new]
    fn new(tree: &DiskTree) -> Self {
        DiskRows { rows: Rows::new(tree.0.clone()) }
    }

    fn apply(&self, changes: &Object) -> PyResult<()> {
        for change in changes.try_iter()? {
            let (name, value): (Bytes, Option<Bytes>) = change?.extract()?;
            self.rows.apply(name.as_bytes(), value.as_ref().map(Bytes::as_bytes));
        }
        Ok(())
    }

    fn get<'py>(&self, py: Python<'py>, name: &[u8]) -> PyResult<Option<Bytes<'py>>> {
        Ok(self.rows.find(&place_of(name), |record| PyBytes::new(py, record.value))?)
    }

    fn counts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let counts = PyDict::new(py);
        self.rows.counts()?.into_iter().try_for_each(|(head, count)| counts.set_item(&head[..], count))?;
        Ok(counts)
    }

    fn table<'py>(&self, py: Python<'py>, head: &[u8]) -> PyResult<Bound<'py, PyDict>> {
        let (prefix, table) = (joined(&[ROW], head), PyDict::new(py));
        for key in py.detach(|| self.rows.keys(&prefix, &[], usize::MAX))? {
            let added = self.rows.find(&joined(&prefix, &key), |record| {
                if record.is_usual() { table.set_item(record.name, record.value) } else { Ok(()) }
            });
            added?.transpose()?;
        }
        Ok(table)
    }

    fn unusual<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let names = PyList::empty(py);
        for canonical in py.detach(|| self.rows.keys(&[UNUSUAL], &[], usize::MAX))? {
            self.rows.find(&joined(&[ROW], &canonical), |record| names.append(record.name))?.transpose()?;
        }
        Ok(names)
    }

    fn note(&self) -> PyResult<Option<Vec<u8>>> {
        Ok(self.rows.note()?.map(|note| note.to_vec()))
    }

    #[getter]
    fn buffered(&self) -> usize {
        self.rows.buffered()
    }

    #[getter]
    fn damage(&self) -> Option<String> {
        self.rows.damage()
    }

    fn check(&self) -> PyResult<()> {
        Ok(self.rows.tree().map(drop)?)
    }

    fn seal(&self, py: Python) {
        py.detach(|| self.rows.seal());
    }

    fn flush(&self, py: Python, note: &[u8]) -> PyResult<()> {
        Ok(py.detach(|| self.rows.flush(note))?)
    }

    fn close(&self, py: Python) {
        py.detach(|| self.rows.close());
    }
}
