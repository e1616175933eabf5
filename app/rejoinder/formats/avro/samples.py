"""An Avro record as a sample. Its schema declares its type, unless Kafka Connect has given its columns meanings."""

import json
from collections.abc import Mapping
from functools import lru_cache

from rejoinder.formats.avro import connect
from rejoinder.formats.avro.resolution import AvroField, connect_meaning
from rejoinder.formats.connect.changes import Layers
from rejoinder.formats.connect.samples import type_of
from rejoinder.formats.fields import Field
from rejoinder.formats.samples import Declared, Sample
from rejoinder.model.avro_schema import Schema

_PLAIN = {"int": "long", "enum": "string", "fixed": "bytes"}
_MOST_DEPTH = 8  # a record can hold itself


def sample_of(schema: Schema, files: Mapping[str, str]) -> Sample:
    """`files` hold the schema."""
    if connect.is_change(schema) and "after" in schema.fields:
        rows = [branch for branch in _branches(schema.fields["after"]) if branch.kind == "record"]
        table = schema.name.split(".")[-2:][0]
        return Sample(_columns(rows[0], False, 0) if rows else {}, kind="change", label=table)
    if "connect.name" in schema.written:
        return Sample(_columns(schema, False, 0))
    return Sample(label=schema.name, schema_files=files)


def sample_in_file(body: Field) -> Sample | None:
    while isinstance(body, Layers):
        body = body.outer
    return _sample_of_written(body.schema) if isinstance(body, AvroField) else None


@lru_cache(64)
def _sample_of_written(schema: Schema) -> Sample:
    return sample_of(schema, {f"{schema.name}.avsc": json.dumps(schema.written, indent=2) + "\n"})


def _branches(schema: Schema) -> list[Schema]:
    return schema.members if schema.kind == "union" else [schema]


def _columns(record: Schema, optional: bool, depth: int) -> dict[str, object]:
    return {name: _declared(part, optional, depth + 1) for name, part in record.fields.items()}


def _declared(written: Schema, optional: bool, depth: int) -> object:
    branches = [branch for branch in _branches(written) if branch.kind != "null"]
    if len(branches) != 1 or depth > _MOST_DEPTH:
        return None
    [schema], optional = branches, optional or written.kind == "union"
    if meaning := connect_meaning(schema):
        return Declared(type_of(meaning), optional)
    if schema.kind == "record":
        return _columns(schema, optional, depth)
    if schema.kind not in ("array", "map"):
        return Declared(_PLAIN.get(schema.kind, schema.kind), optional)
    item = _declared(schema.members[0], False, depth + 1)
    if not isinstance(item, Declared):
        return [item] if schema.kind == "array" else None
    return Declared(f"{'list' if schema.kind == 'array' else 'map'}<optional<{item.type}>>", optional)
