"""Avro data as a source's record, on the general path and on the fast one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from rejoinder.formats import registry
from rejoinder.formats.avro import connect
from rejoinder.formats.avro.encoding import read_raw
from rejoinder.formats.avro.layouts import layout_of
from rejoinder.formats.avro.resolution import AvroField, is_named, short
from rejoinder.formats.avro.writers import SINGLE_OBJECT, Writers
from rejoinder.formats.fast import FastReader, NativeReader
from rejoinder.formats.format import Reader
from rejoinder.formats.framing import BY_GUID, BY_ID, schema_header
from rejoinder.formats.mapping import Record, reads_envelopes
from rejoinder.formats.messages import Message
from rejoinder.formats.naming import is_type_of_all_bare, name_type, type_of_bare
from rejoinder.model.avro_schema import Schema
from rejoinder.model.channels import Source
from rejoinder.model.types import Event
from rejoinder.model.values import BadValue

_INDEXES_IN_ONE_BYTE = 64


class AvroReader(Reader):
    def __init__(self, source: Source, writers: Writers) -> None:
        self._source = source
        self._writers = writers
        self._has_registry = bool(writers.registered.registry)
        self._native = NativeReader([SINGLE_OBJECT, BY_ID, BY_GUID] if self._has_registry else [SINGLE_OBJECT])
        self._by_header: dict[bytes, NativeReader] = {}  # for the records whose schema that header names

    def read_batch(
        self, messages: Sequence[Message], values: list[bytes], prefix: str, offsets: list[int]
    ) -> list[Event | None]:
        return self._native.read_all(values, prefix, offsets, messages)

    def fast_reader(self, data: bytes, headers: Mapping[str, bytes]) -> FastReader:
        header = schema_header(headers)
        return (self._native if header is None else self._by_header[header]).read

    def fill(self, record: Record, data: bytes) -> None:
        header = schema_header(record.headers)
        kind = type_of_bare(self._source, record)
        try:
            framed = self._writers.framed(data, header)
        except BadValue as error:
            if kind and header is None:  # a bare record may begin as a frame does
                with suppress(BadValue):
                    fill(self._source, self._writers.own(kind), record, data)
                    return
            raise error
        if framed:
            schema, start = framed
            if header is not None and header not in self._by_header:
                self._by_header[header] = NativeReader()
            _teach(self._native if header is None else self._by_header[header], self._source, schema, data[:start])
            fill(self._source, schema, record, data, start)
            return
        if not kind:
            raise BadValue(self._why_unframed(data))
        if is_type_of_all_bare(self._source, kind):
            _teach(self._native, self._source, self._writers.own(kind), b"")
        try:
            fill(self._source, self._writers.own(kind), record, data)
        except BadValue as error:
            raise BadValue(f"{self._why_unframed(data)}; read as bare Avro: {error}") from None

    def _why_unframed(self, data: bytes) -> str:
        if data[:1] == BY_ID and not self._has_registry:
            return f"the record seems to be in Confluent's framing, but {registry.VARIABLE} is not set"
        if data.lstrip()[:1] in (b"{", b"<"):
            return f"the record seems to be {'JSON' if b'{' in data[:20] else 'XML'}, but the source's `format` is avro"
        return "the record is neither in Confluent's framing nor in single-object encoding"


def label_of(source: Source, schema: Schema) -> str:
    """What the source calls the writer's record: its full name, its short name, or a type that has it as an alias."""
    for name in (schema.name, short(schema.name)):
        if name in source.types:
            return name
    return next((label for label, kind in source.types.items() if is_named(kind, schema.name)), schema.name)


def fill(source: Source, schema: Schema, record: Record, data: bytes, start: int = 0) -> Record:
    schema, raw = schema.branch(read_raw(schema, data, start))
    if schema.kind != "record":
        raise BadValue(f"the Avro value is {schema}, not a record")
    record.body = AvroField(schema, raw)
    if reads_envelopes(source):
        name_type(record, source, label_of(source, schema))
    else:
        connect.unwrap(record, source, schema, raw)
    return record


def fast_reader(source: Source, schema: Schema) -> FastReader:
    """For records without a frame."""
    native = NativeReader()
    _teach(native, source, schema, b"")
    return native.read


def _teach(native: NativeReader, source: Source, schema: Schema, frame: bytes) -> None:
    """A union is a topic of several types under one subject. Its index then counts as a part of the frame."""
    if schema.kind != "union":
        native.learn(frame, lambda: layout_of(source, schema, label_of(source, schema)))
        return
    for index, branch in enumerate(schema.members[:_INDEXES_IN_ONE_BYTE]):
        _teach(native, source, branch, frame + bytes([2 * index]))
