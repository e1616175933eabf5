//! The keys of rows. They are equal when Python says so, but the usual ones take no object.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};

const LONGEST_INLINE: usize = 22;

pub enum Key {
    Text { length: u8, bytes: [u8; LONGEST_INLINE] },
    Whole(i64),
    Other(Py<PyAny>),
}

impl Key {
    pub fn new(key: &Bound<PyAny>) -> Self {
        let mut bytes = [0; LONGEST_INLINE];
        if let Some(text) = exact_text(key)
            && let Some(room) = bytes.get_mut(..text.len())
        {
            room.copy_from_slice(text);
            return Key::Text { length: text.len() as u8, bytes };
        }
        exact_whole(key).map_or_else(|| Key::Other(key.clone().unbind()), Key::Whole)
    }

    pub fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match self {
            Key::Text { length, bytes } => Ok(PyString::from_bytes(py, inline(bytes, *length))?.into_any()),
            Key::Whole(whole) => whole.into_bound_py_any(py),
            Key::Other(key) => Ok(key.bind(py).clone()),
        }
    }

    pub fn equals(&self, other: &Bound<PyAny>) -> PyResult<bool> {
        match self {
            Key::Text { length, bytes } => {
                if let Some(text) = exact_text(other) {
                    return Ok(inline(bytes, *length) == text);
                }
            }
            Key::Whole(own) => {
                if let Some(whole) = exact_whole(other) {
                    return Ok(*own == whole);
                }
            }
            Key::Other(own) if own.is(other) => return Ok(true),
            Key::Other(_) => {}
        }
        self.to_python(other.py())?.eq(other)
    }
}

/// Python's hash of a whole number is the number itself, and an index needs all bits mixed.
pub fn spread(hash: u64) -> u64 {
    let product = u128::from(hash) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

pub fn hash_of(key: &Bound<PyAny>) -> PyResult<u32> {
    Ok(spread(key.hash()? as u64) as u32)
}

fn inline(bytes: &[u8], length: u8) -> &[u8] {
    bytes.get(..length.into()).unwrap_or_default()
}

fn exact_text<'k>(key: &'k Bound<PyAny>) -> Option<&'k [u8]> {
    key.cast_exact::<PyString>().ok()?.to_str().ok().map(str::as_bytes)
}

fn exact_whole(key: &Bound<PyAny>) -> Option<i64> {
    key.cast_exact::<PyInt>().ok()?.extract().ok()
}
