//! Debezium's change events and a table's rows in JSON, where each value stands under its exact name.

use pyo3::prelude::*;

use super::events::{Assembly, Made, Outcome, Record, Stop, Types};
use super::json::{Field, name_in};
use crate::json::{Document, Value};
use crate::refusal::Refused;

#[derive(FromPyObject)]
pub struct ChangesLayout {
    is_wrapped: bool,
    operations: Vec<Operation>,
    plain_row: Option<Types<Column>>,
    placeholders: Vec<String>,
}

#[derive(FromPyObject)]
struct Operation {
    name: String,
    row: String,
    types: Types<Column>,
}

#[derive(FromPyObject)]
struct Column {
    holder: Option<String>,
    is_bare: bool,
    field: Field,
}

impl ChangesLayout {
    /// Of a wrapper, `data` is what follows the key `payload`.
    pub fn event<'a, 'py>(
        &self,
        data: &'a [u8],
        document: &mut Document<'a>,
        assembly: &mut Assembly<'_, 'py>,
    ) -> Outcome<'py> {
        let payload = if self.is_wrapped { before_last_brace(data)? } else { data };
        let change = &document.parse(payload)?;
        let has = |key| document.get(change, key).is_some();
        if !self.is_wrapped && (has("payload") || has("specversion")) {
            return Err(Stop::Refused);
        }
        let (types, holder) = match document.get(change, "op") {
            None => (self.plain_row.as_ref().ok_or(Refused)?, None),
            Some(Value::Text(name)) if has("source") && has("after") => {
                let operation = self.operations.iter().find(|known| known.name == *name).ok_or(Refused)?;
                (&operation.types, Some(operation.row.as_str()))
            }
            Some(_) => return Err(Stop::Refused),
        };
        document.index(change, holder, types.most_attributes);
        let row = holder.map_or(Some(change), |holder| document.get(change, holder));
        let Some(row @ Value::Object(_)) = row else { return Err(Stop::Refused) };
        let record = Change { py: assembly.py, placeholders: &self.placeholders, document, change, row };
        let label = types.label.as_ref().map(|column| name_in(record.find(column)?.ok_or(Refused)?));
        assembly.event(types, label.transpose()?, &record)
    }
}

fn before_last_brace(data: &[u8]) -> Result<&[u8], Refused> {
    let last = data.iter().rposition(|byte| !b" \t\r\n".contains(byte));
    last.and_then(|last| data.get(..=last)?.strip_suffix(b"}")).ok_or(Refused)
}

struct Change<'d, 'py> {
    py: Python<'py>,
    placeholders: &'d [String],
    document: &'d Document<'d>,
    change: &'d Value<'d>,
    row: &'d Value<'d>,
}

impl<'d> Change<'d, '_> {
    fn find(&self, column: &Column) -> Result<Option<&'d Value<'d>>, Refused> {
        let (document, key) = (self.document, &column.field.path.written);
        let holder = match &column.holder {
            None => self.change,
            Some(_) if column.is_bare && document.get(self.change, key).is_some() => return Err(Refused),
            Some(_) if column.is_bare => self.row,
            Some(holder) => document.get(self.change, holder).ok_or(Refused)?,
        };
        match document.get(holder, key) {
            Some(Value::Text(text)) if self.placeholders.iter().any(|known| known == text) => Err(Refused),
            found => Ok(found),
        }
    }
}

impl<'py> Record<'py, Column> for Change<'_, 'py> {
    fn value(&self, column: &Column) -> Made<'py> {
        let (field, found) = (&column.field, self.find(column)?);
        if field.takes_members || found.is_none() {
            field.path.refuse_other_spellings(self.document, self.change)?;
            field.path.refuse_other_spellings(self.document, self.row)?;
        }
        match found {
            Some(value) => field.reading.of_json(self.py, self.document, value),
            None if field.is_required => Err(Stop::Refused),
            None => Ok(field.default.bind(self.py).clone()),
        }
    }
}
