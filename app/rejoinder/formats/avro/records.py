"""Avro data of a known schema as a source's record, on the general path and on the fast one."""

from rejoinder.formats import changes
from rejoinder.formats.avro.generated import generate
from rejoinder.formats.avro.resolution import AvroField, is_named, short
from rejoinder.formats.avro.schema import Schema
from rejoinder.formats.fields import JsonField
from rejoinder.formats.generation import FastReader, refuse
from rejoinder.formats.mapping import Record, reads_envelopes
from rejoinder.model.channels import Source
from rejoinder.model.values import BadValue


def label_of(source: Source, schema: Schema) -> str:
    """What the source calls the writer's record: its full name, its short name, or a type that has it as an alias."""
    for name in (schema.name, short(schema.name)):
        if name in source.types:
            return name
    return next((label for label, kind in source.types.items() if is_named(kind, schema.name)), schema.name)


def fill(record: Record, source: Source, schema: Schema, data: bytes, start: int = 0) -> Record:
    """A CloudEvent's type counts if the source knows it; else the record's name does."""
    schema, raw = schema.branch(schema.read(data, start))
    if schema.kind != "record":
        raise BadValue(f"the Avro value is {schema}, not a record")
    record.body = AvroField(schema, raw)
    if reads_envelopes(source):
        given = record.envelope.value if isinstance(record.envelope, JsonField) else {}
        if given.get("type") not in source.types:
            record.envelope = JsonField(given | {"type": label_of(source, schema)})
    else:
        changes.unwrap(record, schema.fields)
    return record


def fast_reader(source: Source, schema: Schema, start: int) -> FastReader:
    if schema.kind == "union":  # a topic of several types under one subject
        branches = {2 * n: fast_reader(source, branch, start + 1) for n, branch in enumerate(schema.members[:64])}
        return lambda data, time, prefix, offset: branches[data[start]](data, time, prefix, offset)
    if kind := source.type or source.types.get(label_of(source, schema)):
        return generate(source, schema, kind, start)
    return refuse
