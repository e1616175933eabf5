//! The module `rejoinder.native`.

mod json_events;
mod json_values;

#[pyo3::pymodule(gil_used = true)]
mod native {
    #[pymodule_export]
    use super::json_events::JsonEvents;
}
