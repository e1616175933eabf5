//! The parts of order keys, the ids that are derived from causes, and the hash that deals keys to partitions.
//!
//! Stored state and consumers depend on these bytes, so they can never change.

use std::num::NonZeroUsize;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyBytes, PyInt, PyList, PyString, PyTuple, PyType};

use super::packing::{self, Object};
use crate::order::{Offset, Place, TIMERS};

const SIGN: u64 = 1 << 63;
const ROOT_LENGTH: usize = 20;
const DEPTH_LENGTH: usize = 4;
const DEEPEST_KEY: usize = 100;

impl FromPyObject<'_, '_> for Offset {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match given.cast_exact::<PyBytes>() {
            Ok(bytes) => Ok(Offset::InPhase(bytes.as_bytes().into())),
            Err(_) => given.extract().map(Offset::OfInput),
        }
    }
}

/// From a tuple that begins with an order key.
pub fn place_of(key: &Bound<PyTuple>, channel: i64) -> PyResult<Place> {
    Ok(Place {
        time: key.get_borrowed_item(0)?.extract()?,
        lane: key.get_borrowed_item(1)?.extract()?,
        offset: key.get_borrowed_item(2)?.extract()?,
        path: key.get_borrowed_item(3)?.cast::<PyBytes>()?.as_bytes().into(),
        channel,
    })
}

#[pyfunction]
#[pyo3(signature = (path, element, /))]
pub fn consequence(path: &[u8], element: &[u8]) -> Vec<u8> {
    let (depth, elements) = path.split_first_chunk::<DEPTH_LENGTH>().unwrap_or((&[0; DEPTH_LENGTH], &[]));
    [&u32::from_be_bytes(*depth).saturating_add(1).to_be_bytes(), elements, element].concat()
}

