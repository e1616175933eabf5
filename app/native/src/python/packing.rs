//! Python's usual values to MessagePack and back, as `kernel/packing.py` has them. That gets all the others.

use std::cell::RefCell;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::keys::spread;
use crate::message_pack::{self, Spoilt, Token, put};

pub type Object<'py> = Bound<'py, PyAny>;
/// What is nested deeper goes to Python, which guards its stack.
const DEEPEST: usize = 32;
const RECENT: usize = 256;

impl From<Spoilt> for PyErr {
    fn from(_: Spoilt) -> Self {
        PyValueError::new_err("stored data is spoilt")
    }
}

/// `pack` is for the unusual values.
pub fn write(packed: &mut Vec<u8>, value: &Object, pack: &Object) -> PyResult<()> {
    write_within(DEEPEST, packed, value, pack)
}

fn write_within(depth: usize, packed: &mut Vec<u8>, value: &Object, pack: &Object) -> PyResult<()> {
    if let Some(token) = scalar(value) {
        put(packed, token);
    } else if let (Ok(tuple), 1..) = (value.cast_exact::<PyTuple>(), depth) {
        put(packed, Token::Array(tuple.len()));
        tuple.iter_borrowed().try_for_each(|item| write_within(depth - 1, packed, &item, pack))?;
    } else if let (Ok(list), 1..) = (value.cast_exact::<PyList>(), depth) {
        put(packed, Token::Array(list.len()));
        list.iter().try_for_each(|item| write_within(depth - 1, packed, &item, pack))?;
    } else if let (Ok(dict), 1..) = (value.cast_exact::<PyDict>(), depth) {
        put(packed, Token::Map(dict.len()));
        for (key, item) in dict {
            write_within(depth - 1, packed, &key, pack)?;
            write_within(depth - 1, packed, &item, pack)?;
        }
    } else {
        packed.extend_from_slice(pack.call1((value,))?.cast::<PyBytes>()?.as_bytes());
    }
    Ok(())
}

#[inline]
fn scalar<'v>(value: &'v Object) -> Option<Token<'v>> {
    if let Ok(text) = value.cast_exact::<PyString>() {
        text.to_str().ok().map(|text| Token::Text(text.as_bytes()))
    } else if let Ok(whole) = value.cast_exact::<PyInt>() {
        whole.extract().ok().map(Token::Whole)
    } else if value.is_none() {
        Some(Token::Nil)
    } else if let Ok(real) = value.cast_exact::<PyFloat>() {
        Some(Token::Real(real.value()))
    } else if let Ok(truth) = value.cast_exact::<PyBool>() {
        Some(Token::Boolean(truth.is_true()))
    } else {
        value.cast_exact::<PyBytes>().ok().map(|bytes| Token::Bytes(bytes.as_bytes()))
    }
}

/// A row holds its key, an id or a time several times over, and items repeat their types. Finding is quicker than making.
struct Recent {
    packed: u128,
    value: Py<PyAny>,
}

thread_local! {
    static RECENT_VALUES: RefCell<Vec<Option<Recent>>> = const { RefCell::new(Vec::new()) };
}

/// Reads values, whose arrays become lists.
pub struct Unpacker<'a, 'py> {
    unpack: &'a Object<'py>,
    recent: Vec<Option<Recent>>,
    /// A list is filled without a copy only from an iterator that cannot fail, so a failure is noted aside.
    failure: Option<PyErr>,
}

impl Drop for Unpacker<'_, '_> {
    fn drop(&mut self) {
        RECENT_VALUES.set(std::mem::take(&mut self.recent));
    }
}

#[derive(Clone, Copy)]
enum Arrays {
    AsLists,
    AsTuples,
}

impl<'a, 'py> Unpacker<'a, 'py> {
    /// `unpack` is for the unusual values.
    pub fn new(unpack: &'a Object<'py>) -> Self {
        let mut recent = RECENT_VALUES.take();
        recent.resize_with(RECENT, || None);
        Unpacker { unpack, recent, failure: None }
    }

