//! The module `rejoinder.native`.

mod entries;
mod keyed_rows;
mod keys;
mod reading;

#[pyo3::pymodule(gil_used = true)]
mod native {
    #[pymodule_export]
    use super::keyed_rows::KeyedRows;
    #[pymodule_export]
    use super::reading::EventReader;
}
