//! The ids of causes, as a provenance holds them: each is a text, null, or a sequence of such.

use pyo3::exceptions::PyRecursionError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::packing::Object;

const DEEPEST: usize = 1000;

#[pyfunction]
#[pyo3(signature = (ids, /))]
pub fn named_ids<'py>(ids: &Object<'py>) -> PyResult<Bound<'py, PyList>> {
    let named = PyList::empty(ids.py());
    for_each_id(ids, DEEPEST, &mut |id| if id.is_truthy()? { named.append(id.str()?) } else { Ok(()) })?;
    Ok(named)
}

/// A `LateId` is the only text of a class of its own.
#[pyfunction]
#[pyo3(signature = (ids, /))]
pub fn any_late(ids: &Object) -> PyResult<bool> {
    let mut is_late = false;
    for_each_id(ids, DEEPEST, &mut |id| {
        is_late |= !id.is_exact_instance_of::<PyString>();
        Ok(())
    })?;
    Ok(is_late)
}

fn for_each_id<'py>(
    ids: &Object<'py>,
    depth: usize,
    visit: &mut impl FnMut(&Object<'py>) -> PyResult<()>,
) -> PyResult<()> {
    let depth = depth.checked_sub(1).ok_or_else(|| PyRecursionError::new_err("causes are nested too deeply"))?;
    for part in ids.try_iter()? {
        let part = part?;
        if part.is_instance_of::<PyString>() {
            visit(&part)?;
        } else if part.is_truthy()? {
            for_each_id(&part, depth, visit)?;
        }
    }
    Ok(())
}
