"""Debezium's change events in Protobuf."""

from typing import Any

from rejoinder.formats.connect import changes, schemaless
from rejoinder.formats.fields import Field, JsonField
from rejoinder.formats.mapping import Record
from rejoinder.formats.protobuf.fields import ValueField, holds_placeholder
from rejoinder.model.channels import Source
from rejoinder.model.types import Type


def unwrap(record: Record, source: Source, message: Any) -> bool:
    """Whether the message, which the record's body holds, is a change event."""
    fields = message.DESCRIPTOR.fields_by_name
    operation = changes.operation_of(record.body, fields)
    if operation is None:
        if source.table:  # it may be a row that a transformation has taken out of one
            record.unchanged = _unchanged(message, None)
        return False
    before, after = (_row(message, name) for name in ("before", "after"))
    if after is not None:
        record.unchanged = _unchanged(after, before if type(before) is type(after) else None)
    changes.open_envelope(record, source, operation, fields)
    record.vet = _vet
    return True


def _row(envelope: Any, name: str) -> Any:
    field = envelope.DESCRIPTOR.fields_by_name.get(name)
    is_row = field and field.message_type and not field.is_repeated and envelope.HasField(name)
    return getattr(envelope, name) if is_row else None


def _unchanged(row: Any, before: Any) -> frozenset[str]:
    """The columns that are left out, in lower case. One whose value `before` has gets that instead."""
    names = set()
    for field, value in row.ListFields():
        if holds_placeholder(field, value):
            known = None if before is None or field.message_type or field.is_repeated else getattr(before, field.name)
            is_garbled = type(known) is bytes and field.type == field.TYPE_STRING  # proto2 lets any bytes through
            if known and not is_garbled and not holds_placeholder(field, known):
                setattr(row, field.name, known)
            else:
                names.add(field.name.lower())
    return frozenset(names)


def _vet(found: Field, kind: Type) -> Field:
    """A plain number has lost the unit that Debezium gave it, as it has in JSON without a schema."""
    if isinstance(found, ValueField) and type(found.value) is int and kind.kind in ("timestamp", "duration", "date"):
        return schemaless.vet(JsonField(found.value), kind)
    return found
