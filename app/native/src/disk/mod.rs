//! A changelog's rows on local disk, with an index of their wake times.

mod buffer;
pub mod layout;
pub mod rows;
mod spelling;
pub mod tree;
