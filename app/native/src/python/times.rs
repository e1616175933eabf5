//! Times between Python and the crate.

use chrono::{DateTime, Datelike, SecondsFormat};
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;

use super::packing::Object;
use crate::order::NEVER;

/// A sum of times may outgrow 64 bits.
pub fn saturated(time: &Object) -> PyResult<i64> {
    match time.extract() {
        Err::<i64, PyErr>(error) if error.is_instance_of::<PyOverflowError>(time.py()) && time.gt(0)? => Ok(NEVER),
        other => other,
    }
}

#[pyfunction]
#[pyo3(signature = (time, /))]
pub fn format_time(time: i64) -> PyResult<String> {
    let moment = DateTime::from_timestamp_micros(time).filter(|moment| (1..=9999).contains(&moment.year()));
    let moment = moment.ok_or_else(|| PyOverflowError::new_err("date value out of range"))?;
    Ok(moment.to_rfc3339_opts(SecondsFormat::AutoSi, true))
}
