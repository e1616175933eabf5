//! Parses Avro and Protobuf by the writer's schema, into one kind of tree. What is unusual is refused.

pub mod avro;
mod input;
pub mod protobuf;

/// A value as it was written. It borrows from the record and from an arena.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Datum<'a> {
    /// Avro's null, or a Protobuf field that is not there.
    Absent,
    Boolean(bool),
    Whole(i64),
    /// Too large for `Whole`.
    Huge(u64),
    Single(f32),
    Double(f64),
    /// It may not be UTF-8, which spoils an Avro record only if an attribute reads it.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// Of a union, by its index.
    Branch(usize, &'a Datum<'a>),
    /// In the order of the schema's fields.
    Record(&'a [Datum<'a>]),
    List(&'a [Datum<'a>]),
    /// Records of a key and a value.
    Map(&'a [Datum<'a>]),
}