#[pyfunction]
#[pyo3(signature = (number, /))]
pub fn ordinal(py: Python<'_>, number: u32) -> Bound<'_, PyBytes> {
    match u8::try_from(number) {
        Ok(small) if small < u8::MAX => PyBytes::new(py, &[small]),
        _ => PyBytes::new(py, &[&[u8::MAX][..], &number.to_be_bytes()].concat()),
    }
}

fn sortable_time(time: i64) -> [u8; 8] {
    (time as u64 ^ SIGN).to_be_bytes()
}

#[pyfunction]
#[pyo3(signature = (time, lane, offset, /))]
pub fn root_of(time: i64, lane: u32, offset: Offset) -> Vec<u8> {
    let input = match offset {
        Offset::InPhase(own) if i64::from(lane) == TIMERS => {
            return own.iter().skip(size_of::<i64>()).take(ROOT_LENGTH).copied().collect();
        }
        Offset::InPhase(_) => 0,
        Offset::OfInput(offset) => offset,
    };
    [&sortable_time(time)[..], &lane.to_be_bytes(), &input.to_be_bytes()].concat()
}

#[pyfunction]
#[pyo3(signature = (started, root, rest, /))]
pub fn timer_offset(started: i64, root: &[u8], rest: &[u8]) -> Vec<u8> {
    [&sortable_time(started), root, rest].concat()
}

#[pyfunction]
#[pyo3(signature = (key, /))]
pub fn sortable(key: &Object) -> PyResult<Vec<u8>> {
    let mut bytes = Vec::with_capacity(32);
    add_sortable(&mut bytes, key, DEEPEST_KEY)?;
    Ok(bytes)
}

fn add_sortable(bytes: &mut Vec<u8>, key: &Object, depth: usize) -> PyResult<()> {
    if let Ok(text) = key.cast::<PyString>() {
        add_escaped(bytes, b's', text.to_str()?.as_bytes());
    } else if let Ok(whole) = key.cast::<PyInt>() {
        add_whole(bytes, &twos_complement(whole)?);
    } else if key.is_none() {
        bytes.push(1);
    } else if key.is_instance_of::<PyTuple>() || key.is_instance_of::<PyList>() {
        let depth = depth.checked_sub(1).ok_or_else(|| PyValueError::new_err("a key is nested too deeply"))?;
        bytes.push(b't');
        key.try_iter()?.try_for_each(|part| add_sortable(bytes, &part?, depth))?;
        bytes.push(0);
    } else if let Ok(raw) = key.cast::<PyBytes>() {
        add_escaped(bytes, b'b', raw.as_bytes());
    } else {
        add_real(bytes, key)?;
    }
    Ok(())
}

fn add_escaped(bytes: &mut Vec<u8>, tag: u8, content: &[u8]) {
    bytes.push(tag);
    for &byte in content {
        bytes.push(byte);
        if byte == 0 {
            bytes.push(0xff);
        }
    }
    bytes.extend([0, 0]);
}

/// In one byte more than the whole bytes of its magnitude.
fn twos_complement(whole: &Bound<PyInt>) -> PyResult<Vec<u8>> {
    if let Ok(small) = whole.extract::<i64>() {
        let size = (u64::BITS - small.unsigned_abs().leading_zeros()) as usize / 8 + 1;
        return Ok(i128::from(small).to_be_bytes().into_iter().skip(size_of::<i128>() - size).collect());
    }
    let size = whole.call_method0("bit_length")?.extract::<usize>()? / 8 + 1;
    whole.call_method("to_bytes", (size,), Some(&[("signed", true)].into_py_dict(whole.py())?))?.extract()
}

fn add_whole(bytes: &mut Vec<u8>, digits: &[u8]) {
    let is_negative = digits.first().is_some_and(|first| *first >= 0x80);
    let size = digits.len() as u64;
    let (tag, head) = match (u16::try_from(size), is_negative) {
        (Ok(size), false) => (b'j', &size.to_be_bytes()[..]),
        (Ok(size), true) => (b'i', &(u16::MAX - size).to_be_bytes()[..]),
        (Err(_), false) => (b'k', &size.to_be_bytes()[..]),
        (Err(_), true) => (b'h', &(SIGN - size).to_be_bytes()[..]),
    };
    bytes.push(tag);
    bytes.extend_from_slice(head);
    bytes.extend_from_slice(digits);
}

/// Decimals that are one float differ in their digits.
fn add_real(bytes: &mut Vec<u8>, number: &Object) -> PyResult<()> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let bits = number.extract::<f64>()?.to_bits();
    bytes.push(b'f');
    bytes.extend((if bits >= SIGN { !bits } else { bits ^ SIGN }).to_be_bytes());
    if number.is_instance(DECIMAL.import(number.py(), "decimal", "Decimal")?)? {
        add_escaped(bytes, b's', number.str()?.to_str()?.as_bytes());
    }
    Ok(())
}

#[pyclass(frozen, module = "rejoinder.native")]
pub struct Hashes {
    pack: Py<PyAny>,
}

#[pymethods]
impl Hashes {
    #[new]
    fn new(pack: Py<PyAny>) -> Self {
        Hashes { pack }
    }

    #[pyo3(signature = (key, partitions, /))]
    pub fn partition_of(&self, key: &Object, partitions: NonZeroUsize) -> PyResult<usize> {
        let hash = match key.cast::<PyString>() {
            Ok(text) => crc32fast::hash(text.to_str()?.as_bytes()),
            Err(_) => crc32fast::hash(&self.packed(key)?),
        };
        Ok(hash as usize % partitions)
    }

    #[pyo3(signature = (*cause))]
    fn derived_id<'py>(&self, cause: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyString>> {
        let hash = blake2b_simd::Params::new().hash_length(16).hash(&self.packed(cause)?);
        Ok(PyString::new(cause.py(), &hash.to_hex()))
    }
}

impl Hashes {
    fn packed(&self, value: &Object) -> PyResult<Vec<u8>> {
        let mut packed = Vec::with_capacity(128);
        packing::write(&mut packed, value, self.pack.bind(value.py()))?;
        Ok(packed)
    }
}
