//! What a task has for one stage, on all its partitions.

use std::num::NonZeroUsize;

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use super::order::place_of;
use super::packing;
use crate::order::{PLACE_FIELDS, Place};
use crate::outbox::Outbox;

/// About what a place takes when it is packed.
const PLACE_BYTES: usize = 20;

#[pyclass(module = "rejoinder.native")]
pub struct Outboxes {
    boxes: Vec<Outbox>,
    pub partitions: NonZeroUsize,
    pub pack: Py<PyAny>,
    #[pyo3(get)]
    size: usize,
}

#[pymethods]
impl Outboxes {
    #[new]
    fn new(partitions: NonZeroUsize, pack: Py<PyAny>) -> Self {
        Outboxes { boxes: (0..partitions.get()).map(|_| Outbox::default()).collect(), partitions, pack, size: 0 }
    }

    fn __bool__(&self) -> bool {
        !self.boxes.iter().all(Outbox::is_empty)
    }

    #[pyo3(name = "add")]
    fn add_item(&mut self, partition: usize, item: &Bound<PyTuple>) -> PyResult<()> {
        let place = place_of(item, item.get_item(PLACE_FIELDS - 1)?.extract()?)?;
        let mut cargo = Vec::new();
        for field in item.iter().skip(PLACE_FIELDS) {
            packing::write(&mut cargo, &field, self.pack.bind(item.py()))?;
        }
        self.add(partition, place, item.len() - PLACE_FIELDS, &cargo)
    }

    fn take<'py>(&mut self, py: Python<'py>, partition: usize, most: usize) -> PyResult<Vec<Taken<'py>>> {
        let runs = std::mem::take(self.of(partition)?).into_runs(most);
        Ok(runs.into_iter().map(|run| (run.earliest, run.latest, PyBytes::new(py, &run.items))).collect())
    }
}

type Taken<'py> = (i64, i64, Bound<'py, PyBytes>);

impl Outboxes {
    fn of(&mut self, partition: usize) -> PyResult<&mut Outbox> {
        self.boxes.get_mut(partition).ok_or_else(|| PyIndexError::new_err("a stage has no such partition"))
    }

    pub fn add(&mut self, partition: usize, place: Place, fields: usize, cargo: &[u8]) -> PyResult<()> {
        self.size += PLACE_BYTES + cargo.len();
        self.of(partition)?.add(place, fields, cargo);
        Ok(())
    }
}
