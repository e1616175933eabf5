"""Kafka Connect's records in Avro: change events, and rows that a transformation has taken out of them."""

from functools import lru_cache
from typing import Any

from rejoinder.formats.avro.resolution import AvroField, connect_meaning
from rejoinder.formats.connect import changes, unchanged
from rejoinder.formats.connect.described import Meant
from rejoinder.formats.connect.in_json import with_document_id
from rejoinder.formats.fields import Field
from rejoinder.formats.mapping import Record
from rejoinder.model.avro_schema import Schema
from rejoinder.model.channels import Source

_LARGE = ("string", "bytes", "array", "map")


def is_change(schema: Schema) -> bool:
    names = schema.fields
    return changes.has(names, changes.CHANGE) or (changes.has(names, changes.ROWLESS_CHANGE) and "message" in names)


def is_row(schema: Schema) -> bool:
    """Debezium calls each table's rows `Value`."""
    return str(schema.written.get("connect.name")).endswith(".Value")


def unwrap(record: Record, source: Source, schema: Schema, raw: dict[str, Any]) -> None:
    """The record's body holds that value."""
    operation = changes.operation_of(record.body, raw) if is_change(schema) else None
    if operation is None:
        if is_row(schema):
            record.unchanged = _take_out_placeholders(AvroField(schema, raw), None)
        return
    before, after = (_row(schema, raw, name) for name in ("before", "after"))
    if before:
        record.unchanged = _take_out_placeholders(before, None)
    if after:
        record.unchanged = _take_out_placeholders(after, before if before and before.schema is after.schema else None)
    changes.open_envelope(record, source, operation, raw)


def key(schema: Schema, raw: Any) -> Field:
    field = AvroField(schema, raw)
    return with_document_id(field, raw) if schema.kind == "record" else field


def _row(envelope: Schema, raw: dict[str, Any], name: str) -> AvroField | None:
    if name not in raw:
        return None
    schema, row = envelope.fields[name].branch(raw[name])
    return AvroField(schema, row) if schema.kind == "record" else None


@lru_cache(1024)
def _large_columns(schema: Schema) -> dict[str, Schema]:
    """Those that can hold a placeholder."""
    branches = {name: part.members if part.kind == "union" else [part] for name, part in schema.fields.items()}
    return {name: schema.fields[name] for name in branches if any(branch.kind in _LARGE for branch in branches[name])}


def _take_out_placeholders(row: AvroField, before: AvroField | None) -> frozenset[str]:
    columns = _large_columns(row.schema)
    names = [name for name, schema in columns.items() if unchanged.is_placeholder(_plain(schema, row.raw[name]))]
    if not names:
        return frozenset()
    earlier = before.raw if before else {}
    known = {name: earlier[name] for name in names if name in earlier and columns[name].branch(earlier[name])[1]}
    return unchanged.take_out(row.raw, names, known)


def _plain(schema: Schema, raw: Any) -> Any:
    """As far as is needed to tell a placeholder."""
    schema, raw = schema.branch(raw)
    if schema.kind != "array" or len(raw) not in unchanged.LENGTHS:
        return raw
    items = map(schema.members[0].branch, raw)
    return [Meant(meaning, item) if (meaning := connect_meaning(branch)) else item for branch, item in items]
