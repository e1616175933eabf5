//! What a reader answers where it is in doubt.

/// Leaves a record to the general path, which reads it or words its dead letter.
#[derive(Debug, PartialEq, Eq)]
pub struct Refused;
