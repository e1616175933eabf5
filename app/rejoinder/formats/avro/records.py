"""Avro data as a source's record, on the general path and on the fast one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from rejoinder.formats import registry
from rejoinder.formats.avro import connect
from rejoinder.formats.avro.encoding import read_raw
from rejoinder.formats.avro.generated import generate
from rejoinder.formats.avro.resolution import AvroField, is_named, short
from rejoinder.formats.avro.writers import SINGLE_OBJECT, Writers, frame_length
from rejoinder.formats.format import Reader
from rejoinder.formats.framing import BY_ID, schema_header
from rejoinder.formats.generation import FastReader, NoFastPath, read_stamped, refuse
from rejoinder.formats.mapping import Record, reads_envelopes
from rejoinder.formats.messages import Message
from rejoinder.formats.naming import name_type, type_of_bare
from rejoinder.model.avro_schema import Schema
from rejoinder.model.channels import Source
from rejoinder.model.types import Event
from rejoinder.model.values import BadValue


class AvroReader(Reader):
    def __init__(self, source: Source, writers: Writers) -> None:
        self._source = source
        self._writers = writers
        self._has_registry = bool(writers.registered.registry)
        self._framed: dict[bytes, FastReader] = {}  # by the frame that a record begins with
        self._unframed: dict[bytes | None, FastReader] = {}  # by the header that names the schema, if any

    def read_batch(
        self, messages: Sequence[Message], values: list[bytes], prefix: str, offsets: list[int]
    ) -> list[Event | None]:
        """Takes the whole batch to be framed as its first record is."""
        cut = frame_length(values[0] or b"")
        return read_stamped(self._framed if cut else {b"": self._read_bare}, cut, messages, values, prefix, offsets)

    def fast_reader(self, data: bytes, headers: Mapping[str, bytes]) -> FastReader:
        if headers and (header := schema_header(headers)) is not None:
            return self._unframed[header]
        return self._framed.get(data[: frame_length(data)]) or self._read_bare

    def _read_bare(self, data: bytes, time: int | None, prefix: str, offset: int | str) -> Event:
        if data[:2] == SINGLE_OBJECT or (self._has_registry and data[0] < 2):
            raise NoFastPath
        return self._unframed[None](data, time, prefix, offset)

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
            self._prepare(schema, data[:start], header)
            fill(self._source, schema, record, data, start)
            return
        if not kind:
            raise BadValue(self._why_unframed(data))
        if len(self._source.event_types()) == 1:
            self._prepare(self._writers.own(kind), b"", None)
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

    def _prepare(self, schema: Schema, frame: bytes, header: bytes | None) -> None:
        """Generates the reader for later records of this schema."""
        if frame and frame not in self._framed:
            self._framed[frame] = fast_reader(self._source, schema, len(frame))
        elif not frame and header not in self._unframed:
            self._unframed[header] = fast_reader(self._source, schema, 0)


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


def fast_reader(source: Source, schema: Schema, start: int) -> FastReader:
    if schema.kind == "union":  # a topic of several types under one subject
        branches = {2 * n: fast_reader(source, branch, start + 1) for n, branch in enumerate(schema.members[:64])}
        return lambda data, time, prefix, offset: branches[data[start]](data, time, prefix, offset)
    if kind := source.type or source.types.get(label_of(source, schema)):
        return generate(source, schema, kind, start)
    return refuse
