//! The module `rejoinder.native`.

mod entries;
mod json_events;
mod json_values;
mod keyed_rows;
mod keys;

#[pyo3::pymodule(gil_used = true)]
mod native {
    #[pymodule_export]
    use super::json_events::JsonEvents;
    #[pymodule_export]
    use super::keyed_rows::KeyedRows;
}
