//! Avro and Protobuf: makes the values of an event from the parsed tree, by the recipes of `formats/recipes.py`.

use bumpalo::Bump;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PyString};

use super::events::{Assembly, Made, Outcome, Record, Stop, Types};
use super::values::Reading;
use crate::binary::{Datum, avro, protobuf};
use crate::refusal::Refused;

const NANOSECONDS: i64 = 1_000_000_000;

#[derive(FromPyObject)]
pub struct BinaryLayout {
    schema: Schema,
    types: Types<Recipe>,
    records: Vec<Attributes>,
    placeholders: Vec<Vec<u8>>,
    placeholder_items: usize,
}

#[derive(FromPyObject)]
enum Schema {
    Avro(Vec<avro::Shape>),
    Protobuf(Vec<protobuf::Message>),
}

struct Attributes(Vec<(Py<PyString>, Recipe)>);

impl FromPyObject<'_, '_> for Attributes {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        given.cast::<PyDict>()?.items().extract().map(Self)
    }
}

enum Recipe {
    Refusal,
    Constant(Py<PyAny>),
    Scalar(Reading),
    Timestamp(Reading),
    Part { index: usize, recipe: Box<Recipe>, absent: Option<Box<Recipe>>, is_column: bool },
    Branches(Vec<Recipe>),
    Tagged { index: usize, recipe: Box<Recipe> },
    Items(Box<Recipe>),
    Entries { key: Box<Recipe>, value: Box<Recipe>, finish: Option<Py<PyAny>> },
    Nested(usize),
}

impl FromPyObject<'_, '_> for Recipe {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let inner = |name| given.getattr(name)?.extract().map(Box::new);
        let index = || given.getattr("place")?.extract();
        Ok(match given.get_type().name()?.to_str()? {
            "Refusal" => Recipe::Refusal,
            "Constant" => Recipe::Constant(given.getattr("value")?.unbind()),
            "Reading" => Recipe::Scalar(given.extract()?),
            "Timestamp" => Recipe::Timestamp(given.getattr("reading")?.extract()?),
            "Part" => Recipe::Part {
                index: index()?,
                recipe: inner("recipe")?,
                absent: given.getattr("absent")?.extract::<Option<Recipe>>()?.map(Box::new),
                is_column: given.getattr("is_column")?.extract()?,
            },
            "Branches" => Recipe::Branches(given.getattr("recipes")?.extract()?),
            "Tagged" => Recipe::Tagged { index: index()?, recipe: inner("recipe")? },
            "Items" => Recipe::Items(inner("recipe")?),
            "Entries" => Recipe::Entries {
                key: inner("key")?,
                value: inner("value")?,
                finish: given.getattr("finish")?.extract()?,
            },
            "Nested" => Recipe::Nested(index()?),
            other => return Err(PyValueError::new_err(format!("there is no recipe `{other}`"))),
        })
    }
}

impl FromPyObject<'_, '_> for avro::Shape {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (kind, size, parts): (String, usize, Vec<usize>) = given.extract()?;
        Ok(match (kind.as_str(), parts.first()) {
            ("null", _) => Self::Null,
            ("boolean", _) => Self::Boolean,
            ("int" | "long", _) => Self::Whole,
            ("float", _) => Self::Float,
            ("double", _) => Self::Double,
            ("string", _) => Self::Text,
            ("bytes", _) => Self::Bytes,
            ("fixed", _) => Self::Fixed { size },
            ("enum", _) => Self::Enum { symbols: size },
            ("union", _) => Self::Union(parts),
            ("record", _) => Self::Record(parts),
            ("array", Some(item)) => Self::Array(*item),
            ("map", Some(item)) => Self::Map(*item),
            _ => return Err(PyValueError::new_err(format!("there is no Avro type `{kind}`"))),
        })
    }
}

impl FromPyObject<'_, '_> for protobuf::Kind {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Self::numbered(given.extract()?).ok_or_else(|| PyValueError::new_err("there is no such type of field"))
    }
}

impl BinaryLayout {
    pub fn event<'py>(&self, data: &[u8], arena: &mut Bump, assembly: &mut Assembly<'_, 'py>) -> Outcome<'py> {
        arena.reset();
        let top = match &self.schema {
            Schema::Avro(schema) => avro::parse(schema, data, arena)?,
            Schema::Protobuf(schema) => protobuf::parse(schema, data, arena)?,
        };
        let tree = Tree { py: assembly.py, layout: self, top };
        let Some(label) = &self.types.label else { return assembly.event(&self.types, None, &tree) };
        assembly.event(&self.types, Some(tree.value(label)?.extract()?), &tree)
    }