    pub fn value(&mut self, rest: &mut &[u8]) -> PyResult<Object<'py>> {
        let value = self.read(DEEPEST, Arrays::AsLists, rest);
        self.failure.take().map_or(Ok(value), Err)
    }

    /// Its arrays become tuples.
    pub fn key(&mut self, rest: &mut &[u8]) -> PyResult<Object<'py>> {
        let key = self.read(DEEPEST, Arrays::AsTuples, rest);
        self.failure.take().map_or(Ok(key), Err)
    }

    /// A tuple of that many values.
    pub fn fields(&mut self, count: usize, rest: &mut &[u8]) -> PyResult<Bound<'py, PyTuple>> {
        let tuple = PyTuple::new(self.unpack.py(), (0..count).map(|_| self.read(DEEPEST, Arrays::AsLists, rest)));
        self.failure.take().map_or(tuple, Err)
    }

    fn read(&mut self, depth: usize, arrays: Arrays, rest: &mut &[u8]) -> Object<'py> {
        self.try_read(depth, arrays, rest).unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            *rest = &[];
            self.unpack.py().None().into_bound(self.unpack.py())
        })
    }

    #[inline(always)]
    fn try_read(&mut self, depth: usize, arrays: Arrays, rest: &mut &[u8]) -> PyResult<Object<'py>> {
        let (py, start) = (self.unpack.py(), *rest);
        Ok(match (message_pack::token(rest)?, depth) {
            (Token::Nil, _) => py.None().into_bound(py),
            (Token::Boolean(truth), _) => PyBool::new(py, truth).to_owned().into_any(),
            (Token::Whole(whole @ ..=0xffff_ffff), _) => PyInt::new(py, whole).into_any(),
            (Token::Whole(whole), _) => self.shared(start, rest, || Ok(PyInt::new(py, whole).into_any()))?,
            (Token::Real(real), _) => PyFloat::new(py, real).into_any(),
            (Token::Text(text), _) => self.shared(start, rest, || Ok(PyString::from_bytes(py, text)?.into_any()))?,
            (Token::Bytes(bytes), _) => PyBytes::new(py, bytes).into_any(),
            (Token::Array(count), 1..) => self.array(count, depth - 1, arrays, rest)?,
            (Token::Map(count), 1..) => self.map(count, depth - 1, rest)?,
            (Token::Array(_) | Token::Map(_) | Token::Unusual, _) => {
                *rest = start;
                self.unpack.call1((message_pack::skip(1, rest)?,))?
            }
        })
    }

    fn array(&mut self, count: usize, depth: usize, arrays: Arrays, rest: &mut &[u8]) -> PyResult<Object<'py>> {
        let py = self.unpack.py();
        let items = (0..count).map(|_| self.read(depth, arrays, rest));
        match arrays {
            Arrays::AsLists => PyList::new(py, items).map(Bound::into_any),
            Arrays::AsTuples => PyTuple::new(py, items).map(Bound::into_any),
        }
    }

    fn map(&mut self, count: usize, depth: usize, rest: &mut &[u8]) -> PyResult<Object<'py>> {
        let dict = PyDict::new(self.unpack.py());
        for _ in 0..count {
            let key = self.read(depth, Arrays::AsTuples, rest);
            dict.set_item(key, self.read(depth, Arrays::AsLists, rest))?;
        }
        Ok(dict.into_any())
    }

    /// For the value between `start` and `rest`. Only one that fits a machine's two words is worth looking for.
    #[inline(always)]
    fn shared(
        &mut self,
        start: &[u8],
        rest: &[u8],
        make: impl FnOnce() -> PyResult<Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let (Some(head), Some(spare)) = (start.first_chunk(), size_of::<u128>().checked_sub(start.len() - rest.len()))
        else {
            return make();
        };
        let packed = u128::from_le_bytes(*head) << (8 * spare);
        let slot = spread((packed >> 64) as u64 ^ spread(packed as u64)) as usize % RECENT;
        let Some(room) = self.recent.get_mut(slot) else { return make() };
        if let Some(recent) = room.as_ref().filter(|recent| recent.packed == packed) {
            return Ok(recent.value.bind(self.unpack.py()).clone());
        }
        let value = make()?;
        if let Some(former) = room.replace(Recent { packed, value: value.clone().unbind() }) {
            former.value.drop_ref(value.py());
        }
        Ok(value)
    }
}
