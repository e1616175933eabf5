//! Finds values in JSON records as the general path in Python does, or refuses the record.

mod document;
mod key_index;
mod path;

pub use bumpalo::Bump;
pub use document::{Document, Member, Value};
pub use path::Path;
