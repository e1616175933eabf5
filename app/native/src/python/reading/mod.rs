//! Makes events of a source's records. The `layouts.py` files in `formats` describe those, and document each field.

mod binary;
mod changes;
mod events;
mod json;
mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bumpalo::Bump;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};

use crate::frames::Frames;
use crate::json::Document;
use crate::refusal::Refused;
use binary::BinaryLayout;
use changes::ChangesLayout;
use events::{Assembly, Stop, Times};
use json::JsonLayout;

type Object<'py> = Bound<'py, PyAny>;

#[derive(FromPyObject)]
enum Layout {
    Json(JsonLayout),
    Changes(ChangesLayout),
    Binary(BinaryLayout),
}

#[derive(Default)]
#[pyclass(frozen, module = "rejoinder.native")]
pub struct EventReader(Frames<Option<Arc<Layout>>>);

#[pymethods]
impl EventReader {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn with_frame(&self, frame: &[u8], layout: Option<Layout>) -> Self {
        let mut frames = self.0.clone();
        frames.insert(frame, layout.map(Arc::new));
        Self(frames)
    }

    fn read<'py>(
        &self,
        data: Object<'py>,
        time: Option<i64>,
        prefix: &str,
        offset: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        let offsets = PyTuple::new(offset.py(), [offset])?;
        self.read_each(&[data], Assembly::new(prefix, &offsets, Times::Given(time)))?.get_item(0)
    }

    fn read_all<'py>(
        &self,
        values: Vec<Object<'py>>,
        prefix: &str,
        offsets: &Object<'py>,
        messages: Option<&Object<'py>>,
    ) -> PyResult<Bound<'py, PyList>> {
        self.read_each(&values, Assembly::new(prefix, offsets, messages.map_or(Times::Given(None), Times::OfMessages)))
    }
}

impl EventReader {
    /// None refuses a record. So does a panic, since no record may end a worker.
    fn read_each<'py>(&self, values: &[Object<'py>], mut assembly: Assembly<'_, 'py>) -> PyResult<Bound<'py, PyList>> {
        let escaped_texts = Bump::new();
        let mut document = Document::new(&escaped_texts);
        let mut tree = Bump::new();
        let mut events = Vec::with_capacity(values.len());
        for (index, value) in values.iter().enumerate() {
            assembly.index = index;
            let read = || {
                let record = value.cast::<PyBytes>().map_err(|_| Refused)?.as_bytes();
                let (layout, data) = self.0.open(record).ok_or(Refused)?;
                match layout.as_deref().ok_or(Refused)? {
                    Layout::Json(layout) => layout.event(data, &mut document, &mut assembly),
                    Layout::Changes(layout) => layout.event(data, &mut document, &mut assembly),
                    Layout::Binary(layout) => layout.event(data, &mut tree, &mut assembly),
                }
            };
            events.push(match catch_unwind(AssertUnwindSafe(read)) {
                Ok(Ok(event)) => Some(event),
                Ok(Err(Stop::Interrupted(error))) => return Err(*error),
                Ok(Err(Stop::Refused)) | Err(_) => None,
            });
        }
        PyList::new(assembly.py, events)
    }
}