    /// Whether it may be Debezium's word for a large value that has not changed.
    #[inline]
    fn may_be_placeholder(&self, datum: &Datum) -> bool {
        match *datum {
            Datum::Text(bytes) | Datum::Bytes(bytes) => self.placeholders.iter().any(|known| known == bytes),
            Datum::Branch(_, held) | Datum::List([held]) | Datum::Map([Datum::Record([held, ..])]) => {
                self.may_be_placeholder(held)
            }
            Datum::List(items) | Datum::Map(items) => items.len() == self.placeholder_items,
            _ => false,
        }
    }
}

struct Tree<'a, 'py> {
    py: Python<'py>,
    layout: &'a BinaryLayout,
    top: Datum<'a>,
}

impl<'py> Record<'py, Recipe> for Tree<'_, 'py> {
    #[inline]
    fn value(&self, recipe: &Recipe) -> Made<'py> {
        self.make(recipe, &self.top)
    }
}

impl<'py> Tree<'_, 'py> {
    fn make(&self, mut recipe: &Recipe, mut datum: &Datum) -> Made<'py> {
        loop {
            (recipe, datum) = match (recipe, datum) {
                (Recipe::Scalar(reading), _) => return reading.of_datum(self.py, datum),
                (Recipe::Part { index, recipe, absent, is_column }, Datum::Record(parts)) => {
                    match (parts.get(*index).ok_or(Refused)?, absent) {
                        (Datum::Absent, Some(absent)) => (&**absent, datum),
                        (part, _) if *is_column && self.layout.may_be_placeholder(part) => return Err(Stop::Refused),
                        (part, _) => (&**recipe, part),
                    }
                }
                (Recipe::Branches(recipes), Datum::Branch(index, held)) => (recipes.get(*index).ok_or(Refused)?, *held),
                (Recipe::Constant(value), _) => return Ok(value.bind(self.py).clone()),
                _ => return self.make_other(recipe, datum),
            }
        }
    }

    fn make_other(&self, recipe: &Recipe, datum: &Datum) -> Made<'py> {
        let py = self.py;
        match (recipe, datum) {
            (Recipe::Timestamp(reading), Datum::Record([seconds, nanos, _])) => {
                reading.of_datum(py, &Datum::Whole(microseconds(seconds, nanos).ok_or(Refused)?))
            }
            (Recipe::Tagged { index, recipe }, _) => match self.make(recipe, datum)? {
                held if held.is_none() => Ok(held),
                held => Ok(PyList::new(py, [PyInt::new(py, *index).into_any(), held])?.into_any()),
            },
            (Recipe::Items(item), Datum::List(_) | Datum::Absent) => {
                let list = PyList::empty(py);
                for held in items_of(datum) {
                    list.append(self.make(item, held)?)?;
                }
                Ok(list.into_any())
            }
            (Recipe::Entries { key, value, finish }, Datum::Map(_) | Datum::Absent) => {
                let map = PyDict::new(py);
                for entry in items_of(datum) {
                    map.set_item(self.make(key, entry)?, self.make(value, entry)?)?;
                }
                Ok(finish.as_ref().map_or(Ok(map.clone().into_any()), |finish| finish.bind(py).call1((map,)))?)
            }
            (Recipe::Nested(index), Datum::Record(_)) => {
                let record = PyDict::new(py);
                for (name, recipe) in &self.layout.records.get(*index).ok_or(Refused)?.0 {
                    record.set_item(name, self.make(recipe, datum)?)?;
                }
                Ok(record.into_any())
            }
            _ => Err(Stop::Refused),
        }
    }
}

fn items_of<'a>(datum: &Datum<'a>) -> &'a [Datum<'a>] {
    if let Datum::List(items) | Datum::Map(items) = datum { items } else { &[] }
}

fn microseconds(seconds: &Datum, nanos: &Datum) -> Option<i64> {
    let [seconds, nanos] = [seconds, nanos].map(|part| if let Datum::Whole(whole) = part { *whole } else { 0 });
    seconds.checked_mul(1_000_000)?.checked_add(nanos / 1000).filter(|_| (0..NANOSECONDS).contains(&nanos))
}
