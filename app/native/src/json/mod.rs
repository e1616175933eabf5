//! Finds values in JSON records as the general path in Python does, or refuses the record.

mod document;
mod key_index;
mod path;

pub use bumpalo::Bump;
pub use document::{Document, Member, Value};
pub use path::Path;

/// Leaves a record to the general path, which reads it or words its dead letter.
#[derive(Debug, PartialEq, Eq)]
pub struct Refused;
