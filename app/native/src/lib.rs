//! The parts of Rejoinder that run for every event. `app/rejoinder/native.pyi` is their Python surface.
//!
//! Only `python` knows the interpreter. The other modules read bytes from outside, and are fuzzed.

#![forbid(unsafe_code)]

pub mod agenda;
pub mod binary;
pub mod frames;
pub mod json;
pub mod merge;
pub mod message_pack;
pub mod order;
pub mod outbox;
pub mod refusal;
pub mod times;
pub mod wakes;

#[cfg(feature = "python")]
mod disk;
#[cfg(feature = "python")]
mod python;
