//! What the rows of a table are sorted by in memory.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::keys::hash_of;
use crate::order::NEVER;
use crate::wakes::wake_of;

#[derive(Clone, Copy, PartialEq)]
pub enum Filing {
    None,
    /// Each row begins with its wake time.
    ByWake,
    /// Each key is a pair of a group and a member. The group's hash takes the place of a wake time.
    ByGroup,
}

impl Filing {
    pub fn of<'py>(self, key: impl FnOnce() -> PyResult<Bound<'py, PyAny>>, packed: Option<&[u8]>) -> PyResult<i64> {
        match (self, packed) {
            (Filing::ByWake, Some(packed)) => {
                wake_of(packed).ok_or_else(|| PyValueError::new_err("a stored row has no wake time"))
            }
            (Filing::ByGroup, Some(_)) => Ok(hash_of(&key()?.get_item(0)?)?.into()),
            _ => Ok(NEVER),
        }
    }
}
